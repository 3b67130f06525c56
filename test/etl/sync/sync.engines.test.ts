import { expect, test } from "vitest";
import { compareTables, syncTable } from "../../../shared/index.js";
import { runProcessor } from "../../../shared/testing/index.js";
import { onSqlServer, range } from "../../support/harness.js";
import { numbersUpTo } from "../../support/numbers.js";
import { either, IDENTITY } from "../support.js";
import { at, useTwoDatabases } from "./support.js";

const scratch = useTwoDatabases();
const { mirrored, sql } = scratch;
const STAMPED = "Id int NOT NULL PRIMARY KEY, N int, At datetime2 NOT NULL";
const stamped = (ids) => ids.map((id) => `${id}, 0, ${at(-1000 * id)}`);
const changed = (inserted, updated, deleted) => ({ inserted, updated, deleted, asOf: expect.any(String) });

test.each([
  ["compared", STAMPED, {}],
  ["by a time", STAMPED, { changedBy: "At" }],
  ["by a time, with a key of text", STAMPED.replace("Id int", "Id varchar(9)"), { changedBy: "At" }],
])("%s, a run brings inserts, updates, deletions, and rows that enter and leave where", async (_, columns, options) => {
  const { table, sync, copied } = await mirrored(columns, stamped(range(9)), { ...options, where: "N >= 0" });
  await sql(`UPDATE ${table} SET N = -1 WHERE Id = '9'`);
  expect((await sync()).result).toEqual(changed(8, 0, 0));

  await sql(`UPDATE ${table} SET N = 5, At = ${at(5)} WHERE Id = '1'; DELETE FROM ${table} WHERE Id = '2';
    UPDATE ${table} SET N = -1 WHERE Id = '3'; UPDATE ${table} SET N = 0 WHERE Id = '9';
    INSERT INTO ${table} VALUES ('10', 0, ${at(-99_000)})`);
  expect((await sync({}, { producerBatchSize: 2 })).result).toEqual(changed(2, 1, 2));
  expect(await copied()).toEqual((await scratch.rows(table)).filter(([, n]) => n >= 0));
  expect((await sync()).result).toEqual(changed(0, 0, 0));
});

test("an update with no new stamp waits for the run that compares", async () => {
  const { table, sync } = await mirrored(STAMPED, stamped(range(3)), { changedBy: "At" });
  await sync();
  await sql(`UPDATE ${table} SET N = 1 WHERE Id = 3`);
  expect((await sync()).result).toEqual(changed(0, 0, 0));
  expect((await sync({ compareEveryMilliseconds: 0 })).result).toEqual(changed(0, 1, 0));
});

test.each([
  [
    [1, 5, 6],
    [2, 3, 7],
  ],
  [
    [100, 104, 107, 111],
    [101, 102, 109, 110],
  ],
  [
    ["-9223372036854775807", "4294967297"],
    ["9223372036854775807", "1"],
  ],
])("the digests tell the keys %j from %j", async (before, after) => {
  const row = (id) => `${id}, 0, ${at(-9000)}`;
  const { table, sync, expectEqual } = await mirrored(
    STAMPED.replace("Id int", "Id bigint"),
    [...before.map(row), `50, 0, ${at(0)}`],
    { changedBy: "At" },
  );
  await sync();
  await sql(`DELETE FROM ${table} WHERE Id <> 50; INSERT INTO ${table} VALUES (${after.map(row).join("), (")})`);
  expect((await sync()).result).toEqual(changed(after.length, 0, before.length));
  await expectEqual();
});

test("a row that the copy refused is tried by the next run, though its stamp is old by then", async () => {
  const { table, sync, expectEqual } = await mirrored(
    STAMPED,
    stamped(range(3)),
    { changedBy: "At", maxRejected: 1 },
    `${STAMPED}, Most int DEFAULT 5, CHECK (N <= Most)`,
  );
  await sync();
  await sql(`UPDATE ${table} SET N = 9, At = ${at(0)} WHERE Id = 3; UPDATE ${table} SET At = ${at(5000)} WHERE Id = 1`);
  expect(await sync()).toMatchObject({ state: "completed", rejectedCount: 1, result: changed(0, 1, 0) });
  await scratch.second.query(`UPDATE ${table} SET Most = 10`);
  expect(await sync()).toMatchObject({ rejectedCount: 0, result: changed(0, 1, 0) });
  await expectEqual("Id, N, At");
});

test.each([
  [4, 4, undefined, false],
  [4, 3, undefined, true],
  [200, 101, undefined, false],
  [200, 100, undefined, true],
  [4, 4, "100%", true],
  [200, 3, 2, false],
])("of %i rows, %i may be deleted under maxDeleted %s: %s", async (rows, going, maxDeleted, isAllowed) => {
  const { table, sync, copied, copy } = await mirrored("Id int NOT NULL PRIMARY KEY", [], { maxDeleted });
  await sql(`INSERT INTO ${table} SELECT n FROM ${numbersUpTo(rows)}`);
  await sync();
  await sql(`DELETE FROM ${table} WHERE Id <= ${going}`);
  if (!isAllowed) {
    expect((await scratch.compare({ table, with: copy, mend: true, maxDeleted })).error).toMatch(
      /Nothing was deleted.*maxDeleted/,
    );
  }
  expect((await sync({}, { producerBatchSize: 50 })).state).toBe(isAllowed ? "completed" : "failed");
  expect(await copied()).toHaveLength(isAllowed ? rows - going : rows);
});

test("the retry of a refused run looks at the tables anew", async () => {
  const { table, sync, expectEqual } = await mirrored(STAMPED, stamped(range(3)));
  await sync();
  await sql(`DELETE FROM ${table}`);
  const { queue, id } = await sync();
  await sql(`INSERT INTO ${table} VALUES (${stamped(range(4)).join("), (")})`);
  await queue.retry(id);
  await queue.drain();
  expect((await queue.get(id)).result).toEqual(changed(1, 0, 0));
  await expectEqual();
});

test("two tenants share a copy, and a mend of one leaves the other alone", async () => {
  const { table, sync, copied, copy } = await mirrored(
    "Id int NOT NULL PRIMARY KEY, Tenant int",
    range(6).map((id) => `${id}, ${id % 3}`),
  );
  const of = (tenant) => ({ where: "Tenant = @tenant", values: { tenant } });
  await sync(of(1));
  await sync(of(2));
  await sql(`DELETE FROM ${table} WHERE Id IN (1, 2)`);
  const { task } = await scratch.compare({ table, with: copy, mend: true, ...of(1) });
  expect(task.result).toEqual({ missing: 0, extra: 1, different: 0 });
  expect((await copied()).map(([id]) => id)).toEqual([2, 4, 5]);
});

test("a wider where for the copy drops the rows that have aged", async () => {
  const { table, sync, copied } = await mirrored(STAMPED, stamped(range(5)));
  await sync();
  await sync({ where: "Id > 2", to: { database: scratch.second, table, where: "1 = 1" } });
  expect((await copied()).map(([id]) => id)).toEqual([3, 4, 5]);
});

test("create makes the copy with its key, indexes and numbering, and later adds a column and fills it", async () => {
  const table = await scratch.createTable(
    `Id ${either(IDENTITY, `${IDENTITY} AUTOINCREMENT`)}, Code nvarchar(9) NOT NULL UNIQUE, At datetime2 NOT NULL DEFAULT ${at(0)}`,
  );
  await sql(
    `INSERT INTO ${table} (Code, At) VALUES ('a', ${at(-9000)}), ('b', ${at(0)}), ('c', ${at(0)}); DELETE FROM ${table} WHERE Code = 'c'`,
  );
  const { sync, expectEqual } = scratch.syncing(table, { changedBy: "At" });
  scratch.dropLater(table);
  expect((await sync()).error).toMatch(/copy's database.*does not exist.*`create`/);
  expect((await sync({ create: true })).result).toEqual(changed(2, 0, 0));
  expect(scratch.logs.map(({ message }) => message)).toContainEqual(
    expect.stringContaining("without the default of At"),
  );

  await sql(`ALTER TABLE ${table} ADD Net int`);
  await sql(`UPDATE ${table} SET Net = Id`);
  expect((await sync()).error).toMatch(/In the copy's database, .*(second\.db|tempdb): Table .* has no column 'Net'/);
  expect((await sync({ create: true })).result).toEqual(changed(0, 2, 0));
  await expectEqual();
  const insert = (code) => scratch.second.query(`INSERT INTO ${table} (Code, At) VALUES ('${code}', ${at(0)})`);
  await insert("d");
  expect((await scratch.second.query(`SELECT MAX(Id) AS Id FROM ${table}`))[0].Id).toBeGreaterThan(3);
  await expect(insert("a")).rejects.toThrow(/unique|duplicate/i);
});

test.each([
  [
    "a narrower type",
    "Id int NOT NULL PRIMARY KEY, Name nvarchar(3)",
    {},
    /copy's database.*cannot hold the row {"Id":2}.*only 3 fit/,
  ],
  ["another kind", "Id int NOT NULL PRIMARY KEY, Name int", {}, /cannot hold the row {"Id":1}.*not be kept/],
  ["no key", "Id int NOT NULL, Name nvarchar(9)", {}, /copy's database.*not unique/],
  [
    "a column with no value",
    "Id int NOT NULL PRIMARY KEY, Name nvarchar(9), Own int NOT NULL",
    {},
    /'Own'.*no value for it/,
  ],
  ["a changedBy with no times", undefined, { changedBy: "Name" }, /source's database.*`changedBy` column 'Name'/],
  ["a where on what is not copied", undefined, { columns: [], where: "Name <> ''" }, /`to.where`/],
  [
    "a where that it cannot answer",
    "Id int NOT NULL PRIMARY KEY",
    { columns: [], where: "Name <> ''" },
    /copy's database.*`to.where`/,
  ],
  ["a missing source", undefined, { table: "Nowhere" }, /source's database.*'Nowhere' does not exist/],
  ["itself", undefined, { to: {} }, /compared with itself/],
])("%s is refused before any write", async (_, copyColumns, options, message) => {
  const columns = "Id int NOT NULL PRIMARY KEY, Name nvarchar(9) NOT NULL";
  const { sync, copied } = await mirrored(
    columns,
    ["1, '007'", "2, 'longer'"],
    options,
    copyColumns ?? columns.replace("9) NOT NULL", "9)"),
  );
  expect((await sync({}, { producerBatchSize: 1 })).error).toMatch(message);
  expect(await copied()).toEqual([]);
});

test.skipIf(onSqlServer)("a TEXT column of times in UTC will do as changedBy", async () => {
  const { table, sync } = await mirrored(
    "Id INTEGER PRIMARY KEY, N, At TEXT NOT NULL",
    ["1, 0, '2026-01-01 00:00:00'", "2, 0, '2026-01-02T00:00:00.000Z'"],
    { changedBy: "At" },
  );
  await sync();
  await sql(`UPDATE ${table} SET N = 1, At = '2026-01-02 00:00:05' WHERE Id = 1`);
  expect((await sync()).result).toEqual(changed(0, 1, 0));
});

test("every type goes to SQLite and back, and a real of 0.1 equals SQLite's 0.1", async () => {
  const table = await scratch.filled(
    `Id bigint NOT NULL PRIMARY KEY, Ratio real, Exact decimal(30, 10), Price decimal(9, 2), Flag bit, Code char(4), Day date,
     Moment datetime2(3), Zoned datetimeoffset(3), Guid uniqueidentifier, Bytes varbinary(4), Name nvarchar(9)`,
    [
      `9007199254740993, 0.1, ${either("12345678901234567890.0123456789", "1.5")}, 9.5, 1, 'ab', '2026-01-31', '2026-01-31T10:00:00.125',
       '2026-01-31T10:00:00+02:00', '0a1b2c3d-0000-4000-8000-000000000001', ${either("0x01ff", "x'01ff'")}, ${either("N", "")}'é😀'`,
      `1${", NULL".repeat(11)}`,
    ],
  );
  const file = { table: "Typed", database: await scratch.sqliteFile() };
  const back = { table: `${table}Back`, database: scratch.second };
  scratch.dropLater(back.table);
  const { sync } = scratch.syncing(table, { create: true });
  expect((await sync({ to: file })).result).toEqual(changed(2, 0, 0));
  await file.database.query("UPDATE Typed SET Ratio = 0.1 WHERE Ratio > 0");
  expect((await sync({ to: file })).result).toEqual(changed(0, 0, 0));
  expect((await sync({ ...file, to: back })).result).toEqual(changed(2, 0, 0));
  expect((await scratch.run({ steps: compareTables({ table, with: back }) })).error).toBeUndefined();
});

test("it resumes at every step of a run that creates, and of one that follows changes", async () => {
  const table = await scratch.filled(STAMPED, stamped(range(6)));
  scratch.dropLater(table);
  const processor = syncTable({ table, to: { database: scratch.second }, changedBy: "At", create: true });
  const run = (state) =>
    runProcessor(processor, { database: scratch.database, schemaName: scratch.schemaName, limits: [2, 1], state });
  const first = await run();
  await sql(`DELETE FROM ${table} WHERE Id = 3; UPDATE ${table} SET N = 1, At = ${at(9)} WHERE Id > 4`);
  expect((await run(first.state)).task.state).toBe("completed");
  await scratch.syncing(table).expectEqual();
});

test("the rows that a refused run has inserted do not let the next one delete", async () => {
  const { table, sync, copy, copied } = await mirrored(STAMPED, stamped(range(3)));
  await sync();
  await sql(`UPDATE ${table} SET Id = Id + 10`);
  expect(await sync()).toMatchObject({ state: "failed", result: { inserted: 3, deleted: 0 } });
  expect((await sync()).error).toMatch(/3 of the 3 rows/);
  expect((await scratch.compare({ table, with: copy, mend: true })).error).toMatch(/3 of the 3 rows/);
  expect((await sync({ maxDeleted: "100%" })).result).toEqual(changed(0, 0, 3));
  expect(await copied()).toHaveLength(3);
});

test("maxDeleted of 100% also covers rows that the run itself has inserted", async () => {
  const { table, sync, copied } = await mirrored(
    "Id int NOT NULL PRIMARY KEY, At datetime2 NOT NULL",
    [`1, ${at(1)}`],
    { changedBy: "At", maxDeleted: "100%" },
  );
  await sync();
  await sql(`INSERT INTO ${table} SELECT n + 1, ${at(900)} FROM ${numbersUpTo(4)}`);
  const throttle = async () => void ((await copied()).length > 2 && (await sql(`DELETE FROM ${table}`)));
  expect((await sync({}, { producerBatchSize: 1, throttle })).error).toBeUndefined();
  expect(await copied()).toEqual([]);
});

test("a where that means something else in the copy is refused, and create keeps it from that", async () => {
  const columnsBy = (...names) => `Id int NOT NULL PRIMARY KEY, State nvarchar(9) COLLATE ${either(...names)}`;
  const rows = ["1, 'open'", "2, 'Open'", "3, 'open'"];
  const [loose, strict] = [columnsBy("Latin1_General_CI_AS", "NOCASE"), columnsBy("Latin1_General_BIN2", "BINARY")];
  const { table, sync } = await mirrored(loose, rows, { where: "State = 'open'" }, strict);
  expect((await sync()).error).toMatch(/{"Id":2}.*and not in the copy.*`to.where`/);

  const made = { to: { table: "Made", database: await scratch.sqliteFile() }, create: true };
  await sync(made);
  await sql(`DELETE FROM ${table} WHERE Id = 2`);
  expect((await sync(made)).result).toEqual(changed(0, 0, 1));
});

test("a row may move between the tenants of one source, and never replaces that of another source", async () => {
  const columns = "Id int NOT NULL PRIMARY KEY, Tenant int";
  const { table, sync, copied } = await mirrored(columns, ["1, 1", "2, 2"]);
  await sync({ where: "Tenant = 1" });
  await sql(`UPDATE ${table} SET Tenant = 2`);
  expect((await sync({ where: "Tenant = 2" })).result).toEqual(changed(1, 1, 0));

  const other = {
    table: await scratch.filled(columns, ["1, 3"]),
    where: "Tenant = 3",
    to: { table, database: scratch.second },
  };
  expect((await sync(other)).error).toMatch(/another row with this key/);
  expect(await copied()).toEqual(await scratch.rows(table));
});

test.skipIf(onSqlServer)("text that is not UTF-8 is refused, and not changed", async () => {
  const { sync, copied } = await mirrored("Id INTEGER PRIMARY KEY, T text", [
    "1, CAST(x'63e9' AS text)",
    "2, '\ufffd'",
  ]);
  expect((await sync()).error).toMatch(/{"Id":1}.*not UTF-8/);
  expect(await copied()).toEqual([[2, "\ufffd"]]);
});
