import { afterEach, expect, test, vi } from "vitest";
import { RateLimiter } from "../../shared/pipeline/rate.js";
import { StepSize } from "../../shared/pipeline/step-size.js";

const clock = vi.hoisted(() => ({ now: 0 }));
vi.mock("../../shared/basics/waiting.js", () => ({ sleep: async (milliseconds) => (clock.now += milliseconds) }));
afterEach(() => vi.restoreAllMocks());

async function admitted(pacer, batches) {
  const times = [];
  for (const records of batches) {
    await pacer.admit(records);
    times.push(clock.now);
  }
  return times;
}

function pacerAt(rate) {
  clock.now = 0;
  vi.spyOn(performance, "now").mockImplementation(() => clock.now);
  return new RateLimiter({ own: rate }, {});
}

test("maxRecordsPerSecond spaces records evenly, one by one or in batches", async () => {
  expect(await admitted(pacerAt(10), [1, 1, 1, 5, 1])).toEqual([0, 100, 200, 700, 800]);
});

test("a stall earns no burst afterwards", async () => {
  const pacer = pacerAt(10);
  clock.now = 60_000;
  expect(await admitted(pacer, [1, 1, 1])).toEqual([60_000, 60_050, 60_150]);
});

const settings = { dispatcherTimeoutMilliseconds: 60_000, sliceMilliseconds: 30_000 };

const sized = (given) => new StepSize({ settings, rate: new RateLimiter({}), first: null, ...given });

test("the limit shrinks when a page is too slow for the slice, and grows back when pages are quick", () => {
  const size = sized({ largest: 100 });
  size.observe(100, 0, 30_000);
  expect([size.limit, size.stored]).toEqual([50, 50]);
  size.observe(50, 1, 1);
  expect([size.limit, size.stored]).toEqual([100, null]);
});

test("steps that stay quick never grow past what a checkpoint can store", () => {
  const size = sized({ largest: Infinity, first: 500, holdsLocks: true });
  for (let step = 0; step < 100; step++) {
    size.observe(1, 0, 1);
    expect(size.stored ?? 0).toBeLessThan(2 ** 31);
  }
});

test("a low rate makes pages small enough to end within the timeout", () => {
  const size = sized({ largest: 1000, rate: new RateLimiter({ own: 1 }) });
  expect(size.limit).toBe(7);
});

/** The sizes of the next steps, when a step of n rows takes `time(n)`. */
function sizesOf(size, time, steps) {
  return Array.from({ length: steps }, () => {
    size.observe(size.limit, 0, time(size.limit));
    return size.limit;
  });
}

test("a step that holds locks follows its time, up to the lock limit and down again", () => {
  const size = sized({ largest: 4000, first: 500, holdsLocks: true });
  expect(sizesOf(size, (rows) => rows / 100, 4)).toEqual([1000, 2000, 4000, 4000]);
  expect(sizesOf(size, (rows) => rows, 3)).toEqual([250, 250, 250]);
});

test("a cost that every step pays does not shrink it to one row", () => {
  const size = sized({ largest: 4000, first: 500, holdsLocks: true });
  expect(sizesOf(size, (rows) => 400 + rows / 100, 10).at(-1)).toBe(4000);
});
