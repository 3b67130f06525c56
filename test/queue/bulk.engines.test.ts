import { expect, test } from "vitest";
import { RetryLater } from "../../shared/index.js";
import { NEVER, serve } from "../http/api.js";
import { numbers, range, step, useScratch } from "../support/harness.js";
import { cli } from "../support/processes.js";

const scratch = useScratch();
const boom = () => Promise.reject(new Error("boom"));
const newQueue = (...more) => scratch.queue([step("A", boom), step("B", boom), ...more], { maxAttempts: 1, ...NEVER });
const counts = async (queue) => (await queue.health()).tasks;

test("retryAll takes the failed tasks that a filter finds, and cancelled ones only by name", async () => {
  const queue = newQueue();
  const [cancelled] = await queue.enqueueMany(
    "A",
    range(4).map(() => ({})),
  );
  await queue.enqueue("B");
  await queue.cancel(cancelled);
  await queue.drain();
  expect(await queue.retryAll({ recordType: "a", preview: true })).toEqual({ found: 3, changed: 0, refused: [] });
  expect(await queue.retryAll({ recordType: "a", expected: 3 })).toEqual({ found: 3, changed: 3, refused: [] });
  expect(await counts(queue)).toMatchObject({ queued: 3, failed: 1, cancelled: 1 });
  expect(await queue.retryAll({ state: "cancelled" })).toMatchObject({ changed: 1 });
});

test("cancelAll goes through every page, and counts a task with partitions once", async () => {
  const split = { recordType: "Split", source: { ...numbers(1), split: (count) => range(count) }, handle: boom };
  const queue = newQueue(split);
  await queue.enqueue("Split", { partitions: 3 });
  await queue.drain();
  await queue.enqueueMany(
    "A",
    range(1100).map(() => ({})),
  );
  await queue.enqueue("B");
  expect([await queue.cancelAll({ search: "split" }), await queue.cancelAll({ recordType: "A" })]).toMatchObject([
    { found: 1, changed: 1 },
    { found: 1100, changed: 1100 },
  ]);
  expect(await counts(queue)).toMatchObject({ queued: 1, cancelled: 1104 });
});

test("a retry that could write something twice is left out and named, and the others go", async () => {
  const queue = newQueue(step("Tidy"));
  const tasks = { load: { recordType: "A" }, tidy: { recordType: "Tidy", dependsOn: ["load"], when: "always" } };
  const { tasks: ids } = await queue.enqueueWorkflow({ tasks });
  await queue.enqueueMany("A", [{}, {}]);
  await queue.drain();
  expect(await queue.retryAll({ state: "failed" })).toEqual({
    ...{ found: 3, changed: 2 },
    refused: [{ id: ids.load, reason: expect.stringContaining("'tidy' has run since") }],
  });
});

test("over HTTP, no filter and a count that has changed are refused, with nothing changed", async () => {
  const queue = newQueue();
  await queue.enqueueMany("A", [{}, {}]);
  const { call } = await serve(queue);
  for (const body of [{}, { search: " " }, { state: "completed" }])
    expect((await call("POST tasks/cancel", body)).status).toBe(400);
  expect(await call("POST tasks/cancel", { state: "queued", expected: 1 })).toMatchObject({
    status: 409,
    body: { detail: expect.stringContaining("now finds 2 tasks") },
  });
  expect(await counts(queue)).toMatchObject({ queued: 2 });
  expect((await call("POST tasks/cancel", { state: "queued", expected: 2 })).body).toMatchObject({ changed: 2 });
});

test("the command line shows the count, and takes an id or a filter", async () => {
  const queue = newQueue();
  const [id] = await queue.enqueueMany("A", [{}, {}]);
  await queue.drain();
  for (const args of [[], [id, "--state", "failed"], ["--state", "failed", "--from-start"]])
    expect((await cli(scratch.env, "retry", ...args)).code).toBe(2);
  expect((await cli(scratch.env, "retry", "--state", "failed", "--preview")).stdout).toBe("Would retry 2 tasks.\n");
  expect(await cli(scratch.env, "retry", "--state", "failed")).toEqual({
    code: 0,
    stdout: "Retried 2 tasks.\n",
    stderr: "Would retry 2 tasks.\n",
  });
});

test("it leaves alone an alert, the partitions of a task that goes on, a pause, and a command's own task", async () => {
  const held = () => Promise.reject(new RetryLater({ at: "2040-01-01" }));
  const source = { ...numbers(1), split: (count) => range(count) };
  const split = { recordType: "Split", source, handle: (_, { partition }) => (partition === 1 ? boom() : held()) };
  const command = step("Import:0123456789abcdef", boom);
  const queue = scratch.queue([split, command, step("A", boom)], { maxAttempts: 1, onFailure: step("Alert", held) });
  const whole = await queue.enqueue("Split", { partitions: 3 });
  await queue.enqueue(command);
  await queue.drain();
  expect([(await counts(queue)).queued, (await queue.cancelAll({ state: "queued" })).found]).toEqual([3, 0]);
  await queue.pause(whole);
  const { changed, refused } = await queue.retryAll({ state: "failed" });
  expect([changed, refused.map(({ reason }) => reason).sort()]).toEqual([
    0,
    [expect.stringContaining("paused"), expect.stringContaining("spillway import")],
  ]);
});
