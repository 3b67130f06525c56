import * as spillway from "../../dist/shared/index.js";
import { loggerFrom } from "../../dist/shared/reporting/logging.js";
import { openScratch } from "../support/scratch.js";

export function quietQueue({ database, schemaName }, processors, settings) {
  return spillway.createQueue({ database, schemaName, processors, logger: loggerFrom(() => {}), ...settings });
}

export const openBench = (engine) => openScratch(spillway, engine);

/** Drains until the task has completed, which may take more than one drain's budget. */
export async function runToEnd(queue, id) {
  let task;
  do {
    await queue.drain();
    task = await queue.get(id);
  } while (task.state === "queued" && task.attempts === 0);
  if (task.state !== "completed") throw new Error(`The task is ${task.state}. ${task.lastError?.message}`);
}
