import { expect, test } from "vitest";
import { defineProcessor, RetryLater } from "../../shared/index.js";
import { numbers, range, runOnce, step, useScratch } from "../support/harness.js";

const scratch = useScratch();

/** Runs `work` as a task, and gives what it returned. */
async function inTask(work) {
  let result;
  const { task } = await runOnce(scratch, {
    async run(context) {
      result = await work(context);
    },
  });
  expect([task.state, task.lastError]).toEqual(["completed", null]);
  return result;
}

test("a transactional page's enqueues and entries commit with it, or not at all", async () => {
  const ran = [];
  let failures = 1;
  const parent = defineProcessor({
    recordType: "Parent",
    source: numbers(2),
    transactional: true,
    async handle(n, { enqueue, ledger }) {
      expect(await ledger("seen").add(`${n}`, n)).toBe(true);
      await enqueue("Child", { parameters: n });
      if (n === 2 && failures-- > 0) throw new Error("after both");
    },
  });
  const queue = scratch.queue([parent, step("Child", ({ parameters }) => ran.push(parameters))]);
  const id = await queue.enqueue(parent);
  while ((await queue.drain()).claims > 0);

  expect([(await queue.get(id)).state, ran.sort()]).toEqual(["completed", [1, 2]]);
});

test("a preview keeps none of the tasks and entries that it makes", async () => {
  const transform = async (n, { enqueue, ledger }) => [await ledger("seen").add("key", n), await enqueue("Job")];
  const queue = scratch.queue([defineProcessor({ recordType: "Job", source: numbers(1), transform, handle() {} })]);

  expect((await queue.preview("Job")).changes[0].after).toBe(true);
  expect((await queue.list()).items).toEqual([]);
  expect(await scratch.column(`SELECT EntryKey FROM ${scratch.tasks}Ledger`)).toEqual([]);
});

test("a ledger adds a key once, replaces it with set, and frees it with delete", async () => {
  const results = await inTask(async ({ ledger }) => {
    const book = ledger("book");
    const value = async () => (await book.read(["k"])).get("k");
    return [
      [await book.add("k", { n: 1 }), await book.add("k", 2), await value()],
      [await book.set("k", null), await value()],
      [await book.delete("k"), await value(), await book.add("k", 3)],
    ];
  });

  expect(results).toEqual([
    [true, false, { n: 1 }],
    [undefined, null],
    [undefined, undefined, true],
  ]);
});

test("keys of any length compare exactly, and each ledger has its own", async () => {
  const long = "x".repeat(5000);
  const keys = ["a", "A", "a ", "a\0", "'; --", `${long}1`, `${long}2`];
  const [own, other] = await inTask(async ({ ledger }) => {
    for (const [index, key] of keys.entries()) await ledger("one").set(key, index);
    return [await ledger("one").read([...range(2500).map(String), ...keys]), await ledger("two").read(keys)];
  });

  expect([keys.map((key) => own.get(key)), own.size, other.size]).toEqual([range(7, 0), 7, 0]);
});

test("of many who add one key at once, one succeeds", async () => {
  const added = await inTask(({ ledger, database }) =>
    Promise.all(range(4).map((n) => database.transaction(() => ledger("book").add("k", n)))),
  );

  expect(added.sort()).toEqual([false, false, false, true]);
});

test("a ledger refuses a value that it could not give back", async () => {
  const refusals = await inTask(({ ledger }) =>
    Promise.all(
      [1n, "x".repeat(70_000)].map((value) =>
        ledger("book")
          .add("k", value)
          .catch(({ code }) => code),
      ),
    ),
  );

  expect(refusals).toEqual(["invalid-request", "invalid-request"]);
});

test("a task that is not needed completes with no set-up and no work", async () => {
  const calls = [];
  const { task } = await runOnce(scratch, {
    needed: () => false,
    setup: () => calls.push("setup"),
    run: () => calls.push("run"),
  });

  expect([task.state, calls]).toEqual(["completed", []]);
});

test("a task that has a checkpoint is not asked again whether it is needed", async () => {
  const handled = [];
  let postponements = 1;
  const { queue, id } = await runOnce(scratch, {
    needed: () => handled.length === 0,
    source: numbers(2),
    producerBatchSize: 1,
    handle(n) {
      if (n === 2 && postponements-- > 0) throw new RetryLater({ at: 0 });
      handled.push(n);
    },
  });
  await queue.drain();

  expect([(await queue.get(id)).state, handled]).toEqual(["completed", [1, 2]]);
});

test("needed must answer, since silence would drop the work", async () => {
  const { task } = await runOnce(scratch, { needed() {}, run() {} });

  expect([task.state, task.lastError.message]).toEqual(["failed", "needed must return true or false."]);
});

test("a wrap must keep the record type of what it wraps", () => {
  const wraps = { recordType: "Inner", wrap: (inner) => ({ ...inner, recordType: "Renamed" }) };

  expect(() => scratch.queue([step("Outer", undefined, { wraps }), step("Inner")])).toThrow(/keep the record type/);
});
