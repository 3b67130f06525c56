import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { enqueueMany, range, step, useScratch } from "../support/harness.js";
import { cli, startCli, workerEnv } from "../support/processes.js";

const scratch = useScratch();
const newQueue = () => scratch.queue(["Note", "Crash", "Slow", "Hang"].map((recordType) => step(recordType)));

test("three processes draining 200 tasks run each once", async () => {
  const env = workerEnv(scratch, { DataProcessing__Lanes: "2", DataProcessing__DrainSchedule: "* * * * * *" });
  const hosts = range(3).map(() => startCli(env, "serve", "--port", "0"));
  await Promise.all(hosts.map((host) => host.printed(/listening/)));
  const queue = newQueue();
  const ids = await enqueueMany(queue, "Note", 200);
  await expect.poll(async () => (await queue.health()).tasks?.completed, { interval: 250 }).toBe(200);
  const notes = readFileSync(env.NOTES, "utf8").trim().split("\n");
  expect(notes.map((line) => line.split(" ")[0]).sort()).toEqual(ids.toSorted());
  expect(new Set(notes.map((line) => line.split(" ")[1])).size).toBeGreaterThan(1);
});

test("a killed worker's task waits for no lease, and costs a crash and no attempt", async () => {
  const crashesSeen = [];
  const queue = scratch.queue([step("Hang", async () => crashesSeen.push((await queue.get(id)).crashes))]);
  const id = await queue.enqueue("Hang");
  // With the longest timeout, any lease would outlast this test.
  const worker = startCli(workerEnv(scratch, { DataProcessing__DispatcherTimeoutMilliseconds: "3600000" }), "drain");
  await worker.printed(/hanging/);
  expect((await queue.drain()).claims).toBe(0);
  worker.child.kill("SIGKILL");
  await expect.poll(() => queue.get(id)).toMatchObject({ state: "queued", reason: expect.stringMatching(/vanished/) });
  await queue.drain();
  expect(crashesSeen).toEqual([1]);
  expect(await queue.get(id)).toMatchObject({ state: "completed", attempts: 0 });
});

test.each([
  ["SIGINT", ["drain"], 130],
  ["SIGTERM", ["serve", "--port", "0"], 0],
])("%s cancels the drain at no attempt and no crash", async (signal, command, code) => {
  const queue = newQueue();
  const id = await queue.enqueue("Hang");
  const worker = startCli(workerEnv(scratch, { DataProcessing__DrainSchedule: "* * * * * *" }), ...command);
  await worker.printed(/hanging/);
  worker.child.kill(signal);
  expect((await worker.exited).code).toBe(code);
  expect(await queue.get(id)).toMatchObject({
    attempts: 0,
    crashes: 0,
    reason: expect.stringMatching(/^Due, and waiting for the next drain/),
  });
});

test("a task that always calls process.exit fails at MaxCrashes at no attempt, and its neighbours finish", async () => {
  const queue = newQueue();
  const crasher = await queue.enqueue("Crash");
  const neighbours = await enqueueMany(queue, "Slow", 3);
  const env = workerEnv(scratch, { DataProcessing__MaxCrashes: "3" });
  const codes = [];
  while (codes.length < 10 && (await queue.list({ state: "queued" })).items.length > 0) {
    codes.push((await cli(env, "drain")).code);
    await expect.poll(async () => (await queue.list({ state: "running" })).items).toEqual([]);
  }
  expect(codes).toEqual([9, 9, 9, 1]);
  expect(await queue.get(crasher)).toMatchObject({
    state: "failed",
    attempts: 0,
    crashes: 3,
    lastError: { message: expect.stringContaining("MaxCrashes") },
  });
  for (const id of neighbours) expect(await queue.get(id)).toMatchObject({ state: "completed", attempts: 0 });
});
