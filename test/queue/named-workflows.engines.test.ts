import { afterEach, describe, expect, test, vi } from "vitest";
import { z } from "zod";
import { defineWorkflow } from "../../shared/index.js";
import { NEVER, serve } from "../http/api.js";
import { gate, numbers, range, step, useScratch } from "../support/harness.js";

const scratch = useScratch();
afterEach(() => vi.useRealTimers());

/** `a` then `b`, with handlers below `b`, and a task below the failure handler. */
function setUp(broken = new Set()) {
  const ran = {};
  function run({ parameters: name, failures, results, setResult }) {
    if (broken.has(name)) throw new Error("boom");
    ran[name] = { failures, results };
    setResult(name.toUpperCase());
  }
  const processor = step("Job", run, { maxAttempts: 1 });
  const task = (name, dependsOn, when) => [name, { processor, parameters: name, dependsOn, when }];
  const tasks = [
    task("a"),
    task("b", ["a"]),
    task("alert", ["b"], "failed"),
    task("page", ["alert"]),
    task("tidy", ["a", "b"], "always"),
    task("end", ["alert", "b"]),
  ];
  const workflows = [defineWorkflow({ name: "Nightly", tasks: Object.fromEntries(tasks) })];
  return { ran, queue: scratch.queue([processor], { workflows, ...NEVER }) };
}

test("with no failure, its handler and what depends on that alone are not needed", async () => {
  const { queue, ran } = setUp();
  const { id } = await queue.enqueueWorkflow("nightly");
  await queue.drain();
  const notNeeded = { state: "completed", reason: expect.stringMatching(/^Not needed/) };
  expect(await queue.getWorkflow(id)).toMatchObject({
    name: "Nightly",
    state: "completed",
    tasks: { alert: notNeeded, page: notNeeded, b: { result: "B", reason: null } },
  });
  expect([Object.keys(ran).sort(), ran.tidy.results]).toEqual([["a", "b", "end", "tidy"], { a: "A", b: "B" }]);
});

test("after a failure the handlers run with its causes, and the workflow stays failed", async () => {
  const { queue, ran } = setUp(new Set("a"));
  const { id, tasks } = await queue.enqueueWorkflow("Nightly");
  await queue.drain();
  expect([Object.keys(ran).sort(), (await queue.getWorkflow(id)).state]).toEqual([["alert", "page", "tidy"], "failed"]);
  expect(ran.alert.failures).toMatchObject([{ id: tasks.a, name: "a", state: "failed", message: "boom" }]);
  expect(ran.tidy.failures).toEqual(ran.alert.failures);
});

test("cancelling a workflow cancels its handlers, and a handler waits again for a task that is retried", async () => {
  const { queue, ran } = setUp();
  const { id, tasks } = await queue.enqueueWorkflow("Nightly");
  await queue.cancel(id);
  await queue.drain();
  expect(ran).toEqual({});
  await queue.retry(id);
  await queue.drain();
  expect([Object.keys(ran).sort(), (await queue.get(tasks.alert)).state]).toEqual([
    ["a", "b", "end", "tidy"],
    "completed",
  ]);
  expect(ran.tidy.results).toEqual({ a: "A", b: "B" });
});

test("a dependent reads a result after its parent has been pruned", async () => {
  const { queue, ran } = setUp();
  const parent = await queue.enqueue("Job", { parameters: "a" });
  const child = await queue.enqueue("Job", { parameters: "b", dependsOn: [parent] });
  await queue.pause(child);
  await queue.drain();
  await scratch.queue([], { outcomeRetentionDays: 0 }).drain();
  await queue.resume(child);
  await queue.drain();
  expect([await queue.get(parent), ran.b.results]).toEqual([undefined, { [parent]: "A" }]);
});

test("past runs are listed newest first, by name and state, until they are pruned", async () => {
  const { queue } = setUp();
  const { call } = await serve(queue);
  const ids = [];
  for (const _ of range(3)) {
    ids.unshift((await call("POST workflows", { name: "Nightly" })).body.id);
    await queue.drain();
  }
  const unnamed = await queue.enqueueWorkflow({ tasks: { a: { recordType: "Job" } } });
  const first = (await call("GET workflows?name=Nightly&limit=2")).body;
  const rest = await queue.listWorkflows({ name: "Nightly", after: first.next });
  expect([[...first.items, ...rest.items].map(({ id }) => id), rest.next]).toEqual([ids, null]);
  expect((await queue.listWorkflows({ state: "queued" })).items).toMatchObject([{ id: unnamed.id, name: null }]);
  await scratch.queue([], { outcomeRetentionDays: 0 }).drain();
  expect(await scratch.column(`SELECT COUNT(*) FROM ${scratch.tasks}Workflows`)).toEqual([1]);
  expect((await call("POST workflows", { name: "Daily" })).body.detail).toContain("Known workflows: Nightly");
});

test("a schedule is paused, run now, and resumed with no catch-up, and a run knows its tick", async () => {
  const ticks = [];
  const queue = scratch.queue([
    step("Hourly", ({ scheduledFor }) => ticks.push(scheduledFor.toISOString().slice(11, 16)), {
      schedule: "0 0 * * * *",
    }),
  ]);
  const at = async (time, act = () => {}) => {
    vi.setSystemTime(`2030-01-01T${time}Z`);
    await act();
    await queue.drain();
  };
  await at("09:30");
  await at("12:20");
  await at("12:30", () => queue.pauseSchedule("hourly"));
  await at("13:10", () => queue.runSchedule("Hourly"));
  expect(await queue.listSchedules()).toMatchObject([{ name: "Hourly", paused: true, nextAt: null, timeZone: "UTC" }]);
  await at("14:10", async () => expect((await queue.resumeSchedule("Hourly")).nextAt).toBe("2030-01-01T15:00:00.000Z"));
  await at("15:00");
  expect(ticks).toEqual(["12:00", "13:10", "15:00"]);
});

describe("a defined workflow is refused at start-up", () => {
  const processor = step("Job", undefined, { parameters: z.object({ n: z.int().default(1) }) });
  test.for([
    [{ tasks: { a: { processor, dependsOn: ["a"] } } }, /Workflow 'W' is invalid.*a/],
    [{ tasks: { a: { processor, dependsOn: ["b"] } } }, /no task named 'b'/],
    [{ tasks: { a: { processor, when: "failed" } } }, /tasks.a.when: It needs dependsOn/],
    [{ tasks: { a: { processor, parameters: { n: "x" } } } }, /tasks.a: parameters.n/],
    [{ tasks: { a: { processor: step("Other") } } }, /It needs 'Other'/],
    [
      { tasks: { a: { processor } }, schedule: { cron: "0 0 2 * * *", timeZone: "Mars/Olympus" } },
      /Unknown time zone 'Mars.Olympus'/,
    ],
  ])("%#", ([definition, message]) => {
    expect(() => scratch.queue([processor], { workflows: [defineWorkflow({ name: "W", ...definition })] })).toThrow(
      message,
    );
  });
});

test("a handler waits for the partitions that go on after one has failed", async () => {
  const events = [];
  const source = { ...numbers(5), split: (count) => range(count) };
  const handle = (_, { partition }) => (partition === 1 ? Promise.reject(new Error("boom")) : events.push("page"));
  const load = {
    recordType: "Load",
    source,
    handle,
    maxAttempts: 1,
    producerBatchSize: 1,
    sliceMilliseconds: 1,
    maxRecordsPerSecond: 50,
  };
  const queue = scratch.queue([load, step("Tidy", () => events.push("tidy"))]);
  const tidy = { recordType: "Tidy", dependsOn: ["load"], when: "always", priority: 1 };
  await queue.enqueueWorkflow({ tasks: { load: { recordType: "Load", partitions: 2 }, tidy } });

  await expect.poll(() => queue.drain().then(() => events.at(-1))).toBe("tidy");

  expect(events).toEqual([...Array(5).fill("page"), "tidy"]);
});

test("a handler waits until a cancelled dependency has stopped", async () => {
  const [entered, release] = [gate(), gate()];
  const queue = scratch.queue([step("Load", () => entered.open() ?? release.opened), step("Tidy")]);
  const tidy = { recordType: "Tidy", dependsOn: ["load"], when: "always" };
  const { tasks } = await queue.enqueueWorkflow({ tasks: { load: { recordType: "Load" }, tidy } });
  const draining = queue.drain();
  await entered.opened;
  await queue.cancel(tasks.load);

  await expect.poll(() => queue.get(tasks.tidy)).toMatchObject({ reason: expect.stringContaining("not stopped yet") });
  release.open();
  await draining;
  await expect.poll(() => queue.drain().then(() => queue.get(tasks.tidy))).toMatchObject({ state: "completed" });
});

test("what depends on a handler that was not needed stays so when that handler is removed", async () => {
  const { queue, ran } = setUp();
  const { tasks } = await queue.enqueueWorkflow("Nightly");
  await queue.pause(tasks.page);
  await queue.drain();
  await queue.remove(tasks.alert);
  await queue.resume(tasks.page);
  await queue.drain();
  expect([ran.page, (await queue.get(tasks.page)).reason]).toEqual([undefined, expect.stringMatching(/^Not needed/)]);
});

test("outside a workflow, results go by id, since two runs have the same names", async () => {
  const { queue, ran } = setUp();
  const dependsOn = [
    (await queue.enqueueWorkflow("Nightly")).tasks.a,
    (await queue.enqueueWorkflow("Nightly")).tasks.a,
  ];
  await queue.enqueue("Job", { parameters: "sum", dependsOn });
  await queue.drain();
  expect(ran.sum.results).toEqual(Object.fromEntries(dependsOn.map((id) => [id, "A"])));
});
