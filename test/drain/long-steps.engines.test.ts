import { afterEach, describe, expect, test, vi } from "vitest";
import { defineProcessor } from "../../shared/index.js";
import { enqueueMany, gate, onSqlServer, range, step, untilAborted, useScratch } from "../support/harness.js";

const scratch = useScratch();
afterEach(() => vi.restoreAllMocks());

/** Moves the clock by which a drain measures how long things have taken. Timers stay real. */
function useClock() {
  const now = performance.now.bind(performance);
  let ahead = 0;
  vi.spyOn(performance, "now").mockImplementation(() => now() + ahead);
  return (milliseconds) => (ahead += milliseconds);
}

/** A drain that is kept open by one `run`, until `release` opens. */
async function drainWithLongStep(others, settings) {
  const [started, release] = [gate(), gate()];
  const long = step("Long", () => Promise.all([started.open(), release.opened]), {
    dispatcherTimeoutMilliseconds: 3_600_000,
  });
  const queue = scratch.queue([long, ...others], settings);
  const id = await queue.enqueue("Long");
  // A slow server may spend a small budget before the claim.
  for (;;) {
    const draining = queue.drain();
    if (await Promise.race([started.opened.then(() => true), draining.then(() => false)]))
      return { queue, id, release, draining };
  }
}

// First, since the others put the clock forward, and the time of the last turn with it.
test.skipIf(onSqlServer)("thousands of empty tasks leave the event loop its turns", async () => {
  let [done, longestRun, seen] = [0, 0, 0];
  const queue = scratch.queue([step("Job", () => done++)]);
  await enqueueMany(queue, "Job", 3000);
  const turn = setInterval(() => {
    longestRun = Math.max(longestRun, done - seen);
    seen = done;
  }, 1);
  await queue.drain().finally(() => clearInterval(turn));
  expect([done, Math.max(longestRun, done - seen) < 1500]).toEqual([3000, true]);
});

describe("while one step outlasts the drain's budget", () => {
  test("other tasks run in the free lanes, and the drain ends with that step", async () => {
    const { queue, release, draining } = await drainWithLongStep([step("Short")], { drainBudgetMilliseconds: 500 });
    const late = await queue.enqueue("Short", { runAt: new Date(Date.now() + 600) });
    await expect.poll(async () => (await queue.get(late)).state).toBe("completed");
    release.open();
    expect(await draining).toMatchObject({ endedBy: "budget", ends: { completed: 2 } });
  });

  test("a task that began late is stopped, at no attempt, when the host allows the drain no longer", async () => {
    const timers = vi.spyOn(globalThis, "setTimeout");
    const begun = gate();
    const late = step("Late", ({ signal }) => Promise.all([begun.open(), untilAborted(signal)]));
    const { queue, release, draining } = await drainWithLongStep([late], { drainBudgetMilliseconds: 500 });
    const id = await queue.enqueue("Late", { runAt: new Date(Date.now() + 600) });
    await begun.opened;
    const [atTheEnd] = timers.mock.calls.findLast(([, delay]) => delay === 3_600_500);
    atTheEnd();
    release.open();
    expect((await draining).ends).toMatchObject({ completed: 1, shutdown: 1 });
    expect(await queue.get(id)).toMatchObject({ state: "queued", attempts: 0, crashes: 0 });
  });
});

test("when a long step has the only lane, health and the waiting task name it", async () => {
  const pass = useClock();
  const { queue, id, release, draining } = await drainWithLongStep([step("Short")], { lanes: 1 });
  const waiting = await queue.enqueue("Short");
  const elsewhere = scratch.queue([step("Short")]);
  pass(20_000);
  await expect
    .poll(() => pass(3000) && elsewhere.health())
    .toMatchObject({ status: "degraded", reasons: [expect.stringContaining(id)] });
  expect((await elsewhere.get(waiting)).reason).toContain(`behind task ${id}`);
  release.open();
  await draining;
  expect((await elsewhere.health()).status).toBe("healthy");
});

test("a task that must run alone does not keep others waiting with it behind a long step", async () => {
  const pass = useClock();
  const { queue, release, draining } = await drainWithLongStep([step("Crashy"), step("Short")]);
  const [, short] = await scratch.database.transaction(async () => {
    const crashy = await queue.enqueue("Crashy", { priority: 1 });
    await scratch.database.query(`UPDATE ${scratch.tasks} SET Crashes = 2 WHERE RecordType = 'Crashy'`);
    return [crashy, await queue.enqueue("Short")];
  });
  await expect.poll(async () => pass(1000) && (await queue.get(short)).state).toBe("completed");
  release.open();
  await draining;
});

test("a prune that fails or hangs stops no task and fails no drain", async () => {
  const queue = scratch.queue([step("Job")], { outcomeRetentionDays: 0 });
  await queue.enqueue("Job");
  const { driver } = scratch.database;
  const [pruning, release] = [gate(), gate()];
  const borrow = driver.borrow.bind(driver);
  vi.spyOn(driver, "borrow").mockImplementation(async (options) => {
    const { connection, release: giveBack } = await borrow(options);
    const hang = () =>
      Promise.all([pruning.open(), release.opened]).then(() => Promise.reject(new Error("Timed out.")));
    const query = (sql, ...rest) => (sql.includes("o.FinishedAt <=") ? hang() : connection.query(sql, ...rest));
    const get = (target, name) => (name === "query" ? query : (target[name]?.bind?.(target) ?? target[name]));
    return { connection: new Proxy(connection, { get }), release: giveBack };
  });
  const draining = queue.drain();
  await pruning.opened;
  const id = await queue.enqueue("Job");
  await expect.poll(async () => (await queue.get(id)).state).toBe("completed");
  release.open();
  expect((await draining).ends.completed).toBe(2);
  expect(scratch.logs).toContainEqual({ level: "warn", message: expect.stringMatching(/not be pruned.*Timed out/) });
});

test("a circle of cursors that is longer than a slice fails the task", async () => {
  const source = { fetch: ({ cursor }) => ({ records: [1], nextCursor: String((Number(cursor) + 1) % 12) }) };
  const handle = () => new Promise((resolve) => setTimeout(resolve, 2));
  const queue = scratch.queue([defineProcessor({ recordType: "Job", source, handle, sliceMilliseconds: 1 })]);
  const id = await queue.enqueue("Job");
  expect((await queue.drain()).ends.yielded).toBeGreaterThan(10);
  expect((await queue.get(id)).lastError.message).toContain("round in a circle");
});

test("a daily drain does not hide that a fast service has stopped since", async () => {
  const queue = scratch.queue([], { pollingIntervalMilliseconds: 10 });
  await queue.drain({ repeats: { everyMilliseconds: 86_400_000 } });
  await queue.drain();
  expect((await queue.health()).status).toBe("healthy");
  await queue.drain({ repeats: { everyMilliseconds: 10 } });
  await expect.poll(async () => (await queue.health()).status).toBe("unhealthy");
});

test("tasks of several types and priorities start in one order, past future ones", async () => {
  const order = [];
  const queue = scratch.queue(
    ["A", "B"].map((type) => step(type, ({ parameters }) => order.push(parameters))),
    { lanes: 1 },
  );
  for (const n of range(6)) {
    await queue.enqueue(n % 2 ? "A" : "B", { parameters: n, priority: -Math.floor(n / 3), runAt: new Date(n * 1000) });
    await queue.enqueue("A", { priority: n - 3, runAt: "2999-01-01T00:00:00Z" });
  }
  await queue.drain();
  expect(order).toEqual(range(6));
});

test("a refused login during a long step does not stop the queue for the rest of that step", async () => {
  const { queue, release, draining } = await drainWithLongStep([step("Short")]);
  const refusal = vi.spyOn(scratch.database.driver, "openSession").mockRejectedValueOnce(new Error("Refused."));
  const id = await queue.enqueue("Short");
  await expect.poll(async () => (await queue.get(id)).state).toBe("completed");
  expect(refusal).toHaveBeenCalledTimes(2);
  release.open();
  await expect(draining).rejects.toThrow("Refused.");
});

test("due tasks are found in order below any number of priorities", async () => {
  const order = [];
  const queue = scratch.queue([step("Job", ({ parameters }) => order.push(parameters))], { lanes: 1 });
  const runAt = (n) => (n % 10 ? "2999-01-01T00:00:00Z" : undefined);
  await queue.enqueueMany(
    "Job",
    range(50).map((n) => ({ parameters: n, priority: -n, runAt: runAt(n) })),
  );
  await queue.drain();
  expect(order).toEqual([10, 20, 30, 40, 50]);
});

test("a shutdown during clean-up leaves the clean-up's own transaction alone", async () => {
  const table = await scratch.createTable("Id int");
  const shutdown = new AbortController();
  const cleanUp = (database) =>
    database.transaction(async () => {
      await database.query(`INSERT INTO ${table} VALUES (1)`);
      shutdown.abort();
      await database.query(`INSERT INTO ${table} VALUES (2)`);
    });
  const queue = scratch.queue([step("Job", ({ defer, database }) => defer(() => cleanUp(database)))]);
  await queue.enqueue("Job");
  await queue.drain({ signal: shutdown.signal });
  expect(await scratch.column(`SELECT Id FROM ${table} ORDER BY Id`)).toEqual([1, 2]);
});
