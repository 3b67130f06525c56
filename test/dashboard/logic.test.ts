import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { BOX, layOut } from "../../shared/dashboard/layout.js";
import { stagesOf } from "../../shared/dashboard/stages.js";
import { STATES } from "../../shared/dashboard/states.js";
import { PaceMeter } from "../../shared/reporting/pace.js";
import { range } from "../support/harness.js";

describe("the workflow graph", () => {
  function workflowOf(dependencies, stateOf = (_name) => "queued") {
    const tasks = Object.keys(dependencies).map((name) => [name, { id: name, name, state: stateOf(name) }]);
    return { tasks: Object.fromEntries(tasks), dependencies };
  }

  test("a line that skips a column goes past its box, not behind it", () => {
    const { boxes, lines } = layOut(stagesOf(workflowOf({ c: ["a", "b"], b: ["a"], a: [] })));
    expect(boxes.map(({ box }) => box.key)).toEqual(["a", "b", "c"]);
    const passing = lines.filter((line) => line.endsWith(`h${BOX.width}`));
    expect(passing).toHaveLength(1);
    const [, y] = passing[0].match(/([\d.]+)h/);
    expect(Math.abs(Number(y) - (boxes[1].top + BOX.height / 2))).toBeGreaterThan(BOX.height / 2);
  });

  test("a chain of 10,000 folds into a few boxes, and a line runs from the task where it stopped to what it blocks", () => {
    const chain = Object.fromEntries(range(10_000).map((n) => [n, n > 1 ? [String(n - 1)] : []]));
    const columns = stagesOf(workflowOf(chain, (n) => (n < 3000 ? "completed" : n > 3000 ? "skipped" : "failed")));
    expect(columns.map((boxes) => boxes.map(({ state, tasks }) => `${tasks.length} ${state}`))).toEqual([
      ["2999 completed"],
      ["1 failed"],
      ["1 skipped"],
      ["6999 skipped"],
    ]);
    expect([...columns[2][0].parents]).toEqual(columns[1]);
  });

  test("in any workflow each task is in one box of its own state, never left of a parent, and no boxes overlap", () => {
    const task = fc.record({
      state: fc.constantFrom(...STATES),
      stepsBack: fc.uniqueArray(fc.integer({ min: 1, max: 9 }), { maxLength: 3 }),
    });
    const property = fc.property(fc.array(task, { minLength: 1, maxLength: 150, size: "max" }), (specs) => {
      const dependencies = specs.map(({ stepsBack }, n) =>
        stepsBack.filter((steps) => steps <= n).map((steps) => String(n - steps)),
      );
      const { boxes } = layOut(stagesOf(workflowOf({ ...dependencies }, (n) => specs[n].state)));
      const placed = boxes.flatMap(({ box, left }) =>
        box.tasks.map(({ name }) => ({ n: Number(name), state: box.state, left })),
      );
      placed.sort((a, b) => a.n - b.n);
      expect(placed.map(({ n, state }) => [n, state])).toEqual(specs.map(({ state }, n) => [n, state]));
      expect(placed.filter(({ n, left }) => dependencies[n].some((parent) => placed[parent].left > left))).toEqual([]);
      const overlap = (a, b) => a !== b && a.left === b.left && Math.abs(a.top - b.top) < BOX.height;
      expect(boxes.some((a) => boxes.some((b) => overlap(a, b)))).toBe(false);
    });
    fc.assert(property);
  });
});

describe("rate and time left", () => {
  /** Shows the meter one task at each `[second, readCount, changes]`, and gives its pace at the last. */
  function paceAfter(...sightings) {
    const meter = new PaceMeter();
    const paces = sightings.map(([second, readCount, changes]) => {
      const task = { id: "t", state: "running", readCount, totalCount: 10_000, checkpointAt: at(second), ...changes };
      meter.observe([task], second * 1000);
      return meter.paceOf(task, second * 1000);
    });
    return paces.at(-1);
  }
  const at = (second) => new Date(second * 1000).toISOString();

  /** The first look, whose checkpoint never counts. */
  const opened = [-1, 0];

  test("they come from the times of two checkpoints, not of the looks", () => {
    expect(paceAfter(opened, [0, 1000])).toBeUndefined();
    const pace = paceAfter(opened, [0, 1000], [7, 2000, { checkpointAt: at(5) }]);
    expect(pace).toEqual({ perSecond: 200, secondsLeft: 40 });
  });

  test("they follow the last half minute", () => {
    expect(paceAfter(opened, [0, 0], [10, 5000], [40, 5300]).perSecond).toBe(10);
  });

  test("pages that take minutes still have a rate", () => {
    const looks = range(40, 0).map((n) => [10 * n, n < 20 ? 0 : 100, { checkpointAt: at(n < 20 ? 0 : 200) }]);
    expect(paceAfter(opened, ...looks).perSecond).toBe(0.5);
  });

  test("a stalled task loses its rate", () => {
    expect(paceAfter(opened, [0, 0], [2, 100], [40, 100, { checkpointAt: at(2) }])).toBeUndefined();
  });

  test("a wait between slices counts", () => {
    expect(paceAfter(opened, [0, 0], [2, 100, { state: "queued" }], [10, 200]).perSecond).toBe(20);
  });

  test.for(["paused", "failed"])("the time for which a task was %s does not count", (state) => {
    const stopped = [
      [2, 100, { state }],
      [9, 100, { checkpointAt: at(2) }],
    ];
    expect(paceAfter(opened, [0, 0], ...stopped, [10, 200], [11, 300]).perSecond).toBe(100);
  });

  test.for([
    ["a failed attempt", { attempts: 1 }],
    ["a tuning", { tuning: { maxTotalRecordsPerSecond: 100 } }],
  ])("they begin afresh after %s", ([, changes]) => {
    const after = range(3).map((n) => [10 + n, 5000 + 100 * n, changes]);
    expect(paceAfter(opened, [0, 0], [1, 5000], ...after).perSecond).toBe(100);
  });

  test("they begin afresh when the task starts over", () => {
    expect(paceAfter(opened, [0, 0], [1, 5000], [5, 0], [6, 100], [7, 200]).perSecond).toBe(100);
  });

  test("with no count, or one that was too low, there is a rate but no time left", () => {
    for (const totalCount of [null, 50]) {
      expect(paceAfter(opened, [0, 0], [1, 100, { totalCount }])).toEqual({ perSecond: 100, secondsLeft: null });
    }
  });
});
