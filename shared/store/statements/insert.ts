import type { Turn } from "../../processor/exclusive.js";
import { type Bookkeeping, toColumn } from "../bookkeeping.js";
import type { Sql } from "../sql.js";
import type { StopRequest } from "../states.js";
import type { Tuning } from "../tuning.js";
import type { Dependency } from "./read.js";

export interface NewTask {
  id: string;
  recordType: string;
  title?: string | null | undefined;
  parameters: string | null;
  priority: number;
  maxAttempts: number;
  runAt?: Date | undefined;
  traceParent?: string | null | undefined;
  workflowId?: string;
  name?: string;
  blocked?: boolean;
  skippedBy?: string | undefined;
  stopRequest?: StopRequest | null;
  partitions?: number | undefined;
  partitionOf?: string;
  partition?: string;
  bookkeeping?: Bookkeeping;
  tuning?: Tuning;
  turn?: Pick<Turn, "key" | "hash"> | undefined;
  runsWhen?: "failed" | "always" | undefined;
  scheduledFor?: Date | null | undefined;
  totalCount?: number | undefined;
}

export interface NewDependency extends Dependency {
  satisfied?: boolean;
}

/** Thousands of parents times thousands of children would be millions of edges. */
const MOST_PARENTS_BRIDGED = 10;

export const ENQUEUE_WITH_PARENTS = "EnqueueWithParents";

/** Keeps parents that complete meanwhile from being pruned, until this transaction ends. */
export async function holdOffPruning(sql: Sql): Promise<void> {
  const statement = sql.dialect.shareLock(ENQUEUE_WITH_PARENTS);
  if (statement) await sql.query(statement);
}

export function insertTasks(sql: Sql, tasks: readonly NewTask[]): Promise<void> {
  const { id, now, timeFromText } = sql.dialect;
  return sql.insert(sql.tables.tasks, tasks, (task, bind) => ({
    DataTaskId: id(bind(task.id)),
    CreatedAt: now,
    RecordType: bind(task.recordType),
    Title: bind(task.title),
    Parameters: bind(task.parameters),
    Priority: bind(task.priority),
    MaxAttempts: bind(task.maxAttempts),
    DueAt: task.runAt ? timeFromText(bind(task.runAt.toISOString())) : now,
    TraceParent: bind(task.traceParent),
    WorkflowId: id(bind(task.workflowId)),
    Name: bind(task.name),
    Blocked: task.blocked ? "1" : "0",
    SkippedBy: id(bind(task.skippedBy)),
    Wish: bind(task.stopRequest),
    Partitions: task.partitions === undefined ? "CAST(NULL AS int)" : bind(task.partitions),
    PartitionOf: id(bind(task.partitionOf)),
    PartitionRange: bind(task.partition),
    Basis: bind(toColumn(task.bookkeeping)),
    ExclusiveKey: bind(task.turn?.key),
    TurnHash: bind(task.turn?.hash),
    RunsWhen: bind(task.runsWhen),
    ScheduledFor: timeFromText(bind(task.scheduledFor?.toISOString())),
    Tuning: bind(toColumn(task.tuning)),
    TotalCount: task.totalCount === undefined ? "CAST(NULL AS bigint)" : bind(task.totalCount),
  }));
}

export function insertDependencies(sql: Sql, dependencies: readonly NewDependency[]): Promise<void> {
  return sql.insert(sql.tables.dependencies, dependencies, (dependency, bind) => ({
    DataTaskId: sql.dialect.id(bind(dependency.taskId)),
    DependsOnId: sql.dialect.id(bind(dependency.dependsOnId)),
    Satisfied: dependency.satisfied ? "1" : "0",
  }));
}

export function recordChanges(sql: Sql, ids: readonly string[]): Promise<void> {
  return sql.insert(sql.tables.changes, ids, (id, bind) => ({ DataTaskId: sql.dialect.id(bind(id)) }));
}

/** Has a task that has not begun wait for just these, which have not completed. Call it in a transaction. */
export async function replaceDependencies(sql: Sql, id: string, parentIds: readonly string[]): Promise<void> {
  const { dialect, tables } = sql;
  const own = `DataTaskId = ${dialect.id("@id")}`;
  await sql.batch(
    [
      `${dialect.updateBySeek(tables.tasks, "Blocked = @blocked, SkippedBy = NULL")} WHERE ${own}`,
      `${dialect.deleteBySeek(tables.dependencies)} WHERE ${own}`,
    ],
    { id, blocked: parentIds.length > 0 },
  );
  await insertDependencies(
    sql,
    parentIds.map((dependsOnId) => ({ taskId: id, dependsOnId })),
  );
  await recordChanges(sql, [id]);
}

/** Ties the children of a task that is about to be removed to its parents, by edges that only keep their order. */
export async function bridgeOver(sql: Sql, id: string): Promise<void> {
  const { dialect, tables } = sql;
  await sql.query(
    `INSERT INTO ${tables.dependencies} (DataTaskId, DependsOnId, Satisfied, OnlyOrders)
     SELECT below.DataTaskId, above.DependsOnId, 1, 1 FROM ${tables.dependencies} below ${dialect.seek}
       CROSS JOIN (SELECT DependsOnId FROM ${tables.dependencies} ${dialect.seek} WHERE DataTaskId = ${dialect.id("@id")}
         ORDER BY DependsOnId DESC ${dialect.firstRows(MOST_PARENTS_BRIDGED)}) above
     WHERE below.DependsOnId = ${dialect.id("@id")} AND NOT EXISTS (
       SELECT 1 FROM ${tables.dependencies} d ${dialect.seek} WHERE d.DataTaskId = below.DataTaskId AND d.DependsOnId = above.DependsOnId)`,
    { id },
  );
}
