import { describe, expect, test } from "vitest";
import {
  copyRows,
  defineProcessor,
  openDatabase,
  querySource,
  RejectRecord,
  tableSink,
  tableSource,
  updateRows,
} from "../../../shared/index.js";
import { runProcessor } from "../../../shared/testing/index.js";
import { onSqlServer } from "../../support/harness.js";
import { startPeer } from "../../support/tds-peer.js";
import { useRanges } from "../ranges/support.js";

const scratch = useRanges();
const orders = (count) =>
  scratch.numbered("Id int NOT NULL PRIMARY KEY, Qty int NOT NULL, Total int", count, (n) => `${n}, 1, NULL`);
const total = ({ Id, Qty }) => ({ Id, Total: Qty * 10 });
const backfill = (table, more, source) => ({
  source: tableSource({ table, ...source }),
  transform: total,
  sink: tableSink({ table: table.toLowerCase(), mode: "update" }),
  transactional: true,
  producerBatchSize: 10,
  ...more,
});
const warnings = () => scratch.logs.filter(({ level }) => level === "warn").map(({ message }) => message);

/** Runs the task while an application changes the row that the task has just read, and one a page ahead. */
async function besideWriter(table, definition) {
  const application = await openDatabase(scratch.connectionString);
  const writes = [];
  const transform = async (row, context) => {
    if (row.Id % 10 === 1) {
      writes.push(
        application.query(`UPDATE ${table} SET Qty = Qty + 1, Total = (Qty + 1) * 10 WHERE Id IN (@Id, @Id + 15)`, row),
      );
      // Long enough for the write to land, unless a lock holds it back.
      await Promise.race([writes.at(-1), new Promise((resolve) => setTimeout(resolve, 30))]);
    }
    return definition.transform(row, context);
  };
  const { task } = await scratch.run({ ...definition, transform });
  await Promise.all(writes).finally(() => application.close());
  expect(task.state).toBe("completed");
  return scratch.count(`${table} WHERE Total <> Qty * 10 OR Total IS NULL`);
}

describe("a table that is read and written back", () => {
  test("is read under lock by default, so no newer write is lost", async (context) => {
    await scratch.skipOnBabelfish(context, "ignores lock hints");
    const table = await orders(50);
    expect(await besideWriter(table, backfill(table))).toBe(0);
  });

  test("with lock: false does lose them, which is why it is not the default", async () => {
    const table = await orders(50);
    expect(await besideWriter(table, backfill(table, {}, { lock: false }))).toBeGreaterThan(0);
    expect(warnings()).toEqual([]);
  });

  test("without a transaction is refused, unless the lock is turned down too", async () => {
    const table = await orders(3);
    expect((await scratch.run(backfill(table, { transactional: false }))).error).toContain(
      "could overwrite a newer write",
    );
    expect((await scratch.run(backfill(table, { transactional: false }, { lock: false }))).task.state).toBe(
      "completed",
    );
  });
});

describe("lock: true", () => {
  test("applies where to each page only when its turn comes, so a purge spares an order that was reopened", async () => {
    const table = await orders(30);
    async function handle({ Id }, { database }) {
      if (Id === 10) await database.query(`UPDATE ${table} SET Qty = 2 WHERE Id = 15`);
      await database.query(`DELETE FROM ${table} WHERE Id = @Id`, { Id });
    }
    await scratch.run({
      source: tableSource({ table, where: "Qty = 1", lock: true }),
      handle,
      transactional: true,
      producerBatchSize: 10,
    });
    expect(await scratch.column(`SELECT Id FROM ${table}`)).toEqual([15]);
  });

  test("reads a page again after a rollback, and forgets what it knew of rows that have changed", async () => {
    const table = await orders(8);
    const inner = tableSource({ table, lock: true });
    let fetches = 0;
    async function fetch(context) {
      // As if the application had done so between the rollback and the second read.
      if (++fetches > 1) await context.database.query(`DELETE FROM ${table} WHERE Id = 1`);
      return inner.fetch(context);
    }
    const transform = (row) => (row.Id === 3 ? Promise.reject(new RejectRecord("three")) : total(row));
    const { task, rejected } = await scratch.run(
      backfill(table, { source: { ...inner, fetch }, transform, maxRejected: 1 }),
    );
    expect([task.completedCount, rejected.map(({ record }) => record.Id)]).toEqual([6, [3]]);
    expect(await scratch.column(`SELECT Id FROM ${table} WHERE Total IS NULL`)).toEqual([3]);
  });

  test("works under runProcessor, with rejections", async () => {
    const transform = (row) => (row.Id === 2 ? Promise.reject(new RejectRecord("two")) : total(row));
    const { task, records } = await runProcessor(
      defineProcessor({ recordType: "Job", ...backfill("Orders", { transform, maxRejected: 1 }) }),
      {
        arrange: (database) =>
          database.query(
            "CREATE TABLE Orders (Id INTEGER PRIMARY KEY, Qty, Total); INSERT INTO Orders (Qty) VALUES (1), (2), (3), (4), (5)",
          ),
      },
    );
    expect([task.completedCount, records.length]).toEqual([4, 5]);
  });

  test("is refused where it could not hold", async () => {
    const table = await orders(1);
    const other = await openDatabase("sqlite::memory:");
    await other.query("CREATE TABLE Other (Id int NOT NULL PRIMARY KEY)");
    const locked = tableSource({ table, lock: true });
    const errorOf = async (source, transactional) => (await scratch.run({ source, handle() {}, transactional })).error;
    expect(await errorOf(locked, false)).toContain("needs transactional");
    expect(await errorOf({ fetch: locked.fetch }, true)).toContain("pass on its lifecycle");
    expect(
      await errorOf(tableSource({ table: "Other", lock: true, database: other }), true).finally(() => other.close()),
    ).toContain("queue's database");
  });
});

describe("a dynamic data mask", () => {
  /** A server whose catalog has a table of an id and a masked address, and that answers nothing else. */
  async function maskedTable(onTestFinished, unmasked) {
    const column = (column_id, name, type, is_masked) => ({
      column_id,
      name,
      type,
      max_length: 100,
      precision: 0,
      scale: 0,
      is_masked,
    });
    const peer = await startPeer((text) => {
      if (text.includes("'UNMASK'")) return unmasked ? [] : [{ column_id: 2 }];
      if (text.includes("FROM sys.columns")) return [column(1, "Id", "int", 0), column(2, "Email", "nvarchar", 1)];
      return text.includes("FROM sys.indexes") ? [{ index_id: 1, is_primary_key: 1, is_unique: 1, column_id: 1 }] : [];
    });
    const database = await openDatabase(peer.connectionString);
    onTestFinished(() => database.close().then(peer.close));
    return { database, signal: new AbortController().signal, defer() {} };
  }

  test.for([
    ["a read", tableSource({ table: "People" })],
    ["an update from it", updateRows({ table: "People", set: "Email = LOWER(Email)" })],
  ])("is refused by name for %s", async ([, part], { onTestFinished }) => {
    await expect(part.lifecycle.open(await maskedTable(onTestFinished, false))).rejects.toThrow(
      /mask in the column 'Email'.*UNMASK/,
    );
  });

  test.for([
    ["under another name", "SELECT Id, Email AS Address FROM People", "Email"],
    ["in an expression", "SELECT Id, LOWER(Email) AS Address FROM People", ""],
  ])("is refused for a query that gives it %s", async ([, sql, source], { onTestFinished }) => {
    const column = (name, source_column) => ({
      name,
      system_type_name: "int",
      source_table: source_column && "People",
      source_column,
    });
    const peer = await startPeer((text) => {
      if (text.includes("sp_describe_first_result_set")) return [column("Id", "Id"), column("Address", source)];
      return text.includes("is_masked") ? [{ table_name: "People", name: "Email" }] : [];
    });
    const database = await openDatabase(peer.connectionString);
    onTestFinished(() => database.close().then(peer.close));
    const context = { database, signal: new AbortController().signal, defer() {} };
    await expect(querySource({ sql, key: "Id" }).lifecycle.open(context)).rejects.toThrow(
      /mask in the column 'Address'/,
    );
  });

  test("is no obstacle with UNMASK, or when the column is left out", async ({ onTestFinished }) => {
    const open = async (columns, unmasked) =>
      tableSource({ table: "People", columns }).lifecycle.open(await maskedTable(onTestFinished, unmasked));
    for (const opened of [await open(undefined, true), await open(["Id"], false)])
      expect(opened.identity.key).toBe("id");
  });

  test.runIf(onSqlServer)("is found on a real server, for a user without UNMASK", async (context) => {
    await scratch.skipOnBabelfish(context, "has no dynamic data masks");
    const { database, schemaName } = scratch;
    const table = await scratch.createTable(
      "Id int PRIMARY KEY, Email nvarchar(50) MASKED WITH (FUNCTION = 'email()')",
    );
    const into = await scratch.createTable("Id int, Email nvarchar(50)");
    await database.query(
      `CREATE USER ${schemaName} WITHOUT LOGIN; GRANT SELECT, INSERT ON SCHEMA::${schemaName} TO ${schemaName}`,
    );
    context.onTestFinished(() => database.query(`DROP USER ${schemaName}`));
    const asUser = (part) =>
      database.transaction(async () => {
        await database.use((connection) => connection.script(`EXECUTE AS USER = '${schemaName}'`));
        const opening = part.lifecycle.open({ database, signal: new AbortController().signal, defer() {} });
        await opening.finally(() => database.use((connection) => connection.script("REVERT")));
      });
    for (const part of [tableSource({ table }), copyRows({ table, into })])
      await expect(asUser(part)).rejects.toThrow("'Email'");
  });
});
