import assert from "node:assert/strict";
import { defineProcessor, updateRows } from "../../dist/shared/index.js";
import { printPeakMemoryOf } from "./peak-memory.js";
import { quietQueue, runToEnd } from "./scratch.js";

const [table, rows] = process.argv.slice(2);
await printPeakMemoryOf(async (place) => {
  const steps = updateRows({ table, set: "Quantity = Quantity + 1", where: `Id <= ${rows}`, undo: true });
  const queue = quietQueue(place, [defineProcessor({ recordType: "Kept", steps })]);
  const id = await queue.enqueue("Kept");
  await runToEnd(queue, id);
  const undoId = await queue.undo(id);
  await runToEnd(queue, undoId);
  assert.equal((await queue.get(undoId)).completedCount, Number(rows));
});
