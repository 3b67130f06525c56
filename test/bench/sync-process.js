import { syncTable } from "../../dist/shared/index.js";
import { printPeakMemoryOf } from "./peak-memory.js";
import { quietQueue, runToEnd } from "./scratch.js";

const [from, to] = process.argv.slice(2);
await printPeakMemoryOf(async (place) => {
  const sync = syncTable({ table: from, to: { table: to } });
  const queue = quietQueue(place, [sync]);
  await runToEnd(queue, await queue.enqueue(sync));
});
