import { getOrAdd } from "../../basics/collections.js";
import type { Values } from "../../database/driver.js";
import { hasWorkLeft } from "../conditions.js";
import type { Sql } from "../sql.js";
import { toId } from "../task.js";
import type { Dependency } from "./read.js";

/*
 * These write by ids that an earlier statement read. So they wait for no enqueue that is still open, skip no row that
 * another pass has locked, and finish their work even if that pass deletes the changes meanwhile.
 */

export async function satisfy(sql: Sql, edges: readonly Dependency[]): Promise<void> {
  const childrenOf = new Map<string, string[]>();
  for (const { taskId, dependsOnId } of edges) getOrAdd(childrenOf, dependsOnId, () => []).push(taskId);
  const update = `${sql.dialect.updateBySeek(sql.tables.dependencies, "Satisfied = 1")} WHERE DependsOnId = ${sql.dialect.id("@parent")}`;
  for (const [parent, children] of childrenOf) {
    await sql.forIds(children, (list) => `${update} AND DataTaskId IN (${list})`, { parent });
  }
}

const unblocked = ({ dialect: { now } }: Sql) =>
  `Blocked = 0, SkippedBy = NULL, DueAt = CASE WHEN DueAt > ${now} THEN DueAt ELSE ${now} END`;

/** Unblocks those of the tasks that have no unmet dependency left, and says how many there were. */
export async function releaseReady(sql: Sql, ids: readonly string[]): Promise<number> {
  const { dialect, tables } = sql;
  const isReady = `Blocked = 1 AND NOT EXISTS (
    SELECT 1 FROM ${tables.dependencies} u ${dialect.seek} WHERE u.DataTaskId = t.DataTaskId AND u.Satisfied = 0)`;
  const ready = await sql.forIds(
    ids,
    (list) =>
      `SELECT DataTaskId, SourceExhausted FROM ${tables.tasks} t ${dialect.seek} WHERE DataTaskId IN (${list}) AND ${isReady}`,
  );
  // A split blocks its task again. Where reads use snapshots, an UPDATE could see that and not the new dependencies.
  for (const split of [0, 1]) {
    await sql.forIds(
      ready.filter((row) => Number(row.SourceExhausted) === split).map((row) => toId(row.DataTaskId)),
      (list) => `
        ${dialect.updateBySeek(tables.tasks, unblocked(sql))}
        WHERE DataTaskId IN (${list}) AND SourceExhausted = ${split} AND ${isReady}`,
    );
  }
  return ready.length;
}

/**
 * Unblocks the handlers whose dependencies have all ended, in the workflows of some tasks. Says how many there were.
 * @param changed a query for the ids of those tasks' parents, or their own.
 */
export async function releaseHandlers(sql: Sql, changed: string, values: Values): Promise<number> {
  const { dialect, tables } = sql;
  const workflowsAt = (end: string) => `
    SELECT c.WorkflowId FROM ${tables.dependencies} d ${dialect.skipLocked}
      JOIN ${tables.tasks} c ${dialect.noWait} ON c.DataTaskId = d.DataTaskId WHERE d.${end} IN (${changed})`;
  const rows = await sql.query(
    `SELECT h.DataTaskId FROM ${tables.tasks} h ${dialect.noWait}
     WHERE h.RunsWhen IS NOT NULL AND h.Blocked = 1 AND h.SourceExhausted = 0
       AND h.WorkflowId IN (${workflowsAt("DependsOnId")}\nUNION${workflowsAt("DataTaskId")})
       AND NOT EXISTS (
         SELECT 1 FROM ${tables.dependencies} u ${dialect.noWait} JOIN ${tables.tasks} p ${dialect.noWait} ON p.DataTaskId = u.DependsOnId
         WHERE u.DataTaskId = h.DataTaskId AND u.Satisfied = 0 AND ${hasWorkLeft(sql, "p")})`,
    values,
  );
  await sql.forIds(
    rows.map((row) => toId(row.DataTaskId)),
    (list) =>
      `${dialect.updateBySeek(tables.tasks, unblocked(sql))} WHERE DataTaskId IN (${list}) AND Blocked = 1 AND SourceExhausted = 0`,
  );
  return rows.length;
}
