import { invalid, parseRequest, SpillwayError } from "../basics/errors.js";
import type { Runtime } from "../store/runtime.js";
import type { Sql } from "../store/sql.js";
import { applyControl, type Control, cancelPartitions, clearProgress, retryFrom } from "../store/statements/control.js";
import { forgetTasks } from "../store/statements/forget.js";
import { recordEvent, trimHistory } from "../store/statements/history.js";
import { bridgeOver, recordChanges } from "../store/statements/insert.js";
import { deleteSomeDiscarded } from "../store/statements/kept-rows.js";
import { readTasks } from "../store/statements/read.js";
import { countOnWhole, deleteSomeRejections, readLastRejectionId } from "../store/statements/rejections.js";
import { readUndo, readUndos } from "../store/statements/undos.js";
import { TRANSITIONS } from "../store/states.js";
import type { StoredTask } from "../store/task.js";
import { findTask, getTask, getWorkflow, notFound } from "./lookups.js";
import { noteRemoval } from "./migrations/line-up.js";
import { retryOptions, taskId } from "./requests.js";
import type { RetryOptions } from "./retry.js";
import { checkpointOf, consentOf, isRetryable, refuseStartingOver, requireSafeRetry, saveConsent } from "./retry.js";
import { releaseFromUndo } from "./undo.js";
import type { TaskView, WorkflowView } from "./view.js";

export async function control(
  runtime: Runtime,
  control: Control,
  id: string,
  given: RetryOptions = {},
): Promise<TaskView | WorkflowView> {
  const options = parseRequest(retryOptions, given);
  const task = await findTask(runtime, id);
  if (task) return controlTask(runtime, control, task, options);
  const members = await requireMembers(runtime, id);
  const ofOneTask = (["cursor", "acceptChange"] as const).find(
    (name) => ![undefined, false].includes(options[name] as boolean),
  );
  if (ofOneTask) throw invalid(ofOneTask, "It belongs to one task, not to a workflow");
  const unfinished = members.filter(({ standing }) => standing !== "completed");
  const retried = control === "retry" ? unfinished.filter(isRetryable) : [];
  await requireSafeRetry(runtime, retried, options);
  const applied = await runtime.store.transactOnce(async (sql) => {
    await releaseFromUndo(sql, retried, false);
    if (
      !(await applyControl(
        sql,
        unfinished.map(({ id }) => id),
        control,
        "workflow",
      ))
    )
      return false;
    for (const member of retried) await saveConsent(sql, member, options);
    return true;
  });
  if (applied) await afterwards(runtime, control, `workflow ${id}`);
  const view = await getWorkflow(runtime, id);
  if (!view) throw notFound("workflow", id);
  if (applied) return view;
  throw new SpillwayError("conflict", `The workflow is ${view.state}, and has no task to ${control}.`);
}

/** In the order of their ids, so that two controls lock them alike. */
async function requireMembers({ store }: Runtime, id: string): Promise<StoredTask[]> {
  const parsed = taskId.safeParse(id);
  const members = parsed.success ? await store.run(readTasks, [parsed.data], "WorkflowId", "outline") : [];
  if (members.length === 0) throw notFound("task or workflow", id);
  return members.sort((a, b) => (a.id < b.id ? -1 : 1));
}

async function controlTask(runtime: Runtime, control: Control, task: StoredTask, options: RetryOptions) {
  const { id, partitions, partitionOf } = task;
  const { cursor } = options;
  if (typeof cursor === "string" && partitions !== null) {
    throw invalid("cursor", "Each partition has its own cursor. Retry one of them, or the whole from the beginning");
  }
  const isRetried = control === "retry" && isRetryable(task);
  const isUndone = isRetried && cursor === null && (await runtime.store.run(readUndo, id))?.standing === "undone";
  if (isRetried) await requireSafeRetry(runtime, [task], options, isUndone);
  const applied = await runtime.store.transactOnce(async (sql) => {
    if (isRetried) await releaseFromUndo(sql, [task], cursor === null);
    const applied = await (cursor === undefined
      ? applyControl(sql, [id], control, "task")
      : restart(runtime, sql, task, { ...options, cursor }, isUndone));
    if (applied && control === "retry" && cursor === undefined) await saveConsent(sql, task, options);
    if (applied) await trimHistory(sql, partitionOf ?? id);
    return applied;
  });
  if (applied) await afterwards(runtime, control, `task ${id}`);
  const view = await getTask(runtime, id);
  if (!view) throw notFound("task", id);
  if (applied) return view;
  const allowed = TRANSITIONS[control].filter((standing) => standing !== "split").join(" or ");
  const why = view.state === "skipped" ? ` ${view.reason}` : "";
  throw new SpillwayError("conflict", `Cannot ${control} task ${id}: it is ${view.state}, not ${allowed}.${why}`);
}

/** A retry from a cursor that the operator chose. Null starts over: nothing of the earlier run is counted. */
async function restart(
  runtime: Runtime,
  sql: Sql,
  task: StoredTask,
  options: RetryOptions & { cursor: string | null },
  isUndone: boolean,
): Promise<boolean> {
  const { cursor } = options;
  // Only to lock the whole's row first.
  if (task.partitionOf) await countOnWhole(sql, task.partitionOf, 0);
  const checkpoint = checkpointOf(task);
  const replacedCursor = cursor === null || checkpoint === null || checkpoint === cursor ? undefined : checkpoint;
  const mayMeetAgain = cursor !== null && cursor !== checkpoint && task.rejectedCount > 0;
  const rereadsUpTo = mayMeetAgain
    ? await readLastRejectionId(sql, task.partitionOf ?? task.id)
    : cursor === null
      ? undefined
      : task.bookkeeping.rereadsUpTo;
  const afresh = {
    countsBegun: undefined,
    overflow: undefined,
    overflowHeading: undefined,
    replacedCursor,
    rereadsUpTo,
    consent: consentOf(task, options),
  };
  if (!(await retryFrom(sql, task.id, cursor, { ...task.bookkeeping, ...afresh }))) return false;
  const from = cursor === null ? "the beginning" : `the cursor ${cursor}`;
  const was = checkpoint === null || checkpoint === cursor ? "" : ` Its checkpoint was ${checkpoint}`;
  await recordEvent(sql, task.id, "control", `Retried by an operator from ${from}.${was}`);
  if (cursor !== null) return true;
  await clearProgress(sql, task);
  // The new partitions would run beside the old ones.
  await requireIdlePartitions(sql, [task.id]);
  if (!options.repeatWrites && !isUndone)
    refuseStartingOver(runtime, await readTasks(sql, [task.id], "PartitionOf", "outline"));
  await forgetPartitions(sql, [task.id]);
  return true;
}

/** Call it in the transaction that deletes them. A refusal rolls that back. */
async function requireIdlePartitions(sql: Sql, wholeIds: string[]): Promise<void> {
  await cancelPartitions(sql, wholeIds);
  refuseRunning(await readTasks(sql, wholeIds, "PartitionOf", "outline"));
}

function refuseRunning(partitions: StoredTask[]): void {
  const running = partitions.find(({ locked }) => locked);
  if (!running) return;
  throw new SpillwayError(
    "conflict",
    `A partition of task ${running.partitionOf} is still running. Cancel the task, and try again once it has stopped.`,
  );
}

async function forgetPartitions(sql: Sql, wholeIds: string[]): Promise<void> {
  const partitions = await readTasks(sql, wholeIds, "PartitionOf", "outline");
  await forgetTasks(
    sql,
    partitions.map(({ id }) => id),
  );
}

export async function remove(runtime: Runtime, id: string): Promise<void> {
  const { store } = runtime;
  const task = await findTask(runtime, id);
  if (task?.partitionOf) {
    throw new SpillwayError(
      "conflict",
      `Task ${task.id} is a partition, and its whole needs it. Remove ${task.partitionOf} instead.`,
    );
  }
  const tasks = task ? [task] : await requireMembers(runtime, id);
  const ids = tasks.map((each) => each.id);
  // Only through their rows does a turn know of the partitions that still have it.
  const exclusive = tasks.flatMap(({ id, turnHash }) => (turnHash ? id : []));
  refuseRunning(await store.run(readTasks, exclusive, "PartitionOf", "outline"));
  // Most of them go first, so that the transaction stays short.
  for (const { id, rejectedCount } of tasks) while (rejectedCount > 0 && (await store.run(deleteSomeRejections, id)));
  // The conflicts of an undo show old values too.
  for (const { undoTaskId } of await store.run(readUndos, ids))
    while (undoTaskId && (await store.run(deleteSomeRejections, undoTaskId)));
  await store.run((sql) =>
    store.database.transaction(async () => {
      if (task) await noteRemoval(sql, task);
      if (task?.workflowId) await bridgeOver(sql, task.id);
      // The wholes first: once its row is gone, a task can no longer split.
      await forgetTasks(sql, ids);
      await requireIdlePartitions(sql, exclusive);
      await forgetPartitions(sql, ids);
      await recordChanges(sql, ids);
    }),
  );
  while (await store.run(deleteSomeDiscarded));
  await afterwards(runtime, "remove", task ? `task ${task.id}` : `workflow ${id}`);
}

export async function afterwards({ log, store }: Runtime, action: string, subject: string): Promise<void> {
  log.info(`An operator asked to ${action} ${subject}.`);
  // So that its dependents show the change at once. If this fails, the next drain does it.
  if (!store.inTransaction) await store.settle().catch(() => false);
}
