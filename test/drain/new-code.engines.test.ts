import { randomUUID } from "node:crypto";
import { describe, expect, test } from "vitest";
import { z } from "zod";
import {
  defineProcessor,
  querySource,
  RejectRecord,
  RetryLater,
  tableSink,
  tableSource,
  updateRows,
} from "../../shared/index.js";
import { useRanges } from "../etl/ranges/support.js";
import { numbers, onSqlServer, range } from "../support/harness.js";

const scratch = useRanges();
const deploy = (definition) =>
  scratch.queue([defineProcessor({ recordType: "Job", producerBatchSize: 10, ...definition })], { lanes: 1 });

/** A source or steps whose claim ends after its first page. */
function onePage(part) {
  const method = part.fetch ? "fetch" : "step";
  return {
    ...part,
    [method]: (context) =>
      context.cursor === null ? part[method](context) : Promise.reject(new RetryLater({ at: 0 })),
  };
}

async function begin(definition, options) {
  const kind = definition.steps ? "steps" : "source";
  const queue = deploy({ ...definition, [kind]: onePage(definition[kind]) });
  const id = await queue.enqueue("Job", options);
  await queue.drain();
  return id;
}

async function finish(definition, id, retry) {
  const queue = deploy(definition);
  if (retry) await queue.retry(id, retry);
  await queue.drain();
  const task = await queue.get(id);
  return { ...task, error: task.state === "failed" ? task.lastError.message : undefined };
}

describe("parameters", () => {
  const job = (parameters, seen = []) => ({
    parameters,
    source: numbers(30),
    handle: (_, context) => seen.push(context.parameters),
  });
  const doubled = z.int().transform((n) => n * 2);
  const rate = z.int().default(5);

  test.each([
    ["an object", (more) => z.object({ size: doubled, ...more })],
    [
      "a refined object with a default",
      (more) =>
        z
          .strictObject({ size: doubled, ...more })
          .refine(Boolean)
          .prefault({ size: 1 }),
    ],
    [
      "a union",
      (more) =>
        z.discriminatedUnion("kind", [
          z.object({ kind: z.literal("a"), other: z.int() }),
          z.object({ kind: z.literal("b"), size: doubled, ...more }),
        ]),
    ],
    [
      "a transformed object",
      (more) => z.object({ given: z.int(), ...more }).transform(({ given, ...rest }) => ({ ...rest, size: given * 2 })),
    ],
  ])("a new field of %s gets its default, and the others are not parsed again", async (name, schema) => {
    const given = name.includes("transformed")
      ? { given: 3 }
      : name.includes("union")
        ? { kind: "b", size: 3 }
        : { size: 3 };
    const id = await begin(job(schema({})), { parameters: given });
    const seen = [];
    const task = await finish(job(schema({ rate, note: z.string().optional() }), seen), id);
    expect([task.state, seen.length]).toEqual(["completed", 20]);
    expect([seen[0], task.parameters]).toMatchObject([
      { size: 6, rate: 5 },
      { size: 6, rate: 5 },
    ]);
  });

  test("a default that varies is stored once, for all claims and partitions", async () => {
    const source = { ...numbers(30), split: () => [1, 2, 3] };
    const id = await begin({ ...job(z.object({})), source }, { partitions: 3 });
    const seen = [];
    const next = { ...job(z.object({ token: z.string().default(randomUUID) }), seen), source };
    await finish(
      {
        ...next,
        source: {
          fetch: (context) =>
            context.cursor === "20" ? Promise.reject(new RetryLater({ at: 0 })) : source.fetch(context),
        },
      },
      id,
    );
    const task = await finish(next, id);
    expect([seen.length, new Set(seen.map(({ token }) => token))]).toEqual([60, new Set([task.parameters.token])]);
  });

  test("a new required field fails the task by name, and giving it a default lets a retry go on", async () => {
    const id = await begin(job(z.object({})));
    const seen = [];
    expect((await finish(job(z.object({ rate: z.int() }), seen), id)).error).toContain("'rate' is required");
    expect([(await finish(job(z.object({ rate }), seen), id, {})).state, seen.length]).toEqual(["completed", 20]);
  });

  test("a field that its own transform left out is not taken for a new one", async () => {
    const parameters = z.object({ note: z.string().transform((text) => text || undefined) });
    const id = await begin(job(parameters), { parameters: { note: "" } });
    expect((await finish(job(parameters), id)).state).toBe("completed");
  });
});

describe("tables, keys and versions", () => {
  const COLUMNS = "Id int NOT NULL PRIMARY KEY, Rank int NOT NULL UNIQUE, Balance int NOT NULL";
  const ranked = () => scratch.numbered(COLUMNS, 30, (n) => `${n}, ${31 - n}, 0`);
  const reading = (options, seen = []) => ({ source: tableSource(options), handle: ({ Id }) => seen.push(Id) });
  const adding = (options) => ({ steps: updateRows({ set: "Balance = Balance + 1", ...options }) });

  test.each([undefined, 2])("a changed key fails a task of %s partitions until it starts over", async (partitions) => {
    const table = await ranked();
    const id = await begin(reading({ table }), { partitions });
    const seen = [];
    const next = reading({ table, key: "Rank" }, seen);
    expect((await finish(next, id)).error).toMatch(/its key was 'id' and is now 'rank'.*`cursor: null`/);
    expect([(await finish(next, id, {})).state, seen]).toEqual(["failed", []]);
    expect(await finish(next, id, { cursor: null })).toMatchObject({
      state: "completed",
      readCount: 30,
      totalCount: 30,
    });
    expect(seen.toSorted((a, b) => a - b)).toEqual(range(30));
  });

  test("after a changed table, the earlier code lets a retry go on", async () => {
    const [table, other] = [await ranked(), await ranked()];
    const id = await begin(adding({ table }));
    expect((await finish(adding({ table: other }), id)).error).toContain("its table was");
    expect((await finish(adding({ table: table.toUpperCase() }), id, {})).completedCount).toBe(30);
    expect([
      await scratch.count(`${table} WHERE Balance = 1`),
      await scratch.count(`${other} WHERE Balance = 0`),
    ]).toEqual([30, 30]);
  });

  test("an operator's own cursor carries a task over to another key, to that key's end", async () => {
    const table = await scratch.numbered(COLUMNS, 30, (n) => `${n}, ${n * 100}, 0`);
    const id = await begin(adding({ table }));
    await finish(adding({ table, key: "Rank" }), id);
    expect((await finish(adding({ table, key: "Rank" }), id, { cursor: "[1000]", acceptChange: true })).state).toBe(
      "completed",
    );
    expect(await scratch.count(`${table} WHERE Balance = 1`)).toBe(30);
  });

  test.each([
    [undefined, 1],
    [1, 2],
  ])("version %s to %s fails the task once, and a retry goes on from its checkpoint", async (before, version) => {
    const table = await ranked();
    const id = await begin({ ...adding({ table }), version: before });
    expect((await finish({ ...adding({ table }), version }, id)).error).toContain(`and is now ${version}`);
    expect((await finish({ ...adding({ table }), version: 9 }, id, {})).error).toContain("and is now 9");
    expect((await finish({ ...adding({ table }), version: 9 }, id, {})).state).toBe("completed");
    expect(await scratch.count(`${table} WHERE Balance = 1`)).toBe(30);
  });

  test("a changed sink fails the task, which would otherwise leave half its rows in each table", async () => {
    const table = await ranked();
    const copy = async () => ({
      source: tableSource({ table }),
      sink: tableSink({ table: await scratch.createTable(COLUMNS) }),
    });
    expect((await finish(await copy(), await begin(await copy()))).error).toContain("its sink's table was");
  });

  test("a task that has not begun takes any code", async () => {
    const table = await ranked();
    const id = await deploy({ ...reading({ table }), version: 1 }).enqueue("Job");
    expect((await finish({ ...reading({ table, key: "Rank" }), version: 2 }, id)).completedCount).toBe(30);
  });

  test("a changed where stops the task, names the change, and goes on only when that is accepted", async () => {
    const table = await ranked();
    const id = await begin(reading({ table, where: "Id > 0" }));
    const changed = reading({ table, where: "Id > 20" });
    await finish(changed, id);
    expect((await finish(changed, id, {})).lastError).toMatchObject({
      code: "changed",
      options: ["acceptChange", "cursor: null"],
      changes: [{ part: "source", name: "where", was: "id>0", now: "id>20" }],
    });
    expect(await finish(changed, id, { acceptChange: true })).toMatchObject({ state: "completed", completedCount: 20 });
  });

  test("a where that is only spelt another way is no change", async () => {
    const table = await ranked();
    const id = await begin(reading({ table, where: "Id > 0" }));
    expect((await finish(reading({ table, where: "[ID]>0 -- all" }), id)).completedCount).toBe(30);
  });

  test.each(['["7OO"]', "[7.5]", "[null]", "[[7]]", '[{"integer":"x"}]', "[true]"])(
    "the cursor %s is refused for an integer key",
    async (cursor) => {
      const table = await ranked();
      const query = { source: querySource({ sql: `SELECT Id FROM ${table}`, key: "Id" }), handle() {} };
      for (const job of [reading({ table }), adding({ table }), query]) {
        const id = await begin(job);
        await deploy(job).cancel(id);
        expect((await finish(job, id, { cursor, repeatWrites: true })).error).toContain(`The cursor ${cursor}`);
      }
    },
  );

  test.skipIf(onSqlServer)(
    "a key column that really holds text, whatever its type says, is walked to its end",
    async () => {
      const table = await scratch.numbered("Id int NOT NULL PRIMARY KEY", 30, (n) => (n > 5 ? `'k${n}'` : n));
      expect((await finish(reading({ table }), await begin(reading({ table })))).completedCount).toBe(30);
    },
  );
});

test.each([undefined, 2])(
  "starting over forgets the counts and rejections of a task of %s partitions",
  async (partitions) => {
    const source = { ...numbers(30), split: () => [1, 2] };
    const job = {
      source,
      handle: (n) => n <= 3 && Promise.reject(new RejectRecord("early")),
      maxRejected: 3 * (partitions ?? 1),
    };
    const id = await begin(job, { partitions });
    await deploy(job).cancel(id);
    const task = await finish(job, id, { cursor: null });
    expect(task).toMatchObject({
      state: "completed",
      readCount: 30 * (partitions ?? 1),
      rejectedCount: job.maxRejected,
    });
    expect((await deploy(job).rejected(id)).items).toHaveLength(job.maxRejected);
  },
);
