import { hasWorkLeft } from "../conditions.js";
import { type Scheduled, tickNameOf } from "../runtime.js";
import type { Sql } from "../sql.js";
import { maybe, toDate, toId } from "../task.js";

/* The runs of a processor's schedule are its tasks that have a tick. Those of a workflow's are all of that name. */

export interface EndedRun {
  id: string;
  state: "completed" | "failed" | "cancelled";
  createdAt: Date;
}

type Named = Pick<Scheduled, "kind" | "name">;

const OF_A_TICK = "RecordType = @name AND ScheduledFor IS NOT NULL AND PartitionOf IS NULL AND WorkflowId IS NULL";

function hasMember({ dialect }: Sql, table: string, condition = "1 = 1"): string {
  return `EXISTS (SELECT 1 FROM ${table} m ${dialect.noWait}
    WHERE m.WorkflowId = w.WorkflowId AND m.WorkflowId IS NOT NULL AND ${condition})`;
}

async function readNewest(sql: Sql, select: string, values: object, limit: number): Promise<EndedRun[]> {
  const rows = await sql.query(`${select} ORDER BY CreatedAt DESC ${sql.dialect.firstRows(limit)}`, { ...values });
  return rows.map((row) => ({
    id: toId(row.Id),
    state: row.Outcome as EndedRun["state"],
    createdAt: toDate(row.CreatedAt),
  }));
}

export async function readLastSuccess(sql: Sql, { kind, name }: Named): Promise<EndedRun | undefined> {
  const { dialect, tables } = sql;
  const select =
    kind === "processor"
      ? `SELECT DataTaskId AS Id, 'completed' AS Outcome, CreatedAt FROM ${tables.outcomes} ${dialect.noWait} WHERE ${OF_A_TICK}`
      : `SELECT WorkflowId AS Id, 'completed' AS Outcome, CreatedAt FROM ${tables.workflows} w ${dialect.noWait}
         WHERE Name = @name AND NOT ${hasMember(sql, tables.tasks)} AND ${hasMember(sql, tables.outcomes)}`;
  return (await readNewest(sql, select, { name }, 1))[0];
}

/** The runs after `since` that have failed or were cancelled, newest first. */
export function readStoppedRuns(sql: Sql, { kind, name }: Named, since: Date, limit: number): Promise<EndedRun[]> {
  const { dialect, tables } = sql;
  const isLater = `CreatedAt > ${dialect.timeFromText("@since")}`;
  const hasFailure = hasMember(sql, tables.tasks, "m.Standing = 'failed'");
  const select =
    kind === "processor"
      ? `SELECT DataTaskId AS Id, Standing AS Outcome, CreatedAt FROM ${tables.tasks} ${dialect.noWait}
         WHERE ${OF_A_TICK} AND ${isLater} AND Standing IN ('failed', 'cancelled')`
      : `SELECT WorkflowId AS Id, CASE WHEN ${hasFailure} THEN 'failed' ELSE 'cancelled' END AS Outcome, CreatedAt
         FROM ${tables.workflows} w ${dialect.noWait}
         WHERE Name = @name AND ${isLater} AND ${hasMember(sql, tables.tasks)}
           AND NOT ${hasMember(sql, tables.tasks, hasWorkLeft(sql, "m"))}`;
  return readNewest(sql, select, { name, since: since.toISOString() }, limit);
}

/** Before outcomes are pruned. Without it, the failures from before those runs would seem to be the latest. */
export async function rememberSuccesses(sql: Sql, ids: readonly string[]): Promise<void> {
  const { dialect, tables } = sql;
  const rows = await sql.forIds(
    ids,
    (list) => `
      SELECT o.RecordType, w.Name, MAX(COALESCE(w.CreatedAt, o.CreatedAt)) AS CreatedAt FROM ${tables.outcomes} o ${dialect.seek}
        LEFT JOIN ${tables.workflows} w ${dialect.noWait} ON w.WorkflowId = o.WorkflowId
      WHERE o.DataTaskId IN (${list}) AND o.PartitionOf IS NULL
        AND (w.Name IS NOT NULL OR (o.WorkflowId IS NULL AND o.ScheduledFor IS NOT NULL))
      GROUP BY o.RecordType, w.Name`,
  );
  const at = dialect.timeFromText("@at");
  for (const row of rows) {
    const workflow = maybe(String, row.Name);
    const name = tickNameOf({ kind: workflow ? "workflow" : "processor", name: workflow ?? String(row.RecordType) });
    await sql.query(
      `UPDATE ${tables.ticks} SET SucceededAt = ${at} WHERE Name = @name AND (SucceededAt IS NULL OR SucceededAt < ${at})`,
      { name, at: toDate(row.CreatedAt).toISOString() },
    );
  }
}
