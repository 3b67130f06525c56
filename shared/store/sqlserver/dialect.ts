import { sleep } from "../../basics/waiting.js";
import { firstRows, quoteName } from "../../database/identifiers.js";
import type { TableNames } from "../../settings/settings.js";
import { type Dialect, TASK_LOCK_PREFIX } from "../dialect.js";
import { dueReader } from "./due.js";
import { inTransaction, lockThenRun, runThenUnlock, tryLock } from "./locks.js";

export function sqlServerDialect({ schemaName, tableName }: TableNames): Dialect {
  const table = (suffix = "") => `${quoteName("sqlserver", schemaName)}.${quoteName("sqlserver", tableName + suffix)}`;
  const exists = (name: string) => `CASE WHEN OBJECT_ID(N'${name}', N'U') IS NULL THEN 0 ELSE 1 END`;
  const lockOf = (id: string) => `N'${TASK_LOCK_PREFIX}' + LOWER(REPLACE(CAST(${id} AS nvarchar(36)), N'-', N''))`;
  // Shared, so that two such questions are never in each other's way.
  const isLocked = (id: string) => `APPLOCK_TEST('public', ${lockOf(id)}, 'Shared', 'Session') = 0`;
  const sharedLock = (name: string) => `N'${`Spillway.${name}.${schemaName}.${tableName}`.toLowerCase()}'`;
  return {
    table,
    now: "SYSDATETIMEOFFSET()",
    databaseName: "DB_NAME()",
    rowsChanged: "@@ROWCOUNT",
    numberGiven: "SCOPE_IDENTITY()",
    // READPAST alone is refused where reads use snapshots, as on Azure SQL.
    skipLocked: "WITH (READCOMMITTEDLOCK, READPAST)",
    noWait: "WITH (READUNCOMMITTED)",
    // Only a committed task is claimed, parked, controlled, tuned or released.
    isCommitted: (
      task,
    ) => `(${task}.StartedAt IS NOT NULL OR ${task}.Parked = 1 OR ${task}.WishAt IS NOT NULL OR ${task}.Tuning IS NOT NULL
      OR (${task}.DueAt > ${task}.CreatedAt AND ${task}.DueAt <= SYSDATETIMEOFFSET())
      OR EXISTS (SELECT 1 FROM ${table()} c WITH (READCOMMITTEDLOCK, READPAST) WHERE c.DataTaskId = ${task}.DataTaskId))`,
    seek: "WITH (FORCESEEK)",
    updateBySeek: (table, assignments) => `UPDATE t SET ${assignments} FROM ${table} t WITH (FORCESEEK)`,
    deleteBySeek: (table) => `DELETE t FROM ${table} t WITH (FORCESEEK)`,
    lengthOf: (text) => `LEN(${text})`,
    holdsLock: "APPLOCK_MODE('public', @lock, 'Session') = 'Exclusive'",
    isLocked,
    later: (milliseconds, time = "SYSDATETIMEOFFSET()") => `DATEADD(millisecond, ${milliseconds}, ${time})`,
    daysAgo: (days) => `DATEADD(day, -${days}, SYSDATETIMEOFFSET())`,
    id: (text) => `CAST(${text} AS uniqueidentifier)`,
    instant: (column) => column,
    timeToText: (column) => `CAST(${column} AS nvarchar(40))`,
    timeFromText: (text) => `CAST(${text} AS datetimeoffset)`,
    contains: (text, part) => `CHARINDEX(${part}, ${text}) > 0`,
    foldCase: (text) => `LOWER(${text})`,
    anyHas: (texts, search) => ({
      condition: texts.map((text) => `CHARINDEX(LOWER(@search), LOWER(${text})) > 0`).join(" OR "),
      search,
    }),
    firstRows: (count) => firstRows("sqlserver", count),

    batch(connection, statements, values, options) {
      const sql = connection.openTransaction ? `${statements.join(";\n")};` : inTransaction(statements);
      return connection.query(sql, values, options);
    },
    lockThenRun,
    runThenUnlock,
    // By position, since in a caller's transaction every @name is taken for a value.
    shareLock: (name) => `EXEC sp_getapplock ${sharedLock(name)}, 'Shared', 'Transaction'`,
    isUnshared: (name) => `APPLOCK_TEST('public', ${sharedLock(name)}, 'Exclusive', 'Session') = 1`,
    readDue: dueReader(table(), isLocked("t.DataTaskId")),

    schemaProbe: `SELECT DB_NAME() AS DatabaseName, ${exists(table())} AS HasTasks, ${exists(table("Scripts"))} AS HasScripts`,
    async withSchemaLock(session, work) {
      const lock = `Spillway.Migrate.${schemaName.toLowerCase()}`;
      while (!(await tryLock(session, lock, {}))) await sleep(100);
      await work();
      await runThenUnlock(session, [lock], { statements: [], values: {} }, {});
    },
    async applyScript(session, script) {
      for (const batch of script.split(/^GO\s*$/m)) {
        if (batch.trim()) await session.script(batch, { timeoutMilliseconds: 0 });
      }
    },
  };
}
