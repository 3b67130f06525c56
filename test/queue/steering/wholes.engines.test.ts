import { expect, test } from "vitest";
import { defineProcessor, RejectRecord } from "../../../shared/index.js";
import { gate, numbers, range, runOnce, step, untilAborted, useScratch } from "../../support/harness.js";

const scratch = useScratch();
const states = ({ tasks }) => Object.values(tasks).map(({ state }) => state);
const chain = (...names) => ({
  tasks: Object.fromEntries(
    names.map((name, index) => [name, { recordType: "Job", dependsOn: names.slice(Math.max(0, index - 1), index) }]),
  ),
});

test.for([
  ["pause", "resume", "paused"],
  ["cancel", "retry", "cancelled"],
])("one %s stops a running workflow, and one %s starts it again", async ([stop, start, stopped]) => {
  const running = gate();
  let runs = 0;
  const queue = scratch.queue([
    step("Job", ({ signal }) => ++runs === 2 && Promise.all([running.open(), untilAborted(signal)])),
  ]);
  const { id } = await queue.enqueueWorkflow(chain("a", "b", "c"));
  const draining = queue.drain();
  await running.opened;
  await queue[stop](id);
  await draining;
  expect(await queue.getWorkflow(id)).toMatchObject({ state: stopped, controls: expect.arrayContaining([start]) });
  expect(states(await queue[start](id))).toEqual(["completed", "queued", "waiting"]);
  await queue.drain();
  expect([(await queue.getWorkflow(id)).state, runs]).toEqual(["completed", 4]);
  await expect(queue[stop](id)).rejects.toMatchObject({ code: "conflict" });
  await queue.remove(id);
  expect([await queue.getWorkflow(id), (await queue.list()).items]).toEqual([undefined, []]);
});

test("a paused workflow stays paused below a task that is retried by itself", async () => {
  let runs = 0;
  const queue = scratch.queue([
    step("Job", () => ++runs === 1 && Promise.reject(new Error("boom")), { maxAttempts: 1 }),
  ]);
  const { id, tasks } = await queue.enqueueWorkflow(chain("a", "b"));
  await queue.drain();
  await queue.pause(id);
  await queue.retry(tasks.a);
  await queue.drain();
  expect(states(await queue.getWorkflow(id))).toEqual(["completed", "paused"]);
});

test("a workflow keeps its order when a task in its middle is removed", async () => {
  const queue = scratch.queue([step("Job")]);
  const { id, tasks } = await queue.enqueueWorkflow(chain("a", "b", "c"));
  await queue.remove(tasks.b);
  await queue.drain();
  const workflow = await queue.getWorkflow(id);
  expect([workflow.dependencies, states(workflow)]).toEqual([{ a: [], c: ["a"] }, ["completed", "skipped"]]);
});

const source = { ...numbers(10), split: (count) => range(count).map((part) => ({ part })), count: () => 10 };

test("a whole has a total before any partition has run, and says how many are done", async () => {
  const throttle = ({ partition }) => (partition?.part > 3 ? "Later." : undefined);
  const settings = { pollingIntervalMilliseconds: 60_000 };
  const { queue, id, task } = await runOnce(scratch, { source, handle() {}, throttle }, { partitions: 8, settings });
  expect(task).toMatchObject({ totalCount: 80, readCount: 30, reason: "3 of 8 partitions done. Later." });
  const first = await queue.list({ partitionOf: id, limit: 5 });
  const rest = await queue.list({ partitionOf: id, after: first.next });
  expect([...first.items, ...rest.items].map(({ partition, state }) => [partition.part, state])).toEqual(
    range(8).map((part) => [part, part > 3 ? "queued" : "completed"]),
  );
});

test("failed partitions are named and retried while another runs, and the whole can be paused meanwhile", async () => {
  const running = gate();
  const broken = new Set([1, 2, 3]);
  function handle(n, { partition: { part }, signal }) {
    if (broken.has(part) && part === 3) return Promise.all([running.open(), untilAborted(signal)]);
    if (broken.has(part) && n === 4) throw new RejectRecord("Bad.");
  }
  const queue = scratch.queue([defineProcessor({ recordType: "Job", source, handle })]);
  const id = await queue.enqueue("Job", { partitions: 3 });
  const draining = queue.drain();
  await running.opened;
  await expect
    .poll(() => queue.get(id))
    .toMatchObject({
      state: "running",
      reason: expect.stringMatching(/failed, and 1 more stopped too. The others go on/),
      controls: expect.arrayContaining(["pause", "retry"]),
    });
  const { items } = await queue.list({ partitionOf: id, state: "failed" });
  expect(items.map(({ lastError }) => lastError.message)).toEqual(
    range(2).map(() => expect.stringMatching(/^Record 4 of this partition/)),
  );

  broken.delete(1);
  await queue.retry(items[0].id);
  await expect.poll(() => queue.get(id)).toMatchObject({ partitionStates: { completed: 1, failed: 1, running: 1 } });
  await queue.pause(id);
  await draining;
  expect(await queue.get(id)).toMatchObject({
    partitionStates: { paused: 1 },
    controls: expect.arrayContaining(["resume"]),
  });
  broken.clear();
  await queue.retry(id);
  await queue.drain();
  expect(await queue.get(id)).toMatchObject({ state: "completed", completedCount: 30 });
  expect((await queue.history(id)).items.filter(({ message }) => /^Partition .*Failed/.test(message))).toHaveLength(2);
});
