import { getOrAdd } from "../../basics/collections.js";
import type { Values } from "../../database/driver.js";
import type { Sql } from "../sql.js";
import { maybe, toId } from "../task.js";

export type InTransaction = (work: () => Promise<void>) => Promise<void>;

/** Each stage is a round trip. Below this many, the rest of the workflow is read at once. */
const MOST_STAGES_WALKED = 8;

/** True if the task with this id, joined as `alias`, has failed, was cancelled, or is gone without completing. */
function isBroken({ dialect, tables }: Sql, alias: string, id: string): string {
  return `CASE
    WHEN ${alias}.DataTaskId IS NULL THEN
      CASE WHEN EXISTS (SELECT 1 FROM ${tables.outcomes} o ${dialect.seek} WHERE o.DataTaskId = ${id}) THEN 0 ELSE 1 END
    WHEN ${alias}.Wish = 'cancel' OR ${alias}.Attempts >= ${alias}.MaxAttempts OR ${alias}.Halted = 1 THEN 1
    ELSE 0 END`;
}

/** Without those of handlers, which are never skipped. */
function edgesWithEnds({ dialect, tables }: Sql): string {
  return `${tables.dependencies} d ${dialect.skipLocked}
    JOIN ${tables.tasks} child ${dialect.seek} ON child.DataTaskId = d.DataTaskId AND child.RunsWhen IS NULL
    LEFT JOIN ${tables.tasks} parent ${dialect.seek} ON parent.DataTaskId = d.DependsOnId`;
}

/**
 * The tasks, on an edge of a changed task, that should be skipped and are not, or the other way round. Also those
 * whose cause may no longer reach them, because it or a task in between is gone.
 * @param changed a query for the ids of the changed tasks.
 */
export async function selectStaleSkips(sql: Sql, changed: string, values: Values): Promise<string[]> {
  const staleAt = (end: string) => `
    SELECT d.DataTaskId FROM ${edgesWithEnds(sql)}
      LEFT JOIN ${sql.tables.tasks} cause ${sql.dialect.seek} ON cause.DataTaskId = child.SkippedBy
    WHERE d.${end} IN (${changed}) AND (
      (child.SkippedBy IS NULL AND d.Satisfied = 0
        AND (parent.SkippedBy IS NOT NULL OR ${isBroken(sql, "parent", "d.DependsOnId")} = 1))
      OR (child.SkippedBy IS NOT NULL AND ${isBroken(sql, "cause", "child.SkippedBy")} = 0)
      OR (child.SkippedBy <> d.DependsOnId AND d.Satisfied = 0
        AND (parent.DataTaskId IS NULL OR (cause.DataTaskId IS NULL AND parent.SkippedBy IS NULL))))`;
  const rows = await sql.query(`${staleAt("DependsOnId")}\nUNION${staleAt("DataTaskId")}`, values);
  return rows.map((row) => toId(row.DataTaskId));
}

/**
 * Derives SkippedBy again for these tasks and all below them. True if it wrote any, in which case its picture may
 * already be out of date.
 */
export async function rewriteSkips(sql: Sql, stale: readonly string[], inTransaction: InTransaction): Promise<boolean> {
  const affected = await withAllBelow(sql, stale);
  const edges = await sql.forIds(
    [...affected],
    (list) => `
      SELECT d.DataTaskId, d.DependsOnId, child.SkippedBy, parent.SkippedBy AS ParentSkippedBy,
        ${isBroken(sql, "parent", "d.DependsOnId")} AS ParentBroken
      FROM ${edgesWithEnds(sql)} WHERE d.DataTaskId IN (${list}) AND d.Satisfied = 0 AND child.Blocked = 1`,
  );
  const stored = new Map<string, string | null>();
  const children = new Map<string, string[]>();
  const firstHit = new Map<string, string[]>();
  for (const edge of edges) {
    const [child, parent] = [toId(edge.DataTaskId), toId(edge.DependsOnId)];
    stored.set(child, maybe(toId, edge.SkippedBy));
    getOrAdd(children, parent, () => []).push(child);
    if (edge.ParentBroken === 1) getOrAdd(firstHit, parent, () => []).push(child);
    // A parent outside the picture keeps its cause. If that is out of date, its own change brings these tasks back here.
    if (edge.ParentSkippedBy && !affected.has(parent))
      getOrAdd(firstHit, toId(edge.ParentSkippedBy), () => []).push(child);
  }
  const causes = spread(firstHit, children);
  const wrongByCause = new Map<string | null, string[]>();
  for (const [id, storedCause] of stored) {
    const cause = causes.get(id) ?? null;
    if (cause !== storedCause) getOrAdd(wrongByCause, cause, () => []).push(id);
  }
  if (wrongByCause.size === 0) return false;
  const update = sql.dialect.updateBySeek(sql.tables.tasks, `SkippedBy = ${sql.dialect.id("@cause")}`);
  await inTransaction(async () => {
    for (const [cause, ids] of wrongByCause) {
      await sql.forIds(ids, (list) => `${update} WHERE DataTaskId IN (${list}) AND Blocked = 1`, { cause });
    }
  });
  return true;
}

async function withAllBelow(sql: Sql, top: readonly string[]): Promise<Set<string>> {
  const { dialect, tables } = sql;
  const children = (list: string) => `
    SELECT DataTaskId FROM ${tables.dependencies} ${dialect.skipLocked} WHERE DependsOnId IN (${list}) AND Satisfied = 0`;
  const blockedBeside = (list: string) => `
    SELECT DataTaskId FROM ${tables.tasks} ${dialect.skipLocked}
    WHERE Blocked = 1 AND WorkflowId IS NOT NULL AND WorkflowId IN (SELECT WorkflowId FROM ${tables.tasks} ${dialect.seek} WHERE DataTaskId IN (${list}))`;
  const found = new Set(top);
  for (let stage = 0, latest = [...found]; latest.length > 0; stage++) {
    const rows = await sql.forIds(latest, (list) =>
      stage < MOST_STAGES_WALKED ? children(list) : `${children(list)}\nUNION${blockedBeside(list)}`,
    );
    latest = [...new Set(rows.map((row) => toId(row.DataTaskId)))].filter((id) => !found.has(id));
    for (const id of latest) found.add(id);
  }
  return found;
}

/** For each task below a broken one, the oldest such ancestor. A fixed choice, so that two passes agree. */
function spread(firstHit: Map<string, string[]>, children: Map<string, string[]>): Map<string, string> {
  const causes = new Map<string, string>();
  for (const cause of [...firstHit.keys()].sort()) {
    const reached = [...(firstHit.get(cause) ?? [])];
    for (const id of reached) {
      if (causes.has(id)) continue;
      causes.set(id, cause);
      for (const child of children.get(id) ?? []) reached.push(child);
    }
  }
  return causes;
}
