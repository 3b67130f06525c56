import { afterEach, expect, test, vi } from "vitest";
import { z } from "zod";
import { defineWorkflow, RetryLater } from "../../shared/index.js";
import { range, step, useScratch } from "../support/harness.js";

const scratch = useScratch();
const HOURLY = "0 0 * * * *";
const NEVER = "0 0 0 29 2 *";
afterEach(() => vi.useRealTimers());

test.each(["Job", "Flow"])(
  "the schedule of %s shows its failures since its last success, also once that is pruned",
  async (name) => {
    let broken = true;
    const job = step("Job", () => broken && Promise.reject(new Error("boom")), { schedule: NEVER, maxAttempts: 1 });
    const workflows = [defineWorkflow({ name: "Flow", schedule: NEVER, tasks: { only: { processor: job } } })];
    const queue = scratch.queue([job], { workflows });
    const view = async () => (await queue.listSchedules()).find((schedule) => schedule.name === name);
    const run = (fails) => {
      broken = fails;
      return queue.runSchedule(name).then((id) => queue.drain().then(() => id));
    };
    expect(await view()).toMatchObject({ state: "active", lastOutcome: null, lastSuccessAt: null });
    await run(true);
    const good = await run(false);
    const { lastSuccessAt, ...healthy } = await view();
    expect(healthy).toMatchObject({
      state: "active",
      failuresInARow: 0,
      lastOutcome: { id: good, createdAt: lastSuccessAt },
    });
    await run(true);
    const failing = {
      state: "failing",
      failuresInARow: 2,
      lastSuccessAt,
      lastOutcome: { id: await run(true), state: "failed" },
    };
    expect(await view()).toMatchObject(failing);
    await scratch.queue([], { outcomeRetentionDays: 0 }).drain();
    expect([(await queue.list({ state: "completed" })).items, await view()]).toMatchObject([[], failing]);
  },
);

test("a schedule says what makes it skip ticks", async () => {
  let hasDefault = true;
  const parameters = z.object({ day: z.string().default(() => (hasDefault ? "monday" : JSON.parse("?"))) });
  const waits = () => Promise.reject(new RetryLater({ at: "2040-01-01", reason: "The API is busy." }));
  const queue = scratch.queue([step("Job", waits, { schedule: HOURLY, exclusive: true, parameters })]);
  const after = async (time) => {
    vi.setSystemTime(`2030-01-01T${time}Z`);
    await queue.drain();
    return (await queue.listSchedules())[0];
  };
  await after("09:30");
  const { lastId, state } = await after("10:00");
  expect([state, (await after("11:00")).reason]).toEqual([
    "active",
    expect.stringMatching(/has ended.*The API is busy/),
  ]);
  await queue.pause(lastId);
  expect(await after("11:01")).toMatchObject({
    state: "held",
    reason: `It skips its ticks while task ${lastId} is paused.`,
  });
  await queue.cancel(lastId);
  expect(await after("11:02")).toMatchObject({ state: "active", reason: null, lastOutcome: { state: "cancelled" } });
  hasDefault = false;
  expect(await after("12:00")).toMatchObject({
    state: "held",
    reason: expect.stringContaining("Its parameters failed"),
  });
});

test("Run now with one key makes one run", async () => {
  const job = step("Job", undefined, { schedule: NEVER });
  const workflows = [defineWorkflow({ name: "Flow", schedule: NEVER, tasks: { only: { processor: job } } })];
  const queue = scratch.queue([job], { workflows });
  for (const name of ["Job", "Flow"])
    expect(await queue.runSchedule(name, { idempotencyKey: "k" })).toBe(
      await queue.runSchedule(name, { idempotencyKey: "k" }),
    );
  expect((await queue.list()).items).toHaveLength(2);
});

test("saved states come in one order across pages, and those that are failing, held or old can be found", async () => {
  function run({ parameters: { tenant } }) {
    throw tenant === "t03" ? new RetryLater({ at: "2040-01-01", reason: "Over its quota." }) : new Error("boom");
  }
  const queue = scratch.queue([step("Pull", run, { exclusive: ({ tenant }) => tenant, maxAttempts: 1 })]);
  const keys = range(12).map((n) => `t${String(n).padStart(2, "0")}`);
  for (const key of keys.toReversed()) await queue.setState("Pull", key, { asOf: "2026-01-01T00:00:00Z" });
  await scratch.database.query(
    `UPDATE ${scratch.tasks}Turns SET SavedAt = '2020-01-01T00:00:00Z' WHERE ExclusiveKey = 't09'`,
  );
  const [failed] = await queue.enqueueMany(
    "Pull",
    ["t02", "t03", "new"].map((tenant) => ({ parameters: { tenant } })),
  );
  await queue.drain();

  const listed = [];
  for (let after; after !== null; ) {
    const page = await queue.listStates({ limit: 5, after });
    listed.push(...page.items.map(({ key }) => key));
    after = page.next;
  }
  expect(listed).toEqual(keys);
  const found = async (filter) => (await queue.listStates(filter)).items;
  expect(await found({ state: "failing" })).toMatchObject([
    { key: "new", savedAt: null },
    { key: "t02", taskId: failed, reason: "boom", asOf: "2026-01-01T00:00:00.000Z" },
  ]);
  expect(await found({ state: "held" })).toMatchObject([{ key: "t03", reason: "Over its quota." }]);
  expect(await found({ savedBefore: "2021-01-01T00:00:00Z" })).toMatchObject([{ key: "t09", state: null }]);
  expect(await found({ search: "T1" })).toHaveLength(3);
});
