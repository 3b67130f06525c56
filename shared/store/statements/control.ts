import { type Bookkeeping, toColumn } from "../bookkeeping.js";
import type { Sql } from "../sql.js";
import { type Action, TRANSITIONS } from "../states.js";
import type { StoredTask } from "../task.js";
import { eventFor } from "./history.js";
import { deleteSomeRejections } from "./rejections.js";

/* Call these in a transaction. */

export type Control = Exclude<Action, "remove">;

const among = (standings: readonly string[]) => `Standing IN ('${standings.join("', '")}')`;
/** A whole whose other partitions go on. */
const HAS_FAILED_PARTITION = "(Standing = 'failed' AND SkippedBy IS NOT NULL)";

const ALLOWING = {
  pause: `(${among(TRANSITIONS.pause)} OR ${HAS_FAILED_PARTITION})`,
  resume: "Wish = 'pause'",
  cancel: among(TRANSITIONS.cancel),
  retry: among(TRANSITIONS.retry),
};

/** A time that the caller chose is kept, and the delay after a failure is not. A partition stays under its whole's pause. */
const retried = ({ dialect: { now, noWait }, tables }: Sql) => `Attempts = 0, Crashes = 0, Halted = 0,
  Wish = (SELECT w.Wish FROM ${tables.tasks} w ${noWait} WHERE w.DataTaskId = t.PartitionOf AND w.Wish = 'pause'),
  DueAt = CASE WHEN DueAt > ${now} AND Attempts = 0 AND Halted = 0 THEN DueAt ELSE ${now} END`;

const DONE = { pause: "Paused", resume: "Resumed", cancel: "Cancelled", retry: "Retried" };

/** Acts on those of the tasks that allow it, then on their partitions. Says how many did. */
export async function applyControl(
  sql: Sql,
  ids: readonly string[],
  control: Control,
  scope: "task" | "workflow",
): Promise<number> {
  const { dialect, tables } = sql;
  const assignments = {
    pause: `Wish = 'pause', WishAt = ${dialect.now}`,
    cancel: `Wish = 'cancel', WishAt = ${dialect.now}`,
    resume: "Wish = NULL",
    retry: retried(sql),
  };
  const update = dialect.updateBySeek(tables.tasks, assignments[control]);
  // A skipped task would otherwise run in a paused workflow, once its cause had been retried.
  const allowing =
    scope === "workflow" && control === "pause" ? `(${ALLOWING.pause} OR Standing = 'skipped')` : ALLOWING[control];
  const message = `${DONE[control]} by an operator${scope === "workflow" ? ", with its workflow" : ""}.`;
  const changed = await sql.forIds(
    ids,
    (list) => [
      eventFor(sql, "'control'", "@message", `DataTaskId IN (${list}) AND ${allowing}`),
      `${update} WHERE DataTaskId IN (${list}) AND ${allowing}`,
      `SELECT ${dialect.rowsChanged} AS Changed`,
    ],
    { message },
  );
  const count = changed.reduce((sum, row) => sum + Number(row.Changed), 0);
  if (count === 0) return 0;
  // Statements of their own, so that they see the partitions of a split that the first had to wait for.
  await sql.forIds(ids, (list) => {
    const ofWholes = `PartitionOf IN (${list}) AND PartitionOf IS NOT NULL`;
    return [
      `${update} WHERE ${ofWholes} AND ${ALLOWING[control]}`,
      // A retry has ended the whole's pause too, and nothing else would end theirs.
      ...(control === "retry"
        ? [
            `${dialect.updateBySeek(tables.tasks, "Wish = NULL")} WHERE ${ofWholes} AND Wish = 'pause'
               AND EXISTS (SELECT 1 FROM ${tables.tasks} w ${dialect.seek} WHERE w.DataTaskId = t.PartitionOf AND w.Wish IS NULL)`,
          ]
        : []),
      `INSERT INTO ${tables.changes} (DataTaskId)
       SELECT DataTaskId FROM ${tables.tasks} ${dialect.seek} WHERE DataTaskId IN (${list})
       UNION ALL SELECT DataTaskId FROM ${tables.tasks} ${dialect.seek} WHERE ${ofWholes}`,
    ];
  });
  return count;
}

/** Keeps any partition of these tasks from being claimed. */
export async function cancelPartitions(sql: Sql, wholeIds: readonly string[]): Promise<void> {
  const update = sql.dialect.updateBySeek(sql.tables.tasks, "Wish = 'cancel'");
  await sql.forIds(wholeIds, (list) => `${update} WHERE PartitionOf IN (${list}) AND PartitionOf IS NOT NULL`);
}

/** Retries the task from another cursor, or gives false. It must be unclaimed: a claim that is still stopping would write its own. */
export async function retryFrom(
  sql: Sql,
  id: string,
  cursor: string | null,
  bookkeeping: Bookkeeping,
): Promise<boolean> {
  const { dialect, tables } = sql;
  const assignments = `${retried(sql)},
    ProcessedCursor = @cursor, FetchCursor = @cursor, Basis = @bookkeeping, SourceExhausted = 0,
    Blocked = CASE WHEN SourceExhausted = 1 THEN 0 ELSE Blocked END,
    SkippedBy = CASE WHEN SourceExhausted = 1 THEN NULL ELSE SkippedBy END`;
  const changed = await sql.change(
    `${dialect.updateBySeek(tables.tasks, assignments)}
     WHERE DataTaskId = ${dialect.id("@id")} AND ${ALLOWING.retry} AND NOT (${dialect.isLocked(dialect.id("@id"))})`,
    { id, cursor, bookkeeping: toColumn(bookkeeping) },
  );
  if (changed === 0) return false;
  await sql.query(`INSERT INTO ${tables.changes} (DataTaskId) VALUES (${dialect.id("@id")})`, { id });
  return true;
}

/** For tasks that are being retried. A claim that is still stopping may write over it, and the task then stops again. */
export async function saveBookkeeping(sql: Sql, id: string, bookkeeping: Bookkeeping): Promise<void> {
  const { dialect, tables } = sql;
  await sql.query(
    `${dialect.updateBySeek(tables.tasks, "Basis = @bookkeeping")} WHERE DataTaskId = ${dialect.id("@id")}`,
    {
      id,
      bookkeeping: toColumn(bookkeeping),
    },
  );
}

/** Forgets what a task has counted, saved and set aside, and that it waits for partitions. */
export async function clearProgress(
  sql: Sql,
  { id, partitionOf }: Pick<StoredTask, "id" | "partitionOf">,
): Promise<void> {
  const { dialect, tables } = sql;
  const [own, whole] = [dialect.id("@id"), dialect.id("@wholeId")];
  await sql.batch(
    [
      `UPDATE ${tables.tasks}
       SET RejectedCount = RejectedCount - (SELECT p.RejectedCount FROM ${tables.tasks} p WHERE p.DataTaskId = ${own})
       WHERE DataTaskId = ${whole}`,
      `UPDATE ${tables.tasks} SET ReadCount = 0, CompletedCount = 0, RejectedCount = 0, DroppedCount = 0,
         TotalCount = NULL, PageLimit = NULL, Positions = NULL, CheckpointAt = NULL, StartedAt = NULL, Result = NULL,
         Counted = NULL, Writes = NULL
       WHERE DataTaskId = ${own}`,
      `DELETE FROM ${tables.dependencies} WHERE DataTaskId = ${own} AND DependsOnId IN (
         SELECT DataTaskId FROM ${tables.tasks} ${dialect.seek} WHERE PartitionOf = ${own} AND PartitionOf IS NOT NULL
         UNION ALL SELECT DataTaskId FROM ${tables.outcomes} WHERE PartitionOf = ${own} AND PartitionOf IS NOT NULL)`,
    ],
    { id, wholeId: partitionOf ?? id },
  );
  while (await deleteSomeRejections(sql, partitionOf ?? id, id));
}

/** Ends the wait of a task and its partitions, for a test that should not sit through it. */
export async function makeDue(sql: Sql, id: string): Promise<void> {
  const { dialect, tables } = sql;
  await sql.query(
    `UPDATE ${tables.tasks} SET DueAt = ${dialect.now}
     WHERE ${dialect.id("@id")} IN (DataTaskId, PartitionOf) AND DueAt > ${dialect.now}`,
    { id },
  );
}
