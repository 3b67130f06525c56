import type { Sql } from "../sql.js";
import type { TaskState } from "../states.js";
import { toId } from "../task.js";

/** A place in the list, which runs from the newest task to the oldest. */
export interface ListPosition {
  createdAt: string;
  id: string;
}

export interface ListFilter {
  state?: TaskState | undefined;
  recordType?: string | undefined;
  search?: string | undefined;
  after?: ListPosition | undefined;
  limit: number;
}

/** Before every task, so that the first page is the same index seek as any other. */
export const TOP: ListPosition = { createdAt: "9999-12-31T23:59:59.999Z", id: "ffffffff-ffff-ffff-ffff-ffffffffffff" };

export async function listTasks(sql: Sql, filter: ListFilter): Promise<ListPosition[]> {
  const { recordType, search, after = TOP } = filter;
  const ids = /^[\da-f-]+$/i.test(search ?? "") ? ["DataTaskId", "WorkflowId"] : [];
  const searched = ["Title", "RecordType", "Name", ...ids.map((id) => `CAST(${id} AS nvarchar(36))`)];
  const found = search === undefined ? undefined : sql.dialect.anyHas(searched, search);
  const rows = await sql.query(statementFor(sql, filter, found?.condition), {
    recordType,
    search: found?.search,
    ...after,
  });
  return rows.map((row) => ({ createdAt: String(row.CreatedText), id: toId(row.DataTaskId) }));
}

/** One whole statement for each kind of list. `census.ts` explains the test for a live claim. */
function statementFor(
  { dialect, tables }: Sql,
  { state, recordType, limit }: ListFilter,
  found: string | undefined,
): string {
  const { foldCase, noWait } = dialect;
  const createdAt = dialect.timeFromText("@createdAt");
  const id = dialect.id("@id");
  const createdText = dialect.timeToText("CreatedAt");
  const firstRows = dialect.firstRows(limit);
  const ofType = recordType !== undefined && `${foldCase("RecordType")} = ${foldCase("@recordType")}`;
  const wanted = [ofType, found && `(${found})`].filter(Boolean).join("\nAND ") || "1 = 1";
  switch (state) {
    case undefined:
      // UNION, because a task that completes meanwhile can be seen in both tables.
      return `
        SELECT ${createdText} AS CreatedText, DataTaskId FROM (
          SELECT CreatedAt, DataTaskId FROM (
            SELECT CreatedAt, DataTaskId FROM ${tables.tasks} t ${noWait}
            WHERE CreatedAt <= ${createdAt} AND (CreatedAt < ${createdAt} OR DataTaskId < ${id})
              AND ${wanted} AND ${dialect.isCommitted("t")}
            ORDER BY CreatedAt DESC, DataTaskId DESC ${firstRows}) live
          UNION
          SELECT CreatedAt, DataTaskId FROM (
            SELECT CreatedAt, DataTaskId FROM ${tables.outcomes} ${noWait}
            WHERE CreatedAt <= ${createdAt} AND (CreatedAt < ${createdAt} OR DataTaskId < ${id})
              AND ${wanted}
            ORDER BY CreatedAt DESC, DataTaskId DESC ${firstRows}) completed) listed
        ORDER BY CreatedAt DESC, DataTaskId DESC ${firstRows}`;
    case "completed":
      return `
        SELECT ${createdText} AS CreatedText, DataTaskId FROM ${tables.outcomes} ${noWait}
        WHERE CreatedAt <= ${createdAt} AND (CreatedAt < ${createdAt} OR DataTaskId < ${id})
          AND ${wanted}
        ORDER BY CreatedAt DESC, DataTaskId DESC ${firstRows}`;
    case "running":
      return `
        WITH claimed AS (
          SELECT r.DataTaskId, COALESCE(r.PartitionOf, r.DataTaskId) AS WholeId FROM ${tables.tasks} r ${noWait}
          WHERE CASE WHEN r.Owner IS NULL THEN 0 WHEN ${dialect.isLocked("r.DataTaskId")} THEN 1 END = 1
            AND r.Owner IS NOT NULL)
        SELECT ${createdText} AS CreatedText, DataTaskId FROM ${tables.tasks} t ${noWait}
        WHERE DataTaskId IN (SELECT DataTaskId FROM claimed UNION ALL SELECT WholeId FROM claimed)
          AND CreatedAt <= ${createdAt} AND (CreatedAt < ${createdAt} OR DataTaskId < ${id})
          AND ${wanted} AND ${dialect.isCommitted("t")}
        ORDER BY CreatedAt DESC, DataTaskId DESC ${firstRows}`;
    default: {
      // Written out and not bound, so that a rare state and a common one each get a plan of their own.
      const standings = state === "queued" ? "'queued', 'split'" : `'${state}'`;
      return `
        WITH claimed AS (
          SELECT r.DataTaskId, COALESCE(r.PartitionOf, r.DataTaskId) AS WholeId FROM ${tables.tasks} r ${noWait}
          WHERE CASE WHEN r.Owner IS NULL THEN 0 WHEN ${dialect.isLocked("r.DataTaskId")} THEN 1 END = 1
            AND r.Owner IS NOT NULL)
        SELECT ${createdText} AS CreatedText, DataTaskId FROM ${tables.tasks} t ${noWait}
        WHERE Standing IN (${standings})
          AND DataTaskId NOT IN (SELECT DataTaskId FROM claimed UNION ALL SELECT WholeId FROM claimed)
          AND CreatedAt <= ${createdAt} AND (CreatedAt < ${createdAt} OR DataTaskId < ${id})
          AND ${wanted} AND ${dialect.isCommitted("t")}
        ORDER BY CreatedAt DESC, DataTaskId DESC ${firstRows}`;
    }
  }
}
