import { join } from "node:path";
import fc from "fast-check";
import { expect, onTestFinished, test, vi } from "vitest";
import { compareTables, defineProcessor, openDatabase, tableSink, tableSource } from "../../../shared/index.js";
import { onSqlServer, range } from "../../support/harness.js";
import { numbersUpTo } from "../../support/numbers.js";
import { either } from "../support.js";
import { useTwoDatabases } from "./support.js";

const scratch = useTwoDatabases();
const COLUMNS = "Id int NOT NULL PRIMARY KEY, Name nvarchar(20)";
const NOTHING = { missing: 0, extra: 0, different: 0 };
const [IGNORES_CASE, HEEDS_CASE] = either(["Latin1_General_CI_AS", "Latin1_General_BIN2"], ["NOCASE", "BINARY"]);

async function pair(rows, copyRows, columns = COLUMNS, copyColumns = columns) {
  const table = rows.length > 0 ? await scratch.filled(columns, rows) : await scratch.createTable(columns);
  return { table, with: await scratch.createCopy(table, copyColumns, copyRows) };
}

const named = (ids) => ids.map((id) => `${id}, 'n${id}'`);

/** Calls `meddle` before each of the first transactions that a database begins. */
function beforeTransactions(database, times, meddle) {
  const { transaction } = database;
  let calls = 0;
  database.transaction = async (work) => {
    if (!database.currentTransaction && calls < times) await meddle(++calls);
    return transaction.call(database, work);
  };
  onTestFinished(() => delete database.transaction);
}

test.each([0, 6, 7])("a whole copy of %i rows completes with nothing found", async (count) => {
  const rows = named(range(count));
  const { task } = await scratch.compare(await pair(rows, rows), { producerBatchSize: 3 });

  expect(task).toMatchObject({ state: "completed", result: NOTHING, readCount: count, completedCount: count });
});

test.each([1, 3, 1000])("each difference is found once in steps of %i, and the task fails at the end", async (size) => {
  const tables = await pair(
    [...named([1, 2, 4, 9, 20]), "5, 'abc'", "6, 'x'", "7, NULL"],
    [...named([1, 2, 3, 9, 30, 31]), "5, 'ABC'", "6, 'x '", "7, ''"],
  );
  const { task, rejected, error, queue, id } = await scratch.compare(tables, {
    producerBatchSize: size,
    maxRejected: 7,
  });

  expect(task).toMatchObject({ state: "failed", result: { missing: 2, extra: 3, different: 3 } });
  expect(rejected.map(({ record }) => record.Id).sort((a, b) => a - b)).toEqual([3, 4, 5, 6, 7, 20, 30, 31]);
  expect(rejected[4].error).toBe("The copy differs in Name.");
  expect(error).toContain("That leaves 8 differences, and `maxRejected` allows 7");

  await queue.tune(id, { maxRejected: 8 });
  await queue.retry(id);
  await queue.drain();
  expect(await queue.get(id)).toMatchObject({ state: "completed", result: task.result, rejectedCount: 8 });
});

test("all differences are counted and mended, and a thousand are listed", async () => {
  const tables = await pair([], []);
  await scratch.sql(`INSERT INTO ${tables.table} SELECT n, 'a' FROM ${numbersUpTo(1100)}`);
  const { task } = await scratch.compare({ ...tables, mend: true });

  expect(task).toMatchObject({ state: "completed", result: { ...NOTHING, missing: 1100 }, rejectedCount: 1000 });
  expect(await scratch.copied(tables.with)).toHaveLength(1100);
});

test.each([
  [IGNORES_CASE, HEEDS_CASE],
  [HEEDS_CASE, IGNORES_CASE],
])("rows are matched by exact key between %s and %s", async (...collations) => {
  const rows = (keys) => [...keys].map((key) => `1, '${key}'`);
  const columns = collations.map(
    (name) => `Tenant int NOT NULL, Code nvarchar(9) COLLATE ${name} NOT NULL, PRIMARY KEY (Tenant, Code)`,
  );
  const tables = await pair(rows("aBcDeFg"), rows("aBcDEFg"), ...columns);
  const compare = async (mend) => (await scratch.compare({ ...tables, mend }, { producerBatchSize: 2 })).task;

  expect(await compare(true)).toMatchObject({ state: "completed", result: { missing: 1, extra: 1, different: 0 } });
  expect(await compare(false)).toMatchObject({ state: "completed", result: NOTHING, readCount: 7 });
});

test("two keys that the copy's collation takes for one are not reported as mended", async () => {
  const columns = [HEEDS_CASE, IGNORES_CASE].map(
    (name) => `Code nvarchar(9) COLLATE ${name} NOT NULL PRIMARY KEY, N int`,
  );
  const tables = await pair(["'a', 1", "'A', 2"], ["'a', 1"], ...columns);
  const { task, rejected } = await scratch.compare({ ...tables, mend: true });

  expect(task.state).toBe("failed");
  expect(rejected).toMatchObject([{ record: { Code: "A" }, error: expect.stringContaining("could not be mended") }]);
  expect(await scratch.copied(tables.with)).toEqual([["a", 1]]);
});

test("mend deletes before it inserts, and goes on past a row that the copy refuses", async () => {
  const columns = "Id int NOT NULL PRIMARY KEY, Name nvarchar(20) NOT NULL UNIQUE";
  const tables = await pair(
    ["1, 'taken'", "2, 'far too long'", "3, 'new'"],
    ["3, 'old'", "9, 'taken'"],
    columns,
    columns.replace("20", "5"),
  );
  const { task, error } = await scratch.compare({ ...tables, mend: true }, { producerBatchSize: 3 });

  expect(task).toMatchObject({ state: "failed", result: { missing: 2, extra: 1, different: 1 } });
  expect(error).toMatch(/leaves 1 difference, .*"Id":2.*only 5 fit/);
  expect(await scratch.copied(tables.with)).toEqual([
    [1, "taken"],
    [3, "new"],
  ]);
});

test("a row that the copy does not keep as written is not reported as mended", async () => {
  const computed = either("Twice AS Id * 2", "Twice int AS (Id * 2)");
  const tables = await pair(
    ["1, 2", "2, 5"],
    [],
    "Id int NOT NULL PRIMARY KEY, Twice int",
    `Id int NOT NULL PRIMARY KEY, ${computed}`,
  );

  expect((await scratch.compare({ ...tables, mend: true })).error).toMatch(/"Id":2.*did not keep what was written/);
  expect(await scratch.copied(tables.with)).toEqual([[1, 2]]);
});

test("mend does not undo what a sync writes after the rows were read", async () => {
  const tables = await pair(["1, 'read'", "2, 'read'"], ["1, 'stale'", "3, 'stale'"]);
  const inBoth = (sql) => Promise.all([scratch.database.query(sql), scratch.second.query(sql)]);
  const { table } = tables;
  beforeTransactions(scratch.second, 2, async (call) => {
    const ids = call === 1 ? [3] : [1, 2];
    await inBoth(`DELETE FROM ${table} WHERE Id IN (${ids})`);
    await inBoth(`INSERT INTO ${table} VALUES ${ids.map((id) => `(${id}, 'newer')`)}`);
  });

  expect((await scratch.compare({ ...tables, mend: true })).task.state).toBe("completed");
  expect(await scratch.copied(tables.with)).toEqual(range(3).map((id) => [id, "newer"]));
});

test("a difference that is gone when it is read again does not count", async () => {
  const tables = await pair(["1, 'new'"], ["1, 'old'"]);
  const { second } = scratch;
  const { use } = second;
  onTestFinished(() => delete second.use);
  // The sync catches up just before the first look-up by key.
  second.use = (request, options) =>
    use.call(
      second,
      (connection, limits) =>
        request(
          {
            async query(sql, ...rest) {
              if (sql.includes("@spillway_listed0")) await connection.query(`UPDATE ${tables.table} SET Name = 'new'`);
              return connection.query(sql, ...rest);
            },
          },
          limits,
        ),
      options,
    );

  expect((await scratch.compare(tables)).task).toMatchObject({ state: "completed", result: NOTHING });
});

test("a comparison keeps its counts from claim to claim, and opens no transaction", async () => {
  const steps = compareTables(await pair(named(range(6)), named([2, 4, 8, 9])));
  const inTransaction = [];
  const step = (context) => {
    inTransaction.push(Boolean(context.database.currentTransaction));
    return steps.step(context);
  };
  const { task } = await scratch.run({
    steps: { ...steps, step },
    producerBatchSize: 2,
    sliceMilliseconds: 1,
    maxRejected: 6,
  });

  expect(task).toMatchObject({ state: "completed", result: { missing: 4, extra: 2, different: 0 }, rejectedCount: 6 });
  expect(inTransaction).not.toContain(true);
});

test("a copy on SQLite is whole whatever the types, and the last digit counts", async () => {
  const columns = `Code uniqueidentifier NOT NULL, Moment datetime2(6) NOT NULL, Big bigint, Amount decimal(12, 4), Flag bit,
    Ratio float, Bytes varbinary(4), Fixed char(4), Zoned datetimeoffset(3), PRIMARY KEY (Code, Moment)`;
  const row = (
    n,
  ) => `'0a1b2c3d-0000-4000-8000-00000000000${n}', '2026-01-01T10:00:00.50${n}', 9007199254740993, 1.5, 1, 0.1,
    ${either("0x01ff", "x'01ff'")}, 'ab', '2026-01-01T10:00:00+02:00'`;
  const table = await scratch.filled(columns, [row(0), row(1), row(2)]);
  const database = await openDatabase(`sqlite:${join(scratch.folder, "typed.db")}`);
  onTestFinished(() => database.close());
  const copy = { table: "Typed", database };
  await database.query(`CREATE TABLE Typed (${columns})`);
  await scratch.run({ source: tableSource({ table }), sink: tableSink(copy), transactional: false });
  const resultOf = async (options) => (await scratch.compare(options)).task.result;
  expect(await resultOf({ table, with: copy })).toEqual(NOTHING);

  await database.query("UPDATE Typed SET Big = Big - 1 WHERE Code LIKE '%0'");
  if (onSqlServer)
    await database.query("UPDATE Typed SET Code = lower(Code), Moment = replace(substr(Moment, 1, 23), 'T', ' ')");
  expect(await resultOf({ ...copy, with: { table } })).toEqual({ ...NOTHING, different: 1 });
  expect(await resultOf({ table, with: copy, mend: true })).toEqual({ ...NOTHING, different: 1 });
  expect(await resultOf({ table, with: copy })).toEqual(NOTHING);
});

test("a preview shows what mend would do, and does none of it", async () => {
  const tables = await pair(named([1, 2]), named([2, 3]));
  const processor = defineProcessor({ recordType: "Mend", steps: compareTables({ ...tables, mend: true }) });

  expect((await scratch.queue([processor]).preview(processor)).changes).toEqual([
    { before: null, after: { Id: 1, Name: "n1" } },
    { before: { Id: 3, Name: "n3" }, after: null },
  ]);
  expect((await scratch.copied(tables.with)).map(([id]) => id)).toEqual([2, 3]);
});

test("what cannot be compared is refused by name", async () => {
  const narrower = await pair(named([1]), ["1"], COLUMNS, "Id int NOT NULL PRIMARY KEY");
  const keyless = await pair([], [], COLUMNS, "Id int NOT NULL, Name nvarchar(20)");
  const { table } = narrower;

  expect((await scratch.compare(narrower)).error).toContain("has no column 'Name'");
  expect((await scratch.compare({ ...narrower, columns: ["Id"] })).task.result).toEqual(NOTHING);
  expect((await scratch.compare(keyless)).error).toContain("is not unique");
  expect((await scratch.compare({ table, with: { table } })).error).toContain("compared with itself");
});

const GUIDS = ["a", "b"].map((digit) => `${digit}0000000-0000-0000-0000-00000000000a`);
const guidPair = (copyRows) =>
  pair(
    GUIDS.map((guid) => `'${guid}', 1`),
    copyRows,
    "Id uniqueidentifier NOT NULL PRIMARY KEY, N int",
    `Id varchar(36) COLLATE ${HEEDS_CASE} NOT NULL PRIMARY KEY, N int`,
  );

test("mend updates a row whose key the copy spells in another way, and adds no second one", async () => {
  const keys = either(GUIDS, ["1", "2"]);
  const stale = [`'${keys[0]}', 99`, `'${keys[1]}', 1`];
  const tables = await (onSqlServer
    ? guidPair(stale)
    : pair(["1, 1", "2, 1"], stale, "Id INTEGER PRIMARY KEY, N int", "Id NOT NULL PRIMARY KEY, N int"));
  await scratch.compare({ ...tables, mend: true });
  expect(await scratch.copied(tables.with)).toEqual(keys.map((key) => [key, 1]));
});

test.runIf(onSqlServer).each([
  ["in two spellings", [`'${GUIDS[0]}', 1`, `'${GUIDS[1]}', 99`, `'${GUIDS[1].toUpperCase()}', 1`]],
  ["cannot be looked up", [`'${GUIDS[0]}', 1`, `'${GUIDS[1].replace("b", "B")}', 99`]],
])("a copy whose key is %s fails the task, and is left as it was", async (message, rows) => {
  const tables = await guidPair(rows);
  expect((await scratch.compare({ ...tables, mend: true })).error).toContain(message);
  expect(await scratch.copied(tables.with)).toHaveLength(rows.length);
});

test.skipIf(onSqlServer)("a code with a zero in front is not that number", async () => {
  const tables = await pair(
    ["1, '007'"],
    ["1, 7"],
    "Id int NOT NULL PRIMARY KEY, Code",
    "Id int NOT NULL PRIMARY KEY, Code int",
  );
  expect((await scratch.compare(tables)).task.result).toEqual({ ...NOTHING, different: 1 });
});

test("a table is not compared with itself through a second connection", async () => {
  const table = await scratch.createTable(COLUMNS);
  const database = await openDatabase(scratch.connectionString);
  onTestFinished(() => database.close());
  expect((await scratch.compare({ table, with: { table, database } })).error).toContain("compared with itself");
});

test("whatever differs, and however the two tables sort, each difference is counted once", async () => {
  const fates = fc.array(fc.constantFrom("same", "same", "missing", "extra", "different"), {
    minLength: 1,
    maxLength: 20,
  });
  const columnsBy = (collation) => `Id varchar(9) COLLATE ${collation} NOT NULL PRIMARY KEY, N int`;
  async function countsThem(fates, size, collation) {
    const rowsWithout = (absent, changed) =>
      fates.flatMap((fate, n) => (fate === absent ? [] : `'${"aB"[n % 2]}${n}', ${fate === changed ? 1 : 0}`));
    const rows = [rowsWithout("extra"), rowsWithout("missing", "different")];
    const tables = await pair(...rows, columnsBy(HEEDS_CASE), columnsBy(collation));
    const { task } = await scratch.compare(tables, { producerBatchSize: size, maxRejected: Infinity });
    const counts = Object.keys(NOTHING).map((kind) => [kind, fates.filter((fate) => fate === kind).length]);
    expect(task.result).toEqual(Object.fromEntries(counts));
  }
  const property = fc.asyncProperty(
    fates,
    fc.integer({ min: 1, max: 8 }),
    fc.constantFrom(HEEDS_CASE, IGNORES_CASE),
    countsThem,
  );
  await fc.assert(property, { seed: 15, numRuns: either(8, 60) });
});

test("a mend goes on from the cursor of a release that had no backlog", async () => {
  const tables = await pair(named([1, 2, 4]), named([1, 2, 3]));
  const throttle = vi.fn().mockRejectedValueOnce(new Error("Stopped."));
  const { queue, id } = await scratch.compare({ ...tables, mend: true }, { throttle });
  const cursor =
    '{"place":{"pass":"copy","original":[2],"copy":[2]},"found":{"missing":7,"extra":0,"different":0},"unmended":0}';
  await queue.retry(id, { cursor });
  await queue.drain();
  expect((await queue.get(id)).result).toEqual({ missing: 8, extra: 1, different: 0 });
  expect(await scratch.copied(tables.with)).toEqual(await scratch.rows(tables.table));
});

test("the retry of a comparison that has failed compares anew", async () => {
  const tables = await pair(named([1, 2]), named([1]));
  const { queue, id, task } = await scratch.compare(tables);
  await scratch.second.query(`INSERT INTO ${tables.table} VALUES (2, 'n2')`);
  await queue.retry(id);
  await queue.drain();
  expect([task.state, await queue.get(id)]).toMatchObject([
    "failed",
    { state: "completed", result: NOTHING, rejectedCount: 0 },
  ]);
});
