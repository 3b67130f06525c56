// The real driver against a scripted peer. This tests connections; it runs no SQL, and is no test of SQL Server.
import { randomUUID } from "node:crypto";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { createQueue, defineProcessor, openDatabase } from "../../shared/index.js";
import { loggerFrom } from "../../shared/reporting/logging.js";
import { SCRIPTS } from "../../shared/store/schema.js";
import { gate, numbers, range, step, untilAborted } from "../support/harness.js";
import { startPeer } from "../support/tds-peer.js";

const CHECKPOINT = /CheckpointAt = SYS/;
const INSERT_TASK = /INSERT INTO \S+Requests\] /;

/** Plays a queue of `taskCount` tasks, each of which is offered once. `fault` may answer a request in its place. */
async function setUp(processor, { taskCount = 1, fault = () => {}, released = 0, refuseLogin } = {}) {
  const due = new Set(range(taskCount).map(() => randomUUID()));
  const peer = await startPeer((text, connection) => fault(text, connection) ?? play(text), refuseLogin);
  function play(text) {
    const id = /[\da-f]{8}-[\da-f-]{27}/.exec(text)?.[0];
    const Owner = /[\w.-]+:\d+\/[\da-f]{12}/.exec(text)?.[0];
    if (text.includes("HasScripts")) return [{ DatabaseName: "AppDb", HasTasks: 1, HasScripts: 1 }];
    if (text.includes("SELECT Script")) return SCRIPTS.map((Script) => ({ Script }));
    if (text.includes("ORDER BY Priority")) return [...due].map((DataTaskId) => ({ DataTaskId, RecordType: "Job" }));
    const task = text.includes("sp_getapplock") &&
      due.delete(id) && [{ DataTaskId: id, Attempts: 0, Crashes: 0, ReadCount: 0 }];
    const status = text.includes("AS HoldsLock") && [{ HoldsLock: 1, Owner }];
    const lock = /sp_(get|release)applock/.test(text) && [{ Result: text.includes("sp_getapplock") ? 0 : released }];
    return [task, status, lock].filter(Boolean).flat();
  }
  const database = await openDatabase(peer.connectionString);
  onTestFinished(() => database.close().finally(peer.close));
  const queue = createQueue({ database, processors: [processor], lanes: 3, logger: loggerFrom(() => {}) });
  const sent = (pattern) => peer.connections.flatMap(({ requests }) => requests).filter((text) => pattern.test(text));
  const lanes = () => peer.connections.filter(({ requests }) => requests.some((text) => text.includes("getapplock")));
  return { peer, database, queue, sent, lanes };
}

const pages = (handle = () => {}) => defineProcessor({ recordType: "Job", source: numbers(300), handle });
const closed = (connections) => connections.every(({ socket }) => socket.destroyed);

describe("lanes", () => {
  test("each logs in once, however many tasks it runs, and every connection is closed in the end", async () => {
    const { queue, database, peer, lanes } = await setUp(step("Job"), { taskCount: 40 });
    expect((await queue.drain()).ends.completed).toBe(40);
    expect(lanes()).toHaveLength(3);
    await expect.poll(() => closed(lanes())).toBe(true);
    await database.close();
    await expect.poll(() => closed(peer.connections)).toBe(true);
  });

  test("an idle drain opens none, and logs in no more after the first", async () => {
    const { queue, peer } = await setUp(step("Job"), { taskCount: 0 });
    await queue.drain();
    const logins = peer.connections.length;
    for (const _ of range(5)) await queue.drain();
    expect(peer.connections).toHaveLength(logins);
  });

  test("one whose release is not confirmed is closed, and takes no other claim", async () => {
    const { queue, lanes } = await setUp(step("Job"), { taskCount: 7, released: -999 });
    expect((await queue.drain()).ends.completed).toBe(7);
    expect(lanes()).toHaveLength(7);
    await expect.poll(() => closed(lanes())).toBe(true);
  });

  test("a lock error is the drain's failure, and is not taken for a busy task", async () => {
    const fault = (text) => (text.includes("sp_getapplock") ? [{ Result: -999 }] : undefined);
    const { queue } = await setUp(step("Job"), { fault });
    await expect(queue.drain()).rejects.toThrow("sp_getapplock returned -999");
  });
});

describe("a claim's session is never reopened", () => {
  test.each([
    ["is cut", (lane) => lane.socket.destroy()],
    ["goes silent", (lane) => Object.assign(lane, { silent: true })],
  ])("when the link %s while the handler is busy, the signal aborts and nothing is written", async (_, sever) => {
    const busy = gate();
    const { queue, lanes, sent } = await setUp(
      pages((_, { signal }) => Promise.all([busy.open(), untilAborted(signal)])),
    );
    const draining = queue.drain();
    await busy.opened;
    sever(lanes()[0]);
    expect((await draining).ends).toMatchObject({ lost: 1, failed: 0, "timed-out": 0 });
    expect([lanes().length, sent(CHECKPOINT), sent(/LastError =|Owner = NULL/)]).toEqual([1, [], []]);
    await expect.poll(() => closed(lanes())).toBe(true);
  });

  test.each([
    ["loses its reply", "cut"],
    ["meets a transient error", { number: 40613, message: "Not available" }],
  ])("a checkpoint that %s is the claim's last write", async (_, answer) => {
    const handle = vi.fn();
    const fault = (text) => (CHECKPOINT.test(text) ? answer : undefined);
    const { queue, lanes } = await setUp(pages(handle), { fault });
    expect((await queue.drain()).ends).toMatchObject({ lost: 1, failed: 0 });
    expect(handle).toHaveBeenCalledTimes(100);
    expect(lanes().map(({ requests }) => requests.at(-1))).toEqual([expect.stringMatching(CHECKPOINT)]);
  });
});

describe("a failover", () => {
  /** The server refuses every login for this long, by a clock that runs on by itself. */
  function refusingFor(milliseconds, number) {
    const sleep = setTimeout;
    let waited = 0;
    vi.spyOn(globalThis, "setTimeout").mockImplementation((then, delay, ...rest) => {
      // The driver has pauses of its own between logins.
      if (delay !== 500 && !new Error().stack.includes("sleep")) return sleep(then, delay, ...rest);
      waited += delay;
      return sleep(then, 0);
    });
    onTestFinished(() => vi.restoreAllMocks());
    return () => (waited < milliseconds ? { number, message: "Not now" } : undefined);
  }

  test.each([40613, 10928, 49918])("that refuses logins with %d for a minute is ridden out", async (number) => {
    const { queue, sent } = await setUp(step("Job"), { refuseLogin: refusingFor(60_000, number) });
    await queue.enqueue("Job");
    expect(sent(INSERT_TASK)).toHaveLength(1);
  });

  test("that refuses a lane's login is ridden out too", async () => {
    const refusals = [];
    const { queue } = await setUp(step("Job"), { refuseLogin: () => refusals.pop() });
    await queue.health();
    refusals.push({ number: 40613, message: "Not now" });
    expect([(await queue.drain()).ends.completed, refusals]).toEqual([1, []]);
  });

  test("is not taken to be the cause of a wrong password", async () => {
    const { queue, peer } = await setUp(step("Job"), { refuseLogin: refusingFor(60_000, 18456) });
    await expect(queue.enqueue("Job")).rejects.toThrow("Not now");
    expect(peer.connections).toHaveLength(1);
  });
});

describe("a write of the claim's that loses a deadlock", () => {
  test.each([
    ["a checkpoint", CHECKPOINT],
    ["the completion", /INSERT INTO \S+Outcomes/],
  ])("is sent again, if it is %s, and no record is", async (_, pattern) => {
    const [handle, answers] = [vi.fn(), [{ number: 1205, message: "Deadlock" }]];
    const { queue } = await setUp(pages(handle), { fault: (text) => (pattern.test(text) ? answers.pop() : undefined) });
    expect((await queue.drain()).ends).toMatchObject({ completed: 1, lost: 0, failed: 0 });
    expect([handle.mock.calls.length, answers]).toEqual([300, []]);
  });
});

test("after the login's own, a small task takes two requests on its lane", async () => {
  const { queue, lanes } = await setUp(step("Job"), { taskCount: 40 });
  await queue.drain();
  expect(lanes().flatMap(({ requests }) => requests.slice(1))).toHaveLength(80);
});

describe("on pooled connections", () => {
  const once = (pattern, answer) => {
    const answers = [answer];
    return (text) => (pattern.test(text) ? answers.pop() : undefined);
  };

  test.each(["cut", { number: 40501, message: "Busy" }, { number: 1205, message: "Deadlock" }])(
    "an enqueue is tried again after %j, with the same id",
    async (answer) => {
      const { queue, sent } = await setUp(step("Job"), { fault: once(INSERT_TASK, answer) });
      const id = await queue.enqueue("Job");
      expect(sent(INSERT_TASK).map((text) => text.includes(id))).toEqual([true, true]);
    },
  );

  test("an enqueue that landed though its reply was lost is not written twice", async () => {
    const cut = once(INSERT_TASK, "cut");
    const fault = (text) =>
      text.includes("AS Locked") ? [{ DataTaskId: /[\da-f]{8}-[\da-f-]{27}/.exec(text)[0] }] : cut(text);
    const { queue, sent } = await setUp(step("Job"), { fault });
    const id = await queue.enqueue("Job");
    expect(sent(INSERT_TASK)).toEqual([expect.stringContaining(id)]);
  });

  test("any other error is not tried again", async () => {
    const { queue, sent } = await setUp(step("Job"), { fault: once(INSERT_TASK, { number: 229, message: "Denied" }) });
    await expect(queue.enqueue("Job")).rejects.toThrow("Denied");
    expect(sent(INSERT_TASK)).toHaveLength(1);
  });

  test("a query gives up at its time limit, even when the cancellation goes unanswered", async () => {
    const { database } = await setUp(step("Job"), { fault: once(/SELECT 42/, "silence") });
    await expect(database.query("SELECT 42", {}, { timeoutMilliseconds: 50 })).rejects.toThrow(/did not finish|lost/);
    expect(await database.query("SELECT 43")).toEqual([]);
  });

  test("health does not wait for a silent database", async () => {
    const { queue, peer } = await setUp(step("Job"), { fault: once(/HasScripts/, "silence") });
    expect(await queue.health()).toMatchObject({ status: "unhealthy", reasons: [expect.stringMatching(/not answer/)] });
    peer.close();
  });
});
