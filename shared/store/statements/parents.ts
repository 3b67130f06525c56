import { hasWorkLeft, isInUse } from "../conditions.js";
import type { Sql } from "../sql.js";
import type { Standing } from "../states.js";
import { maybe, toId } from "../task.js";

/** A task that another depends on. */
export interface Parent {
  id: string;
  /** Its id, unless the dependent is in its workflow, where names are unique. */
  name: string;
  /** Null if it has completed, or was removed. */
  standing: Standing | null;
  /** It is to run, or some of its partitions are. */
  hasWorkLeft: boolean;
  /** A session has it, or one of its partitions. One that has been told to stop may not have yet. */
  locked: boolean;
  notNeeded: boolean;
  resultLength: number;
  /** The task that it is skipped for, or its partition that has failed. */
  skippedBy: string | null;
}

function edgesOf({ dialect, tables }: Sql): string {
  return `FROM ${tables.dependencies} d ${dialect.seek}
    LEFT JOIN ${tables.outcomes} o ${dialect.seek} ON o.DataTaskId = d.DependsOnId`;
}

/** Without the task's own partitions, and without edges that only keep a removed task's order. */
export async function readParents(sql: Sql, id: string): Promise<Parent[]> {
  const { dialect, tables } = sql;
  const own = dialect.id("@id");
  const rows = await sql.query(
    `SELECT d.DependsOnId, CASE WHEN c.WorkflowId IS NOT NULL THEN COALESCE(p.Name, o.Name, d.ParentName) END AS Name,
       p.Standing, COALESCE(o.NotNeeded, d.ParentNotNeeded) AS NotNeeded,
       CASE WHEN ${hasWorkLeft(sql, "p")} THEN 1 ELSE 0 END AS HasWorkLeft,
       CASE WHEN p.DataTaskId IS NULL THEN 0 WHEN ${isInUse(sql, "p.DataTaskId")} THEN 1 ELSE 0 END AS Locked,
       ${dialect.lengthOf("COALESCE(o.Result, d.ParentResult)")} AS ResultLength, p.SkippedBy
     ${edgesOf(sql)}
       JOIN ${tables.tasks} c ${dialect.noWait} ON c.DataTaskId = d.DataTaskId
       LEFT JOIN ${tables.tasks} p ${dialect.noWait} ON p.DataTaskId = d.DependsOnId
     WHERE d.DataTaskId = ${own} AND d.OnlyOrders IS NULL AND (d.Satisfied = 0 OR p.DataTaskId IS NULL)
       AND COALESCE(p.PartitionOf, o.PartitionOf, d.DependsOnId) <> ${own}`,
    { id },
  );
  return rows.map((row) => ({
    id: toId(row.DependsOnId),
    name: maybe(String, row.Name) ?? toId(row.DependsOnId),
    standing: maybe((standing) => standing as Standing, row.Standing),
    hasWorkLeft: row.HasWorkLeft === 1,
    locked: row.Locked === 1,
    notNeeded: Boolean(row.NotNeeded),
    resultLength: Number(row.ResultLength ?? 0),
    skippedBy: maybe(toId, row.SkippedBy),
  }));
}

/** As JSON, by the parent's id. */
export async function readParentResults(sql: Sql, id: string): Promise<Map<string, string>> {
  const rows = await sql.query(
    `SELECT d.DependsOnId, COALESCE(o.Result, d.ParentResult) AS Result ${edgesOf(sql)}
     WHERE d.DataTaskId = ${sql.dialect.id("@id")} AND COALESCE(o.Result, d.ParentResult) IS NOT NULL`,
    { id },
  );
  return new Map(rows.map((row) => [toId(row.DependsOnId), String(row.Result)]));
}
