import { getEventListeners } from "node:events";
import { existsSync, readdirSync } from "node:fs";
import { expect, onTestFinished, test, vi } from "vitest";
import { Lane } from "../../shared/store/lane.js";
import {
  clearMarker,
  saveCheckpoint,
  saveCompletion,
  saveFailure,
  waitForPartitions,
} from "../../shared/store/statements/claim.js";
import { TaskStore } from "../../shared/store/store.js";
import { enqueueMany, onSqlServer, range, step, useScratch } from "../support/harness.js";
import { killSession } from "../support/sessions.js";

const scratch = useScratch();
const newQueue = () => scratch.queue([step("Job")]);

async function openLane() {
  const lane = await Lane.open(new TaskStore(scratch.database, newQueue().settings));
  onTestFinished(() => lane.session.close());
  return lane;
}

test("a claim is exclusive until it is released, under the lock name of the .NET package", async () => {
  const id = await newQueue().enqueue("Job");
  const [first, second] = [await openLane(), await openLane()];
  expect((await first.claim(id)).key.lock).toBe(`Excalibur.DataTask.${id.replaceAll("-", "")}`);
  expect((await second.claim(id)).kind).toBe("refused");
  await first.unlock();
  expect((await second.claim(id)).kind).toBe("claimed");
});

test.runIf(onSqlServer)("a task whose lock a .NET worker holds is left alone", async () => {
  const queue = newQueue();
  const id = await queue.enqueue("Job");
  const { session } = await openLane();
  await session.query("EXEC sp_getapplock @Resource = @name, @LockMode = 'Exclusive', @LockOwner = 'Session'", {
    name: `Excalibur.DataTask.${id.replaceAll("-", "")}`,
  });
  expect([(await queue.drain()).claims, (await queue.get(id)).state]).toEqual([0, "running"]);
});

test.each([
  ["completed", (queue) => queue.drain()],
  ["paused", (queue, id) => queue.pause(id)],
  ["failed", () => scratch.database.query(`UPDATE ${scratch.tasks} SET Attempts = MaxAttempts`)],
])("eligibility is read again under the lock, so a task that has since %s is refused", async (state, change) => {
  const queue = newQueue();
  const id = await queue.enqueue("Job");
  await change(queue, id);
  expect((await (await openLane()).claim(id)).kind).toBe("refused");
  expect((await queue.get(id)).state).toBe(state);
});

const counts = {
  readCount: 1,
  completedCount: 1,
  rejectedCount: 0,
  droppedCount: 0,
  totalCount: null,
  pageLimit: null,
};
const failure = {
  message: "no",
  phase: "run",
  detail: {},
  costsAttempt: true,
  halt: false,
  delayMilliseconds: 0,
  pageLimit: null,
};

test.each([
  ["a checkpoint", saveCheckpoint, { ...counts, cursor: "9", last: false, resetAttempts: false }],
  ["a failure", saveFailure, failure],
  ["completion", saveCompletion, false],
  ["a split", waitForPartitions, undefined],
  ["a release", clearMarker, { due: "now" }],
])("%s changes the row only from the session that holds the lock", async (_, write, input) => {
  const [owner, stranger] = [await openLane(), await openLane()];
  const { key } = await owner.claim(await newQueue().enqueue("Job"));
  const read = () => scratch.database.query(`SELECT * FROM ${scratch.tasks}`);
  const before = await read();
  await write(stranger.sql(), key, input);
  expect(await read()).toEqual(before);
  await write(owner.sql(), key, input);
  expect(await read()).not.toEqual(before);
});

test("1,000 refused claims in a row leak no connection, file or listener", async () => {
  const id = await newQueue().enqueue("Job");
  const [holder, lane] = [await openLane(), await openLane()];
  await holder.claim(id);
  const held = () => ({
    descriptors: existsSync("/dev/fd") && readdirSync("/dev/fd").length,
    files: readdirSync(scratch.folder, { recursive: true }).length,
    listeners: getEventListeners(lane.session.lost, "abort").length,
  });
  await lane.claim(id);
  const before = held();
  for (const _ of range(1000)) expect((await lane.claim(id)).kind).toBe("refused");
  const after = held();
  // An idle pooled connection may close meanwhile.
  for (const kind in before) expect(Number(after[kind])).toBeLessThanOrEqual(Number(before[kind]));
});

test("a drain opens a session only when there is work, one a lane, and closes each before it returns", async () => {
  const queue = newQueue();
  const opened = vi.spyOn(scratch.database.driver, "openSession");
  onTestFinished(() => opened.mockRestore());
  await queue.drain();
  expect(opened).not.toHaveBeenCalled();
  await enqueueMany(queue, "Job", 100);
  const { signal } = new AbortController();
  expect((await queue.drain({ signal })).ends.completed).toBe(100);
  expect(opened.mock.settledResults.map(({ value }) => value.lost.aborted)).toEqual([true, true, true, true]);
  expect(getEventListeners(signal, "abort")).toEqual([]);
});

test.skipIf(onSqlServer)(
  "a session that ends in the middle of a completion leaves an outcome or a row, not both",
  async () => {
    const id = await newQueue().enqueue("Job");
    const lane = await openLane();
    const { key } = await lane.claim(id);
    const [{ session }] = await lane.session.query("SELECT this_session() AS session");
    lane.session.native.function("end_session", () => void killSession(scratch, session));
    await lane.session.query(
      `CREATE TEMP TRIGGER Interrupt AFTER INSERT ON ${scratch.tasks}Outcomes BEGIN SELECT end_session(); END`,
    );

    await saveCompletion(lane.sql(), key, false);

    const copies = `SELECT DataTaskId FROM ${scratch.tasks} UNION ALL SELECT DataTaskId FROM ${scratch.tasks}Outcomes`;
    expect(await scratch.column(copies)).toEqual([id]);
    expect(await lane.session.query("SELECT this_session() AS session")).toEqual([{ session: null }]);
  },
);
