import { describe, expect, test } from "vitest";
import { RejectRecord } from "../../../shared/index.js";
import { range } from "../../support/harness.js";
import { either, useTables } from "../support.js";

const scratch = useTables();
const STOCK = "Id int NOT NULL PRIMARY KEY, Stock int CHECK (Stock >= 0)";
const stock = (count, ...bad) => range(count).map((Id) => ({ Id, Stock: bad.includes(Id) ? -1 : 1 }));
const idsIn = async (table) => (await scratch.rows(table, "Id")).flat();
const positions = (rejected) => rejected.map(({ position }) => position);

describe("a value that does not fit", () => {
  test.for([
    ["nvarchar(3)", "four", "has 4 characters, and only 3 fit"],
    ["varchar(3)", "abc ", "has 4 characters, and only 3 fit"],
    ["nvarchar(9)", new Map(), "is not text"],
    ["varbinary(2)", Buffer.alloc(3), "has 3 bytes, and only 2 fit"],
    ["int", 1.5, "is not a whole number"],
    ["int", "12abc", "is not a number"],
    ["int NOT NULL", null, "does not allow NULL"],
    ["bigint", 2n ** 63n, "is outside the range"],
    ["bigint", 2 ** 60, "has lost digits"],
    ["decimal(5, 2)", "1.005", "would be rounded"],
    ["decimal(5, 2)", 1000, "more than 3 digits before the point"],
    ["float", Number.NaN, "is not a number"],
    ["bit", 2, "is not true or false"],
    ["date", "2026-02-30", "is not a date in the calendar"],
    ["date", new Date("2026-01-01T10:00Z"), "has a time of day"],
    ["datetime2", new Date(Number.NaN), "is not a date or time"],
    ["uniqueidentifier", "00000000-0000-0000-0000-000000000001ff", "is not a GUID"],
  ])("in %s (%#) is an error that names the column, and nothing is cut", async ([type, Amount, message]) => {
    const table = await scratch.createTable(`Amount ${type}`);
    const { task, error } = await scratch.write([{ Amount }], { table });
    expect(error).toMatch(/^Record 1: Column 'Amount' /);
    expect(error).toContain(message);
    expect(task.state).toBe("failed");
    expect(await scratch.rows(table)).toEqual([]);
  });

  test("the noise of a double is not a digit that would be lost", async () => {
    const table = await scratch.createTable("Amount decimal(5, 2)");
    await scratch.write([{ Amount: 0.1 + 0.2 }], { table });
    expect(await scratch.rows(table)).toEqual([[0.3]]);
  });
});

describe.for([true, false])("with transactional: %s", (transactional) => {
  test("one over-long text in a page of 1,000 is rejected by name, and 999 are written once", async () => {
    const table = await scratch.createTable("Id int NOT NULL, Name nvarchar(5)");
    const records = range(1000).map((Id) => ({ Id, Name: Id === 617 ? "too long" : "fits" }));
    const { task, rejected } = await scratch.write(records, { table }, { transactional, maxRejected: 1 });
    expect(task).toMatchObject({ state: "completed", readCount: 1000, completedCount: 999, rejectedCount: 1 });
    expect(rejected).toEqual([{ position: 617, record: records[616], error: expect.stringMatching(/Column 'Name'/) }]);
    expect(await idsIn(table)).toEqual(range(1000).toSpliced(616, 1));
  });

  test.for(["insert", "upsert"])("%s isolates rows that break a CHECK, across pages", async (mode) => {
    const table = await scratch.createTable(STOCK);
    const options = { transactional, maxRejected: 4, producerBatchSize: 10 };
    const { task, rejected } = await scratch.write(stock(25, 1, 2, 10, 25), { table, mode }, options);
    expect(task).toMatchObject({ state: "completed", completedCount: 21, rejectedCount: 4 });
    expect(positions(rejected)).toEqual([1, 2, 10, 25]);
    expect(rejected[0].error).toMatch(/check constraint/i);
    expect(await idsIn(table)).toEqual([...range(7, 3), ...range(14, 11)]);
  });

  test("by default a row that breaks a CHECK fails the task, as it would a plain INSERT", async () => {
    const table = await scratch.createTable(STOCK);
    const { task, error } = await scratch.write(stock(3, 2), { table }, { transactional });
    expect(task).toMatchObject({ state: "failed", completedCount: 0 });
    expect(error).toMatch(/check constraint.*`maxRejected` allows no bad record/is);
    expect(await idsIn(table)).toEqual([]);
  });
});

describe("constraints and triggers", () => {
  test("foreign keys, unique indexes and NOT NULL each reject their own row", async () => {
    const parent = await scratch.filled("Id int NOT NULL PRIMARY KEY", [1]);
    const table = await scratch.createTable(`Id int NOT NULL, Parent int NOT NULL REFERENCES ${parent} (Id)`);
    await scratch.database.query(`CREATE UNIQUE INDEX OneEach ON ${table} (Id)`);
    const records = [{ Id: 1, Parent: 1 }, { Id: 2, Parent: 9 }, { Id: 1, Parent: 1 }, { Id: 4 }, { Id: 5, Parent: 1 }];
    const { rejected } = await scratch.write(records, { table }, { maxRejected: 3 });
    expect(rejected).toMatchObject([
      { position: 2, error: expect.stringMatching(/foreign key/i) },
      { position: 3, error: expect.stringMatching(/unique/i) },
      { position: 4, error: expect.stringMatching(/Parent/i) },
    ]);
    expect(await idsIn(table)).toEqual([1, 5]);
  });

  test("an update that breaks a CHECK leaves its row as it was", async () => {
    const table = await scratch.filled(STOCK, ["1, 5", "2, 5"]);
    const { task } = await scratch.write(stock(3, 2), { table, mode: "update" }, { maxRejected: 1 });
    expect(task).toMatchObject({ readCount: 3, completedCount: 1, rejectedCount: 1, droppedCount: 1 });
    expect((await scratch.rows(table)).flat()).toEqual([1, 1, 2, 5]);
  });

  test("a trigger sees each written row once, and no rejected one", async () => {
    const [table, audit] = [await scratch.createTable(STOCK), await scratch.createTable("Id int")];
    await scratch.database.query(
      either(
        `CREATE TRIGGER ${table}Audit ON ${table} AFTER INSERT AS INSERT INTO ${audit} SELECT Id FROM inserted`,
        `CREATE TRIGGER Audit AFTER INSERT ON ${table} BEGIN INSERT INTO ${audit} VALUES (NEW.Id); END`,
      ),
    );
    const { task } = await scratch.write(stock(6, 4), { table }, { maxRejected: 1 });
    expect(task.completedCount).toBe(5);
    expect(await idsIn(audit)).toEqual([1, 2, 3, 5, 6]);
  });

  test("a trigger that rolls the whole transaction back rejects only its row", async () => {
    const table = await scratch.createTable("Id int NOT NULL, Stock int");
    await scratch.database.query(
      either(
        `CREATE TRIGGER ${table}Guard ON ${table} AFTER INSERT AS
         IF EXISTS (SELECT 1 FROM inserted WHERE Stock < 0) THROW 50001, 'No debts', 1;`,
        `CREATE TRIGGER Guard AFTER INSERT ON ${table} WHEN NEW.Stock < 0 BEGIN SELECT RAISE(ROLLBACK, 'No debts'); END`,
      ),
    );
    const { rejected } = await scratch.write(stock(8, 3, 7), { table }, { maxRejected: 2 });
    expect(rejected).toMatchObject([3, 7].map((position) => ({ position, error: expect.stringMatching(/No debts/) })));
    expect(await idsIn(table)).toEqual([1, 2, 4, 5, 6, 8]);
  });
});

describe("maxRejected", () => {
  test("read = written + rejected + dropped, wherever a record is rejected or dropped", async () => {
    const table = await scratch.filled(STOCK, ["1, 0", "2, 0", "3, 0", "4, 0", "5, 0", "6, 0"]);
    const transform = (row) => {
      if (row.Id === "4") throw new RejectRecord("Not this one");
      return row.Id === "5" ? null : row;
    };
    const csv = "Id,Stock\n1,1\n2,many\n3,-1\n4,1\n5,1\n6,1,1\n7,1\n";
    const { task, rejected } = await scratch.loadCsv(csv, { table, mode: "update" }, { transform, maxRejected: 4 });
    expect(task).toMatchObject({ readCount: 7, completedCount: 1, rejectedCount: 4, droppedCount: 2 });
    expect(positions(rejected)).toEqual([3, 4, 5, 7]);
    expect(await scratch.column(`SELECT Id FROM ${table} WHERE Stock = 1`)).toEqual([1]);
  });

  test("the rejections can be paged through after the task has completed", async () => {
    const table = await scratch.createTable(STOCK);
    const { queue, id, task } = await scratch.write(stock(5, 1, 3, 5), { table }, { maxRejected: 3 });
    const first = await queue.rejected(id, { limit: 2 });
    const second = await queue.rejected(id, { limit: 2, after: first.next });
    expect(task.state).toBe("completed");
    expect([positions(first.items), positions(second.items), second.next]).toEqual([[1, 3], [5], null]);
  });

  test("one more than the limit fails the task, and a retry stores no row or rejection twice", async () => {
    const table = await scratch.createTable(STOCK);
    const records = stock(9, 2, 5, 6);
    const options = { maxRejected: 2, producerBatchSize: 3 };
    const { queue, id, task, error, rejected } = await scratch.write(records, { table }, options);
    expect(task).toMatchObject({ state: "failed", readCount: 3, completedCount: 2, rejectedCount: 1 });
    expect(error).toMatch(/^Record 6: .*`maxRejected` allows only 2 bad records/s);
    expect([positions(rejected), await idsIn(table)]).toEqual([
      [2, 5, 6],
      [1, 3],
    ]);

    records[5].Stock = 1;
    await queue.retry(id);
    await queue.drain();
    expect(await queue.get(id)).toMatchObject({ state: "completed", completedCount: 7, rejectedCount: 2 });
    expect([positions((await queue.rejected(id)).items), await idsIn(table)]).toEqual([
      [2, 5],
      [1, 3, 4, 6, 7, 8, 9],
    ]);
  });

  test("a fault that is not in the data rejects nothing", async () => {
    const table = await scratch.createTable(STOCK);
    async function transform(record, { database }) {
      if (record.Id === 2) await database.query(`DROP TABLE ${table}`);
      return record;
    }
    const options = { transform, transactional: false, maxRejected: 5, producerBatchSize: 1 };
    const { task } = await scratch.write(stock(3), { table }, options);
    expect(task).toMatchObject({ state: "failed", completedCount: 1, rejectedCount: 0 });
  });
});
