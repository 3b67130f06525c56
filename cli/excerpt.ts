import { pipeline } from "node:stream/promises";
import { invalid } from "../shared/basics/errors.js";
import type { Queue } from "../shared/queue/queue.js";
import { createQueue } from "../shared/queue/queue.js";
import { type ImportParameters, importProcessor } from "./import/parameters.js";
import { quietLogger } from "./output.js";

/** Writes a task's bad rows to standard output, in their file's own form. */
export async function writeRejectedAsSource(queue: Queue, id: string): Promise<void> {
  // They are the file's own bytes, which nothing has made safe for a terminal.
  if (process.stdout.isTTY) throw invalid("--as-source", "Send the output to a file, as in > bad-rows.csv");
  await pipeline((await queueThatReads(queue, id)).rejectedAsSource(id), process.stdout, { end: false });
}

/** No app has the processor of `spillway import`, so it is made again from the task's parameters. */
async function queueThatReads(queue: Queue, id: string): Promise<Queue> {
  const task = await queue.get(id);
  if (!task || !/^Import:[\da-f]{16}$/.test(task.recordType)) return queue;
  const processors = [importProcessor(task.parameters as ImportParameters, task.recordType)];
  return createQueue({ ...queue.settings, database: queue.database, processors, logger: quietLogger });
}
