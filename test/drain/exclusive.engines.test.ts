import { randomUUID } from "node:crypto";
import { setTimeout } from "node:timers/promises";
import { expect, test, vi } from "vitest";
import { defineProcessor } from "../../shared/index.js";
import { forgetTurns } from "../../shared/store/statements/turns.js";
import { TaskStore } from "../../shared/store/store.js";
import { gate, numbers, range, step, useScratch } from "../support/harness.js";

const scratch = useScratch();
const byKey = { exclusive: ({ key }) => key };
const runsOf = (items) => items.filter((item, index) => item !== items[index - 1]);
const makeDue = () => scratch.database.query(`UPDATE ${scratch.tasks} SET DueAt = CreatedAt`);

test("tasks of one key run whole and in order, across slices, partitions and instances, beside other keys", async () => {
  const seen = { a: [], A: [] };
  const source = { ...numbers(3), split: (count) => range(count) };
  const handle = (_, { parameters: { key, n } }) => setTimeout(2, seen[key].push(n));
  const job = defineProcessor({
    recordType: "Job",
    source,
    handle,
    ...byKey,
    sliceMilliseconds: 1,
    producerBatchSize: 1,
  });
  const queues = range(2).map(() => scratch.queue([job]));
  for (const n of range(4)) {
    for (const key of ["a", "A"])
      await queues[0].enqueue(job, { parameters: { key, n }, partitions: n === 2 ? 2 : undefined });
  }
  await Promise.all(queues.map((queue) => queue.drain()));
  await queues[0].drain();
  expect([runsOf(seen.a), runsOf(seen.A), seen.a.length]).toEqual([range(4), range(4), 15]);
  expect(await scratch.column(`SELECT TurnHash FROM ${scratch.tasks}Turns`)).toEqual([]);
});

test("a task keeps its turn through back-off and a pause, and gives it up when it is cancelled", async () => {
  const ran = [];
  const run = ({ parameters }) => (parameters === "first" ? Promise.reject(new Error("boom")) : ran.push(parameters));
  const queue = scratch.queue([step("Job", run, { exclusive: true })], { retryDelayMilliseconds: 60_000 });
  const first = await queue.enqueue("Job", { parameters: "first" });
  await queue.drain();
  const second = await queue.enqueue("Job", { parameters: "second", priority: 9 });
  await queue.drain();
  await queue.pause(first);
  await queue.drain();
  expect(await queue.get(second)).toMatchObject({
    reason: `Waiting for its turn, which task ${first} has.`,
    startedAt: null,
    attempts: 0,
  });
  expect([ran, (await queue.history(second)).items, (await queue.health()).oldestDueMilliseconds]).toEqual([[], [], 0]);
  await queue.cancel(first);
  await queue.drain();
  expect(ran).toEqual(["second"]);
});

test("a task that begins to wait just as its turn is being forgotten still runs", async () => {
  const run = ({ parameters }) => parameters === "first" && Promise.reject(new Error("boom"));
  const queue = scratch.queue([step("Job", run, { exclusive: true })], { retryDelayMilliseconds: 60_000 });
  const holderId = await queue.enqueue("Job", { parameters: "first" });
  await queue.drain();
  const second = await queue.enqueue("Job", { parameters: "second" });
  await queue.drain();
  await queue.cancel(holderId);
  const [hash] = await scratch.column(`SELECT TurnHash FROM ${scratch.tasks} WHERE Parked = 1`);

  // As a drain does that saw the turn free, and did not yet see the second task.
  const store = new TaskStore(scratch.database, queue.settings);
  expect(await store.run(forgetTurns, [{ hash, holderId }])).toBe(true);
  await queue.drain();
  expect((await queue.get(second)).state).toBe("completed");
});

test("a cancelled task keeps its turn until its handler has stopped", async () => {
  const [running, stop] = [gate(), gate()];
  const ran = [];
  const run = async ({ parameters }) =>
    ran.push(parameters === 1 ? (await Promise.all([running.open(), stop.opened])) && 1 : parameters);
  const queue = scratch.queue([step("Job", run, { exclusive: true }), step("Other")]);
  const first = await queue.enqueue("Job", { parameters: 1 });
  const draining = queue.drain();
  await running.opened;
  await queue.cancel(first);
  await queue.enqueue("Job", { parameters: 2 });
  await expect.poll(() => scratch.column(`SELECT COUNT(*) FROM ${scratch.tasks} WHERE Parked = 1`)).toEqual([1]);
  stop.open();
  await draining;
  expect(ran).toEqual([1, 2]);
});

test("future and waiting tasks hold nothing, and a failed one lets the next go", async () => {
  const ran = [];
  const run = ({ parameters }) => (parameters === "bad" ? Promise.reject(new Error("boom")) : ran.push(parameters));
  const queue = scratch.queue([step("Job", run, { exclusive: true, maxAttempts: 1 })]);
  const future = await queue.enqueue("Job", { parameters: "future", runAt: "2999-01-01T00:00:00Z", priority: 9 });
  await queue.enqueue("Job", { parameters: "waiting", dependsOn: [future], priority: 9 });
  await queue.enqueue("Job", { parameters: "bad", priority: 5 });
  await queue.enqueue("Job", { parameters: "good" });
  await queue.drain();
  expect(ran).toEqual(["good"]);
});

test("a long line behind a busy key is claimed a few times, and not once for each task", async () => {
  const queue = scratch.queue(
    [step("Job", () => Promise.reject(new Error("boom")), { exclusive: true }), step("Other")],
    { retryDelayMilliseconds: 60_000 },
  );
  await queue.enqueue("Job");
  await queue.drain();
  await queue.enqueueMany(
    "Job",
    range(300).map(() => ({ priority: 1 })),
  );
  await queue.enqueue("Other");
  const { ends } = await queue.drain();
  expect([ends.completed, ends.waiting < 20, (await queue.drain()).claims]).toEqual([1, true, 0]);
});

test("a task with no stored key gets one at its claim", async () => {
  const ran = [];
  const queue = scratch.queue([
    step("Job", ({ taskId }) => ran.push(taskId) === 1 && Promise.reject(new Error("boom")), { exclusive: true }),
  ]);
  const first = await queue.enqueue("Job");
  await queue.drain();
  const plain = randomUUID();
  await scratch.database.query(
    `INSERT INTO ${scratch.tasks} (DataTaskId, CreatedAt, RecordType, Priority) VALUES (@plain, '2020-01-01T00:00:00Z', 'job', 9)`,
    { plain },
  );
  await makeDue();
  await queue.drain();
  expect(ran).toEqual([first, first, plain]);
});

test.for([() => undefined, () => "x".repeat(257), ({ no }) => no.such])(
  "a key function such as %s is refused by name",
  async (exclusive) => {
    await expect(
      scratch.queue([step("Job", undefined, { exclusive })]).enqueue("Job", { parameters: {} }),
    ).rejects.toThrow(/^exclusive: /);
  },
);

test("an exclusive processor, and no other, skips a tick while the last one's task has not ended", async ({
  onTestFinished,
}) => {
  onTestFinished(() => vi.useRealTimers());
  const held = { schedule: "0 0 * * * *", throttle: () => "Busy." };
  const queue = scratch.queue([step("Alone", undefined, { ...held, exclusive: true }), step("Many", undefined, held)]);
  for (const hour of [10, 11, 12]) await (vi.setSystemTime(`2030-01-01T${hour}:00Z`) && queue.drain());
  expect((await queue.list()).items.map(({ recordType }) => recordType).sort()).toEqual(["Alone", "Many", "Many"]);
});

test("a split task is neither removed nor started over while a partition of it runs", async () => {
  const [entered, release] = [gate(), gate()];
  const source = { ...numbers(1), split: () => [1] };
  const handle = () => entered.open() ?? release.opened;
  const queue = scratch.queue([defineProcessor({ recordType: "Job", source, handle, exclusive: true })]);
  const id = await queue.enqueue("Job", { partitions: 1 });
  const draining = queue.drain();
  await entered.opened;
  await queue.cancel(id);

  await expect(queue.remove(id)).rejects.toThrow("still running");
  await expect(queue.retry(id, { cursor: null })).rejects.toThrow("still running");
  release.open();
  await draining;

  expect(await queue.get(id)).toMatchObject({ state: "cancelled", partitionStates: { cancelled: 1 } });
  await queue.remove(id);
  expect(await queue.get(id)).toBeUndefined();
});
