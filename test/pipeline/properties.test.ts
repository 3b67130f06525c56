import fc from "fast-check";
import { expect, test } from "vitest";
import { openDatabase } from "../../shared/database/open.js";
import { Activity } from "../../shared/pipeline/activity.js";
import { UnsavedProgress } from "../../shared/pipeline/progress.js";
import { RateLimiter } from "../../shared/pipeline/rate.js";
import { doWork } from "../../shared/pipeline/work.js";
import { RejectRecord } from "../../shared/processor/signals.js";

/** Nothing connects to it. */
const database = await openDatabase("sqlite:unused.db");

const scenario = fc.record({
  /** The most records that each fetch gives, in turn. */
  shapes: fc.array(fc.nat(9), { minLength: 1, maxLength: 5 }).map((shapes) => [...shapes, 4]),
  total: fc.nat(60),
  bad: fc.uniqueArray(fc.nat(60), { maxLength: 4 }),
  /** What goes wrong at each opportunity, until the list runs out. */
  faults: fc.array(fc.constantFrom(0, 0, 0, 0, 0, 0, "throw", "abort", "slice"), { maxLength: 120, size: "max" }),
  concurrency: fc.integer({ min: 1, max: 4 }),
  producerBatchSize: fc.integer({ min: 1, max: 8 }),
  consumerBatchSize: fc.integer({ min: 1, max: 5 }),
  retries: fc.nat(1),
});

/** Runs claim after claim against a checkpoint held in memory, until the source is exhausted. */
async function check({ shapes, total, bad, faults: plan, concurrency, retries, ...sizes }) {
  const faults = [...plan];
  const stored = {
    cursor: null,
    readCount: 0,
    rejectedCount: 0,
    totalCount: null,
    pageLimit: null,
    partitions: null,
    partitionOf: null,
    bookkeeping: {},
    positions: {},
    counted: {},
  };
  const [written, rejected, broken] = [new Set(), [], []];
  let [exhausted, busy, fetches] = [false, 0, 0];

  while (!exhausted) {
    const [abort, slice] = [new AbortController(), new AbortController()];
    const opportunity = async () => {
      const fault = faults.shift();
      busy++;
      await (faults.length % 3 ? undefined : new Promise(setImmediate));
      busy--;
      if (fault === "throw") throw new Error("planned");
      if (fault === "abort") abort.abort(new Error("planned"));
      if (fault === "slice") slice.abort();
    };
    const source = {
      async fetch({ cursor, limit, signal }) {
        await opportunity();
        // The worst answer to an abort: it looks like the end.
        if (signal.aborted) return { records: [], nextCursor: null };
        const from = Number.parseInt(cursor ?? "0", 10);
        const to = Math.min(total, from + Math.min(limit, shapes[fetches++ % shapes.length]));
        const records = Array.from({ length: to - from }, (_, index) => from + index);
        return { records, nextCursor: to < total ? `${to}/${fetches}` : null };
      },
    };
    const sink = {
      async write(records, { signal }) {
        await opportunity();
        if (signal.aborted) return;
        if (records.some((n) => bad.includes(n))) throw new RejectRecord("bad");
        for (const n of records) written.add(n);
      },
    };
    const session = {
      activity: new Activity(),
      sliceOver: slice.signal,
      elapsed: () => 0,
      narrow: (context, signal) => ({ ...context, signal }),
      async checkpoint({ cursor, last, readCount, rejections }) {
        await opportunity();
        abort.signal.throwIfAborted();
        rejected.push(...rejections.map(({ record }) => record));
        Object.assign(stored, { cursor, readCount: stored.readCount + readCount, rejectedCount: rejected.length });
        exhausted = last;
        for (let n = 0; n < (exhausted ? total : Number.parseInt(cursor, 10)); n++) {
          if (!written.has(n) && !rejected.includes(n)) broken.push(`the cursor passed ${n}`);
        }
      },
    };
    const registration = {
      processor: {
        source,
        sink,
        concurrency,
        maxRejected: bad.length + 1,
        transientRetry: { times: retries, delayMilliseconds: 0 },
      },
      settings: { ...sizes, queueSize: 16, sliceMilliseconds: 1000, dispatcherTimeoutMilliseconds: 2000 },
    };
    const task = { ...stored, tuning: {} };
    const parts = {
      task,
      session,
      rate: new RateLimiter({}, {}),
      unsaved: new UnsavedProgress(registration.processor, task),
    };
    await doWork({ registration, context: { signal: abort.signal, database }, ...parts }).catch((error) => {
      if (error.message !== "planned") throw error;
    });
    if (busy > 0) broken.push("work outlived its claim");
  }

  const expected = bad.filter((n) => n < total).sort((a, b) => a - b);
  expect({ broken, rejected }).toEqual({ broken: [], rejected: expected });
  expect([stored.readCount, written.size]).toEqual([total, total - expected.length]);
}

test("under any page shapes, failures and aborts, the cursor passes only what was written or set aside", async () => {
  await fc.assert(fc.asyncProperty(scenario, check), { seed: 3, numRuns: 300 });
});
