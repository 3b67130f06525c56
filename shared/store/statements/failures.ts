import type { Failure, FailureKind } from "../../processor/failure.js";
import { hasWorkLeft } from "../conditions.js";
import type { Sql } from "../sql.js";
import { maybe, toDate, toId } from "../task.js";

/** A statement for the batch that saves a failure, so that the two commit together. It reads `@kind`. */
export function failureFor({ dialect, tables }: Sql, condition: string): string {
  const ofWhole = (column: string) =>
    `(SELECT w.${column} FROM ${tables.tasks} w ${dialect.noWait} WHERE w.DataTaskId = t.PartitionOf)`;
  return `INSERT INTO ${tables.failures} (GroupId, DataTaskId, RecordType, Name, Title, Kind, Message, FailedAt)
    SELECT COALESCE(WorkflowId, ${ofWhole("WorkflowId")}, PartitionOf, DataTaskId), DataTaskId, RecordType,
      COALESCE(Name, ${ofWhole("Name")}), Title, @kind, LastError, LastErrorAt
    FROM ${tables.tasks} t WHERE ${condition}`;
}

/** The failures of one task, whole or workflow that have no alert yet. Times are the database's, in milliseconds. */
export interface Untold {
  id: string;
  count: number;
  /** The latest of them. */
  lastId: number;
  firstAt: number;
  hasWorkLeft: boolean;
  readAt: number;
}

/** Oldest first. */
export async function readUntold(sql: Sql, limit: number): Promise<Untold[]> {
  const { dialect, tables } = sql;
  const goesOn = (column: string) =>
    `EXISTS (SELECT 1 FROM ${tables.tasks} t ${dialect.noWait}
       WHERE t.${column} = g.GroupId AND t.${column} IS NOT NULL AND ${hasWorkLeft(sql, "t")})`;
  const rows = await sql.query(
    `SELECT GroupId, Failures, LastId, FirstAt, ${dialect.now} AS ReadAt,
       CASE WHEN ${goesOn("WorkflowId")} OR ${goesOn("PartitionOf")} THEN 1 ELSE 0 END AS HasWorkLeft
     FROM (SELECT GroupId, COUNT(*) AS Failures, MAX(FailureId) AS LastId, MIN(FailedAt) AS FirstAt
       FROM ${tables.failures} ${dialect.skipLocked} WHERE AlertId IS NULL GROUP BY GroupId) g
     ORDER BY LastId ${dialect.firstRows(limit)}`,
  );
  return rows.map((row) => ({
    id: toId(row.GroupId),
    count: Number(row.Failures),
    lastId: Number(row.LastId),
    firstAt: +toDate(row.FirstAt),
    hasWorkLeft: row.HasWorkLeft === 1,
    readAt: +toDate(row.ReadAt),
  }));
}

/** When the latest alerts were enqueued. Undefined if no failure waits for one. */
export async function readAlertTimes(sql: Sql): Promise<{ times: number[]; now: number } | undefined> {
  const { dialect, tables } = sql;
  const [row] = await sql.query(
    `SELECT AlertedAt, ${dialect.now} AS ReadAt FROM ${tables.heartbeat} ${dialect.noWait}
     WHERE EXISTS (SELECT 1 FROM ${tables.failures} ${dialect.noWait} WHERE AlertId IS NULL)`,
  );
  return row && { times: JSON.parse(String(row.AlertedAt ?? "[]")), now: +toDate(row.ReadAt) };
}

/** Of all the instances that have read the same times, this is true for exactly one. */
export async function moveAlertTimes(sql: Sql, from: number[], to: number[]): Promise<boolean> {
  const update = `UPDATE ${sql.tables.heartbeat} SET AlertedAt = @to WHERE COALESCE(AlertedAt, '[]') = @from`;
  return (await sql.change(update, { from: JSON.stringify(from), to: JSON.stringify(to) })) === 1;
}

/** Gives the failures of these groups to an alert, and says how many they were. */
export async function assignFailures(sql: Sql, groups: readonly Untold[], alertId: string): Promise<number> {
  const { dialect, tables } = sql;
  const rows = await sql.forIds(
    groups.map(({ id }) => id),
    (list) => [
      `UPDATE ${tables.failures} SET AlertId = ${dialect.id("@alertId")}
       WHERE AlertId IS NULL AND FailureId <= @lastId AND GroupId IN (${list})`,
      `SELECT ${dialect.rowsChanged} AS Changed`,
    ],
    { alertId, lastId: Math.max(...groups.map(({ lastId }) => lastId)) },
  );
  return rows.reduce((sum, row) => sum + Number(row.Changed), 0);
}

/** In the order in which they happened. */
export async function readFailures(sql: Sql, alertId: string): Promise<Failure[]> {
  const { dialect, tables } = sql;
  const rows = await sql.query(
    `SELECT DataTaskId, RecordType, Name, Title, Kind, Message FROM ${tables.failures} ${dialect.seek}
     WHERE AlertId = ${dialect.id("@alertId")} ORDER BY FailureId`,
    { alertId },
  );
  return rows.map((row) => ({
    id: toId(row.DataTaskId),
    name: maybe(String, row.Name) ?? toId(row.DataTaskId),
    recordType: String(row.RecordType),
    title: String(row.Title ?? row.RecordType),
    state: "failed",
    kind: row.Kind as FailureKind,
    message: String(row.Message),
  }));
}
