import { messageOf } from "../../basics/errors.js";
import type { Sql } from "../sql.js";

/** Tries each kind of access on each table with a statement that touches no row. Gives what the server refused. */
export async function findMissingRights(sql: Sql): Promise<string[]> {
  const { tables } = sql;
  const columns: [table: string, column: string][] = [
    ...[
      tables.tasks,
      tables.outcomes,
      tables.dependencies,
      tables.changes,
      tables.rejections,
      tables.history,
      tables.receipts,
      tables.undos,
      tables.keptEntries,
      tables.failures,
    ].map((table): [string, string] => [table, "DataTaskId"]),
    [tables.keptRows, "EntryId"],
    [tables.keys, "KeyHash"],
    [tables.ledger, "KeyHash"],
    [tables.turns, "TurnHash"],
    [tables.workflows, "WorkflowId"],
    [tables.ticks, "Name"],
    [tables.heartbeat, "FailedCycles"],
  ];
  const refusals = new Set<string>();
  for (const [table, column] of columns) {
    const statements = [
      `INSERT INTO ${table} (${column}) SELECT ${column} FROM ${table} WHERE 1 = 0`,
      `UPDATE ${table} SET ${column} = ${column} WHERE 1 = 0`,
      `DELETE FROM ${table} WHERE 1 = 0`,
    ];
    for (const statement of statements) await sql.query(statement).catch((error) => refusals.add(messageOf(error)));
  }
  return [...refusals];
}

/** What an operator should know of a SQL Server database's settings. */
export async function readServerOptions(
  sql: Sql,
): Promise<{ readsFromSnapshots: boolean; seesDefinitions: boolean; unsafeModules: string[] }> {
  const [database] = await sql.query(
    `SELECT is_read_committed_snapshot_on AS Snapshots, HAS_PERMS_BY_NAME(QUOTENAME(DB_NAME()), 'DATABASE', 'VIEW DEFINITION') AS Sees
     FROM sys.databases WHERE name = DB_NAME()`,
  );
  // A module keeps the options that it was created with, and a write to a table with a filtered index needs both.
  const modules = await sql.query(
    `SELECT OBJECT_NAME(object_id) AS Name FROM sys.sql_modules
     WHERE (uses_quoted_identifier = 0 OR uses_ansi_nulls = 0) AND CHARINDEX(@table, definition) > 0`,
    { table: sql.tables.tasks.split(".").at(-1)?.slice(1, -1) },
  );
  return {
    readsFromSnapshots: Boolean(database?.Snapshots),
    seesDefinitions: Boolean(database?.Sees),
    unsafeModules: modules.map((row) => String(row.Name)),
  };
}
