import { expect, test, vi } from "vitest";
import { z } from "zod";
import {
  copyRows,
  defineProcessor,
  deleteRows,
  eachRange,
  RejectRecord,
  tableSource,
  updateRows,
} from "../../../shared/index.js";
import { numbers, range } from "../../support/harness.js";
import { bare, useRanges } from "./support.js";

const scratch = useRanges();
const { accounts, count } = scratch;

async function preview(definition, options) {
  const processor = defineProcessor({ recordType: "Job", ...definition });
  const queue = scratch.queue([processor]);
  const found = await queue.preview(processor, options);
  expect((await queue.list()).items).toEqual([]);
  return found;
}

test("an update shows each row before and after, and changes none", async () => {
  const table = await accounts(40);
  const steps = ({ parameters }) =>
    updateRows({ table, set: "Balance = Id * @rate", where: "Id % 15 = 0 AND Balance = 0", values: parameters });
  const found = await preview({ parameters: z.object({ rate: z.int().default(2) }), steps });
  expect(found).toEqual({
    summary: `Would update 2 of 40 rows of ${bare(table)} (5%).`,
    tables: [{ table: bare(table), action: "update", rows: 2, exact: true }],
    wouldFail: null,
    undoBytes: null,
    totalCount: 40,
    readCount: 40,
    changes: [15, 30].map((Id) => ({ before: { Id, Balance: 0 }, after: { Id, Balance: Id * 2 } })),
    rejected: [],
    stoppedEarly: false,
    reason: null,
  });
  expect(await count(`${table} WHERE Balance <> 0`)).toBe(0);
});

test("it stops at the limit, says so, and names the rows that would fail", async () => {
  const table = await scratch.numbered(
    "Id int NOT NULL PRIMARY KEY, Balance int CHECK (Balance <> 2)",
    40,
    (n) => `${n}, 0`,
  );
  const found = await preview({ steps: updateRows({ table, set: "Balance = Id" }) }, { limit: 3 });
  expect(found.changes.map(({ after }) => after.Balance)).toEqual([1, 3, 4]);
  expect(found).toMatchObject({
    rejected: [{ position: 2, record: { Id: 2 } }],
    stoppedEarly: true,
    reason: "It shows the first 3 changes.",
  });
});

test("a deletion has no after, a copy has what would be written, and neither leaves a row", async () => {
  const [table, into] = [await accounts(5), await scratch.createTable("Id int, Balance int")];
  const before = { Id: 5, Balance: 0 };
  expect((await preview({ steps: deleteRows({ table, where: "Id = 5", archiveTo: into }) })).changes).toEqual([
    { before, after: null },
  ]);
  expect((await preview({ steps: copyRows({ table, into, where: "Id = 5", columns: ["Id"] }) })).changes).toEqual([
    { before, after: { Id: 5 } },
  ]);
  expect([await count(table), await count(into)]).toEqual([5, 0]);
});

test("records go through setup, fetch and transform, whose writes are undone", async () => {
  const [table, ledger] = [await accounts(4), await scratch.createTable("N int")];
  const cleanUp = vi.fn();
  const found = await preview({
    async setup({ database, defer }) {
      defer(cleanUp);
      await database.query(`INSERT INTO ${ledger} VALUES (0)`);
      return database;
    },
    source: tableSource({ table }),
    async transform(row, { scope }) {
      await scope.query(`INSERT INTO ${ledger} VALUES (1)`);
      await scratch.database.query(`INSERT INTO ${ledger} VALUES (2)`);
      if (row.Id === 3) throw new RejectRecord("three");
      row.Balance = 9;
      return [row, null, undefined, [1, 2]][row.Id - 1];
    },
    handle() {},
  });
  expect(found.changes.map(({ before, after }) => [before.Id, before.Balance, after])).toEqual([
    [1, 0, { Id: 1, Balance: 9 }],
    [2, 0, null],
    [4, 0, 1],
    [4, 0, 2],
  ]);
  expect(found).toMatchObject({ totalCount: 4, rejected: [{ position: 3, error: "three" }], stoppedEarly: false });
  expect([await count(ledger), cleanUp.mock.calls.length]).toEqual([0, 1]);
});

test("it never calls a handler, a sink, run or eachRange's function", async () => {
  const never = vi.fn();
  const definitions = [
    { source: numbers(3), handle: never },
    { source: numbers(3), sink: { write: never, lifecycle: { open: never, flush: never, finish: never } } },
    { run: never },
    { steps: eachRange({ table: await accounts(3), run: never }) },
  ];
  const found = [];
  for (const definition of definitions) found.push(await preview(definition));
  expect(found.map(({ changes, stoppedEarly }) => [changes.length, stoppedEarly])).toEqual([
    [3, false],
    [3, false],
    [0, true],
    [0, true],
  ]);
  expect(never).not.toHaveBeenCalled();
});

test("a source that gives nothing for ever, or too much at once, is walked only so far", async () => {
  const endless = { fetch: ({ cursor }) => ({ records: [], nextCursor: String(Number(cursor) + 1) }) };
  expect(await preview({ source: endless, handle() {} })).toMatchObject({ changes: [], stoppedEarly: true });
  const transform = vi.fn((n) => n);
  const found = await preview({
    source: { fetch: () => ({ records: range(5000), nextCursor: null }) },
    transform,
    handle() {},
  });
  expect([found.stoppedEarly, transform.mock.calls.length]).toEqual([true, 10]);
});

test("wrong SQL, parameters and limits are refused by name", async () => {
  const steps = updateRows({ table: await accounts(1), set: "Nope = 1" });
  await expect(preview({ steps })).rejects.toThrow(/SQL in `set`/);
  await expect(preview({ steps, parameters: z.object({ tenant: z.int() }) })).rejects.toThrow("parameters.tenant");
  await expect(preview({ steps }, { limit: 1001 })).rejects.toThrow("limit");
});
