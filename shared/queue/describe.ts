import { groupBy } from "../basics/collections.js";
import type { Pool } from "../processor/types.js";
import { commandOf } from "../store/command-tasks.js";
import { countedOfWhole } from "../store/counted.js";
import type { Runtime } from "../store/runtime.js";
import { claimedRecordTypes } from "../store/statements/census.js";
import { readHeartbeat } from "../store/statements/heartbeat.js";
import { readDependencies, readTasks } from "../store/statements/read.js";
import { readHolders } from "../store/statements/turns.js";
import type { StoredUndo } from "../store/statements/undos.js";
import { readUndos } from "../store/statements/undos.js";
import { noTasks, stateOf } from "../store/states.js";
import type { Counts, StoredTask } from "../store/task.js";
import { hasStopped } from "../store/task.js";
import { type Circumstances, reasonFor } from "./reasons.js";
import { summaryOf } from "./summary.js";
import { CONTROLS, type TaskView } from "./view.js";

/** Turns stored tasks into views, with a fixed number of look-ups for any number of tasks. */
export async function describeTasks(runtime: Runtime, tasks: readonly StoredTask[]): Promise<TaskView[]> {
  const { store, registry } = runtime;
  const { pollingIntervalMilliseconds, unhealthyThreshold } = runtime.settings;
  const idsWhere = (test: (task: StoredTask) => unknown) => tasks.filter(test).map(({ id }) => id);
  const wholes = idsWhere((task) => task.partitions !== null && task.standing !== "completed");
  const blocked = idsWhere(({ standing }) => standing === "waiting");
  const partitions = await store.run(readTasks, wholes, "PartitionOf", "outline");
  const partitionsOf = groupBy(partitions, ({ partitionOf }) => partitionOf);
  const unmetOf = groupBy(await store.run(readDependencies, blocked, "unmet"), ({ taskId }) => taskId);
  const known = new Map([...tasks, ...partitions].map((task) => [task.id, task]));
  const mentioned = tasks.flatMap((task) => task.skippedBy ?? unmetOf.get(task.id)?.[0]?.dependsOnId ?? []);
  const missing = [...new Set(mentioned)].filter((id) => !known.has(id));
  for (const task of await store.run(readTasks, missing, "DataTaskId", "outline")) known.set(task.id, task);
  const mayBeDue = tasks.some(({ standing, locked }) => (standing === "queued" && !locked) || standing === "split");
  const heartbeat = mayBeDue ? await store.run(readHeartbeat) : undefined;
  const drainIsLate = (heartbeat?.overdueMilliseconds ?? Infinity) > pollingIntervalMilliseconds * unhealthyThreshold;
  const turnHashes = [...tasks, ...partitions].flatMap(
    (task) => (task.standing === "queued" && !task.locked && task.turnHash) || [],
  );
  const holders = await store.run(readHolders, [...new Set(turnHashes)]);
  const undos = await store.run(
    readUndos,
    idsWhere(({ partitionOf, startedAt }) => startedAt && !partitionOf),
  );
  const claimed = mayBeDue ? await store.run(claimedRecordTypes) : [];
  const poolOf = (recordType: string) => registry.find(recordType)?.processor.pool?.name;
  const isFull = (pool: Pool) => claimed.filter((recordType) => poolOf(recordType) === pool.name).length >= pool.limit;

  return tasks.map((task) => {
    const parts = partitionsOf.get(task.id) ?? [];
    const pool = registry.find(task.recordType)?.processor.pool;
    const unmet = (unmetOf.get(task.id) ?? []).map(({ dependsOnId: id }) => ({ id, task: known.get(id) }));
    const undo = undos.find(({ id }) => id === task.id);
    const view = toView(task, {
      parts,
      running: task.locked || parts.some(({ locked }) => locked),
      knownType: registry.find(task.recordType) !== undefined,
      mayBeKnownElsewhere: registry.isPartial,
      fullPool: pool && isFull(pool) ? pool : undefined,
      heldBy: heartbeat?.heldBy ?? null,
      drainIsLate,
      isDraining: claimed.some((recordType) => !commandOf(recordType)),
      nextDrainAt: heartbeat?.expectedBy ?? null,
      turnHeldBy: holders.get(task.turnHash ?? ""),
      unmet: unmet.filter(({ task }) => task?.standing !== "completed"),
      cause: task.skippedBy ? known.get(task.skippedBy) : undefined,
    });
    return undo ? withUndo(view, undo, [task, ...parts], runtime.settings.undoRetentionDays) : view;
  });
}

const DAY_MILLISECONDS = 86_400_000;

function withUndo(view: TaskView, undo: StoredUndo, tasks: StoredTask[], days = undo.retentionDays): TaskView {
  const { standing, expired, rows, bytes, undoTaskId } = undo;
  const isLeft = !expired && (standing === "kept" || standing === "undoing");
  const restedAt = view.finishedAt ? Date.parse(view.finishedAt) : Number(tasks[0]?.readAt);
  const fate = {
    kept: null,
    undoing: "is undoing it",
    undone: "has undone it",
    conflicted: "has undone it, but for some conflicts",
  }[standing];
  return {
    ...view,
    reason: fate ? `Task ${undoTaskId} ${fate}.` : view.reason,
    controls: isLeft && tasks.every(hasStopped) ? [...view.controls, "undo"] : view.controls,
    undo: isLeft ? { rows, bytes, until: new Date(restedAt + days * DAY_MILLISECONDS).toISOString() } : null,
    undoTaskId,
  };
}

/** A whole that has split shows the sums of its partitions. */
function progressOf(task: StoredTask, parts: StoredTask[]) {
  const counted = parts.length > 0 ? parts : [task];
  const sum = (name: keyof Counts | "totalCount") => counted.reduce((total, part) => total + (part[name] ?? 0), 0);
  const totals = counted.filter(({ totalCount }) => totalCount !== null).length;
  const latest = Math.max(...counted.map(({ checkpointAt }) => checkpointAt?.getTime() ?? 0));
  return {
    readCount: sum("readCount"),
    completedCount: sum("completedCount"),
    rejectedCount: sum("rejectedCount"),
    droppedCount: sum("droppedCount"),
    // Partitions are of about one size, so those with no total yet are taken to be like the others.
    totalCount: totals > 0 ? Math.round((sum("totalCount") * counted.length) / totals) : null,
    checkpointAt: latest ? new Date(latest).toISOString() : null,
  };
}

function statesOf(parts: StoredTask[]): TaskView["partitionStates"] {
  if (parts.length === 0) return null;
  const counts = noTasks();
  for (const { standing, locked } of parts) counts[stateOf(standing, locked)]++;
  return counts;
}

/** The library also lets a script ask for what already holds, which is of no use to a person. */
function usefulControls({ standing, stopRequest, partitionOf }: StoredTask, parts: StoredTask[]): TaskView["controls"] {
  const othersGoOn = standing === "failed" && parts.some((part) => ["queued", "paused"].includes(part.standing));
  const useful = {
    pause: !stopRequest && (["waiting", "queued", "split"].includes(standing) || othersGoOn),
    resume: stopRequest === "pause" && (standing === "paused" || othersGoOn),
    cancel: standing !== "completed" && standing !== "cancelled",
    retry: standing === "failed" || standing === "cancelled",
    remove: !partitionOf,
    tune: !partitionOf && standing !== "completed",
    undo: false,
  };
  return CONTROLS.filter((control) => useful[control]);
}

/** A failure's own records follow the rejected ones in one list. */
function headingOf(listed: string, rejectedCount: number, ofFailure: string | undefined): string {
  if (!ofFailure) return listed;
  return rejectedCount === 0 ? ofFailure : `${listed}, then ${ofFailure.toLowerCase()}`;
}

function toView(task: StoredTask, around: Circumstances): TaskView {
  const { parts } = around;
  const {
    maxTotalRecordsPerSecond = null,
    batchSize = null,
    maxRejected = null,
    maxChanged = null,
    priorityAsEnqueued,
  } = task.tuning;
  const { checkpointAt, ...counts } = progressOf(task, parts);
  const failedPartition = task.standing === "failed" ? around.cause : undefined;
  const error = failedPartition?.lastError ?? task.lastError;
  const counted = parts.length > 0 ? countedOfWhole(parts) : task.counted;
  const isCompleted = task.standing === "completed";
  // The list of rejected records has these too.
  const { overflow = [], overflowHeading } = (failedPartition ?? task).bookkeeping;
  const rejectedCount = counts.rejectedCount + (overflowHeading ? 0 : overflow.length);
  const listed = counted.words?.listed ?? "Rejected records";
  return {
    id: task.id,
    recordType: task.recordType,
    title: task.title ?? (task.exclusiveKey ? `${task.recordType} for ${task.exclusiveKey}` : task.recordType),
    state: stateOf(task.standing, around.running),
    summary: summaryOf({ ...counts, rejectedCount }, counted, isCompleted),
    reason: reasonFor(task, around),
    controls: usefulControls(task, parts),
    parameters: parseStored(task.parameters),
    result: parseStored(task.result),
    undo: null,
    undoTaskId: null,
    exclusiveKey: task.exclusiveKey,
    priority: task.priority,
    tuning: {
      maxTotalRecordsPerSecond,
      batchSize,
      maxRejected,
      maxChanged,
      priority: priorityAsEnqueued === undefined ? null : task.priority,
    },
    attempts: failedPartition?.attempts ?? task.attempts,
    maxAttempts: task.maxAttempts,
    crashes: task.crashes,
    ...counts,
    rejectedHeading: headingOf(listed, counts.rejectedCount, overflow.length > 0 ? overflowHeading : undefined),
    cursor: task.cursor,
    replacedCursor: task.bookkeeping.replacedCursor ?? null,
    lastError: error && { ...error, at: error.at.toISOString() },
    owner: (task.locked && task.owner?.split("/")[0]) || null,
    workflowId: task.workflowId,
    name: task.name,
    partitions: task.partitions,
    partitionOf: task.partitionOf,
    partition: parseStored(task.partition),
    partitionStates: statesOf(parts),
    createdAt: task.createdAt.toJSON(),
    startedAt: task.startedAt?.toJSON() ?? null,
    dueAt: task.dueAt?.toJSON() ?? null,
    checkpointAt,
    finishedAt: (!around.running && (failedPartition ?? task).finishedAt?.toJSON()) || null,
  };
}

/** One row edited by hand must not make a whole list unreadable. */
function parseStored(json: string | null): unknown {
  try {
    return JSON.parse(json ?? "null");
  } catch {
    return json;
  }
}
