import { newId } from "../ids.js";
import type { Sql } from "../sql.js";
import { maybe, toId } from "../task.js";
import { DEFAULT_RETENTION } from "./heartbeat.js";
import { discarding } from "./kept-rows.js";

/** A task's undo. From `undoing` on, the task itself may not go on from its checkpoint. */
export interface StoredUndo {
  id: string;
  standing: "kept" | "undoing" | "undone" | "conflicted";
  expired: boolean;
  salt: string;
  undoTaskId: string | null;
  /** What is still kept. */
  rows: number;
  bytes: number;
  retentionDays: number;
}

export type UndoResult = { restored: number; conflicts: number };

export async function readUndos(sql: Sql, ids: readonly string[]): Promise<StoredUndo[]> {
  const { dialect, tables } = sql;
  const sum = (column: string) =>
    `(SELECT SUM(CAST(e.${column} AS bigint)) FROM ${tables.keptEntries} e ${dialect.noWait}
      WHERE e.DataTaskId = u.DataTaskId AND e.Purpose = 'undo') AS ${column}`;
  const rows = await sql.forIds(
    ids,
    (list) => `
      SELECT DataTaskId, Salt, Standing, Expired, UndoTaskId, ${sum("KeptRows")}, ${sum("Bytes")},
        (SELECT UndoRetentionDays FROM ${tables.heartbeat} ${dialect.noWait}) AS RetentionDays
      FROM ${tables.undos} u ${dialect.seek} WHERE DataTaskId IN (${list})`,
  );
  return rows.map((row) => ({
    id: toId(row.DataTaskId),
    standing: row.Standing as StoredUndo["standing"],
    expired: Boolean(row.Expired),
    salt: String(row.Salt),
    undoTaskId: maybe(toId, row.UndoTaskId),
    rows: Number(row.KeptRows),
    bytes: Number(row.Bytes),
    retentionDays: maybe(Number, row.RetentionDays) ?? DEFAULT_RETENTION.undos,
  }));
}

export async function readUndo(sql: Sql, id: string): Promise<StoredUndo | undefined> {
  return (await readUndos(sql, [id]))[0];
}

/** Partitions may do this at once, and one of them then gets a duplicate key. */
export async function insertUndo(sql: Sql, id: string): Promise<void> {
  await sql.query(`INSERT INTO ${sql.tables.undos} (DataTaskId, Salt) VALUES (${sql.dialect.id("@id")}, @salt)`, {
    id,
    salt: newId(),
  });
}

/** Makes a retry and a request for an undo take turns. Call it first in their transactions. */
export async function lockUndos(sql: Sql, ids: readonly string[]): Promise<void> {
  const update = sql.dialect.updateBySeek(sql.tables.undos, "Expired = Expired");
  await sql.forIds(ids, (list) => `${update} WHERE DataTaskId IN (${list})`);
}

export async function beginUndoing(sql: Sql, id: string, undoTaskId: string): Promise<void> {
  const { dialect, tables } = sql;
  const update = dialect.updateBySeek(tables.undos, `Standing = 'undoing', UndoTaskId = ${dialect.id("@undoTaskId")}`);
  await sql.query(`${update} WHERE DataTaskId = ${dialect.id("@id")}`, { id, undoTaskId });
}

/** Adds one step's counts, and gives the sums. Undefined unless the undo is still there, and still this task's to do. */
export async function countUndone(
  sql: Sql,
  ids: { id: string; undoTaskId: string },
  added: UndoResult,
): Promise<UndoResult | undefined> {
  const { dialect, tables } = sql;
  const own = `DataTaskId = ${dialect.id("@id")} AND UndoTaskId = ${dialect.id("@undoTaskId")} AND Expired = 0`;
  const [row] = await sql.batch(
    [
      `${dialect.updateBySeek(tables.undos, "Restored = Restored + @restored, Conflicts = Conflicts + @conflicts")} WHERE ${own}`,
      `SELECT Restored, Conflicts FROM ${tables.undos} ${dialect.seek} WHERE ${own}`,
    ],
    { ...ids, ...added },
  );
  return row && { restored: Number(row.Restored), conflicts: Number(row.Conflicts) };
}

/** With no conflict, the task is no longer on record as done. */
export async function endUndoing(sql: Sql, id: string, { conflicts }: UndoResult): Promise<void> {
  const { dialect, tables } = sql;
  const own = `DataTaskId = ${dialect.id("@id")}`;
  await sql.batch(
    [
      `${dialect.updateBySeek(tables.undos, "Standing = @standing")} WHERE ${own}`,
      discarding(sql, own),
      ...(conflicts === 0 ? [`${dialect.deleteBySeek(tables.receipts)} WHERE ${own}`] : []),
    ],
    { id, standing: conflicts === 0 ? "undone" : "conflicted" },
  );
}

/** The statements that delete these tasks' undos, and give up all that they have kept. */
export const forgettingUndos = (sql: Sql, list: string) => [
  `${sql.dialect.deleteBySeek(sql.tables.undos)} WHERE DataTaskId IN (${list})`,
  discarding(sql, `DataTaskId IN (${list})`),
];

/** For tasks that start over. */
export async function forgetUndos(sql: Sql, ids: readonly string[]): Promise<void> {
  await sql.forIds(ids, (list) => forgettingUndos(sql, list));
}

const UNDOS_A_BATCH = 100;

/** Those whose task, partitions and undo have all been at rest for longer than the retention. */
export async function selectExpiredUndos(
  sql: Sql,
  retentionDays: number,
): Promise<Pick<StoredUndo, "id" | "undoTaskId">[]> {
  const { dialect, tables } = sql;
  const cutoff = dialect.daysAgo("@retentionDays");
  const isActive = (condition: string) => `EXISTS (
    SELECT 1 FROM ${tables.tasks} t ${dialect.noWait} WHERE ${condition}
      AND (t.Standing NOT IN ('failed', 'cancelled', 'skipped') OR t.LastErrorAt > ${cutoff} OR t.WishAt > ${cutoff}))`;
  const rows = await sql.query(
    `SELECT u.DataTaskId, u.UndoTaskId FROM ${tables.undos} u ${dialect.skipLocked}
     WHERE u.Expired = 0 AND NOT ${isActive("t.DataTaskId = u.DataTaskId")} AND NOT ${isActive("t.DataTaskId = u.UndoTaskId")}
       AND NOT ${isActive("t.PartitionOf = u.DataTaskId AND t.PartitionOf IS NOT NULL")}
       AND NOT EXISTS (SELECT 1 FROM ${tables.outcomes} o ${dialect.noWait} WHERE o.DataTaskId = u.DataTaskId AND o.FinishedAt > ${cutoff})
     ORDER BY u.DataTaskId ${dialect.firstRows(UNDOS_A_BATCH)}`,
    { retentionDays },
  );
  return rows.map((row) => ({ id: toId(row.DataTaskId), undoTaskId: maybe(toId, row.UndoTaskId) }));
}

export async function expireUndo(sql: Sql, id: string): Promise<void> {
  const { dialect, tables } = sql;
  const own = `DataTaskId = ${dialect.id("@id")}`;
  const marking = `${dialect.updateBySeek(tables.undos, "Expired = 1")} WHERE ${own}`;
  await sql.batch([marking, discarding(sql, `${own} AND Purpose <> 'record'`)], { id });
}
