import type { Sql } from "../sql.js";
import { type StoredTask, toDate, toId } from "../task.js";

export const EVENT_KINDS = ["start", "failure", "crash", "control", "tuning", "completion"] as const;
export type EventKind = (typeof EVENT_KINDS)[number];

/** For a task and its partitions together. */
const EVENTS_KEPT = 500;

/** A statement that adds an event to each live task that meets the condition. `kind` and `message` are SQL. */
export function eventFor({ dialect, tables }: Sql, kind: string, message: string, condition: string): string {
  return `INSERT INTO ${tables.history} (WholeId, DataTaskId, HappenedAt, Kind, Message)
    SELECT COALESCE(PartitionOf, DataTaskId), DataTaskId, ${dialect.now}, ${kind}, ${message}
    FROM ${tables.tasks} t ${dialect.seek} WHERE ${condition}`;
}

export async function recordEvent(sql: Sql, id: string, kind: EventKind, message: string): Promise<void> {
  await sql.query(eventFor(sql, "@kind", "@message", `DataTaskId = ${sql.dialect.id("@id")}`), { id, kind, message });
}

export async function trimHistory(sql: Sql, wholeId: string): Promise<void> {
  const { dialect, tables } = sql;
  const ofWhole = `WholeId = ${dialect.id("@wholeId")}`;
  await sql.query(
    `DELETE FROM ${tables.history} ${dialect.skipLocked} WHERE ${ofWhole} AND EventId < (
       SELECT MIN(EventId) FROM (
         SELECT EventId FROM ${tables.history} ${dialect.noWait} WHERE ${ofWhole}
         ORDER BY EventId DESC ${dialect.firstRows(EVENTS_KEPT)}) kept)`,
    { wholeId },
  );
}

export interface StoredEvent {
  place: number;
  taskId: string;
  at: Date;
  kind: EventKind;
  message: string;
}

/** Newest first. */
export async function listEvents(sql: Sql, task: StoredTask, before: number, limit: number): Promise<StoredEvent[]> {
  const { dialect, tables } = sql;
  const rows = await sql.query(
    `SELECT EventId, DataTaskId, HappenedAt, Kind, Message FROM ${tables.history} ${dialect.skipLocked}
     WHERE WholeId = ${dialect.id("@wholeId")} AND EventId < @before AND ${dialect.id("@id")} IN (WholeId, DataTaskId)
     ORDER BY EventId DESC ${dialect.firstRows(limit)}`,
    { wholeId: task.partitionOf ?? task.id, id: task.id, before },
  );
  return rows.map((row) => ({
    place: Number(row.EventId),
    taskId: toId(row.DataTaskId),
    at: toDate(row.HappenedAt),
    kind: row.Kind as EventKind,
    message: String(row.Message),
  }));
}
