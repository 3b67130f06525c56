import type { Sql } from "../sql.js";
import type { Counts } from "../task.js";
import { countsIn, maybe, toDate, toId } from "../task.js";

export const RECEIPT_COLUMNS =
  "DataTaskId, RecordType, Parameters, ReadCount, CompletedCount, RejectedCount, DroppedCount";

/** That a task has completed. It outlasts the task's outcome. */
export interface Receipt extends Counts {
  id: string;
  parameters: unknown;
  finishedAt: string;
}

/** Newest first. */
export async function readReceipts(sql: Sql, recordType: string): Promise<Receipt[]> {
  const { dialect, tables } = sql;
  const rows = await sql.query(
    `SELECT ${RECEIPT_COLUMNS}, FinishedAt FROM ${tables.receipts} ${dialect.seek}
     WHERE RecordType = @recordType ORDER BY FinishedAt DESC`,
    { recordType },
  );
  return rows.map((row) => ({
    id: toId(row.DataTaskId),
    parameters: JSON.parse(String(row.Parameters ?? null)),
    ...countsIn(row),
    finishedAt: toDate(row.FinishedAt).toISOString(),
  }));
}

/** The receipts and the unfinished tasks whose record type begins so, and whose parameters hold this text. */
export async function readRunsWith(sql: Sql, prefix: string, text: string) {
  const { dialect, tables } = sql;
  const matches = `RecordType LIKE @pattern AND ${dialect.contains("Parameters", "@text")}`;
  const rows = await sql.query(
    `SELECT RecordType, Parameters, FinishedAt FROM ${tables.receipts} WHERE ${matches}
     UNION ALL SELECT RecordType, Parameters, NULL FROM ${tables.tasks} ${dialect.noWait} WHERE ${matches}`,
    { pattern: `${prefix}%`, text },
  );
  return rows.map((row) => ({
    recordType: String(row.RecordType),
    parameters: JSON.parse(String(row.Parameters ?? null)),
    finishedAt: maybe(toDate, row.FinishedAt)?.toISOString(),
  }));
}

/** By the clock that stamps receipts and checkpoints. */
export async function readTime(sql: Sql): Promise<string> {
  const [row] = await sql.query(`SELECT ${sql.dialect.now} AS ReadAt`);
  return toDate(row?.ReadAt).toISOString();
}
