import { describe, expect, test } from "vitest";
import { defineMigration, updateRows } from "../../../shared/index.js";
import { onSqlServer } from "../../support/harness.js";
import { numbersUpTo } from "../../support/numbers.js";
import { appending, failingAfter, statesOf, useMigrations, viewOf } from "./support.js";

const scratch = useMigrations();
const { host, balances, migrate } = scratch;
const taskOf = async (queue, name = "m1") => (await viewOf(queue, name)).taskId;

test("it stays done when its task is removed or pruned, and when it leaves the list", async () => {
  const table = await scratch.accounts(3);
  const migrations = [appending(table, 1), appending(table, 2)];
  const queue = host(migrations);
  await migrate(queue);
  await queue.remove(await taskOf(queue));
  await host([], { outcomeRetentionDays: 0, undoRetentionDays: 0 }).drain();
  expect((await queue.list()).items).toEqual([]);
  await host([]).requireMigration("m1");
  expect(await viewOf(host([]), "m2")).toMatchObject({ state: "done", listed: false, changed: false });
  expect([await migrate(queue), await balances(table)]).toEqual([["done", "done"], [12]]);
});

test("one that is done says how many records it has set aside", async () => {
  const table = await scratch.filled("Id int NOT NULL PRIMARY KEY, Balance int CHECK (Balance < 9)", ["1, 0", "2, 5"]);
  const queue = host([appending(table, 1, { maxRejected: 1 })]);
  await migrate(queue);
  expect(await viewOf(queue, "m1")).toMatchObject({ state: "done", reason: expect.stringContaining("left 1 record") });
});

test("other code is shown as changed, and does not run", async () => {
  const table = await scratch.accounts(3);
  const running = (run) => defineMigration({ name: "m2", run });
  const setting = (set) => defineMigration({ name: "m1", steps: updateRows({ table, set }), maxAttempts: set.length });
  await migrate(host([setting("Balance = Balance + 1"), running(() => 1)]));
  const changed = async (...list) => (await host(list).startMigrations()).items.map(({ changed }) => changed);
  expect(
    await changed(
      setting(" Balance =\n Balance + 1"),
      running(() => 1),
    ),
  ).toEqual([false, false]);
  expect(
    await changed(
      setting("Balance = Balance + 2"),
      running(() => 2),
    ),
  ).toEqual([true, true]);
  expect((await host([]).list({ state: "queued" })).items).toEqual([]);
});

describe("a task that is removed halfway leaves it failed, and it runs again", () => {
  async function removedHalfway(set) {
    const table = await scratch.accounts(20);
    const failing = failingAfter(1);
    const queue = host([
      defineMigration({ name: "m1", steps: updateRows({ table, set }), throttle: failing.throttle }),
    ]);
    await migrate(queue);
    await queue.remove(await taskOf(queue));
    failing.isOn = false;
    expect(await statesOf(queue)).toEqual(["failed"]);
    return { queue, table };
  }

  test("if its work is safe to repeat", async () => {
    const { queue, table } = await removedHalfway("Balance = 5");
    expect([await migrate(queue), await balances(table)]).toEqual([["done"], [5]]);
  });

  test("and otherwise only with consent", async () => {
    const { queue, table } = await removedHalfway("Balance = Balance + 1");
    await expect(queue.startMigrations()).rejects.toMatchObject({ code: "repeats-writes" });
    await scratch.execute(`UPDATE ${table} SET Balance = 0`);
    expect([await migrate(queue, "m1", { repeatWrites: true }), await balances(table)]).toEqual([["done"], [1]]);
  });
});

test("a task that is removed after it failed with nothing written leaves it pending", async () => {
  const table = await scratch.accounts(3);
  const queue = host([{ name: "m1", steps: updateRows({ table, set: "Blance = 1" }) }]);
  await migrate(queue);
  await queue.remove(await taskOf(queue));
  expect([await migrate(host([appending(table, 1)])), await balances(table)]).toEqual([["done"], [1]]);
});

describe("after half of its work", () => {
  async function halfDone(fields) {
    const table = await scratch.accounts(20);
    const steps = updateRows({ table, set: "Balance = 5", ...fields });
    const needed = async () => (await balances(table)).length === 1;
    await migrate(host([{ name: "m1", steps, needed, throttle: failingAfter(1).throttle }]));
    return { table, needed };
  }

  test.each(["starts over", "is removed"])("`needed` is not asked again, though its task %s", async (how) => {
    const { table, needed } = await halfDone();
    const queue = host([{ name: "m1", steps: updateRows({ table, set: "Balance = 5" }), needed }]);
    if (how === "is removed") await queue.remove(await taskOf(queue));
    expect([await migrate(queue, "m1", { cursor: null }), await balances(table)]).toEqual([["done"], [5]]);
  });

  test("a `run` in its place stops, and once it has started over no undo passes for all of it", async () => {
    const { table } = await halfDone();
    const queue = host([{ name: "m1", run: ({ database }) => database.execute(`UPDATE ${table} SET Balance = 6`) }]);
    expect([await migrate(queue), await balances(table)]).toEqual([["failed"], [0, 5]]);
    expect([await migrate(queue, "m1", { cursor: null }), await balances(table)]).toEqual([["done"], [6]]);
    await expect(queue.undo(await taskOf(queue))).rejects.toMatchObject({ code: "conflict" });
  });

  test("with no undo, undoing a second run does not make it pending", async () => {
    const { table } = await halfDone({ undo: false });
    const queue = host([{ name: "m1", steps: updateRows({ table, set: "Balance = 5" }) }]);
    await migrate(queue, "m1", { cursor: null });
    await scratch.undo({ queue, id: await taskOf(queue) });
    expect([await statesOf(queue), await balances(table)]).toEqual([["failed"], [0, 5]]);
  });
});

describe("its undo", () => {
  test("ends its being done at the first write, and leaves it pending, to run again", async () => {
    const table = await scratch.accounts(20);
    const queue = host([appending(table, 1)]);
    await migrate(queue);
    const undoId = await queue.undo(await taskOf(queue));
    expect(await statesOf(queue)).toEqual(["done"]);
    await queue.tune(undoId, { batchSize: 1, maxTotalRecordsPerSecond: 1 });
    const draining = queue.drain();
    await expect.poll(() => balances(table)).toEqual([0, 1]);
    await expect(queue.requireMigration("m1")).rejects.toThrow("is undoing it");
    await expect(queue.startMigrations()).rejects.toThrow("being undone");
    await queue.tune(undoId, { batchSize: null, maxTotalRecordsPerSecond: null });
    await draining;
    await expect.poll(() => queue.drain().then(() => statesOf(queue))).toEqual(["pending"]);
    expect([await migrate(queue), await balances(table)]).toEqual([["done"], [1]]);
  });

  test("with a conflict leaves it failed, even once its task is gone", async () => {
    const table = await scratch.accounts(3);
    const queue = host([appending(table, 1)]);
    await migrate(queue);
    const id = await taskOf(queue);
    await scratch.execute(`UPDATE ${table} SET Balance = 7 WHERE Id = 2`);
    await scratch.undo({ queue, id });
    await queue.remove(id);
    await expect(queue.startMigrations()).rejects.toMatchObject({ code: "repeats-writes" });
    expect([await statesOf(queue), await balances(table)]).toEqual([["failed"], [0, 7]]);
  });

  test("of one that failed halfway leaves it pending, and no earlier one is undone before that", async () => {
    const table = await scratch.accounts(20);
    const failing = failingAfter(1);
    const queue = host([appending(table, 1), appending(table, 2, { throttle: failing.throttle }), appending(table, 3)]);
    await migrate(queue);
    await expect(queue.undo(await taskOf(queue))).rejects.toThrow("'m2' is half done");
    await scratch.undo({ queue, id: await taskOf(queue, "m2") });
    expect([await statesOf(queue), await balances(table)]).toEqual([["done", "pending", "pending"], [1]]);
    failing.isOn = false;
    await migrate(queue);
    expect([await balances(table), (await queue.list({ state: "failed" })).items]).toEqual([[123], []]);
  });

  test.runIf(!onSqlServer)("is not kept where its plan puts it above 1 GB", async () => {
    const table = await scratch.createTable("Id INTEGER PRIMARY KEY, Body blob");
    // The size of a row is taken from the first thousand.
    await scratch.execute(
      `INSERT INTO ${table} SELECT n, zeroblob(CASE WHEN n <= 1000 THEN 6000 ELSE 0 END) FROM ${numbersUpTo(100_000)}`,
    );
    const undoBytesOf = async (where) =>
      (await host([{ name: "m1", steps: updateRows({ table, set: "Body = NULL", where }) }]).previewMigration())
        .undoBytes;
    expect([await undoBytesOf("Id % 2 = 0"), await undoBytesOf("1 = 1")]).toEqual([expect.any(Number), null]);
  });

  test("is not kept with `undo: false`, nor where none can be", async () => {
    const table = await scratch.filled("Id int NOT NULL PRIMARY KEY, Code int UNIQUE, Balance int", ["1, 1, 0"]);
    await scratch.createTable(`Code int REFERENCES ${table} (Code) ON UPDATE CASCADE`);
    const queue = host([
      defineMigration({ name: "m1", steps: updateRows({ table, set: "Balance = 1", undo: false }) }),
      defineMigration({ name: "m2", steps: updateRows({ table, set: "Code = 2" }) }),
      defineMigration({ name: "m3", steps: () => updateRows({ table, set: "Balance = 3" }) }),
    ]);
    expect(await migrate(queue)).toEqual(["done", "done", "done"]);
    expect((await queue.listMigrations()).items.map(({ controls }) => controls)).toEqual([[], [], ["undo"]]);
  });
});

describe("is refused at start-up:", () => {
  const run = () => {};
  test.each([
    [
      "a repeated name",
      [
        { name: "a", run },
        { name: "A", run },
      ],
      "the same name",
    ],
    ["an unknown field", [{ name: "a", run, verfy: {} }], "verfy: Unknown name"],
    ["a field of a processor's alone", [{ name: "a", run, schedule: "0 0 * * * *" }], "schedule: A migration has none"],
    ["a `verify` with no condition", [{ name: "a", run, verify: { table: "T" } }], "verify.0.none"],
    ["no name", [{ run }], "name:"],
    ["no work", [{ name: "a" }], "Expected a source"],
    ["no list", { name: "a", run }, "an array"],
  ])("%s", (_, migrations, message) => {
    expect(() => host(migrations)).toThrow(message);
  });
});

test("the gate is closed to an unknown name, and to a queue with no list", async () => {
  await expect(host([]).requireMigration("m1")).rejects.toMatchObject({ code: "not-found" });
  await migrate(host([{ name: "m1", run() {} }]));
  await expect(host(undefined).requireMigration("m1")).rejects.toMatchObject({ code: "not-found" });
});
