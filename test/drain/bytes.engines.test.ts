import { expect, test, vi } from "vitest";
import { defineProcessor, tableSource } from "../../shared/index.js";
import { either, LONG_TEXT, useTables } from "../etl/support.js";
import { numbers, onSqlServer, range, runOnce, step } from "../support/harness.js";
import { numbersUpTo } from "../support/numbers.js";
import { start } from "../support/processes.js";

const scratch = useTables();
const MEGABYTE = 1024 * 1024;
const inSmallHeap = (...args) =>
  start("dist/cli/main.js", args, { env: { ...scratch.env, NODE_OPTIONS: "--max-old-space-size=128" } }).exited;

test.each([false, true])("a table's page is bounded in bytes, wherever its large rows are (lock: %s)", async (lock) => {
  const table = await scratch.createTable(`Id int PRIMARY KEY, Body ${LONG_TEXT}`);
  const large = either(`REPLICATE(CAST('x' AS nvarchar(max)), ${MEGABYTE})`, `hex(zeroblob(${MEGABYTE / 2}))`);
  await scratch.database.query(
    `INSERT INTO ${table} SELECT n, CASE WHEN n > 100 THEN ${large} END FROM ${numbersUpTo(120)}`,
  );
  const pages = [];
  const write = (rows) => pages.push(rows.map(({ Id, Body }) => ({ Id, isLarge: Body !== null })));
  await scratch.run({ source: tableSource({ table, lock }), sink: { write, batchSize: 1000 }, transactional: true });
  expect(pages.flat().map(({ Id }) => Id)).toEqual(range(120));
  expect(Math.max(...pages.map((page) => page.filter(({ isLarge }) => isLarge).length))).toBeLessThanOrEqual(8);
});

test("any source is asked for fewer records once they prove large, and after crashes in a row", async () => {
  const body = "x".repeat(MEGABYTE);
  const fetch = vi.fn((context) => {
    const page = numbers(60).fetch(context);
    return { ...page, records: page.records.map(() => ({ body })) };
  });
  const queue = scratch.queue([defineProcessor({ recordType: "Job", source: { fetch }, handle() {} })]);
  await queue.enqueue("Job");
  await scratch.database.query(`UPDATE ${scratch.tasks} SET Crashes = 2`);
  await queue.drain();
  expect(fetch.mock.calls.slice(0, 3).map(([{ limit }]) => limit)).toEqual([25, 7, 7]);
});

test.skipIf(onSqlServer)("a task with 1,000 partitions and large parameters is shown in a small heap", async () => {
  const stop = new AbortController();
  const source = { split: (count) => range(count), fetch: () => stop.abort() };
  const queue = scratch.queue([defineProcessor({ recordType: "Job", source, handle() {} })]);
  const id = await queue.enqueue("Job", { parameters: "x".repeat(195_000), partitions: 1000 });
  await queue.drain({ signal: stop.signal });
  expect([(await inSmallHeap("show", id)).code, (await inSmallHeap("list", "--limit", "1000")).code]).toEqual([0, 0]);
});

test("a list of tasks with large parameters comes in shorter pages, with none left out", async () => {
  const queue = scratch.queue([step("Job")]);
  const ids = await queue.enqueueMany(
    "Job",
    range(10).map((n) => ({ parameters: `${n}`.padEnd(1_000_000) })),
  );
  const first = await queue.list();
  const second = await queue.list({ after: first.next });
  expect([first.items.length, second.next]).toEqual([8, null]);
  expect([...first.items, ...second.items].map(({ id }) => id).sort()).toEqual(ids);
});

test("a count that does not finish is begun in two claims, and not in every one", async () => {
  const count = vi.fn(({ signal }) => new Promise((resolve) => signal.addEventListener("abort", () => resolve(0))));
  const job = { source: { ...numbers(5), count }, handle: () => new Promise((resolve) => setTimeout(resolve, 25)) };
  const limits = { producerBatchSize: 1, sliceMilliseconds: 1, dispatcherTimeoutMilliseconds: 4000 };
  const { task, report } = await runOnce(scratch, { ...job, ...limits });
  expect([task.state, report.claims, count.mock.calls.length]).toEqual(["completed", 5, 2]);
});

test("a large table is surveyed in stretches, and its partitions hold each row once, in even shares", async () => {
  const rows = 450_000;
  const table = await scratch.createTable("Id bigint PRIMARY KEY");
  await scratch.database.query(
    `INSERT INTO ${table} SELECT CAST(n AS bigint) * n FROM ${numbersUpTo(rows)}`,
    {},
    { timeoutMilliseconds: 0 },
  );
  const source = tableSource({ table });
  const context = { database: scratch.database, signal: new AbortController().signal, defer() {}, partitions: 3 };
  let [surveyed, calls] = [{ done: false }, 0];
  for (; !surveyed.done; calls++) surveyed = await source.lifecycle.survey({ ...context, position: surveyed.position });
  const shares = await source.split(3, { ...context, position: surveyed.position });
  expect([calls, shares.length, shares.at(-1).through]).toEqual([3, 3, null]);
  for (const share of shares) {
    expect(await source.count({ ...context, partition: { ...share, rows: undefined } })).toBe(share.rows);
    expect(Math.abs(share.rows - rows / 3)).toBeLessThan(rows / 24);
  }
});
