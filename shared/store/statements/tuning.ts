import { toColumn } from "../bookkeeping.js";
import type { Sql } from "../sql.js";
import { toDate } from "../task.js";
import type { Tuning } from "../tuning.js";

export interface Tuned {
  tuning: Tuning;
  priority: number;
}

/** Locks the task's row until the transaction ends. Undefined if it has completed or is gone. */
export async function lockTuning(sql: Sql, id: string): Promise<Tuned | undefined> {
  const { dialect, tables } = sql;
  const own = `DataTaskId = ${dialect.id("@id")}`;
  // Clearing the pace also keeps a wait that an earlier, slower rate began from outlasting it.
  const [row] = await sql.batch(
    [
      `${dialect.updateBySeek(tables.tasks, "PacedUntil = NULL")} WHERE ${own}`,
      `SELECT Tuning, Priority FROM ${tables.tasks} t ${dialect.seek} WHERE ${own}`,
    ],
    { id },
  );
  return row && { tuning: JSON.parse(String(row.Tuning ?? "{}")), priority: Number(row.Priority) };
}

/** Each partition has a copy, so that its claim hears of a change with its own status. */
export async function saveTuning(sql: Sql, id: string, { tuning, priority }: Tuned): Promise<void> {
  const { dialect, tables } = sql;
  const update = dialect.updateBySeek(tables.tasks, "Tuning = @tuning, Priority = @priority");
  await sql.batch(
    [
      `${update} WHERE DataTaskId = ${dialect.id("@id")}`,
      `${update} WHERE PartitionOf = ${dialect.id("@id")} AND PartitionOf IS NOT NULL`,
    ],
    { id, priority, tuning: toColumn(tuning) },
  );
}

/** A timer that fires this late costs the rate nothing. */
const CATCH_UP_MILLISECONDS = 100;

/**
 * Takes the next `milliseconds` of a rate that a task's partitions share, if its time has come. Gives 0 then, and
 * otherwise how long to wait before asking again. A claim that has not yet heard of a new tuning takes none.
 */
export async function takePace(sql: Sql, wholeId: string, tuning: Tuning, milliseconds: number): Promise<number> {
  const { dialect, tables } = sql;
  const whole = `DataTaskId = ${dialect.id("@wholeId")}`;
  const from = `CASE WHEN PacedUntil > ${dialect.later(`-${CATCH_UP_MILLISECONDS}`)} THEN PacedUntil ELSE ${dialect.now} END`;
  const [row] = await sql.batch(
    [
      `${dialect.updateBySeek(tables.tasks, `PacedUntil = ${dialect.later("@milliseconds", from)}`)}
       WHERE ${whole} AND Tuning = @tuning AND (PacedUntil IS NULL OR PacedUntil <= ${dialect.now})`,
      `SELECT ${dialect.rowsChanged} AS Taken, PacedUntil, ${dialect.now} AS ReadAt
       FROM ${tables.tasks} t ${dialect.seek} WHERE ${whole}`,
    ],
    { wholeId, tuning: toColumn(tuning), milliseconds: Math.min(Math.ceil(milliseconds), 2 ** 31 - 1) },
  );
  if (!row || Number(row.Taken) === 1) return 0;
  return row.PacedUntil ? Math.max(1, +toDate(row.PacedUntil) - +toDate(row.ReadAt)) : Infinity;
}
