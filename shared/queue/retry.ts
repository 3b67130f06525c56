import type { z } from "zod";
import { groupBy } from "../basics/collections.js";
import { invalid, isFinal } from "../basics/errors.js";
import type { Consent } from "../store/bookkeeping.js";
import type { Runtime } from "../store/runtime.js";
import type { Sql } from "../store/sql.js";
import { saveBookkeeping } from "../store/statements/control.js";
import { readDependencies, readTasks } from "../store/statements/read.js";
import { readStateSeen, readStateVersion } from "../store/statements/turns.js";
import { TRANSITIONS } from "../store/states.js";
import type { StoredTask } from "../store/task.js";
import { NEWER_STATE, standsOn } from "../store/turn-taking.js";
import type { Writes } from "../store/writes.js";
import { bearsRepeats, cannotStartOver, isWithin, wouldRepeatWrites } from "../store/writes.js";
import { lookAt } from "./look.js";
import type { retryOptions } from "./requests.js";

export type RetryOptions = z.input<typeof retryOptions>;

export const isRetryable = ({ standing }: StoredTask) => (TRANSITIONS.retry as readonly string[]).includes(standing);

/** The last one that a claim saved, whatever cursor an operator has given since. */
export const checkpointOf = ({ bookkeeping, cursor }: StoredTask) => bookkeeping.replacedCursor ?? cursor;

export function consentOf(
  { partitionOf }: StoredTask,
  { cursor, acceptChange, repeatWrites }: RetryOptions,
): Consent | undefined {
  // Whoever gives a cursor gives it for the code that is deployed now. A partition's range still means the old keys.
  const change = typeof cursor === "string" && !partitionOf ? "identity" : "options";
  return acceptChange || repeatWrites ? { change: acceptChange ? change : undefined, repeatWrites } : undefined;
}

/** For the task and its partitions. It replaces that of any earlier retry. */
export async function saveConsent(sql: Sql, task: StoredTask, options: RetryOptions): Promise<void> {
  const partitions = task.partitions === null ? [] : await readTasks(sql, [task.id], "PartitionOf", "outline");
  for (const each of [task, ...partitions]) {
    const consent = consentOf(each, options);
    if (each.standing === "completed" || each.locked || !(consent || each.bookkeeping.consent)) continue;
    await saveBookkeeping(sql, each.id, { ...each.bookkeeping, consent });
  }
}

/** Throws if retrying these tasks, which are one task or members of one workflow, could write something twice unasked. */
export async function requireSafeRetry(
  runtime: Runtime,
  tasks: StoredTask[],
  { cursor, repeatWrites }: RetryOptions,
  isUndone = false,
): Promise<void> {
  if (repeatWrites) return;
  await refuseAfterHandlers(runtime, tasks);
  if (isUndone) return;
  for (const task of tasks) {
    if (cursor === null && task.partitions === null) refuseStartingOver(runtime, [task]);
    if (typeof cursor === "string") await refuseGoingBack(runtime, task, cursor);
    if (cursor !== null) await refuseUnderNewerState(runtime, task);
  }
}

function writesBy({ registry }: Runtime, task: StoredTask): Writes {
  const hasCheckpoint = task.cursor !== null || task.sourceExhausted || task.standing === "completed";
  return hasCheckpoint
    ? (task.writes ?? (bearsRepeats(registry.find(task.recordType)?.processor) ? "repeatable" : "once"))
    : "none";
}

const IF_UNDONE = "Retry it from its checkpoint, or if those writes have been undone or may be repeated,";

export function refuseStartingOver(runtime: Runtime, tasks: StoredTask[]): void {
  const unsafe = tasks.find((task) => !isWithin(writesBy(runtime, task), "restartable"));
  if (unsafe)
    throw wouldRepeatWrites(
      `It is not known to be safe to repeat what task ${unsafe.partitionOf ?? unsafe.id} has written.`,
      IF_UNDONE,
    );
}

async function refuseGoingBack(runtime: Runtime, task: StoredTask, cursor: string): Promise<void> {
  const checkpoint = checkpointOf(task);
  if (isWithin(writesBy(runtime, task), "repeatable")) return;
  if (
    !task.sourceExhausted &&
    (checkpoint === null || cursor === checkpoint || (await isAtOrPast(runtime, task, cursor, checkpoint)))
  )
    return;
  throw wouldRepeatWrites(
    `That cursor may lie before the checkpoint of task ${task.id}, and it is not known to be safe to repeat what the task has written.`,
    IF_UNDONE,
  );
}

/** Only the task's source can tell, so a host that does not have its processor cannot. */
async function isAtOrPast(runtime: Runtime, task: StoredTask, cursor: string, checkpoint: string): Promise<boolean> {
  const processor = runtime.registry.find(task.recordType)?.processor;
  if (!processor || processor.run) return false;
  return lookAt(runtime, processor, task, async ({ walked }, context) => {
    const ask = async (other: string) => Boolean(await walked.isAtOrPast?.(cursor, other, context));
    await ask(cursor).catch((error) => Promise.reject(isFinal(error) ? invalid("cursor", error.message) : error));
    // The checkpoint may be one of another key or file.
    return ask(checkpoint).catch((error) => (isFinal(error) ? false : Promise.reject(error)));
  });
}

async function refuseUnderNewerState(runtime: Runtime, task: StoredTask): Promise<void> {
  const { store } = runtime;
  if (!task.turnHash || isWithin(writesBy(runtime, task), "restartable")) return;
  const seen = await store.run(readStateSeen, task.partitionOf ?? task.id);
  if (seen && !standsOn(task, seen, await store.run(readStateVersion, task.turnHash)))
    throw cannotStartOver(NEWER_STATE);
}

/** A handler may have cleared away what the tasks before it had done, and those would not do it again. */
async function refuseAfterHandlers(runtime: Runtime, retried: StoredTask[]): Promise<void> {
  const { store } = runtime;
  const tasks = retried[0]?.partitionOf
    ? await store.run(readTasks, [retried[0].partitionOf], "DataTaskId", "outline")
    : retried;
  const workflowId = tasks[0]?.workflowId;
  if (!workflowId) return;
  const members = await store.run(readTasks, [workflowId], "WorkflowId", "outline");
  const dependents = groupBy(
    await store.run(
      readDependencies,
      members.map(({ id }) => id),
      "all",
    ),
    ({ dependsOnId }) => dependsOnId,
  );
  const downstream = new Set(tasks.flatMap(({ id }) => dependents.get(id) ?? []).map(({ taskId }) => taskId));
  for (const id of downstream) for (const { taskId } of dependents.get(id) ?? []) downstream.add(taskId);
  const handler = members.find((member) => downstream.has(member.id) && hasActed(member));
  if (!handler) return;
  throw wouldRepeatWrites(
    `The task '${handler.name}' has run since, and may have undone what the workflow had done.`,
    "Enqueue the workflow anew, or if that did no harm, retry",
  );
}

/** Before script 008, an outcome did not say when its task runs. */
function hasActed({ runsWhen, writes, standing, notNeeded, attempts, locked }: StoredTask): boolean {
  const hasRun = (standing === "completed" && !notNeeded) || attempts > 0 || locked;
  if (runsWhen === "always") return hasRun || (writes ?? "none") !== "none";
  if (writes === null) return hasRun && (runsWhen !== null || standing === "completed");
  // Any other task after a failed one has run because a handler has.
  return locked || writes !== "none";
}
