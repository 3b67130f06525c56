import { expect, test } from "vitest";
import { copyRows, deleteRows, updateRows } from "../../../shared/index.js";
import { numbersUpTo } from "../../support/numbers.js";
import { useUndo } from "../undo/support.js";
import { bare } from "./support.js";

const scratch = useUndo();
const ACCOUNT = "Id int NOT NULL PRIMARY KEY, Balance int NOT NULL";
const NO_HINTS = "ignores lock hints";

/** Has a trigger ask, in the middle of each statement, which locks its session holds on the table. */
async function watchingLocks(table, event) {
  const seen = await scratch.createTable("Kind nvarchar(60), Mode nvarchar(60), IndexId int NULL, Locks int");
  await scratch.execute(`CREATE TRIGGER ${table}_locks ON ${table} AFTER ${event} AS INSERT INTO ${seen}
    SELECT l.resource_type, l.request_mode, p.index_id, COUNT(*) FROM sys.dm_tran_locks l
      LEFT JOIN sys.partitions p ON p.hobt_id = l.resource_associated_entity_id
    WHERE l.request_session_id = @@SPID AND OBJECT_ID('${table}') IN (p.object_id, l.resource_associated_entity_id)
    GROUP BY l.resource_type, l.request_mode, p.index_id`);
  return () => scratch.database.query(`SELECT * FROM ${seen}`);
}

test("a purge whose `where` an index covers locks the row itself before it archives it", async (context) => {
  await scratch.skipOnBabelfish(context, NO_HINTS);
  const columns = `${ACCOUNT}, Note int NOT NULL`;
  const [table, archiveTo] = [
    await scratch.numbered(columns, 5, (n) => `${n}, 0, 0`),
    await scratch.createTable(columns),
  ];
  const seen = await scratch.createTable("Locks int");
  await scratch.execute(
    `CREATE INDEX Covering ON ${table} (Balance)`,
    `CREATE TRIGGER ${archiveTo}_locks ON ${archiveTo} AFTER INSERT AS INSERT INTO ${seen}
     SELECT COUNT(*) FROM sys.dm_tran_locks l JOIN sys.partitions p ON p.hobt_id = l.resource_associated_entity_id
     WHERE l.request_session_id = @@SPID AND p.object_id = OBJECT_ID('${table}') AND p.index_id = 1
       AND l.resource_type = 'KEY' AND l.request_mode = 'U'`,
  );
  await scratch.take(deleteRows({ table, where: "Balance = 0", archiveTo }));
  expect(await scratch.column(`SELECT MAX(Locks) FROM ${seen}`)).toEqual([5]);
});

test.for([
  ["a heap", "Id int NOT NULL PRIMARY KEY NONCLUSTERED, Balance int NOT NULL, Pad char(10)"],
  ["wide rows", `${ACCOUNT}, Pad char(7000)`],
  [
    "a table that is clustered on a random key",
    "Id int NOT NULL PRIMARY KEY NONCLUSTERED, Balance int NOT NULL, Pad uniqueidentifier DEFAULT NEWID() UNIQUE CLUSTERED",
  ],
])("no step on %s locks all of it", async ([, columns], context) => {
  await scratch.skipOnBabelfish(context, NO_HINTS);
  const [table, into] = [await scratch.createTable(columns), await scratch.createTable(columns)];
  await scratch.execute(`INSERT INTO ${table} (Id, Balance) SELECT n, 0 FROM ${numbersUpTo(30_000)}`);
  const locks = [await watchingLocks(table, "UPDATE"), await watchingLocks(into, "INSERT")];
  for (const steps of [updateRows({ table, set: "Balance = 1", undo: true }), copyRows({ table, into })])
    expect((await scratch.run({ steps })).task.state).toBe("completed");
  for (const read of locks) {
    const onTable = (await read()).filter(({ Kind }) => Kind === "OBJECT");
    expect(new Set(onTable.map(({ Mode }) => Mode))).toEqual(new Set(["IX"]));
  }
});

test.for([
  ["a clustered columnstore index", (table) => `CREATE CLUSTERED COLUMNSTORE INDEX Stored ON ${table}`],
  ["row locks off", (table) => `ALTER INDEX ALL ON ${table} SET (ALLOW_ROW_LOCKS = OFF)`],
])("a table with %s is archived, and put back", async ([, change], context) => {
  await scratch.skipOnBabelfish(context, NO_HINTS);
  const table = await scratch.numbered(
    "Id int NOT NULL PRIMARY KEY NONCLUSTERED, Balance int NOT NULL",
    9,
    (n) => `${n}, 0`,
  );
  await scratch.execute(change(table));
  const run = await scratch.take(
    deleteRows({ table, where: "Id > 2", archiveTo: await scratch.createTable(ACCOUNT), undo: true }),
  );
  expect([run.error, (await scratch.undo(run)).task.result]).toEqual([undefined, { restored: 7, conflicts: 0 }]);
});

test("an archived child with no index on its foreign key is refused", async () => {
  const table = await scratch.accounts(2);
  const lines = await scratch.filled(`Id int PRIMARY KEY, Above int REFERENCES ${table} (Id)`, ["1, 1"]);
  const children = [{ table: lines, on: "Above", archiveTo: await scratch.createTable("Id int, Above int") }];
  const { error } = await scratch.take(deleteRows({ table, where: "Id = 1", children }));
  expect([error, await scratch.count(lines)]).toEqual([
    expect.stringMatching(`lock all of that table.*index on its column 'Above'`),
    1,
  ]);
});

test("a purge with an archive is refused where the login cannot see a cascading child", async (context) => {
  await scratch.skipOnBabelfish(context, "shows every foreign key to every login");
  const [table, archiveTo] = [await scratch.accounts(2), await scratch.createTable(ACCOUNT)];
  const lines = await scratch.filled(`Above int REFERENCES ${table} (Id) ON DELETE CASCADE`, ["1"]);
  const user = `${scratch.schemaName}_${bare(table)}`;
  await scratch.execute(`CREATE USER ${user} WITHOUT LOGIN`);
  context.onTestFinished(() => scratch.execute(`DROP USER ${user}`));
  await scratch.execute(...[table, archiveTo].map((name) => `GRANT SELECT, INSERT, DELETE ON ${name} TO ${user}`));
  const steps = deleteRows({ table, where: "Id = 1", archiveTo });
  const open = (context) =>
    context.database.transaction(async () => {
      await context.database.query(`EXECUTE AS USER = '${user}'`);
      return steps.lifecycle.open(context).finally(() => context.database.query("REVERT"));
    });
  const { error } = await scratch.take({ ...steps, lifecycle: { ...steps.lifecycle, open } });
  expect([error, await scratch.count(lines)]).toEqual([expect.stringContaining("VIEW DEFINITION"), 1]);
});

test("an atomic load has all of its table before it writes a row", async (context) => {
  await scratch.skipOnBabelfish(context, NO_HINTS);
  const table = await scratch.createTable(ACCOUNT);
  const read = await watchingLocks(table, "INSERT");
  await scratch.write([{ Id: 1, Balance: 0 }], { table, atomic: true });
  expect((await read()).filter(({ Kind }) => Kind === "OBJECT").map(({ Mode }) => Mode)).toEqual(["X"]);
});
