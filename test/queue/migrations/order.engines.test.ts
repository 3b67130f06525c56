import { describe, expect, test } from "vitest";
import { defineMigration, openDatabase } from "../../../shared/index.js";
import { runtimeOf } from "../../../shared/queue/queue.js";
import { makeDue } from "../../../shared/store/statements/control.js";
import { appending, failingAfter, statesOf, useMigrations, viewOf } from "./support.js";

const scratch = useMigrations();
const { host, balances, migrate } = scratch;

test("nothing starts by itself, and one drain then runs each once, in order, up to a name", async () => {
  const table = await scratch.accounts(20);
  const queue = host([1, 2, 3].map((digit) => appending(table, digit)));
  await queue.drain();
  expect(await statesOf(queue)).toEqual(["pending", "pending", "pending"]);
  expect([await migrate(queue, "M2"), await balances(table)]).toEqual([["done", "done", "pending"], [12]]);
  await expect(queue.requireMigration("m3")).rejects.toMatchObject({ code: "conflict" });
  await migrate(queue);
  await migrate(queue);
  await queue.requireMigration("m3");
  expect([await balances(table), await viewOf(queue, "m3")]).toMatchObject([
    [123],
    { state: "done", changed: false, taskId: expect.any(String), finishedAt: expect.any(String) },
  ]);
});

test("three hosts that start them at once write each once, in order", async () => {
  const table = await scratch.accounts(30);
  const databases = await Promise.all([1, 2, 3].map(() => openDatabase(scratch.connectionString)));
  const migrations = [1, 2, 3].map((digit) => appending(table, digit));
  await Promise.all(
    databases.map((database) => migrate(host(migrations, { database })).finally(() => database.close())),
  );
  expect([await migrate(host(migrations)), await balances(table)]).toEqual([["done", "done", "done"], [123]]);
  expect((await host([]).list()).items).toHaveLength(3);
});

test("one that fails holds up the rest, and goes on from its checkpoint when they are started again", async () => {
  const table = await scratch.accounts(20);
  const failing = failingAfter(1);
  const queue = host([appending(table, 1, { throttle: failing.throttle }), appending(table, 2)]);
  expect([await migrate(queue), await balances(table)]).toEqual([
    ["failed", "pending"],
    [0, 1],
  ]);
  expect((await viewOf(queue, "m2")).reason).toContain("'m1', which has failed halfway");
  failing.isOn = false;
  expect([await migrate(queue), await balances(table)]).toEqual([["done", "done"], [12]]);
});

test("a session that ends between the last step and the record neither runs it again nor loses it", async () => {
  const table = await scratch.accounts(3);
  const { driver } = scratch.database;
  let [runs, session] = [0];
  const { openSession } = driver;
  driver.openSession = async () => (session = await openSession.call(driver));
  const migration = defineMigration({
    name: "m1",
    setup: ({ defer }) => defer(() => runs === 1 && runs++ && session.close()),
    run: ({ database }) => ++runs && database.execute(`UPDATE ${table} SET Balance = Balance + 1`),
  });
  const queue = host([migration], { lanes: 1 });
  const states = await migrate(queue).finally(() => delete driver.openSession);
  expect([states, await balances(table)]).toEqual([["running"], [1]]);
  await expect.poll(() => queue.drain().then(() => statesOf(queue))).toEqual(["done"]);
  expect([runs, await balances(table)]).toEqual([2, [1]]);
});

describe("one that a merge puts into the list", () => {
  const lists = (table, last) => {
    const [first, merged, third] = [appending(table, 1), appending(table, 2), appending(table, 3, last)];
    return [host([first, third]), host([first, merged, third])];
  };

  test("before one that is done is pending, and runs", async () => {
    const table = await scratch.accounts(9);
    const [older, newer] = lists(table);
    await migrate(older);
    expect(await statesOf(newer)).toEqual(["done", "pending", "done"]);
    expect([await migrate(newer), await balances(table)]).toEqual([["done", "done", "done"], [132]]);
  });

  test("before one that is enqueued runs first, and an older host leaves it alone and waits for it", async () => {
    const table = await scratch.accounts(9);
    const [older, newer] = lists(table);
    await older.startMigrations();
    await newer.startMigrations();
    await migrate(older);
    expect([await balances(table), await viewOf(older, "m3")]).toMatchObject([
      [1],
      { state: "pending", reason: expect.stringContaining("'m2'") },
    ]);
    await newer.drain();
    expect(await balances(table)).toEqual([123]);
  });

  test.each(["done", "skipped"])("is awaited by an older host across one that is %s", async (state) => {
    const table = await scratch.accounts(9);
    const [merged, between, last] = [appending(table, 1), { name: "between", run() {} }, appending(table, 3)];
    const [older, newer] = [host([between, last]), host([merged, between, last])];
    if (state === "done") await migrate(older, "between");
    await newer.startMigrations();
    await older.skipMigration("between");
    await migrate(older);
    await newer.drain();
    expect(await balances(table)).toEqual([13]);
  });

  test("before one that failed with nothing written runs first", async () => {
    const table = await scratch.accounts(9);
    const failing = failingAfter(0);
    const [older, newer] = lists(table, { throttle: failing.throttle });
    expect(await migrate(older)).toEqual(["done", "failed"]);
    failing.isOn = false;
    await migrate(newer);
    expect(await balances(table)).toEqual([123]);
  });

  test("before one that is half done waits for that, so that every row gets them in one order", async () => {
    const table = await scratch.accounts(20);
    const failing = failingAfter(1);
    const [older, newer] = lists(table, { throttle: failing.throttle });
    await migrate(older);
    expect([await migrate(newer, "m2"), await balances(table)]).toEqual([
      ["done", "pending", "failed"],
      [1, 13],
    ]);
    failing.isOn = false;
    await migrate(newer, "m2");
    expect(await balances(table)).toEqual([132]);
  });

  test("holds up a task that an older host has enqueued, on a host that knows of it", async () => {
    const table = await scratch.accounts(9);
    const [older, newer] = lists(table);
    await older.startMigrations();
    await newer.drain();
    const held = await viewOf(newer, "m3");
    expect([await balances(table), held.reason]).toEqual([[1], expect.stringContaining("'m2', which is pending")]);
    await migrate(newer);
    await runtimeOf(newer).store.run(makeDue, held.taskId);
    await newer.drain();
    expect(await balances(table)).toEqual([123]);
  });
});

test("a skipped one never runs, even by a retry of its task, and those behind it go on", async () => {
  const table = await scratch.accounts(20);
  const failing = failingAfter(1);
  const queue = host([appending(table, 1), appending(table, 2, { throttle: failing.throttle }), appending(table, 3)]);
  await queue.skipMigration("m1");
  await migrate(queue);
  await queue.skipMigration("m2");
  failing.isOn = false;
  await queue.retry((await viewOf(queue, "m2")).taskId);
  await queue.drain();
  await queue.requireMigration("m2");
  expect([await statesOf(queue), await balances(table)]).toEqual([
    ["skipped", "skipped", "done"],
    [3, 23],
  ]);
});

test("its record type cannot be enqueued, and a row that is inserted by hand does nothing", async () => {
  const table = await scratch.accounts(3);
  const queue = host([appending(table, 1)]);
  await expect(queue.enqueue("Migration:m1")).rejects.toMatchObject({ code: "unknown-record-type" });
  const id = await scratch.queue([{ recordType: "Migration:m1", run() {} }]).enqueue("Migration:m1");
  await migrate(queue);
  expect([(await queue.get(id)).state, await balances(table)]).toEqual(["failed", [1]]);
});
