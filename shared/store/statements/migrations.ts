import type { Sql } from "../sql.js";
import { maybe, toDate, toId } from "../task.js";

/** From `verifying` on, the work is whole. `unverified` means that rows were found which should not be there. */
export type Stage = "enqueued" | "working" | "verifying" | "unverified" | "skipped";

/** What is kept of a migration for good. */
export interface MigrationRecord {
  key: string;
  name: string;
  stage: Stage;
  taskId: string | null;
  follows: string | null;
  code: string | null;
  /** When the earliest run began whose writes may still be there. */
  workedAt: string | null;
  undone: "partly" | "wholly" | null;
  /** When its task completed, or it was skipped. */
  finishedAt: Date | null;
  /** The records that its completed task set aside. */
  rejectedCount: number;
  /** Its task's undo, for as long as that can be used. */
  undo: { taskId: string | null } | null;
}

const THE_LOCK = "NameKey = '*'";

/** Call it first in a transaction. Until that ends, nobody else starts, skips or begins a migration. */
export async function lockMigrations(sql: Sql): Promise<void> {
  await sql.query(`${sql.dialect.updateBySeek(sql.tables.migrations, "Stage = Stage")} WHERE ${THE_LOCK}`);
}

export async function readMigrations(sql: Sql): Promise<MigrationRecord[]> {
  const { dialect, tables } = sql;
  const rows = await sql.query(
    `SELECT m.NameKey, m.Name, m.Stage, m.DataTaskId, m.Follows, m.Code, m.WorkedAt, m.Undone, u.Standing, u.UndoTaskId,
       r.RejectedCount, ${dialect.instant("COALESCE(m.SkippedAt, r.FinishedAt)")} AS FinishedAt
     FROM ${tables.migrations} m LEFT JOIN ${tables.receipts} r ${dialect.seek} ON r.DataTaskId = m.DataTaskId
       LEFT JOIN ${tables.undos} u ${dialect.noWait}
         ON u.DataTaskId = m.DataTaskId AND u.Expired = 0 AND u.Standing IN ('kept', 'undoing')
     WHERE m.NameKey > '*' ORDER BY m.NameKey`,
  );
  return rows.map((row) => ({
    key: String(row.NameKey),
    name: String(row.Name),
    stage: row.Stage as Stage,
    taskId: maybe(toId, row.DataTaskId),
    follows: maybe(String, row.Follows),
    code: maybe(String, row.Code),
    workedAt: maybe(String, row.WorkedAt),
    undone: maybe((undone) => undone as "partly" | "wholly", row.Undone),
    finishedAt: maybe(toDate, row.FinishedAt),
    rejectedCount: Number(row.RejectedCount ?? 0),
    undo: row.Standing ? { taskId: maybe(toId, row.UndoTaskId) } : null,
  }));
}

const update = (sql: Sql, assignments: string) => sql.dialect.updateBySeek(sql.tables.migrations, assignments);

/** Puts the migration on record afresh. Call it under the lock. */
export async function replaceMigration(
  sql: Sql,
  record: Pick<MigrationRecord, "key" | "name" | "stage" | "taskId" | "follows" | "code" | "workedAt">,
): Promise<void> {
  const { dialect, tables } = sql;
  const { key, name, stage, taskId, follows, code, workedAt } = record;
  await sql.batch(
    [
      `${dialect.deleteBySeek(tables.migrations)} WHERE NameKey = @key`,
      `INSERT INTO ${tables.migrations} (NameKey, Name, Stage, DataTaskId, Follows, Code, WorkedAt, SkippedAt)
       VALUES (@key, @name, @stage, ${dialect.id("@taskId")}, @follows, @code, @workedAt, ${stage === "skipped" ? dialect.now : "NULL"})`,
    ],
    { key, name, stage, taskId, follows, code, workedAt },
  );
}

export async function saveFollows(sql: Sql, key: string, follows: string | null): Promise<void> {
  await sql.query(`${update(sql, "Follows = @follows")} WHERE NameKey = @key`, { key, follows });
}

/** One task of one migration. A write for a task that has been replaced, or skipped, changes nothing. */
export type MigrationTask = { key: string; taskId: string };

const ofTask = ({ dialect }: Sql) => `NameKey = @key AND DataTaskId = ${dialect.id("@taskId")} AND Stage <> 'skipped'`;

export async function saveStage(sql: Sql, task: MigrationTask, stage: Stage, verified?: object): Promise<void> {
  await sql.query(`${update(sql, "Stage = @stage, Verified = @verified")} WHERE ${ofTask(sql)}`, {
    ...task,
    stage,
    verified: verified ? JSON.stringify(verified) : null,
  });
}

/** Notes that the work is under way, with this code. */
export async function saveWorking(
  sql: Sql,
  task: MigrationTask,
  work: { code: string; workedAt: string; uncovered: boolean },
): Promise<void> {
  const working = `Stage = 'working', Code = @code, WorkedAt = @workedAt, Undone = NULL${work.uncovered ? ", Uncovered = 1" : ""}`;
  await sql.query(`${update(sql, working)} WHERE ${ofTask(sql)}`, { ...task, ...work });
}

/** Takes that back for a run that has saved nothing, unless an earlier one has. */
export async function saveNotWorked(sql: Sql, taskId: string, startedAt: string): Promise<void> {
  await sql.query(
    `UPDATE ${sql.tables.migrations} SET Stage = 'enqueued', WorkedAt = NULL
     WHERE DataTaskId = ${sql.dialect.id("@taskId")} AND Stage = 'working' AND WorkedAt = @startedAt`,
    { taskId, startedAt },
  );
}

export async function readVerified(sql: Sql, task: MigrationTask): Promise<unknown> {
  const [row] = await sql.query(
    `SELECT Verified FROM ${sql.tables.migrations} ${sql.dialect.seek} WHERE ${ofTask(sql)}`,
    task,
  );
  return JSON.parse(String(row?.Verified ?? null));
}

/** For the transaction of an undo's step. It changes nothing unless the task is a migration's. */
export async function saveUndone(sql: Sql, taskId: string, undone: "partly" | "wholly"): Promise<void> {
  const { dialect, tables } = sql;
  const own = `DataTaskId = ${dialect.id("@taskId")}`;
  // By its key, so that the update waits for no other row.
  const [row] = await sql.query(`SELECT NameKey, Uncovered FROM ${tables.migrations} ${dialect.noWait} WHERE ${own}`, {
    taskId,
  });
  if (!row) return;
  const assignments =
    undone === "wholly" && !row.Uncovered ? "Undone = 'wholly', WorkedAt = NULL" : "Undone = 'partly'";
  await sql.query(`${update(sql, assignments)} WHERE NameKey = @key AND ${own}`, { key: row.NameKey, taskId });
}
