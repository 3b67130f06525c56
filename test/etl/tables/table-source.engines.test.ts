import { describe, expect, test } from "vitest";
import { z } from "zod";
import { defineProcessor, tableSource } from "../../../shared/index.js";
import { onSqlServer, range } from "../../support/harness.js";
import { either, useTables } from "../support.js";

const scratch = useTables();
const ids = (records) => records.map(({ Id }) => Id);
const ORDERS = "Id int NOT NULL PRIMARY KEY, Tenant int NOT NULL, Note nvarchar(20)";
const orders = (count) =>
  scratch.filled(
    ORDERS,
    range(count).map((id) => `${id}, ${id % 3}, 'n${id}'`),
  );

describe("paging", () => {
  test.for([1, 2, 6, 7])("pages of %i give each of six rows once, in the order of the primary key", async (size) => {
    const table = await scratch.filled("Id int NOT NULL PRIMARY KEY", [5, -1, 0, 40, 3, 2]);
    const { records, task } = await scratch.read({ table }, size);
    expect(ids(records)).toEqual([-1, 0, 2, 3, 5, 40]);
    expect(task).toMatchObject({ state: "completed", readCount: 6, totalCount: 6 });
  });

  test("an empty table completes with no records", async () => {
    const { task } = await scratch.read({ table: await scratch.createTable(ORDERS) });
    expect(task).toMatchObject({ state: "completed", readCount: 0, totalCount: 0 });
  });

  test.for([1, 2, 5])("a page of %i may end anywhere in a key of three columns", async (size) => {
    const keys = range(18, 0).map((n) => [Math.floor(n / 6), Math.floor(n / 3) % 2, n % 3]);
    const table = await scratch.filled(
      "C int NOT NULL, B int NOT NULL, A int NOT NULL, PRIMARY KEY (A, B, C)",
      keys.toReversed().map((key) => key.toReversed().join()),
    );
    const { records } = await scratch.read({ table }, size);
    expect(records.map(({ A, B, C }) => [A, B, C])).toEqual(keys);
  });

  test("a key may be any unique index, or start with a column that repeats", async () => {
    const table = await scratch.filled("Id int NOT NULL PRIMARY KEY, Code int NOT NULL UNIQUE, Day int NOT NULL", [
      "1, 40, 2",
      "2, 30, 1",
      "3, 20, 2",
      "4, 10, 2",
    ]);
    expect(ids((await scratch.read({ table, key: "Code" }, 2)).records)).toEqual([4, 3, 2, 1]);
    expect(ids((await scratch.read({ table, key: ["Day", "Id"] }, 2)).records)).toEqual([2, 1, 3, 4]);
  });

  test("text keys come once each, whatever their case, accents or quotes", async () => {
    const names = ["a", "B", "c", "é", "Z", "o'x", 'q"\\', "日本", ""];
    const table = await scratch.createTable("Name nvarchar(20) NOT NULL PRIMARY KEY");
    for (const name of names) await scratch.database.query(`INSERT INTO ${table} VALUES (@name)`, { name });
    const { records } = await scratch.read({ table }, 1);
    expect(records.map(({ Name }) => Name).sort()).toEqual(names.sort());
  });

  test("the server orders GUID keys, not the client", async () => {
    const guids = ["00000000-0000-0000-0000-000000000002", "FFFFFFFF-0000-0000-0000-000000000001"];
    const table = await scratch.filled(
      "Id uniqueidentifier NOT NULL PRIMARY KEY",
      guids.map((guid) => `'${guid}'`),
    );
    expect(ids((await scratch.read({ table }, 1)).records).sort()).toEqual(guids);
  });

  test("a backfill that takes rows out of its own `where` skips none", async () => {
    const table = await orders(10);
    const { task } = await scratch.run({
      source: tableSource({ table, where: "Note <> 'done'" }),
      handle: (row, { database }) => database.query(`UPDATE ${table} SET Note = 'done' WHERE Id = @Id`, row),
      transactional: true,
      producerBatchSize: 3,
    });
    expect(task).toMatchObject({ state: "completed", completedCount: 10 });
    expect(await scratch.column(`SELECT DISTINCT Note FROM ${table}`)).toEqual(["done"]);
  });

  test("a resume goes on after the saved key, even if that row is gone", async () => {
    const table = await orders(6);
    const seen = [];
    const handle = ({ Id }) => {
      seen.push(Id);
      if (seen.length === 3) throw new Error("An outage");
    };
    const { queue, id } = await scratch.run({ source: tableSource({ table }), handle, producerBatchSize: 2 });
    await scratch.database.query(`DELETE FROM ${table} WHERE Id <= 2`);
    await queue.retry(id);
    await queue.drain();
    expect(seen).toEqual([1, 2, 3, 3, 4, 5, 6]);
  });

  // SQL Server may evaluate conditions in any order, so there the trap would prove nothing.
  test.skipIf(onSqlServer)("a late page looks at no earlier row, so it costs what the first does", async () => {
    const table = await scratch.filled(
      "A int NOT NULL, B int NOT NULL, Trap TEXT, PRIMARY KEY (A, B)",
      range(9).map((b) => `1, ${b}, '${b <= 6 ? "not JSON" : "{}"}'`),
    );
    const seen = [];
    const source = tableSource({ table, where: "json(Trap) = '{}'" });
    const { queue, id, error } = await scratch.run({ source, handle: ({ B }) => seen.push(B), producerBatchSize: 2 });
    expect(error).toMatch(/malformed JSON/);
    await queue.retry(id, { cursor: "[1,6]" });
    await queue.drain();
    expect(seen).toEqual([7, 8, 9]);
  });

  test("a cursor that is not a key of this source is refused", async () => {
    const source = tableSource({ table: await orders(2) });
    const { queue, id } = await scratch.run({ source, handle: () => Promise.reject(new Error("An outage")) });
    await queue.retry(id, { cursor: "17" });
    await queue.drain();
    expect((await queue.get(id)).lastError.message).toBe("The cursor 17 is not a JSON array of Id.");
  });
});

describe("choosing rows and columns", () => {
  test("`where` takes its values from the task's parameters, and the count honours it", async () => {
    const table = await orders(10);
    const seen = [];
    const definition = {
      parameters: z.object({ tenant: z.int(), note: z.string(), unused: z.array(z.int()) }),
      source: ({ parameters }) =>
        tableSource({ table, where: "Tenant = @tenant OR Note = @note -- one more", values: parameters }),
      handle: ({ Id }) => seen.push(Id),
      producerBatchSize: 2,
    };
    const { task } = await scratch.run(definition, { parameters: { tenant: 1, note: "n2", unused: [1] } });
    expect(seen).toEqual([1, 2, 4, 7, 10]);
    expect(task.totalCount).toBe(5);
  });

  test("the count is there for progress before the last page", async () => {
    const handle = ({ Id }) => Id === 3 && Promise.reject(new Error("An outage"));
    const source = tableSource({ table: await orders(10), where: "Tenant <> @tenant", values: { tenant: 2 } });
    const { task } = await scratch.run({ source, handle, producerBatchSize: 1 });
    expect(task).toMatchObject({ readCount: 1, totalCount: 7 });
  });

  test("`columns` gives just those, spelt as asked, and need not include the key", async () => {
    const { records } = await scratch.read({ table: await orders(3), columns: ["note"] }, 2);
    expect(records).toEqual([{ note: "n1" }, { note: "n2" }, { note: "n3" }]);
  });

  test("one source serves many tasks, and each sees the table as it is then", async () => {
    const table = await orders(1);
    const seen = [];
    const job = defineProcessor({ recordType: "Job", source: tableSource({ table }), handle: (row) => seen.push(row) });
    const queue = scratch.queue([job]);
    await queue.enqueue(job);
    await queue.drain();
    await scratch.database.query(`ALTER TABLE ${table} ADD Extra int`);
    await queue.enqueue(job);
    await queue.drain();
    expect(seen.map((row) => Object.keys(row).length)).toEqual([3, 4]);
  });
});

describe("refusals", () => {
  test("a key that is not unique is refused by name", async () => {
    const table = await scratch.filled("Batch int NOT NULL", [1, 2, 2, 3]);
    const { records, error } = await scratch.read({ table, key: "Batch" }, 2);
    expect(error).toMatch(/The key \(Batch\) of '\w+' is not unique/);
    expect(records).toEqual([]);
  });

  test("part of a primary key is not unique either", async () => {
    const table = await scratch.filled("A int NOT NULL, B int NOT NULL, PRIMARY KEY (A, B)", ["1, 1", "1, 2"]);
    expect((await scratch.read({ table, key: "A" })).error).toMatch(/The key \(A\) .* is not unique/);
  });

  test("a filtered unique index does not make a key unique", async (context) => {
    await scratch.skipOnBabelfish(context, "lists every index as unfiltered");
    const table = await scratch.filled("Code int NOT NULL, Live int NOT NULL", ["1, 0", "1, 1"]);
    await scratch.database.query(`CREATE UNIQUE INDEX LiveCodes ON ${table} (Code) WHERE Live = 1`);
    expect((await scratch.read({ table, key: "Code" })).error).toMatch(/is not unique/);
  });

  test("a key column that allows NULL is refused by name", async () => {
    const table = await scratch.filled("Id int NOT NULL PRIMARY KEY, Day int NULL", ["1, NULL", "2, NULL", "3, 1"]);
    const { records, error } = await scratch.read({ table, key: ["Day", "Id"] }, 2);
    expect(error).toMatch(/The key column 'Day' allows NULL/);
    expect(records).toEqual([]);
  });

  test.skipIf(onSqlServer)("SQLite's primary key, which may hold NULL, is refused only when it does", async () => {
    const table = await scratch.filled("Code TEXT PRIMARY KEY", ["'a'", "'b'"]);
    expect((await scratch.read({ table }, 1)).records).toHaveLength(2);
    await scratch.database.query(`INSERT INTO ${table} VALUES (NULL)`);
    expect((await scratch.read({ table }, 1)).error).toMatch(/'Code' allows NULL/);
  });

  test("a long key is a cursor like any other", async () => {
    const type = either("varchar(600)", "TEXT");
    const table = await scratch.filled(`Url ${type} NOT NULL PRIMARY KEY`, [`'${"x".repeat(600)}'`, "'y'"]);
    expect((await scratch.read({ table }, 1)).records).toEqual([{ Url: "x".repeat(600) }, { Url: "y" }]);
  });

  test.skipIf(onSqlServer)("a key too long for a cursor fails the task, and is not cut", async () => {
    const table = await scratch.filled("Url TEXT NOT NULL PRIMARY KEY", [`'${"x".repeat(70_000)}'`, "'y'"]);
    expect((await scratch.read({ table }, 1)).error).toMatch(/70004 characters, and at most/);
  });

  test("a missing table, column or primary key is named", async () => {
    const table = await scratch.createTable("Id int NOT NULL, Note nvarchar(5)");
    expect((await scratch.read({ table: "Nowhere" })).error).toMatch(/Table 'Nowhere' does not exist/);
    expect((await scratch.read({ table })).error).toMatch(/has no primary key. Name a unique `key`/);
    expect((await scratch.read({ table, key: "Nope" })).error).toMatch(/no column 'Nope'. Its columns are: Id, Note/);
  });

  test("a misspelt option is refused at once", () => {
    expect(() => tableSource({ table: "Orders", filter: "Id > 1" })).toThrow("tableSource: filter: Unknown name.");
  });
});
