import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import * as spillway from "../../shared/index.js";
import { numbers, range, runOnce, step, useScratch } from "../support/harness.js";

const { compareTables, csvSource, deleteRows, RejectRecord, syncTable, tableSink, tableSource, updateRows } = spillway;
const scratch = useScratch();

async function tableOf(count, columns = "Id int PRIMARY KEY, N int") {
  const table = await scratch.createTable(columns);
  for (let from = 1; from <= count; from += 500) {
    const rows = range(Math.min(500, count - from + 1), from).map((n) => `(${n}, ${n})`);
    await scratch.database.query(`INSERT INTO ${table} VALUES ${rows}`);
  }
  return table;
}
const summaryOf = async (definition, options) => (await runOnce(scratch, definition, options)).task.summary;

test("a task has the title that it is given, or its file, its key or its table, and a search finds it", async () => {
  const table = await tableOf(1);
  const queue = scratch.queue([
    step("Named", undefined, { title: ({ month }) => `Invoices of ${month}` }),
    step("Tenant", undefined, { exclusive: ({ tenant }) => tenant }),
    step("Plain"),
    { recordType: "Load", source: () => numbers(0), sink: tableSink({ table }) },
    { recordType: "Late", steps: ({ parameters }) => updateRows({ table: parameters.table, set: "N = 0" }) },
  ]);
  await queue.enqueue("Named", { parameters: { month: "März" } });
  await queue.enqueue("Tenant", { parameters: { tenant: "100%_sure" } });
  await queue.enqueue("Plain");
  await queue.enqueue("Load", { parameters: { file: "in/Prices.csv" } });
  await queue.enqueue("Late", { parameters: { table } });
  await queue.drain();
  const found = async (search) => (await queue.list({ search })).items.map(({ title }) => title).sort();
  expect(await found()).toEqual([
    "Invoices of März",
    "Plain",
    "Tenant for 100%_sure",
    `Update ${table}`,
    `in/Prices.csv to ${table}`,
  ]);
  expect([await found("MÄRZ"), await found("prices.CSV"), await found("%_"), await found("%%")]).toEqual([
    ["Invoices of März"],
    [`in/Prices.csv to ${table}`],
    ["Tenant for 100%_sure"],
    [],
  ]);
  await expect(queue.enqueue("Named")).rejects.toThrow("title: It threw");
});

test.each([undefined, 3])("a purge says what it deleted and kept, with partitions %j", async (partitions) => {
  const steps = deleteRows({ table: await tableOf(3000), where: "N % 1000 = 0" });
  expect(await summaryOf({ steps }, { partitions })).toBe("3 deleted, 2,997 kept.");
});

test("a comparison, a mend and a sync count all their rows, and say that the list is cut", async () => {
  const [table, copy, other] = [await tableOf(1200), await tableOf(0), await tableOf(0)];
  const compare = (mend) => ({ steps: compareTables({ table, with: { table: copy }, mend }), maxRejected: Infinity });
  const { task } = await runOnce(scratch, compare(false));
  expect(task).toMatchObject({
    summary: "1,200 missing. Only the first 1,000 are listed.",
    rejectedHeading: "Differences",
  });
  expect(await summaryOf(compare(true))).toBe("1,200 mended. Only the first 1,000 are listed.");
  expect(await summaryOf(compare(false))).toBe("The tables are equal.");
  const sync = syncTable({ recordType: "Job", table, to: { table: other } });
  expect([await summaryOf(sync), await summaryOf(sync)]).toEqual(["1,200 inserted.", "The copy was equal already."]);
});

test("a task that did nothing says why", async () => {
  expect([
    await summaryOf({ source: numbers(0), handle() {} }),
    await summaryOf({ steps: updateRows({ table: await tableOf(0), set: "N = 1" }) }, { partitions: 2 }),
    await summaryOf({ run() {}, needed: () => false }),
    await summaryOf({ run() {} }),
  ]).toEqual(["It found no records.", "No row matched.", "Its processor found that it was not needed.", null]);
});

test("a load that fails on maxRejected has one count, which is that of its list", async () => {
  const file = join(scratch.folder, "bad.csv");
  writeFileSync(
    file,
    `Id,N\n${range(90)
      .map((n) => `${n},${n % 3 ? n : "x"}`)
      .join("\n")}`,
  );
  const load = { source: csvSource({ file }), sink: tableSink({ table: await tableOf(0) }) };
  const { queue, id, task } = await runOnce(scratch, { ...load, maxRejected: 14, producerBatchSize: 30 });
  expect([task.summary, (await queue.rejected(id)).items.length]).toEqual(["20 written, 15 rejected.", 15]);
});

test("records that are met again after a retry from an earlier cursor are listed and counted once", async () => {
  let broken = true;
  function handle(n) {
    if (n === 90 && broken) throw new Error("boom");
    if (n % 10 === 5) throw new RejectRecord("bad");
  }
  const definition = { source: numbers(100), handle, maxRejected: 10, maxAttempts: 1, producerBatchSize: 20 };
  const { queue, id } = await runOnce(scratch, definition);
  broken = false;
  await queue.retry(id, { cursor: "30" });
  await queue.drain();
  expect(await queue.get(id)).toMatchObject({ state: "completed", rejectedCount: 10 });
  expect((await queue.rejected(id)).items.map(({ record }) => record)).toEqual(range(10, 0).map((n) => 10 * n + 5));
});

test("an error names the other database, and the key of the record that it refuses", async () => {
  const database = await spillway.openDatabase(`sqlite:${join(scratch.folder, "reports.db")}`);
  await database.query(
    "CREATE TABLE Narrow (Id int PRIMARY KEY); CREATE TABLE Strict (Id int PRIMARY KEY, N int CHECK (N <> 7))",
  );
  const source = tableSource({ table: await tableOf(20) });
  const errorInto = async (table) =>
    (await runOnce(scratch, { source, sink: tableSink({ table, database, mode: "upsert" }) })).task.lastError.message;
  expect(await errorInto("Narrow")).toContain("Table 'Narrow' in database 'reports.db' has no column 'N'");
  expect(await errorInto("Strict")).toMatch(/^Record 7 \(Id 7\): /);
  await database.close();
});

test("a failure keeps its stack", async () => {
  function callTheApi() {
    throw new Error("boom\n    at noWhere");
  }
  expect((await runOnce(scratch, { run: () => callTheApi() })).task.lastError.stack).toMatch(/^at callTheApi /);
});
