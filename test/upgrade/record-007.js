// Has a release's build leave the workload half done, and writes the rows and files as a fixture.
// node test/upgrade/record-007.js <folder of the built release> <sqlite | sqlserver> <fixture file>
import { spawn } from "node:child_process";
import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { resolve } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { pathToFileURL } from "node:url";
import { openScratch } from "../support/scratch.js";
import { dumpTables, queueTables } from "./fixture.js";
import {
  commandsFor,
  createTables,
  fillTables,
  localTextsOf,
  processorsFor,
  readSegments,
  TABLES,
} from "./workload-007.js";

const [release, engine, output] = process.argv.slice(2);
const spillway = await import(pathToFileURL(resolve(release, "dist/shared/index.js")).href);

const asked = new Map();
let holds = false;

/** Lets each task take two steps. */
function throttle({ taskId }) {
  asked.set(taskId, (asked.get(taskId) ?? 0) + 1);
  return holds && asked.get(taskId) > 2 ? "Held for the deployment." : undefined;
}

const scratch = await openScratch(spillway, engine);
try {
  await createTables(scratch);
  await fillTables(scratch);
  const { database, schemaName } = scratch;
  const processors = processorsFor(spillway, scratch, { throttle });
  const queue = spillway.createQueue({ database, schemaName, processors, lanes: 1 });

  const ids = {};
  for (const [name, args] of Object.entries(commandsFor(scratch))) {
    const slowly = { finished: [], import: [] }[name] ?? ["--max-records-per-second", "4"];
    const env = { ...scratch.env, DataProcessing__ProducerBatchSize: "3" };
    // An import has no rate, so a constraint stops it.
    if (name === "import") await database.query(`CREATE UNIQUE INDEX Stops ON ${scratch.table("Imported")} (Id)`);
    if (name === "import") await database.query(`INSERT INTO ${scratch.table("Imported")} VALUES (10, 99)`);
    const child = spawn(process.execPath, [resolve(release, "dist/cli/main.js"), ...args, ...slowly], { env });
    const closed = once(child, "close");
    const newest = async () => (await queue.list()).items.find(({ id }) => !Object.values(ids).includes(id));
    while (!((await newest())?.completedCount > 0)) await sleep(50);
    if (slowly.length > 0) child.kill("SIGKILL");
    await closed;
    ids[name] = (await newest()).id;
  }
  await database.query(`DELETE FROM ${scratch.table("Imported")} WHERE N = 99`);

  await queue.enqueue("Sync");
  await queue.drain();
  holds = true;
  for (const type of ["Update", "Purge", "Copy", "Export", "Sync", "Watch"]) ids[type] = await queue.enqueue(type);
  ids.Split = await queue.enqueue("Split", { partitions: 3 });
  await queue.drain();

  const names = [...queueTables(scratch, "Ledger", "History", "Turns", "Workflows"), ...TABLES];
  let fixture = JSON.stringify({ ids, ...(await dumpTables(scratch, names)), segments: readSegments(scratch.folder) });
  for (const [name, text] of Object.entries(await localTextsOf(scratch))) fixture = fixture.replaceAll(text, name);
  writeFileSync(output, fixture.replace(/(?<="Owner":"|(?:Started|Resumed) on )[^:"]+/g, "worker"));
} finally {
  await scratch.close();
}
