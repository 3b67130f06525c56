import { expect, test, vi } from "vitest";
import { RejectRecord, RetryLater } from "../../shared/index.js";
import { numbers, range, runOnce, useScratch } from "../support/harness.js";

const scratch = useScratch();

/** Buffers records, and makes them safe in `file` only at a flush. Its position is the file's length. */
function bufferedSink(file, every, events = []) {
  let buffer = [];
  return {
    write: (records) => buffer.push(...records),
    lifecycle: {
      open({ position = 0 }) {
        buffer = [];
        file.length = position;
      },
      flush({ required }) {
        if (!required && buffer.length < every) return { later: true };
        events.push(`flush ${buffer.length}`);
        return { position: file.push(...buffer.splice(0)) };
      },
      finish: ({ position }) => events.push(`finish ${position}`),
    },
  };
}

const job = (sink, more) => ({ source: numbers(100), sink, producerBatchSize: 10, ...more });
const failsOnceAt = (at, error = new Error("boom")) => {
  const fail = vi.fn((n) => n).mockRejectedValueOnce(error);
  return (n) => (n === at ? fail(n) : n);
};

test("a sink puts the checkpoint off until it flushes, and resumes from the position that it saved", async () => {
  const [file, events] = [[], []];
  const { queue, id, task } = await runOnce(
    scratch,
    job(bufferedSink(file, 30, events), { transform: failsOnceAt(55) }),
  );
  expect(task).toMatchObject({ cursor: "50", readCount: 50, completedCount: 50 });
  await queue.drain();
  expect([file, events]).toEqual([range(100), ["flush 30", "flush 20", "flush 30", "flush 20", "finish 100"]]);
  expect(await queue.get(id)).toMatchObject({ state: "completed", readCount: 100, completedCount: 100 });
});

test("what was put off is flushed when the source asks to wait, or the claim yields", async () => {
  const fetch = (context) =>
    context.cursor === "20" ? Promise.reject(new RetryLater({ at: "2999-01-01" })) : numbers(100).fetch(context);
  const waited = await runOnce(scratch, job(bufferedSink([], Infinity), { source: { fetch } }));
  expect(waited.task).toMatchObject({ cursor: "20", completedCount: 20, attempts: 0 });

  const [file, events] = [[], []];
  const transform = (n) => (n % 50 === 5 ? new Promise((resolve) => setTimeout(resolve, 30, n)) : n);
  await runOnce(scratch, job(bufferedSink(file, Infinity, events), { transform, sliceMilliseconds: 10 }));
  expect([file, events.length > 2]).toEqual([range(100), true]);
});

test("a finish that fails runs again, with no record read twice", async () => {
  const sink = bufferedSink([], 1);
  const [write, finish] = [
    vi.spyOn(sink, "write"),
    vi.spyOn(sink.lifecycle, "finish").mockRejectedValueOnce(new Error("boom")),
  ];
  const { queue, id, task } = await runOnce(scratch, job(sink));
  expect(task).toMatchObject({ state: "queued", lastError: { phase: "finish" } });
  await queue.drain();
  expect([
    (await queue.get(id)).state,
    write.mock.calls.length,
    finish.mock.calls.map(([{ position }]) => position),
  ]).toEqual(["completed", 10, [100, 100]]);
});

test("a source keeps the position that it opened with, until the task starts over", async () => {
  const seen = [];
  const open = ({ position }) => ({ position: position ?? seen.length, notes: seen.push(position) && {} });
  const source = { ...numbers(100), lifecycle: { open } };
  const { queue, id } = await runOnce(
    scratch,
    job({ write() {} }, { source, transform: (n) => (n > 50 ? Promise.reject("no") : n), maxAttempts: 2 }),
  );
  await queue.drain();
  await queue.retry(id, { cursor: null, repeatWrites: true });
  await queue.drain();
  expect(seen).toEqual([undefined, 0, undefined]);
});

test.each([
  [() => ({ later: true }), "put off a checkpoint that was required"],
  [() => ({ position: new Date() }), "position cannot be stored: Date"],
  [() => ({ position: "x".repeat(70_000) }), "Over 64 KB"],
])("a flush that cannot be honoured fails the task (%#)", async (flush, message) => {
  const { task } = await runOnce(scratch, job({ write() {}, lifecycle: { flush } }, { transactional: true }));
  expect(task).toMatchObject({
    state: "failed",
    cursor: null,
    lastError: { message: expect.stringContaining(message) },
  });
});

test.each(["open", "finish"])(
  "%s can start the task over at no attempt, and nothing earlier is counted",
  async (hook) => {
    const seen = [];
    const transform = (n) => {
      seen.push(n);
      if (n === 3) throw new RejectRecord("bad");
      if (seen.length === 25) throw new RetryLater({ at: 0 });
      return n;
    };
    const once = vi.fn().mockReturnValueOnce({ startOver: "It is gone." });
    const lifecycle = {
      flush: ({ position = 0 }) => ({ position: position + 1 }),
      [hook]: ({ position }) => position && once(position),
    };
    const { queue, id } = await runOnce(
      scratch,
      job({ write() {}, lifecycle }, { transform, maxRejected: 1, maxAttempts: 1 }),
    );
    await queue.drain();
    expect(await queue.get(id)).toMatchObject({
      state: "completed",
      readCount: 100,
      completedCount: 99,
      rejectedCount: 1,
    });
    expect([seen.slice(-100), seen.filter((n) => n === 1), (await queue.rejected(id)).items.length]).toEqual([
      range(100),
      [1, 1],
      1,
    ]);
    expect(once.mock.calls.flat()).toEqual(hook === "open" ? [2] : [10, 10]);
    expect(scratch.logs).toContainEqual({ level: "warn", message: `Task ${id} starts over. It is gone.` });
  },
);

test("a task that keeps starting over fails, and a retry starts it from the beginning", async () => {
  const finish = vi.fn(() => ({ startOver: "It is gone." }));
  const { queue, id, task } = await runOnce(scratch, job({ write() {}, lifecycle: { finish } }));
  expect(task).toMatchObject({ state: "failed", cursor: null, readCount: 0 });
  expect([task.lastError.message, finish.mock.calls.length]).toEqual([
    expect.stringMatching(/^It is gone.*3 times/),
    4,
  ]);
  finish.mockReturnValue(undefined);
  await queue.retry(id);
  await queue.drain();
  expect(await queue.get(id)).toMatchObject({ state: "completed", readCount: 100 });
});

test("a finish with more to do goes on from its own checkpoint, in the same claim or the next", async () => {
  const seen = [];
  function finish({ position = 0 }) {
    if (seen.push(position) === 3) throw new Error("boom");
    return { again: position < 3, position: position + 1 };
  }
  const { queue, id, task } = await runOnce(scratch, job({ write() {}, lifecycle: { finish } }));
  expect(task).toMatchObject({ state: "queued", cursor: "90", readCount: 100, lastError: { phase: "finish" } });
  await queue.drain();
  expect([seen, await queue.get(id)]).toMatchObject([[0, 1, 2, 2, 3], { state: "completed", readCount: 100 }]);
});

test("a finish with more to do yields when the slice is over", async () => {
  const claims = new Set();
  const finish = ({ defer }) => ({ again: claims.add(defer).size < 2 });
  const { task } = await runOnce(scratch, job({ write() {}, lifecycle: { finish } }, { sliceMilliseconds: 20 }));
  expect(task).toMatchObject({ state: "completed", lastError: null });
});

test("a sink is told the source's columns, unless a transform may have changed them", async () => {
  const source = { ...numbers(1), lifecycle: { open: () => ({ columns: ["n"] }) } };
  const told = [];
  const sink = {
    write: (_, { columns }) => told.push(columns),
    lifecycle: { finish: ({ columns }) => told.push(columns) },
  };
  await runOnce(scratch, { source, sink });
  await runOnce(scratch, { source, sink, transform: (n) => n });
  expect(told).toEqual([["n"], ["n"], undefined, undefined]);
});
