import type { Sql } from "../sql.js";
import { type Detail, outcomeColumns, type StoredTask, taskColumns, toId, toTask } from "../task.js";

export interface Dependency {
  taskId: string;
  dependsOnId: string;
}

/** The tasks, live or completed, whose `column` is one of the ids. */
export async function readTasks(
  sql: Sql,
  ids: readonly string[],
  column: "DataTaskId" | "WorkflowId" | "PartitionOf" = "DataTaskId",
  detail: Detail = "whole",
): Promise<StoredTask[]> {
  const { dialect, tables } = sql;
  // Spelt out, so that a forced seek can always use an index that leaves out NULLs.
  const among = (list: string) => `${column} IN (${list}) AND ${column} IS NOT NULL`;
  // Live rows first: a task that completes in between is then seen twice, and never missed.
  const live = await sql.forIds(
    ids,
    (list) => `
      SELECT ${taskColumns(dialect, detail)}, CASE WHEN ${dialect.isLocked("t.DataTaskId")} THEN 1 ELSE 0 END AS Locked
      FROM ${tables.tasks} t ${dialect.seek} WHERE ${among(list)}`,
  );
  const found = new Map(live.map(toTask).map((task) => [task.id, task]));
  const completed = await sql.forIds(
    column === "DataTaskId" ? ids.filter((id) => !found.has(id)) : ids,
    (list) => `SELECT ${outcomeColumns(dialect, detail)} FROM ${tables.outcomes} ${dialect.seek} WHERE ${among(list)}`,
  );
  for (const task of completed.map(toTask)) found.set(task.id, task);
  return [...found.values()];
}

export async function readDependencies(
  sql: Sql,
  ids: readonly string[],
  which: "all" | "unmet",
): Promise<Dependency[]> {
  const rows = await sql.forIds(
    ids,
    (list) => `
      SELECT DataTaskId, DependsOnId FROM ${sql.tables.dependencies} ${sql.dialect.seek}
      WHERE DataTaskId IN (${list}) ${which === "unmet" ? "AND Satisfied = 0" : ""}`,
  );
  return rows.map((row) => ({ taskId: toId(row.DataTaskId), dependsOnId: toId(row.DependsOnId) }));
}

/** The rows that a whole's other partitions have changed. Call it with the whole's row locked. */
export async function readChangedBySiblings(sql: Sql, wholeId: string, id: string): Promise<number> {
  const { dialect, tables } = sql;
  const counts = new Map<string, number>();
  // Live rows first, as in `readTasks`.
  for (const table of [tables.tasks, tables.outcomes]) {
    const rows = await sql.query(
      `SELECT DataTaskId, CompletedCount FROM ${table} ${dialect.seek}
       WHERE PartitionOf = ${dialect.id("@wholeId")} AND PartitionOf IS NOT NULL`,
      { wholeId },
    );
    for (const row of rows) counts.set(toId(row.DataTaskId), Number(row.CompletedCount));
  }
  counts.delete(id);
  return [...counts.values()].reduce((sum, count) => sum + count, 0);
}
