import { expect, test } from "vitest";
import { defineProcessor } from "../../shared/index.js";
import { numbers, runOnce, step, useScratch } from "../support/harness.js";

const scratch = useScratch();

/** Gives the numbers above its state, one a page, and saves each as the next run's state. */
function counter(world) {
  const source = {
    fetch({ cursor, state }) {
      world.states.add(state);
      const n = Number(cursor ?? state ?? 0) + 1;
      return n > world.last ? { records: [], nextCursor: null } : { records: [n], nextCursor: `${n}`, nextState: n };
    },
  };
  const handle = (n) => (n === world.bad ? Promise.reject(new Error("boom")) : world.seen.push(n));
  return scratch.queue([defineProcessor({ recordType: "Job", exclusive: true, source, handle, maxAttempts: 1 })]);
}
const newWorld = (more) => ({ states: new Set(), seen: [], last: 5, ...more });
async function run(queue) {
  const id = await queue.enqueue("Job");
  await queue.drain();
  return id;
}

test("a state commits with its page, is fixed for its own task, and outlives pruning", async () => {
  const world = newWorld({ bad: 3 });
  const queue = counter(world);
  const id = await run(queue);
  expect(await queue.getState("Job")).toBe(2);
  world.bad = undefined;
  await queue.retry(id);
  await queue.drain();
  expect([world.seen, [...world.states]]).toEqual([[1, 2, 3, 4, 5], [undefined]]);
  await scratch.queue([], { outcomeRetentionDays: 0 }).drain();
  world.last = 6;
  await run(queue);
  expect([world.seen.slice(5), (await queue.listStates()).items]).toMatchObject([
    [6],
    [{ recordType: "Job", key: "", value: 6 }],
  ]);
});

test.for(["another run", "an operator"])("a retry starts over from the state that %s has saved since", async (who) => {
  const world = newWorld({ bad: 3 });
  const queue = counter(world);
  const id = await run(queue);
  world.bad = undefined;
  await (who === "an operator" ? queue.setState("Job", undefined, 5) : run(queue));
  Object.assign(world, { last: 6, seen: [] });
  await queue.retry(id);
  await queue.drain();
  expect([world.seen, await queue.getState("Job"), (await queue.get(id)).readCount]).toEqual([[6], 6, 1]);
});

test("an operator cannot replace a state while a task has the turn, and can reset it afterwards", async () => {
  let busy = false;
  const save = ({ state = 0, setState }) => setState(state + 1);
  const queue = scratch.queue([step("Job", save, { exclusive: (key) => key, throttle: () => busy && "Busy." })]);
  await queue.enqueueMany("Job", [{ parameters: 7 }, { parameters: 7 }, { parameters: 8 }]);
  await queue.drain();
  expect([await queue.getState("Job", 7), await queue.getState("Job", "8")]).toEqual([2, 1]);
  busy = true;
  const id = await queue.enqueue("Job", { parameters: 7 });
  await queue.drain();
  await expect(queue.setState("Job", 7, 0)).rejects.toMatchObject({
    code: "conflict",
    message: expect.stringContaining(id),
  });
  await queue.cancel(id);
  await queue.setState("Job", 7, undefined);
  expect(await queue.getState("Job", 7)).toBeUndefined();
  await expect(queue.setState("Job", 7, new Date())).rejects.toThrow("value: Date does not survive JSON");
  await expect(queue.getState("Job")).rejects.toThrow("key: ");
});

test("an empty page saves its state, and a run that throws saves nothing", async () => {
  const source = { fetch: () => ({ records: [], nextCursor: null, nextState: { since: 1 } }) };
  const { queue } = await runOnce(scratch, { exclusive: true, source, handle() {} });
  const run = ({ setState, setResult }) => Promise.reject(new Error([setState(2), setResult(2)].join()));
  const { task } = await runOnce(scratch, { exclusive: true, run });
  expect([await queue.getState("Job"), task.result]).toEqual([{ since: 1 }, null]);
});

test.for([
  [{ run: ({ setState }) => setState(1) }, "State needs `exclusive`"],
  [{ exclusive: true, run: ({ setState }) => setState("x".repeat(65_536)) }, "The state cannot be stored: Over 64 KB"],
  [{ run: ({ setResult }) => setResult({ at: new Date() }) }, "The result cannot be stored: at at, Date"],
  [{ exclusive: true, source: numbers(1), handle: (_, { setState }) => setState(1) }, "Return nextState"],
])("what cannot be saved fails the task at once: %#", async ([definition, message]) => {
  const { task } = await runOnce(scratch, definition);
  expect(task).toMatchObject({ state: "failed", lastError: { message: expect.stringContaining(message) } });
});

test("a cursor of 64 KB is stored whole, and is in the list", async () => {
  const long = "é".repeat(65_536);
  const source = {
    fetch: ({ cursor }) => (cursor ? Promise.reject(new Error("boom")) : { records: [], nextCursor: long }),
  };
  const { queue } = await runOnce(scratch, { source, handle() {} });
  expect((await queue.list()).items[0].cursor === long).toBe(true);
});
