import { expect, test } from "vitest";
import { z } from "zod";
import { defineProcessor, RejectRecord, RetryLater } from "../../shared/index.js";
import { numbers, range, step, useScratch } from "../support/harness.js";

const scratch = useScratch();
const fails = step("Fails", () => Promise.reject(new Error("boom")), { maxAttempts: 1 });

function setUp(processors = []) {
  const alerts = [];
  const onFailure = step("Alert", ({ failures }) => alerts.push(failures));
  const newQueue = () => scratch.queue([fails, step("Works"), ...processors], { onFailure });
  return { alerts, newQueue, queue: newQueue(), idsTold: () => alerts.map((each) => each.map(({ id }) => id)) };
}

/** Moves the alerts and the failures so far into the past. */
async function letPass(minutes) {
  const [stored] = await scratch.column(`SELECT AlertedAt FROM ${scratch.tasks}Heartbeat`);
  const times = JSON.stringify(JSON.parse(stored ?? "[]").map((at) => at - minutes * 60_000));
  await scratch.database.query(`UPDATE ${scratch.tasks}Heartbeat SET AlertedAt = @times`, { times });
  const at = new Date(Date.now() - minutes * 60_000).toISOString();
  await scratch.database.query(`UPDATE ${scratch.tasks}Failures SET FailedAt = '${at}'`);
}

test("a task is told of when its last attempt fails, and again after a retry that fails", async () => {
  const { queue, alerts } = setUp();
  const id = await queue.enqueue(fails, { maxAttempts: 2, parameters: { file: "a.csv" } });
  await queue.drain();
  expect(alerts).toEqual([]);
  await queue.drain();
  const failure = {
    id,
    name: id,
    recordType: "Fails",
    title: "Fails: a.csv",
    state: "failed",
    kind: "processor",
    message: "boom",
  };
  expect(alerts).toEqual([[failure]]);
  await queue.retry(id);
  for (const _ of range(3)) await queue.drain();
  expect(alerts).toEqual([[failure], [failure]]);
});

test("a failure whose host stops before its alert is told once, by whichever instances come next", async () => {
  const stop = new AbortController();
  const { queue, newQueue, idsTold } = setUp();
  const logger = { debug() {}, info() {}, warn() {}, error: () => stop.abort() };
  const id = await queue.enqueue(fails);
  await scratch.queue([fails], { onFailure: step("Alert"), logger }).drain({ signal: stop.signal });
  expect((await queue.list()).items).toMatchObject([{ id, state: "failed" }]);
  await queue.remove(id);
  await Promise.all(range(3).map(() => newQueue().drain()));
  expect(idsTold()).toEqual([[id]]);
});

test("a workflow is one alert, with the tasks that failed and none that was skipped", async () => {
  let waits = true;
  const late = step("Late", () => Promise.reject(waits ? new RetryLater({ at: 0 }) : new Error("late")), {
    maxAttempts: 1,
  });
  const { queue, alerts } = setUp([late]);
  const tasks = { a: { recordType: "Fails" }, b: { recordType: "Works", dependsOn: ["a"] }, c: { recordType: "Late" } };
  await queue.enqueueWorkflow({ tasks });
  await queue.drain();
  expect(alerts).toEqual([]);
  waits = false;
  await queue.drain();
  expect(alerts).toMatchObject([
    [
      { name: "a", message: "boom" },
      { name: "c", message: "late" },
    ],
  ]);
});

test("a workflow that goes on for long is told of after five minutes", async () => {
  const { queue, alerts } = setUp([step("Long", () => Promise.reject(new RetryLater({ at: 0 })))]);
  await queue.enqueueWorkflow({ tasks: { a: { recordType: "Fails" }, b: { recordType: "Long" } } });
  await queue.drain();
  await letPass(6);
  await queue.drain();
  expect(alerts).toMatchObject([[{ name: "a" }]]);
});

test("the partitions of one task are one alert", async () => {
  const source = { ...numbers(1), split: (count) => range(count) };
  const split = defineProcessor({ recordType: "Split", source, handle: fails.run, maxAttempts: 1 });
  const { queue, alerts } = setUp([split]);
  await queue.enqueue(split, { partitions: 5 });
  await queue.drain();
  expect(alerts.map(({ length }) => length)).toEqual([5]);
});

test("three alerts go at once, and the rest of that minute's failures are one", async () => {
  const { queue, idsTold } = setUp();
  const ids = [];
  for (const _ of range(5)) {
    ids.push(await queue.enqueue(fails));
    await queue.drain();
  }
  expect(idsTold()).toEqual(ids.slice(0, 3).map((id) => [id]));
  await letPass(2);
  await queue.drain();
  expect(idsTold().slice(3)).toEqual([ids.slice(3)]);
});

test("its own failure calls nothing, nor does a cancel, and what it was told goes with its task", async () => {
  const queue = scratch.queue([fails], { onFailure: { ...fails, recordType: "Alert" } });
  await queue.cancel(await queue.enqueue(fails));
  await queue.enqueue(fails);
  for (const _ of range(2)) await queue.drain();
  const { items } = await queue.list({ recordType: "Alert" });
  expect(items).toMatchObject([{ state: "failed", title: "Alert for 1 failure" }]);
  await queue.remove(items[0].id);
  expect(await scratch.column(`SELECT Kind FROM ${scratch.tasks}Failures`)).toEqual([]);
});

const missing = ({ database }) => database.query("SELECT * FROM NoSuchTable");
test.each([
  ["database", missing],
  ["database", (context) => missing(context).catch((cause) => Promise.reject(new Error(cause.message, { cause })))],
  ["record", () => Promise.reject(new RejectRecord("ann@example.org"))],
  ["record", () => JSON.parse("ann@example.org")],
  ["check", ({ setState }) => setState(1)],
  ["processor", () => Promise.reject("text")],
])("an error has its kind: %s", async (kind, run) => {
  const { queue, alerts } = setUp([step("Job", run, { maxAttempts: 1 })]);
  await queue.enqueue("Job");
  await queue.drain();
  expect(alerts).toMatchObject([[{ kind }]]);
});

test("one that needs parameters is refused at start-up", () => {
  const onFailure = step("Alert", undefined, { parameters: z.object({ to: z.string() }) });
  expect(() => scratch.queue([], { onFailure })).toThrow("each of its parameters needs a default");
});

test("an error of the runtime that quotes a record is of that kind", async () => {
  const job = {
    recordType: "Job",
    source: numbers(1),
    handle: (n) => Object.defineProperty(n, "x", {}),
    maxAttempts: 1,
  };
  const { queue, alerts } = setUp([job]);
  await queue.enqueue("Job");
  await queue.drain();
  expect(alerts).toMatchObject([[{ kind: "record" }]]);
});
