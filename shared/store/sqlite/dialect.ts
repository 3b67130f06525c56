import type { Connection } from "../../database/driver.js";
import { firstRows, quoteName } from "../../database/identifiers.js";
import type { SqliteConnection } from "../../database/sqlite/connection.js";
import type { TableNames } from "../../settings/settings.js";
import { type Dialect, type Statements, TASK_LOCK_PREFIX } from "../dialect.js";
import { dueReader } from "./due.js";

const iso = (...time: string[]) => `strftime('%Y-%m-%dT%H:%M:%fZ', ${time.join(", ")})`;
const sqlite = (connection: Connection) => connection as SqliteConnection;
const runAll = (connection: Connection, { statements, values }: Statements) =>
  statements.flatMap((sql) => sqlite(connection).run(sql, values));

export function sqliteDialect({ tableName }: TableNames): Dialect {
  const table = (suffix = "") => quoteName("sqlite", tableName + suffix);
  const exists = (suffix: string) => `EXISTS (SELECT 1 FROM pragma_table_info('${tableName}${suffix}'))`;
  const databaseName = "(SELECT file FROM pragma_database_list WHERE name = 'main')";
  const locks = table("Locks");
  const takeLock = `
    INSERT INTO ${locks} (Name, SessionId) VALUES (@name, this_session())
    ON CONFLICT (Name) DO UPDATE SET SessionId = excluded.SessionId WHERE NOT session_alive(SessionId)
    RETURNING Name`;
  const releaseLock = `DELETE FROM ${locks} WHERE Name = @name AND SessionId = this_session() RETURNING Name`;
  const take = (session: Connection, name: string) => sqlite(session).run(takeLock, { name }).length > 0;
  const release = (session: Connection, name: string) => sqlite(session).run(releaseLock, { name }).length > 0;
  const isLocked = (id: string) => `EXISTS (
    SELECT 1 FROM ${locks} l
    WHERE l.Name = '${TASK_LOCK_PREFIX}' || lower(replace(${id}, '-', '')) AND session_alive(l.SessionId))`;
  return {
    table,
    now: iso("'now'"),
    databaseName,
    rowsChanged: "changes()",
    numberGiven: "last_insert_rowid()",
    skipLocked: "",
    noWait: "",
    isCommitted: () => "1 = 1",
    seek: "",
    updateBySeek: (table, assignments) => `UPDATE ${table} AS t SET ${assignments}`,
    deleteBySeek: (table) => `DELETE FROM ${table} AS t`,
    lengthOf: (text) => `octet_length(${text})`,
    holdsLock: `EXISTS (SELECT 1 FROM ${locks} l WHERE l.Name = @lock AND l.SessionId = this_session())`,
    isLocked,
    later: (milliseconds, time = "'now'") => iso(time, `(${milliseconds} / 1000.0) || ' seconds'`),
    daysAgo: (days) => iso("'now'", `-${days} || ' days'`),
    id: (text) => text,
    instant: (column) => iso(column),
    timeToText: (column) => column,
    timeFromText: (text) => text,
    contains: (text, part) => `instr(${text}, ${part}) > 0`,
    foldCase: (text) => `fold_case(${text})`,
    // LIKE is many times quicker than a function of ours, and knows the case of ASCII letters only.
    anyHas: (texts, part) =>
      /^[ -~]*$/.test(part)
        ? {
            condition: texts.map((text) => `${text} LIKE @search ESCAPE '\\'`).join(" OR "),
            search: `%${part.replace(/[\\%_]/g, "\\$&")}%`,
          }
        : {
            condition: texts.map((text) => `instr(fold_case(${text}), fold_case(@search)) > 0`).join(" OR "),
            search: part,
          },
    firstRows: (count) => firstRows("sqlite", count),

    batch: (connection, statements, values, options) =>
      sqlite(connection).write(() => runAll(connection, { statements, values }), options),

    lockThenRun: (session, { task, pool }, work, options) =>
      sqlite(session).write(() => {
        if (!take(session, task)) return "task-busy";
        const slots = pool ? Array.from({ length: pool.slots }, (_, slot) => pool.name + slot) : [];
        const slot = slots.find((name) => take(session, name));
        if (slot || !pool) return { taken: slot ? [slot, task] : [task], rows: runAll(session, work) };
        release(session, task);
        return "pool-full";
      }, options),
    runThenUnlock: (session, names, work, options) =>
      sqlite(session).write(
        () => ({ rows: runAll(session, work), released: names.every((name) => release(session, name)) }),
        options,
      ),
    // An open transaction is the one writer, so nothing can be deleted behind it.
    shareLock: () => undefined,
    isUnshared: () => "1 = 1",
    readDue: dueReader(table(), isLocked("t.DataTaskId"), iso("'now'")),

    schemaProbe: `SELECT ${databaseName} AS DatabaseName, ${exists("")} AS HasTasks, ${exists("Scripts")} AS HasScripts`,
    // The lock is SQLite's one writer, which a transaction holds from its start.
    async withSchemaLock(session, work) {
      await session.begin();
      await work();
      await session.commit();
    },
    applyScript: (session, script) => session.script(script),
  };
}
