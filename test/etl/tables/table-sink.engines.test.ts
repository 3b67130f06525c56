import { join } from "node:path";
import { describe, expect, onTestFinished, test } from "vitest";
import { openDatabase, tableSink, tableSource } from "../../../shared/index.js";
import { range } from "../../support/harness.js";
import { either, IDENTITY, useTables } from "../support.js";

const scratch = useTables();
const ITEMS = "Id int NOT NULL PRIMARY KEY, Name nvarchar(10), Stock int";
const item = (Id, Name, Stock) => ({ Id, Name, Stock });

describe("modes", () => {
  test("insert writes 100 rows of 22 columns, though that is over 2,100 values", async () => {
    const names = range(22).map((n) => `C${n}`);
    const table = await scratch.createTable(names.map((name) => `${name} int`).join(", "));
    const rows = range(100).map((row) => range(22, row * 100));
    const records = rows.map((row) => Object.fromEntries(names.map((name, index) => [name, row[index]])));
    expect((await scratch.write(records, { table })).task).toMatchObject({ state: "completed", completedCount: 100 });
    expect(await scratch.rows(table)).toEqual(rows);
  });

  test("upsert updates what matches and inserts the rest, so a replay changes nothing", async () => {
    const table = await scratch.filled(ITEMS, ["1, 'old', 1", "3, 'other', 3"]);
    for (const _ of range(2)) {
      await scratch.write([item(1, "new", null), item(2, "added", 2)], { table, mode: "upsert" });
      expect(await scratch.rows(table)).toEqual([
        [1, "new", null],
        [2, "added", 2],
        [3, "other", 3],
      ]);
    }
  });

  test("update inserts nothing, and counts a record that matches no row as dropped", async () => {
    const table = await scratch.filled(ITEMS, ["1, 'old', 1"]);
    const { task } = await scratch.write([item(1, "new", 5), item(2, "none", 2)], { table, mode: "update" });
    expect(task).toMatchObject({ readCount: 2, completedCount: 1, droppedCount: 1 });
    expect(await scratch.rows(table)).toEqual([[1, "new", 5]]);
  });

  test.for(["upsert", "update"])("%s leaves alone a column that the record does not give", async (mode) => {
    const table = await scratch.filled(ITEMS, ["1, 'a', 1", "2, 'b', 2", "3, 'c', 3"]);
    const { task } = await scratch.write([{ Id: 1, Stock: 10 }, item(2, "B", undefined), { Id: 3 }], { table, mode });
    expect(task.completedCount).toBe(3);
    expect(await scratch.rows(table)).toEqual([
      [1, "a", 10],
      [2, "B", 2],
      [3, "c", 3],
    ]);
  });

  test("`key` may name other columns than the primary key", async () => {
    const table = await scratch.filled("Shop int NOT NULL, Sku varchar(5) NOT NULL, Stock int", ["1, 'a', 1"]);
    const records = [1, 2].map((Shop) => ({ Shop, Sku: "a", Stock: 9 }));
    await scratch.write(records, { table, mode: "upsert", key: ["Shop", "Sku"] });
    expect(await scratch.rows(table)).toEqual(records.map(Object.values));
  });

  test("a record with no key cannot be matched, and is rejected", async () => {
    const table = await scratch.createTable(ITEMS);
    const { error } = await scratch.write([{ Name: "a" }], { table, mode: "upsert" });
    expect(error).toMatch(/Record 1: The key column 'Id' has no value/);
  });

  test("a backfill can update the table that it reads", async () => {
    const table = await scratch.filled(
      ITEMS,
      range(10).map((id) => `${id}, 'a', NULL`),
    );
    const options = { transform: ({ Id }) => ({ Id, Stock: Id * 2 }), producerBatchSize: 3 };
    await scratch.load(tableSource({ table }), { table, mode: "update" }, options);
    expect(await scratch.rows(table)).toEqual(range(10).map((id) => [id, "a", id * 2]));
  });
});

describe("one key twice in a page", () => {
  test.for(["upsert", "update"])("%s ends as if the records had been written in turn", async (mode) => {
    const table = await scratch.filled(ITEMS, ["1, 'old', 0"]);
    const records = [item(1, "first", 1), item("01", "second", 2), { Id: 1, Stock: 3 }];
    expect((await scratch.write(records, { table, mode })).task.completedCount).toBe(3);
    expect(await scratch.rows(table)).toEqual([[1, "second", 3]]);
  });

  test("upsert inserts a new key once, with the last values, and the database says which keys are equal", async () => {
    const ignoringCase = either("Latin1_General_CI_AS", "NOCASE");
    const table = await scratch.createTable(`Sku nvarchar(5) COLLATE ${ignoringCase} NOT NULL PRIMARY KEY, Stock int`);
    const records = ["abc", "ABC"].map((Sku, Stock) => ({ Sku, Stock }));
    expect((await scratch.write(records, { table, mode: "upsert" })).error).toBeUndefined();
    expect(await scratch.rows(table, "Stock")).toEqual([[1]]);
  });

  test("insert keeps the first and rejects the second", async () => {
    const table = await scratch.createTable(ITEMS);
    const records = [item(1, "first", 1), item(1, "second", 2)];
    const { rejected } = await scratch.write(records, { table }, { maxRejected: 1 });
    expect(rejected).toMatchObject([{ position: 2, record: records[1] }]);
    expect(await scratch.rows(table)).toEqual([[1, "first", 1]]);
  });
});

describe("columns that the database fills", () => {
  const names = (...values) => values.map((Name) => ({ Name }));

  test("an identity that is left out or null is numbered in the order of the records", async () => {
    const table = await scratch.createTable(`Id ${IDENTITY}, Name nvarchar(5)`);
    await scratch.write([...names("c", "a"), { Id: null, Name: "b" }], { table });
    expect((await scratch.rows(table)).flat()).toEqual([1, "c", 2, "a", 3, "b"]);
  });

  test("an identity that is given is kept, in one table after another and after a rejection", async () => {
    for (const _ of range(2)) {
      const table = await scratch.createTable(`Id ${IDENTITY}, Name nvarchar(5)`);
      const records = [{ Id: 50, Name: "a" }, { Id: 50, Name: "twice" }, ...names("b")];
      await scratch.write(records, { table }, { maxRejected: 1 });
      const rows = await scratch.rows(table);
      expect(rows).toEqual([
        [50, "a"],
        [expect.toSatisfy((id) => id > 50), "b"],
      ]);
    }
  });

  test("an upsert on another key never changes the identity of a row", async () => {
    const table = await scratch.createTable(`Id ${IDENTITY}, Name nvarchar(5) NOT NULL UNIQUE, Stock int`);
    await scratch.write(names("a"), { table });
    await scratch.write([item(7, "a", 1), item(8, "b", 2)], { table, mode: "upsert", key: "Name" });
    expect((await scratch.rows(table)).flat()).toEqual([1, "a", 1, 8, "b", 2]);
  });

  test("a computed column is left to the database, so a whole row can be copied", async () => {
    const columns = `Id int NOT NULL PRIMARY KEY, Twice ${either("", "int")} AS (Id * 2)`;
    const [from, table] = [await scratch.filled(columns, [1, 2]), await scratch.createTable(columns)];
    await scratch.load(tableSource({ table: from }), { table });
    expect((await scratch.rows(table)).flat()).toEqual([1, 2, 2, 4]);
  });

  test("a default fills in for a value that is left out, and not for null", async () => {
    const table = await scratch.createTable("Id int NOT NULL, Stock int NULL DEFAULT 7");
    await scratch.write([{ Id: 1 }, { Id: 2, Stock: null }, { Id: 3, Stock: 0 }, { Id: 4, Stock: undefined }], {
      table,
    });
    expect((await scratch.rows(table)).flat()).toEqual([1, 7, 2, null, 3, 0, 4, 7]);
  });
});

describe("names", () => {
  const quote = (name) => either(`[${name.replaceAll("]", "]]")}]`, `"${name.replaceAll('"', '""')}"`);

  test.for(["Order Lines", "a]b[c", "it's", 'say "hi"', "back`tick", "v1.2", "select", "x; -- @y ?", "Größe"])(
    "%s stays a name, of a table and of a key column",
    async (name, context) => {
      if (name.includes("]")) await scratch.skipOnBabelfish(context, "cannot parse ]] in a name");
      if (name.includes('"')) await scratch.skipOnBabelfish(context, "forgets the case of this table's columns");
      const table = scratch.table(name);
      await scratch.database.query(
        `CREATE TABLE ${scratch.table(quote(name))} (${quote(name)} int NOT NULL PRIMARY KEY, Stock int)`,
      );
      const records = range(3).map((n) => ({ [name]: n, Stock: n }));
      expect((await scratch.write([{ [name]: 1 }], { table })).error).toBeUndefined();
      expect((await scratch.write(records, { table, mode: "upsert" })).error).toBeUndefined();
      expect((await scratch.read({ table }, 2)).records).toEqual(records);
    },
  );

  test("a table's name may also be given in brackets", async () => {
    const table = await scratch.createTable(ITEMS);
    await scratch.write([{ Id: 1 }], { table: table.replace(/\w+/g, "[$&]") });
    expect(await scratch.rows(table, "Id")).toEqual([[1]]);
  });

  test("a field with no column is an error, unless `ignore` names it", async () => {
    const table = await scratch.createTable(ITEMS);
    const records = [{ id: 1, NAME: "a", Remarks: "kept nowhere" }];
    const { error } = await scratch.write(records, { table });
    expect(error).toMatch(/no column 'Remarks'. Its columns are: Id, Name, Stock. .* `ignore`/);
    await scratch.write(records, { table, ignore: ["remarks"] });
    expect(await scratch.rows(table)).toEqual([[1, "a", null]]);
  });

  test("two fields for one column are an error", async () => {
    const { error } = await scratch.write([{ Id: 1, id: 2 }], { table: await scratch.createTable(ITEMS) });
    expect(error).toMatch(/Both 'Id' and 'id' mean the column 'Id'/);
  });
});

describe("another database", () => {
  async function elsewhere() {
    const database = await openDatabase(`sqlite:${join(scratch.folder, "other.db")}`);
    onTestFinished(() => database.close());
    await database.query(`DROP TABLE IF EXISTS Items; CREATE TABLE Items (${ITEMS})`);
    return { database, table: "Items" };
  }

  test("rows can be copied there and back", async () => {
    const there = await elsewhere();
    const [from, table] = [await scratch.filled(ITEMS, ["1, 'a', NULL"]), await scratch.createTable(ITEMS)];
    await scratch.load(tableSource({ table: from }), there, { transactional: false });
    await scratch.load(tableSource(there), { table });
    expect(await scratch.rows(table)).toEqual([[1, "a", null]]);
  });

  test("a sink there is refused with `transactional`, before anything is written", async () => {
    const there = await elsewhere();
    expect((await scratch.write([{ Id: 1 }], there)).error).toMatch(/another database, so it cannot be transactional/);
    expect(await there.database.query("SELECT * FROM Items")).toEqual([]);
  });

  test("the queue's own database may be named, and its page still rolls back as one", async () => {
    const table = await scratch.createTable(ITEMS);
    const records = [{ Id: 1 }, { Id: "bad" }];
    const { error } = await scratch.write(records, { table, database: scratch.database }, { consumerBatchSize: 1 });
    expect(error).toMatch(/Record 2/);
    expect(await scratch.rows(table)).toEqual([]);
  });

  test("a database that was not awaited is refused at once", () => {
    expect(() => tableSink({ table: "Items", database: Promise.resolve() })).toThrow(/result of openDatabase/);
  });
});
