import { describe, expect, test, vi } from "vitest";
import { azureSqlLoad, defineProcessor, RetryLater } from "../../../shared/index.js";
import { numbers, onSqlServer, range, runOnce, step, useScratch } from "../../support/harness.js";

const scratch = useScratch();
const makeDue = () => scratch.database.query(`UPDATE ${scratch.tasks} SET DueAt = CreatedAt`);

test("a throttle holds a task between steps, at no attempt and with no transaction, and says why", async () => {
  const [seen, transactions] = [[], []];
  let busy = true;
  function throttle({ database }) {
    transactions.push(database.currentTransaction);
    return busy && seen.length >= 200 ? "The replica lags." : undefined;
  }
  const definition = { source: numbers(500), handle: (n) => seen.push(n), throttle, transactional: true };
  const { queue, id, task } = await runOnce(scratch, definition, { settings: { pollingIntervalMilliseconds: 60_000 } });
  expect(task).toMatchObject({ state: "queued", reason: "The replica lags.", attempts: 0, readCount: 200 });
  busy = false;
  await makeDue();
  await queue.drain();
  expect([(await queue.get(id)).state, seen, transactions.filter(Boolean)]).toEqual(["completed", range(500), []]);
});

test("a held task opens nothing, and RetryLater's reason is shown too", async () => {
  const source = vi.fn();
  const held = await runOnce(scratch, { source, handle() {}, throttle: () => "Not now." });
  expect([held.task.reason, source.mock.calls]).toEqual(["Not now.", []]);
  await held.queue.remove(held.id);
  const run = () => Promise.reject(new RetryLater({ at: "2999-01-01", reason: "The API said 429." }));
  expect((await runOnce(scratch, { run })).task.reason).toBe("The API said 429.");
});

test.for([
  ["throws", () => Promise.reject(new Error("boom")), { phase: "throttle", message: "boom" }],
  ["hangs", () => new Promise(() => {}), { phase: "timeout", message: expect.stringContaining("in throttle") }],
  ["gives true", () => true, { phase: "throttle", message: expect.stringContaining("a reason as text") }],
])("a throttle that %s is its own task's error", async ([, throttle, lastError]) => {
  const limits = { maxAttempts: 1, dispatcherTimeoutMilliseconds: 1000 };
  const queue = scratch.queue([defineProcessor({ recordType: "Job", run() {}, throttle, ...limits }), step("Other")]);
  const ids = [await queue.enqueue("Job"), await queue.enqueue("Other")];
  await queue.drain();
  expect(await Promise.all(ids.map(queue.get))).toMatchObject([{ state: "failed", lastError }, { state: "completed" }]);
});

describe("azureSqlLoad", () => {
  test.runIf(onSqlServer).for([
    [0, 80.5, 10, "Held back: the database's CPU is at 80.5%, above 70%."],
    [0, 10, 60, "Held back: the database's log writes are at 60%, above 50%."],
    [0, 70, 50, undefined],
    [-10, 99, 99, undefined],
  ])("reads the latest row of a table like the view: %d minutes, %d, %d", async ([minutes, cpu, log, reason]) => {
    const view = await scratch.createTable(
      "end_time datetime, avg_cpu_percent decimal(5, 2), avg_log_write_percent decimal(5, 2)",
    );
    await scratch.database.query(
      `INSERT INTO ${view} VALUES (DATEADD(minute, ${minutes}, GETUTCDATE()), ${cpu}, ${log}), (DATEADD(minute, ${minutes - 1}, GETUTCDATE()), 100, 100)`,
    );
    const database = { query: (sql) => scratch.database.query(sql.replace("sys.dm_db_resource_stats", view)) };
    const context = { database, signal: new AbortController().signal };
    expect(await azureSqlLoad({ maxCpuPercent: 70, maxLogWritePercent: 50 })(context)).toBe(reason);
  });

  test("says once that the view cannot be read, and lets the task go", async () => {
    const throttle = azureSqlLoad({ maxCpuPercent: 70 });
    const { task } = await runOnce(scratch, { source: numbers(300), handle() {}, throttle });
    expect([task.state, scratch.logs.filter(({ level }) => level === "warn")]).toEqual([
      "completed",
      [{ level: "warn", message: expect.stringContaining("VIEW DATABASE STATE") }],
    ]);
  });

  test("needs a limit", () => expect(() => azureSqlLoad({})).toThrow("maxCpuPercent"));
});
