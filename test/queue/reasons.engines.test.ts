import { expect, test } from "vitest";
import { numbers, range, runOnce, step, useScratch } from "../support/harness.js";
import { cli } from "../support/processes.js";

const scratch = useScratch();
const boom = () => Promise.reject(new Error("boom"));

test("between two drains, a due task waits for the next and not for a lane", async () => {
  const queue = scratch.queue([step("Job")]);
  await queue.drain({ repeats: { everyMilliseconds: 600_000 } });
  const id = await queue.enqueue("Job");
  expect((await queue.get(id)).reason).toMatch(/^Due, and waiting for the next drain, which is expected by 2/);
  // It has not been told of the app's processors, so it cannot know that one is missing.
  expect((await cli(scratch.env, "list")).stdout).toContain("waiting for the next drain");
});

test("a command's own task waits for that command, and is no trouble to the app's health", async () => {
  const recordType = "Backfill:0123456789abcdef";
  const id = await scratch.queue([step(recordType)]).enqueue(recordType);
  const app = scratch.queue([]);
  expect((await app.get(id)).reason).toContain("run the same `spillway backfill` again");
  expect(await app.health()).toMatchObject({ unknownRecordTypes: [], oldestDueMilliseconds: 0 });
});

test("a cancelled task says whether it had failed or done its work", async () => {
  const failed = await runOnce(scratch, { run: boom, maxAttempts: 1 });
  expect((await failed.queue.cancel(failed.id)).reason).toBe("Cancelled by an operator, after it had failed.");
  const { task } = await runOnce(scratch, { run: ({ taskId }) => failed.queue.cancel(taskId) });
  expect(task).toMatchObject({ state: "cancelled", reason: expect.stringContaining("after its work was done") });
});

test("a partition that is retried under its whole's pause stays paused", async () => {
  const ran = [];
  let broken = true;
  const handle = (_, { partition }) => (broken ? boom() : ran.push(partition));
  const throttle = ({ partition }) => (broken && partition === 2 ? "held" : undefined);
  const definition = { source: { ...numbers(1), split: (count) => range(count) }, handle, throttle, maxAttempts: 1 };
  const { queue, id } = await runOnce(scratch, definition, { partitions: 2 });
  await queue.pause(id);
  broken = false;
  const [failed] = (await queue.list({ partitionOf: id, state: "failed" })).items;
  expect((await queue.retry(failed.id)).state).toBe("paused");
  await queue.drain();
  expect([ran, (await queue.get(id)).state]).toEqual([[], "paused"]);
  await queue.resume(id);
  await queue.drain();
  expect(ran).toContain(1);
});
