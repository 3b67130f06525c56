// Has a release's build leave the workload half done, and writes the rows as a fixture.
// node test/upgrade/record-002.js <folder of the built release> <sqlite | sqlserver> <fixture file>
import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { resolve } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { pathToFileURL } from "node:url";
import { openScratch } from "../support/scratch.js";
import { dumpTables, queueTables, readCopies } from "./fixture.js";
import { createData, enqueueAll, processorsFor } from "./workload-002.js";

const [release, engine, output] = process.argv.slice(2);
const spillway = await import(pathToFileURL(resolve(release, "dist/shared/index.js")).href);

/** The rows at which each job hangs. The first partition completes, and the third never reaches a checkpoint. */
const HANGS_AT = { stopped: [8], paused: [11], file: [8], partitioned: [15, 21], crashed: [14] };
let hanging = 0;

let turn = Promise.resolve();
const endTurn = new Map();

/** Claims start one at a time, because a small server stops answering when six new sessions all describe a table. */
function setup({ taskId, defer }) {
  const before = turn;
  turn = new Promise((resolve) => endTurn.set(taskId, resolve));
  defer(endTurn.get(taskId));
  return before;
}

async function beforeRow(job, id, { taskId, signal }) {
  if (job === "failed" && id === 8) throw new Error("An outage");
  if (!HANGS_AT[job]?.includes(id)) return;
  hanging++;
  endTurn.get(taskId)();
  await once(signal, "abort");
  signal.throwIfAborted();
}

/** Drains until `reached`, then runs `meanwhile`, then stops the drain as a deployment does. */
async function drainUntil(queue, reached, meanwhile = () => {}) {
  const stop = new AbortController();
  const draining = queue.drain({ signal: stop.signal });
  while (!(await reached())) await sleep(500);
  const result = await meanwhile();
  stop.abort();
  await draining;
  return result;
}

const scratch = await openScratch(spillway, engine);
try {
  await createData(scratch);
  const { database, schemaName } = scratch;
  const [orders, lines, file] = processorsFor(spillway, scratch, { setup, beforeRow });
  const queueOf = (...processors) =>
    spillway.createQueue({ database, schemaName, processors, lanes: 8, dispatcherTimeoutMilliseconds: 600_000 });
  const queue = queueOf(orders, lines, file);
  const ids = await enqueueAll(queue);

  const stateOf = async (job) => (await queue.get(ids.jobs[job])).state;
  const completed = async () => (await queue.list({ state: "completed" })).items.length;
  await drainUntil(
    queueOf(orders, file),
    async () => hanging === 5 && (await completed()) === 3 && (await stateOf("after")) === "skipped",
  );
  await queue.pause(ids.jobs.paused);
  // Rows that are read while a claim hangs are those that a killed worker leaves: its marker is still there.
  const rows = await drainUntil(
    queueOf(lines),
    () => hanging === 6,
    async () => ({ ...(await dumpTables(scratch, queueTables(scratch))), copies: await readCopies(scratch) }),
  );
  writeFileSync(output, JSON.stringify({ ids, ...rows }));
} finally {
  await scratch.close();
}
