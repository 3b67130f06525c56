import { describe, expect, test, vi } from "vitest";
import { copyRows, deleteRows } from "../../../shared/index.js";
import { gate, onSqlServer, range } from "../../support/harness.js";
import { either, IDENTITY } from "../support.js";
import { bare, useRanges } from "./support.js";

const scratch = useRanges();
const { numbered, take, count, createTable } = scratch;
const ORDER = "Id int NOT NULL PRIMARY KEY, Status nvarchar(10) NOT NULL";
const where = "Status = 'closed'";
const ids = (table) => scratch.column(`SELECT Id FROM ${table} ORDER BY Id`);
const [EVEN, ODD] = [0, 1].map((rest) => range(30).filter((n) => n % 2 === rest));

/** Thirty orders, of which the even ones are closed, with two lines each. */
async function shop(action = "") {
  const orders = await numbered(ORDER, 30, (n) => `${n}, '${n % 2 ? "open" : "closed"}'`);
  const line = (parent, action) =>
    `Id int NOT NULL PRIMARY KEY, OrderId int NOT NULL REFERENCES ${parent} (Id) ${action}`;
  const lines = await numbered(line(orders, action), 60, (n) => `${n}, ${Math.ceil(n / 2)}`);
  await scratch.index(lines, "OrderId");
  const oldOrders = await createTable(ORDER);
  const oldLines = await createTable(line(oldOrders, ""));
  const children = [{ table: lines, on: "OrderId", archiveTo: oldLines }];
  return { orders, lines, oldOrders, oldLines, options: { table: orders, where, archiveTo: oldOrders, children } };
}

describe("deleteRows", () => {
  test("deletes what matches, with the rows that cascade", async () => {
    const { orders, lines } = await shop("ON DELETE CASCADE");
    const { task } = await take(deleteRows({ table: orders, where }));
    expect(task).toMatchObject({ state: "completed", readCount: 30, completedCount: 15 });
    expect([await ids(orders), await count(lines)]).toEqual([ODD, 30]);
  });

  test.each([undefined, 3])("moves parents and children to their archives, in %s partitions", async (partitions) => {
    const { orders, lines, oldOrders, oldLines, options } = await shop();
    const { task } = await take(deleteRows(options), { partitions });
    expect([task.state, task.completedCount, await ids(orders), await ids(oldOrders)]).toEqual([
      "completed",
      15,
      ODD,
      EVEN,
    ]);
    expect([await count(`${lines} WHERE OrderId % 2 = 1`), await count(lines), await count(oldLines)]).toEqual([
      30, 30, 30,
    ]);
  });

  test("where is evaluated once, so it may ask about the children that are about to go", async () => {
    const { orders, lines, oldOrders, options } = await shop();
    const hasLateLine = `EXISTS (SELECT 1 FROM ${lines} l WHERE l.OrderId = ${bare(orders)}.Id AND l.Id > @after)`;
    await take(deleteRows({ ...options, where: hasLateLine, values: { after: 40 } }));
    expect([await ids(orders), await ids(oldOrders)]).toEqual([range(20), range(10, 21)]);
  });

  test("children with no foreign key refer to the primary key, and may have children of their own", async () => {
    const orders = await numbered(
      "A int NOT NULL, B int NOT NULL, Rank int NOT NULL UNIQUE, PRIMARY KEY (A, B)",
      6,
      (n) => `${n % 2}, ${n}, ${10 - n}`,
    );
    const lines = await numbered(
      "Id int NOT NULL PRIMARY KEY, OrderA int, OrderB int",
      6,
      (n) => `${n}, ${n % 2}, ${n}`,
    );
    const notes = await numbered(
      `Id int NOT NULL PRIMARY KEY, LineId int REFERENCES ${lines} (Id) ON DELETE CASCADE`,
      6,
      (n) => `${n}, ${7 - n}`,
    );
    await scratch.index(notes, "LineId");
    const oldNotes = await createTable("Id int, LineId int");
    const children = [
      { table: lines, on: ["OrderA", "OrderB"], children: [{ table: notes, on: "LineId", archiveTo: oldNotes }] },
    ];
    await take(deleteRows({ table: orders, where: "B <= 2", children }));
    expect([await ids(lines), await ids(notes), await ids(oldNotes)]).toEqual([range(4, 3), range(4), [5, 6]]);
  });

  test("identity values are kept, computed columns are copied or left to the archive, and triggers run", async () => {
    const orders = await createTable(`Id ${IDENTITY}, Price int NOT NULL, Twice AS (Price * 2), Thrice AS (Price * 3)`);
    const archive = await createTable(
      `Id ${IDENTITY}, Price int NOT NULL, Twice int, Thrice AS (Price * 3), Why varchar(5) NOT NULL DEFAULT 'old'`,
    );
    const audit = await createTable("Id int");
    for (const [table, event, row, rows] of [
      [orders, "DELETE", "old", "deleted"],
      [archive, "INSERT", "new", "inserted"],
    ]) {
      await scratch.database.query(
        either(
          `CREATE TRIGGER ${table}_audit ON ${table} AFTER ${event} AS BEGIN INSERT INTO ${audit} SELECT Id FROM ${rows}; INSERT INTO ${audit} SELECT 0 FROM ${rows} END`,
          `CREATE TRIGGER ${table}_audit AFTER ${event} ON ${table} BEGIN INSERT INTO ${audit} VALUES (${row}.Id), (0); END`,
        ),
      );
    }
    await scratch.database.query(`INSERT INTO ${orders} (Price) VALUES (1), (2), (3)`);
    const { task, error } = await take(deleteRows({ table: orders, where: "Price > 1", archiveTo: archive }));
    expect([error, task.completedCount, await ids(orders), await count(audit)]).toEqual([undefined, 2, [1], 8]);
    expect(await scratch.rows(archive)).toEqual([
      [2, 2, 4, 6, "old"],
      [3, 3, 6, 9, "old"],
    ]);
  });

  test("a row that its archive refuses, or that something else refers to, stays whole and is set aside", async () => {
    const { orders, lines, oldOrders, oldLines, options } = await shop();
    await scratch.insert(oldOrders, ["4, 'earlier'"]);
    await numbered(`OrderId int REFERENCES ${orders} (Id)`, 1, () => "20");
    const { rejected } = await take(deleteRows(options), { maxRejected: 2 });
    expect(rejected.map(({ record }) => record)).toEqual([{ Id: 4 }, { Id: 20 }]);
    expect([await count(orders), await count(lines), await count(oldOrders), await count(oldLines)]).toEqual([
      17, 34, 14, 26,
    ]);
  });

  test.skipIf(onSqlServer).each([
    ["DELETE", "orders", "old"],
    ["INSERT", "oldOrders", "new"],
  ])("a trigger that silently skips a row's %s leaves it in one table only", async (event, name, row) => {
    const made = await shop();
    await scratch.database.query(
      `CREATE TRIGGER skip_${made[name]} BEFORE ${event} ON ${made[name]} WHEN ${row}.Id = 8 BEGIN SELECT RAISE(IGNORE); END`,
    );
    const { rejected } = await take(deleteRows({ ...made.options, children: [{ table: made.lines, on: "OrderId" }] }), {
      maxRejected: 1,
    });
    expect(rejected.map(({ record }) => record)).toEqual([{ Id: 8 }]);
    expect([
      await count(`${made.orders} WHERE Id = 8`),
      await count(`${made.oldOrders} WHERE Id = 8`),
      await count(`${made.lines} WHERE OrderId = 8`),
    ]).toEqual([1, 0, 2]);
  });

  test("steps shrink until the children fit under the lock limit, down to one parent", async ({ onTestFinished }) => {
    const { sqliteTables } = await import("../../../shared/etl/tables/sqlite/dialect.js");
    const { sqlServerTables } = await import("../../../shared/etl/tables/sqlserver/dialect.js");
    const limit = vi.spyOn(either(sqlServerTables, sqliteTables), "mostRowsLocked").mockReturnValue(8);
    const execute = vi.spyOn(Object.getPrototypeOf(scratch.database), "execute");
    onTestFinished(() => void [limit.mockRestore(), execute.mockRestore()]);
    const { orders, lines } = await shop();
    await scratch.insert(
      lines,
      range(20, 100).map((n) => `${n}, 17`),
    );
    await take(deleteRows({ table: orders, where: "1 = 1", children: [{ table: lines, on: "OrderId" }] }));
    const ofLines = execute.mock.settledResults.filter((_, at) =>
      new RegExp(`^DELETE FROM \\S*${bare(lines)}`, "i").test(execute.mock.calls[at][0]),
    );
    expect([ofLines.map(({ value }) => value).filter((rows) => rows > 8), await count(orders)]).toEqual([[22], 0]);
  });

  test.each([
    ["a cascade that is not in children", () => ({ children: [] }), /cascades to .*add \{ table/],
    ["an archive that lacks a column", async () => ({ archiveTo: await createTable("Id int") }), /no column 'Status'/],
    [
      "an archive that would change values",
      async () => ({ archiveTo: await createTable("Id int, Status int") }),
      /'Status' is nvarchar\(10\)/,
    ],
    [
      "an archive that needs more",
      async () => ({ archiveTo: await createTable(`${ORDER}, Why int NOT NULL`) }),
      /'Why'.*allows no NULL/,
    ],
    ["the table as its own archive", ({ orders }) => ({ archiveTo: orders }), /same table/],
    ["a child's missing column", ({ lines }) => ({ children: [{ table: lines, on: "Order" }] }), /no column 'Order'/],
    [
      "a child with too many columns",
      ({ lines }) => ({ children: [{ table: lines, on: ["Id", "OrderId"] }] }),
      /and not on \(Id, OrderId\)/i,
    ],
  ])("%s is refused before any row goes", async (_, change, message) => {
    const made = await shop("ON DELETE CASCADE");
    const { error } = await take(deleteRows({ ...made.options, ...(await change(made)) }));
    expect([error, await count(made.orders), await count(made.lines)]).toEqual([
      expect.stringMatching(message),
      30,
      60,
    ]);
  });

  test("it needs a where", () => expect(() => deleteRows({ table: "Orders" })).toThrow("where"));

  test.runIf(onSqlServer)("an order that is being reopened is neither archived nor deleted", async (context) => {
    await scratch.skipOnBabelfish(context, "ignores lock hints");
    const { orders, lines, oldOrders, options } = await shop();
    const [reopened, commit] = [gate(), gate()];
    const application = scratch.database.transaction(async () => {
      await scratch.database.query(`UPDATE ${orders} SET Status = 'open' WHERE Id = 4`);
      reopened.open();
      await commit.opened;
    });
    await reopened.opened;
    const purging = take(deleteRows(options));
    await expect
      .poll(() => scratch.logs.some(({ message }) => message.includes("gives way")))
      .toBe(true)
      .finally(commit.open);
    await Promise.all([application, purging]);
    expect([await count(`${lines} WHERE OrderId = 4`), await ids(oldOrders)]).toEqual([2, EVEN.filter((n) => n !== 4)]);
  });
});

describe("copyRows", () => {
  test("copies the matching rows once, by name, and sets a duplicate aside", async () => {
    const { orders } = await shop();
    const into = await numbered("status nvarchar(20), Id int NOT NULL PRIMARY KEY", 1, () => "'earlier', 6");
    const { task, rejected } = await take(copyRows({ table: orders, into, where }), { maxRejected: 1 });
    expect([task.completedCount, rejected[0].record, await ids(into), await count(orders)]).toEqual([
      14,
      { Id: 6 },
      EVEN,
      30,
    ]);
  });

  test("columns leaves the rest to the target", async () => {
    const { orders } = await shop();
    const into = await createTable(`Id ${IDENTITY}, Status nvarchar(10) NOT NULL`);
    await take(copyRows({ table: orders, into, where, columns: ["Status"] }));
    expect(await ids(into)).toEqual(range(15));
  });

  test.runIf(onSqlServer).each([
    ["decimal(18, 4)", "decimal(18, 2)", false],
    ["decimal(9, 2)", "decimal(18, 4)", true],
    ["nvarchar(10)", "varchar(10)", false],
    ["varchar(10)", "nvarchar(10)", true],
    ["datetime2(6)", "datetime", false],
    ["datetime", "datetime2(3)", true],
    ["datetimeoffset(3)", "datetime2(3)", false],
    ["bigint", "float", false],
    ["int", "bigint", true],
  ])("%s into %s is allowed: %s", async (from, to, allowed) => {
    const [table, into] = [await createTable(`Id int PRIMARY KEY, V ${from}`), await createTable(`Id int, V ${to}`)];
    expect((await take(copyRows({ table, into }))).error).toEqual(
      allowed ? undefined : expect.stringContaining("could change its values"),
    );
  });
});
