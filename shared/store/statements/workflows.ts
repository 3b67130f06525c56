import type { Sql } from "../sql.js";
import { type Standing, stateOf, type TaskState } from "../states.js";
import { maybe, toDate, toId } from "../task.js";
import { type ListPosition, TOP } from "./list.js";

export interface StoredWorkflow extends ListPosition {
  name: string | null;
  startedAt: Date;
}

export function insertWorkflows(
  sql: Sql,
  workflows: readonly { id: string; name: string | undefined }[],
): Promise<void> {
  return sql.insert(sql.tables.workflows, workflows, ({ id, name }, bind) => ({
    WorkflowId: sql.dialect.id(bind(id)),
    Name: bind(name),
    CreatedAt: sql.dialect.now,
  }));
}

export async function readWorkflowName(sql: Sql, id: string): Promise<string | null> {
  const { dialect, tables } = sql;
  const [row] = await sql.query(
    `SELECT Name FROM ${tables.workflows} ${dialect.seek} WHERE WorkflowId = ${dialect.id("@id")}`,
    { id },
  );
  return maybe(String, row?.Name);
}

/** Newest first. One may have no task left. */
export async function listWorkflowRows(
  sql: Sql,
  name: string | undefined,
  after: ListPosition | undefined,
  limit: number,
): Promise<StoredWorkflow[]> {
  const { dialect, tables } = sql;
  const createdAt = dialect.timeFromText("@createdAt");
  const rows = await sql.query(
    `SELECT WorkflowId, Name, ${dialect.instant("CreatedAt")} AS CreatedTime, ${dialect.timeToText("CreatedAt")} AS CreatedText
     FROM ${tables.workflows} ${dialect.skipLocked}
     WHERE CreatedAt <= ${createdAt} AND (CreatedAt < ${createdAt} OR WorkflowId < ${dialect.id("@id")})
       AND (@name IS NULL OR ${dialect.foldCase("Name")} = ${dialect.foldCase("@name")})
     ORDER BY CreatedAt DESC, WorkflowId DESC ${dialect.firstRows(limit)}`,
    { name, createdAt: (after ?? TOP).createdAt, id: (after ?? TOP).id },
  );
  return rows.map((row) => ({
    id: toId(row.WorkflowId),
    name: maybe(String, row.Name),
    createdAt: String(row.CreatedText),
    startedAt: toDate(row.CreatedTime),
  }));
}

/** How many tasks each of these workflows has in each state. A task may be counted twice as it completes. */
export async function countMembers(
  sql: Sql,
  ids: readonly string[],
): Promise<{ id: string; state: TaskState; count: number }[]> {
  const { dialect, tables } = sql;
  const rows = await sql.forIds(
    ids,
    (list) => `
      SELECT WorkflowId, Standing, Running, COUNT(*) AS Tasks FROM (
        SELECT t.WorkflowId, t.Standing, CASE WHEN t.Owner IS NULL AND t.Partitions IS NULL THEN 0
          WHEN ${dialect.isLocked("t.DataTaskId")} THEN 1
          WHEN EXISTS (SELECT 1 FROM ${tables.tasks} p ${dialect.noWait}
            WHERE p.PartitionOf = t.DataTaskId AND p.PartitionOf IS NOT NULL AND p.Owner IS NOT NULL AND ${dialect.isLocked("p.DataTaskId")}) THEN 1
          ELSE 0 END AS Running
        FROM ${tables.tasks} t ${dialect.noWait} WHERE t.WorkflowId IN (${list}) AND t.WorkflowId IS NOT NULL
        UNION ALL
        SELECT WorkflowId, 'completed', 0 FROM ${tables.outcomes} ${dialect.noWait}
        WHERE WorkflowId IN (${list}) AND WorkflowId IS NOT NULL) members
      GROUP BY WorkflowId, Standing, Running`,
  );
  return rows.map((row) => ({
    id: toId(row.WorkflowId),
    state: stateOf(row.Standing as Standing, row.Running === 1),
    count: Number(row.Tasks),
  }));
}

const FORGOTTEN_AT_ONCE = 2000;

export async function forgetEmptyWorkflows(sql: Sql, retentionDays: number): Promise<void> {
  const { dialect, tables } = sql;
  const hasNone = (table: string) =>
    `NOT EXISTS (SELECT 1 FROM ${table} m ${dialect.noWait} WHERE m.WorkflowId = w.WorkflowId AND m.WorkflowId IS NOT NULL)`;
  // A task that completes meanwhile may be seen in neither table, so those that were empty are looked at again.
  const emptyAmong = (condition: string) => `
    SELECT w.WorkflowId FROM ${tables.workflows} w ${dialect.skipLocked}
    WHERE ${condition} AND ${hasNone(tables.tasks)} AND ${hasNone(tables.outcomes)}`;
  const old = `${emptyAmong(`w.CreatedAt <= ${dialect.daysAgo("@retentionDays")}`)}
    ORDER BY w.CreatedAt ${dialect.firstRows(FORGOTTEN_AT_ONCE)}`;
  await sql.forIds(
    (await sql.query(old, { retentionDays })).map((row) => toId(row.WorkflowId)),
    (list) =>
      `${dialect.deleteBySeek(tables.workflows)} WHERE WorkflowId IN (${emptyAmong(`w.WorkflowId IN (${list})`)})`,
  );
}
