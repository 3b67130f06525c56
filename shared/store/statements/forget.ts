import type { Sql } from "../sql.js";
import { maybe, toId } from "../task.js";
import { ENQUEUE_WITH_PARENTS } from "./insert.js";
import { forgettingUndos } from "./undos.js";

const OUTCOMES_A_BATCH = 500;

/** Deletes tasks, live or completed, with all that is kept about them. */
export async function forgetTasks(sql: Sql, ids: readonly string[]): Promise<void> {
  const { dialect, tables } = sql;
  const { deleteBySeek, seek } = dialect;
  const kept = ["Name", "Result", "NotNeeded"].map(
    (column) => `Parent${column} = (SELECT o.${column} FROM ${tables.outcomes} o WHERE o.DataTaskId = t.DependsOnId)`,
  );
  await sql.forIds(ids, (list) => [
    `${deleteBySeek(tables.tasks)} WHERE DataTaskId IN (${list})`,
    // Dependents must go on knowing that a parent completed. The edges to any other stay unmet for good.
    `${dialect.updateBySeek(tables.dependencies, "Satisfied = 1")}
     WHERE DependsOnId IN (${list}) AND Satisfied = 0
       AND EXISTS (SELECT 1 FROM ${tables.outcomes} o WHERE o.DataTaskId = t.DependsOnId)`,
    `${dialect.updateBySeek(tables.dependencies, kept.join(", "))}
     WHERE DependsOnId IN (${list})
       AND EXISTS (SELECT 1 FROM ${tables.outcomes} o WHERE o.DataTaskId = t.DependsOnId AND (o.Result IS NOT NULL OR o.NotNeeded = 1))
       AND EXISTS (SELECT 1 FROM ${tables.tasks} c ${dialect.noWait} WHERE c.DataTaskId = t.DataTaskId)`,
    `${deleteBySeek(tables.keys)} WHERE TargetId IN (${list})`,
    `${deleteBySeek(tables.keys)}
     WHERE TargetId IN (SELECT WorkflowId FROM ${tables.outcomes} WHERE DataTaskId IN (${list}))
       AND NOT EXISTS (SELECT 1 FROM ${tables.tasks} w ${seek} WHERE w.WorkflowId = t.TargetId AND w.WorkflowId IS NOT NULL)
       AND NOT EXISTS (SELECT 1 FROM ${tables.outcomes} o WHERE o.WorkflowId = t.TargetId AND o.WorkflowId IS NOT NULL AND o.DataTaskId NOT IN (${list}))`,
    `${deleteBySeek(tables.outcomes)} WHERE DataTaskId IN (${list})`,
    `${deleteBySeek(tables.dependencies)} WHERE DataTaskId IN (${list})`,
    `${deleteBySeek(tables.rejections)} WHERE WholeId IN (${list})`,
    `${deleteBySeek(tables.history)} WHERE WholeId IN (${list})`,
    `${deleteBySeek(tables.failures)} WHERE AlertId IN (${list})`,
    ...forgettingUndos(sql, list),
  ]);
}

export interface Expired {
  id: string;
  hasRejections: boolean;
}

/** One batch of outcomes that are past retention, with the rest of each one's workflow, so that it goes whole. */
export async function selectExpired(sql: Sql, retentionDays: number): Promise<Expired[]> {
  const { dialect, tables } = sql;
  const cutoff = dialect.daysAgo("@retentionDays");
  // An undo is asked for by its task's id, so the outcome lasts for at least as long.
  const mayBeUndone = `${tables.undos} u ${dialect.noWait}`;
  const isOpen = "u.Expired = 0 AND u.Standing IN ('kept', 'undoing')";
  const oldest = await sql.query(
    `SELECT o.DataTaskId, o.RejectedCount, o.WorkflowId FROM ${tables.outcomes} o ${dialect.skipLocked}
     WHERE o.FinishedAt <= ${cutoff}
       AND NOT EXISTS (SELECT 1 FROM ${tables.tasks} t ${dialect.noWait} WHERE t.DataTaskId = o.PartitionOf)
       AND NOT EXISTS (SELECT 1 FROM ${tables.tasks} t ${dialect.noWait} WHERE t.WorkflowId = o.WorkflowId AND t.WorkflowId IS NOT NULL)
       AND NOT EXISTS (SELECT 1 FROM ${tables.outcomes} w
         WHERE w.WorkflowId = o.WorkflowId AND w.WorkflowId IS NOT NULL AND w.FinishedAt > ${cutoff})
       AND NOT EXISTS (SELECT 1 FROM ${mayBeUndone} WHERE u.DataTaskId = o.DataTaskId AND ${isOpen})
       AND NOT EXISTS (SELECT 1 FROM ${tables.outcomes} w JOIN ${mayBeUndone} ON u.DataTaskId = w.DataTaskId
         WHERE w.WorkflowId = o.WorkflowId AND w.WorkflowId IS NOT NULL AND ${isOpen})
     ORDER BY o.FinishedAt ${dialect.firstRows(OUTCOMES_A_BATCH)}`,
    { retentionDays },
  );
  if (oldest.length === 0) return [];
  if (retentionDays === 0 && (await isEnqueueOpen(sql))) return selectExpired(sql, 1);
  const members = await sql.forIds(
    [...new Set(oldest.flatMap((row) => maybe(toId, row.WorkflowId) ?? []))],
    (list) =>
      `SELECT DataTaskId, RejectedCount FROM ${tables.outcomes} WHERE WorkflowId IN (${list}) AND WorkflowId IS NOT NULL`,
  );
  return [...oldest.filter((row) => !row.WorkflowId), ...members].map((row) => ({
    id: toId(row.DataTaskId),
    hasRejections: Number(row.RejectedCount) > 0,
  }));
}

/**
 * An enqueue that saw its parent unfinished has edges that nobody else can see yet. If the parent were pruned now, it
 * would look removed. Ask after reading the outcomes: an enqueue that starts later sees them too.
 */
async function isEnqueueOpen(sql: Sql): Promise<boolean> {
  const [row] = await sql.query(
    `SELECT CASE WHEN ${sql.dialect.isUnshared(ENQUEUE_WITH_PARENTS)} THEN 1 ELSE 0 END AS Free`,
  );
  return row?.Free !== 1;
}
