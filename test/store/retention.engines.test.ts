import { expect, test } from "vitest";
import { defineProcessor, RejectRecord } from "../../shared/index.js";
import { deleteSomeRejections } from "../../shared/store/statements/rejections.js";
import { TaskStore } from "../../shared/store/store.js";
import { enqueueMany, gate, numbers, onSqlServer, range, step, useScratch } from "../support/harness.js";

const scratch = useScratch();
const age = () => scratch.database.query(`UPDATE ${scratch.tasks}Outcomes SET FinishedAt = '2020-01-01T00:00:00Z'`);
const count = async (suffix) => (await scratch.column(`SELECT COUNT(*) AS n FROM ${scratch.tasks}${suffix}`))[0];

test("old outcomes are pruned with their keys and rejections, and recent ones stay", async () => {
  const handle = () => Promise.reject(new RejectRecord("no"));
  const picky = defineProcessor({ recordType: "Picky", source: numbers(2), handle, maxRejected: 2 });
  const queue = scratch.queue([picky, step("Job")]);
  const old = await queue.enqueue(picky, { idempotencyKey: "k" });
  await enqueueMany(queue, "Job", 250);
  await queue.drain();
  await age();
  const recent = await queue.enqueue("Job");
  await queue.drain();
  expect([await queue.get(old), (await queue.get(recent)).state]).toEqual([undefined, "completed"]);
  expect([await count("Outcomes"), await count("Keys"), await count("Rejections")]).toEqual([1, 0, 0]);
});

test("a host that was given no retention keeps to the one that another has stored", async () => {
  const patient = scratch.queue([step("Job")], { outcomeRetentionDays: 365 });
  const id = await patient.enqueue("Job");
  await patient.drain();
  const daysAgo = new Date(Date.now() - 100 * 86_400_000).toISOString();
  await scratch.database.query(`UPDATE ${scratch.tasks}Outcomes SET FinishedAt = '${daysAgo}'`);
  await scratch.queue([]).drain();
  expect((await patient.get(id)).state).toBe("completed");
});

test("pruning a parent leaves no dependent waiting or skipped", async () => {
  const queue = scratch.queue([step("Job")]);
  const late = await queue.enqueue("Job");
  const parent = await queue.enqueue("Job");
  const child = await queue.enqueue("Job", { dependsOn: [parent, late] });
  await queue.pause(late);
  await queue.drain();
  await age();
  await queue.drain();
  expect([await queue.get(parent), (await queue.get(child)).state]).toEqual([undefined, "waiting"]);
  await queue.resume(late);
  await queue.drain();
  expect((await queue.get(child)).state).toBe("completed");
});

test("a workflow keeps its old outcomes for as long as any of its tasks is left", async () => {
  const queue = scratch.queue([step("Job")]);
  const { id, tasks } = await queue.enqueueWorkflow({ tasks: { a: { recordType: "Job" }, b: { recordType: "Job" } } });
  await queue.pause(tasks.b);
  await queue.drain();
  await age();
  await queue.drain();
  expect((await queue.getWorkflow(id)).tasks.a.state).toBe("completed");
});

test("pruning keeps up with a drain of any size, and leaves no half of a workflow", async () => {
  const queue = scratch.queue([step("Job")], { outcomeRetentionDays: 0 });
  const size = onSqlServer ? 600 : 6500;
  await enqueueMany(queue, "Job", size);
  expect([(await queue.drain()).ends.completed, await count("Outcomes")]).toEqual([size, 0]);
});

test("a task's rejections are deleted in bounded statements, by pruning and by remove", async () => {
  const rejected = range(4500).map((position) => ({ position, record: 1, error: "no" }));
  const source = { fetch: () => ({ records: [], rejected, nextCursor: null }) };
  const queue = scratch.queue([defineProcessor({ recordType: "Picky", source, handle() {}, maxRejected: 4500 })]);
  const [removed] = await queue.enqueueMany("Picky", [{}, {}]);
  await queue.drain();
  const store = new TaskStore(scratch.database, queue.settings);
  expect([await store.run(deleteSomeRejections, removed), await count("Rejections")]).toEqual([true, 7000]);
  await queue.remove(removed);
  expect(await count("Rejections")).toBe(4500);
  await age();
  await queue.drain();
  expect([await count("Rejections"), await count("Outcomes")]).toEqual([0, 0]);
});

// SQLite has one writer, so nothing completes while an enqueue is open.
test.runIf(onSqlServer)(
  "a parent that completes while its child's enqueue is open is not pruned behind it",
  async () => {
    const queue = scratch.queue([step("Job")], { outcomeRetentionDays: 0 });
    const parent = await queue.enqueue("Job");
    const [written, commit] = [gate(), gate()];
    const enqueuing = scratch.database.transaction(async () => {
      const child = await queue.enqueue("Job", { dependsOn: [parent] });
      await Promise.all([written.open(), commit.opened]);
      return child;
    });
    await written.opened;
    expect((await queue.drain().finally(commit.open)).ends.completed).toBe(1);
    await enqueuing;
    expect([(await queue.drain()).ends.completed, await count(""), await count("Outcomes")]).toEqual([1, 0, 0]);
  },
);
