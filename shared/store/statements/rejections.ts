import { lenientJson } from "../../basics/json.js";
import { storable } from "../../basics/text.js";
import type { Rejection } from "../../processor/parts.js";
import type { Sql } from "../sql.js";
import { maybe, type StoredTask } from "../task.js";

/**
 * Counts a partition's rejections on its whole, which makes partitions take turns, so that together they cannot pass the
 * limit. Call it first in the checkpoint's transaction: the whole's row is locked before the partition's.
 */
export async function countOnWhole(sql: Sql, wholeId: string, added: number): Promise<void> {
  await sql.query(
    `UPDATE ${sql.tables.tasks} SET RejectedCount = RejectedCount + @added WHERE DataTaskId = ${sql.dialect.id("@wholeId")}`,
    { wholeId, added },
  );
}

/** A record that has been met again takes the place of its earlier entry. */
export interface NotedRejection extends Rejection {
  replaces?: number | undefined;
}

export const newAmong = (rejections: readonly NotedRejection[]) =>
  rejections.filter(({ replaces }) => replaces === undefined).length;

/** Stores them, and gives how many the whole task now has. Call it last in the checkpoint's transaction. */
export async function insertRejections(
  sql: Sql,
  task: StoredTask,
  rejections: readonly NotedRejection[],
): Promise<number> {
  const { dialect, tables } = sql;
  const wholeId = task.partitionOf ?? task.id;
  await sql.forValues(
    rejections.flatMap(({ replaces }) => replaces ?? []),
    (list) => `${dialect.deleteBySeek(tables.rejections)} WHERE RejectionId IN (${list})`,
  );
  await sql.insert(tables.rejections, rejections, ({ position, record, error }, bind) => ({
    WholeId: dialect.id(bind(wholeId)),
    DataTaskId: dialect.id(bind(task.id)),
    Position: bind(position),
    Record: bind(lenientJson(record)),
    Error: bind(storable(error, 4000)),
  }));
  const count = `SELECT RejectedCount FROM ${tables.tasks} WHERE DataTaskId = ${dialect.id("@wholeId")}`;
  return Number((await sql.query(count, { wholeId }))[0]?.RejectedCount ?? 0);
}

/** A task may have millions, and one statement for them all would outlast its time limit and lock the table. */
const DELETED_A_STATEMENT = 2000;

/** Deletes some of a whole's rejections, or only of one partition's. True if more may be left. */
export async function deleteSomeRejections(sql: Sql, wholeId: string, id = wholeId): Promise<boolean> {
  const { dialect, tables } = sql;
  const deleted = await sql.change(
    `DELETE FROM ${tables.rejections} WHERE RejectionId IN (
       SELECT RejectionId FROM ${tables.rejections} ${dialect.seek}
       WHERE WholeId = ${dialect.id("@wholeId")} AND ${dialect.id("@id")} IN (WholeId, DataTaskId)
       ORDER BY RejectionId ${dialect.firstRows(DELETED_A_STATEMENT)})`,
    { wholeId, id },
  );
  return deleted === DELETED_A_STATEMENT;
}

export async function listRejections(
  sql: Sql,
  task: StoredTask,
  after: number,
  limit: number,
): Promise<{ place: number; rejection: Rejection }[]> {
  const { dialect, tables } = sql;
  const rows = await sql.query(
    `SELECT RejectionId, Position, Record, Error FROM ${tables.rejections} ${dialect.skipLocked}
     WHERE WholeId = ${dialect.id("@wholeId")} AND RejectionId > @after
       ${task.partitionOf ? `AND DataTaskId = ${dialect.id("@id")}` : ""}
     ORDER BY RejectionId ${dialect.firstRows(limit)}`,
    { wholeId: task.partitionOf ?? task.id, id: task.id, after },
  );
  return rows.map((row) => ({
    place: Number(row.RejectionId),
    rejection: { position: Number(row.Position), record: JSON.parse(String(row.Record)), error: String(row.Error) },
  }));
}

export async function readLastRejectionId(sql: Sql, wholeId: string): Promise<number | undefined> {
  const { dialect, tables } = sql;
  const [row] = await sql.query(
    `SELECT MAX(RejectionId) AS LastId FROM ${tables.rejections} ${dialect.seek} WHERE WholeId = ${dialect.id("@wholeId")}`,
    { wholeId },
  );
  return maybe(Number, row?.LastId) ?? undefined;
}
