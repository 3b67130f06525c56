import { expect, test } from "vitest";
import { defineProcessor, RejectRecord } from "../../../shared/index.js";
import { gate, numbers, range, runOnce, step, useScratch } from "../../support/harness.js";

const scratch = useScratch();
const job = (more) => defineProcessor({ recordType: "Job", source: numbers(1000), handle() {}, ...more });

test("a batch size reaches a running task, lasts over its claims, and null gives the processor's back", async () => {
  const [sizes, seen] = [[], []];
  const [reached, goOn] = [gate(), gate()];
  async function write(records) {
    sizes.push(records.length);
    seen.push(...records);
    if (sizes.length === 1) await Promise.all([reached.open(), goOn.opened]);
    if (sizes.length === 4) await queue.tune(id, { batchSize: null });
  }
  const queue = scratch.queue([job({ handle: undefined, sink: { write, batchSize: 100 } })]);
  const id = await queue.enqueue("Job");
  const draining = queue.drain();
  await reached.opened;
  expect((await scratch.queue([]).tune(id, { batchSize: 7 })).tuning).toMatchObject({ batchSize: 7, priority: null });
  goOn.open();
  await draining;
  expect([sizes.slice(0, 5), seen]).toEqual([[100, 7, 7, 7, 100], range(1000)]);
});

test("a tuned rate holds for all partitions together, and a new one ends the old one's wait", async () => {
  const seen = [];
  const source = { ...numbers(5), split: (count) => range(count) };
  const queue = scratch.queue([job({ source, handle: (n) => seen.push(n), maxRecordsPerSecond: 0.001 })]);
  const id = await queue.enqueue("Job", { partitions: 3 });
  await queue.tune(id, { maxTotalRecordsPerSecond: 0.001 });
  const draining = queue.drain();
  await expect.poll(() => queue.get(id)).toMatchObject({ readCount: 1, partitionStates: { running: 3 } });
  expect(seen).toEqual([1]);
  await queue.tune(id, { maxTotalRecordsPerSecond: 100_000 });
  await draining;
  expect(await queue.get(id)).toMatchObject({ state: "completed", completedCount: 15 });
});

test("a task that failed on bad records goes on once maxRejected is raised", async () => {
  const handle = (n) => n % 2 && Promise.reject(new RejectRecord("Odd."));
  const { queue, id, task } = await runOnce(scratch, { source: numbers(10), handle });
  expect(task.state).toBe("failed");
  await queue.tune(id, { maxRejected: 5 });
  await queue.retry(id);
  await queue.drain();
  expect(await queue.get(id)).toMatchObject({ state: "completed", rejectedCount: 5 });
});

test("a tuned priority changes the order, and null gives back the one that it was enqueued with", async () => {
  const order = [];
  const queue = scratch.queue([step("Job", ({ parameters }) => order.push(parameters))], { lanes: 1 });
  const [a, b] = await queue.enqueueMany("Job", [{ parameters: "a", priority: 2 }, { parameters: "b" }]);
  for (const priority of [9, 8]) await queue.tune(a, { priority });
  await queue.tune(b, { priority: 3 });
  expect(await queue.tune(a, { priority: null })).toMatchObject({ priority: 2, tuning: { priority: null } });
  await queue.drain();
  expect(order).toEqual(["b", "a"]);
});

test.for([
  [{ maxTotalRecordsPerSecond: 0 }, /maxTotalRecordsPerSecond: Expected a rate above 0/],
  [{ batchSize: 5001 }, /batchSize: 5001 is above QueueSize, 5000/],
  [{ speed: 1 }, /speed: Unknown name/],
  [{}, /Expected one of/],
])("%j is refused, and names the cause", async ([options, message]) => {
  const queue = scratch.queue([job()]);
  await expect(queue.tune(await queue.enqueue("Job"), options)).rejects.toMatchObject({
    code: "invalid-request",
    message: expect.stringMatching(message),
  });
});

test("a completed task cannot be tuned", async () => {
  const { queue, id } = await runOnce(scratch, { source: numbers(1), handle() {} });
  await expect(queue.tune(id, { priority: 1 })).rejects.toMatchObject({
    code: "conflict",
    message: expect.stringContaining("it is completed"),
  });
});
