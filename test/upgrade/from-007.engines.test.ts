// The fixtures are what the build of commit ba52503, whose last script is 007, left when record-007.js ran it: one on
// SQLite, and one on Babelfish. They stand for databases in the field, so never edit them to make a test pass.
import { appendFileSync, copyFileSync, readFileSync, utimesSync } from "node:fs";
import { join } from "node:path";
import { gunzipSync } from "node:zlib";
import { expect, onTestFinished, test } from "vitest";
import * as spillway from "../../shared/index.js";
import { loggerFrom } from "../../shared/reporting/logging.js";
import { readScript, SCRIPTS } from "../../shared/store/schema.js";
import { engine } from "../support/harness.js";
import { cli } from "../support/processes.js";
import { openScratch } from "../support/scratch.js";
import { applyScripts, load } from "./fixture.js";
import { IDS } from "./workload-002.js";
import { commandsFor, createTables, localTextsOf, processorsFor, writeSegments } from "./workload-007.js";

const WHOLE_FILE = `Id,N\r\n${IDS.map((id) => `${id},0\r\n`).join("")}`;
const rowsWith = (n, ids = IDS) => ids.map((Id) => ({ Id, N: n }));

async function upgraded(options, beforeMigrating = () => {}) {
  const scratch = await openScratch(spillway, engine, { migrated: false });
  onTestFinished(() => scratch.close());
  const { database, schemaName, table } = scratch;
  const names = { schemaName, tableName: "DataTaskRequests" };
  await applyScripts(scratch, await Promise.all(SCRIPTS.slice(0, 7).map((name) => readScript(engine, name, names))));
  await createTables(scratch);
  let text = readFileSync(new URL(`schema-007.${engine}.json`, import.meta.url), "utf8");
  for (const [name, local] of Object.entries(await localTextsOf(scratch))) text = text.replaceAll(name, local);
  const fixture = JSON.parse(text);
  await load(scratch, fixture);
  writeSegments(scratch.folder, fixture.segments);
  await beforeMigrating(scratch, fixture.ids);
  await spillway.migrate(database, { schemaName });

  const warnings = [];
  const logger = loggerFrom((level, message) => level === "warn" && warnings.push(message));
  const processors = processorsFor(spillway, scratch, options);
  return {
    ...scratch,
    ids: fixture.ids,
    warnings,
    queue: spillway.createQueue({ database, schemaName, processors, lanes: 1, logger, outcomeRetentionDays: 14 }),
    rows: (name) => database.query(`SELECT Id, N FROM ${table(name)} ORDER BY Id`),
  };
}

test("range steps, an export, a sync and a watched file go on from their checkpoints", async () => {
  const { queue, ids, rows, folder, warnings } = await upgraded();
  const begun = await Promise.all(["Update", "Purge", "Copy", "Export", "Sync"].map((name) => queue.get(ids[name])));
  expect(begun.map(({ state, readCount }) => [state, readCount > 0])).toEqual(Array(5).fill(["queued", true]));

  await queue.drain();
  // Neither file is new to the watcher, and the sync's mark is still good.
  await Promise.all([queue.enqueue("Watch"), queue.enqueue("Sync")]);
  await queue.drain();

  const others = (await queue.list()).items.filter(({ recordType }) => !recordType.includes(":"));
  expect(others.filter(({ state }) => state !== "completed")).toEqual([]);
  for (const name of ["Updated", "Split"]) expect(await rows(name), name).toEqual(rowsWith(1));
  for (const name of ["Copied", "Synced", "Watched"]) expect(await rows(name), name).toEqual(rowsWith(0));
  const byParity = (rest) => IDS.filter((id) => id % 2 === rest);
  expect([await rows("Archive"), await rows("Purged")]).toEqual([rowsWith(0, byParity(0)), rowsWith(0, byParity(1))]);
  expect(gunzipSync(readFileSync(join(folder, "export.csv.gz"))).toString()).toBe(WHOLE_FILE);
  expect(warnings.filter((message) => /starts over|saved mark/.test(message))).toEqual([]);
});

test("a task that the release left waiting for a turn which it had forgotten runs", async () => {
  const { queue, ids } = await upgraded(undefined, ({ database, table }, { Update }) =>
    database.query(
      `UPDATE ${table("DataTaskRequests")} SET Parked = 1, TurnHash = 'forgotten' WHERE DataTaskId = '${Update}'`,
    ),
  );
  await queue.drain();
  expect((await queue.get(ids.Update)).state).toBe("completed");
});

test("the same commands resume, and write each row once", async () => {
  const scratch = await upgraded();
  const { finished: _, ...halfDone } = commandsFor(scratch);
  for (const [name, args] of Object.entries(halfDone)) {
    const resumed = { code: 0, stderr: expect.stringContaining(`Resuming task ${scratch.ids[name]}`) };
    expect(await cli(scratch.env, ...args), name).toMatchObject(resumed);
  }
  expect([await scratch.rows("Backfilled"), await scratch.rows("Imported")]).toEqual([rowsWith(1), rowsWith(0)]);
  expect(readFileSync(join(scratch.folder, "command.csv"), "utf8")).toBe(WHOLE_FILE);
});

test("a backfill that the release finished stays finished once its task is gone", async () => {
  const scratch = await upgraded();
  await scratch.queue.remove(scratch.ids.finished);

  expect(await cli(scratch.env, ...commandsFor(scratch).finished)).toMatchObject({ code: 4 });
  expect(await scratch.rows("Finished")).toEqual(rowsWith(1));
});

test("a task that the release began is neither carried on under other SQL, nor taken back over its writes", async () => {
  const { queue, ids, rows } = await upgraded({ set: "N = N + 2" });
  const before = [await rows("Updated"), await rows("Split")];

  await queue.drain();

  for (const name of ["Update", "Split"]) {
    expect((await queue.get(ids[name])).lastError, name).toMatchObject({ code: "changed" });
    await expect(queue.retry(ids[name], { cursor: null })).rejects.toMatchObject({ code: "repeats-writes" });
  }
  expect([await rows("Updated"), await rows("Split")]).toEqual(before);
});

test("a copy of the file that the release was importing goes on from there, and is not loaded again", async () => {
  const scratch = await upgraded();
  const [, original, ...flags] = commandsFor(scratch).import;
  const copy = join(scratch.folder, "orders (1).csv");
  copyFileSync(original, copy);

  expect((await cli(scratch.env, "import", copy, ...flags)).stderr).toContain(`Resuming task ${scratch.ids.import}`);
  utimesSync(original, 2e9, 2e9);
  expect((await cli(scratch.env, "import", original, ...flags)).stderr).toContain("already been imported");
  expect(await scratch.rows("Imported")).toEqual(rowsWith(0));
});

test("a file that the release may have imported, and that was downloaded again since, is asked about", async () => {
  const scratch = await upgraded();
  const args = commandsFor(scratch).import;
  await cli(scratch.env, ...args);
  // As if the release had finished it, and so left no hash.
  await scratch.database.query(`DELETE FROM ${scratch.table("DataTaskRequestsLedger")} WHERE Ledger = 'imports'`);
  utimesSync(args[1], 2e9, 2e9);

  expect(await cli(scratch.env, ...args)).toMatchObject({ code: 4, stderr: expect.stringContaining("kept no hash") });
  expect(await scratch.rows("Imported")).toEqual(rowsWith(0));
});

test.each(["first", "second"])(
  "the %s file that the release's watcher took is not inserted again when it grows",
  async (name) => {
    const { queue, rows, folder } = await upgraded();
    await queue.drain();
    appendFileSync(join(folder, `inbox/${name}.csv`), "999,0\n");

    await queue.enqueue("Watch");
    await queue.drain();

    const { items } = await queue.list({ state: "failed", recordType: "Load" });
    expect([items.map(({ lastError }) => lastError.code), await rows("Watched")]).toEqual([
      ["repeats-writes"],
      rowsWith(0),
    ]);
  },
);
