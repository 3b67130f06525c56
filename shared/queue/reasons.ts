import { counted } from "../basics/text.js";
import { START_A_DRAIN } from "../drain/health.js";
import type { Pool } from "../processor/types.js";
import { commandOf } from "../store/command-tasks.js";
import type { StoredTask } from "../store/task.js";

/** What surrounds a task, as far as it explains why the task is not running. */
export interface Circumstances {
  running: boolean;
  /** Its partitions. */
  parts: StoredTask[];
  knownType: boolean;
  mayBeKnownElsewhere: boolean;
  fullPool: Pool | undefined;
  /** The running task that keeps the drain from starting others. */
  heldBy: string | null;
  /** No drain has run, or none for a long while. */
  drainIsLate: boolean;
  /** Some drain has a task in hand. */
  isDraining: boolean;
  nextDrainAt: Date | null;
  /** The task that has the turn of its exclusive key, which may be itself. */
  turnHeldBy: string | undefined;
  /** The tasks that it still waits for, and the one that it is skipped for. Absent means removed. */
  unmet: { id: string; task: StoredTask | undefined }[];
  cause: StoredTask | undefined;
}

function named(id: string | null, task: StoredTask | undefined): string {
  if (task?.partitionOf) return `partition ${id} of task ${task.partitionOf}`;
  return task?.name ? `task '${task.name}' (${id})` : `task ${id}`;
}

function fate(task: StoredTask | undefined): string {
  return !task ? "was removed" : task.standing === "cancelled" ? "was cancelled" : "failed";
}

function whyQueued(task: StoredTask, around: Circumstances): string {
  const { knownType, mayBeKnownElsewhere, fullPool, heldBy, drainIsLate, turnHeldBy, isDraining, nextDrainAt } = around;
  const command = !knownType && commandOf(task.recordType);
  if (command) return `Only its command runs it. If that has stopped, run the same \`spillway ${command}\` again.`;
  const isDue = !task.dueAt || task.dueAt <= task.readAt;
  if (task.heldBecause && !(isDue && drainIsLate)) return task.heldBecause;
  if (!knownType && !mayBeKnownElsewhere) return `Unknown record type: no processor here handles '${task.recordType}'.`;
  if (task.dueAt && !isDue) {
    const until = task.dueAt.toISOString();
    return task.attempts > 0 && task.lastError
      ? `Backing off until ${until}, after attempt ${task.attempts} of ${task.maxAttempts}.`
      : `Not due until ${until}.`;
  }
  if (turnHeldBy && turnHeldBy !== (task.partitionOf ?? task.id))
    return `Waiting for its turn, which task ${turnHeldBy} has.`;
  if (drainIsLate && !heldBy) return `Due, but no drain is running. ${START_A_DRAIN}`;
  if (task.parked) return "Waiting for its turn.";
  if (fullPool) return `The pool '${fullPool.name}' is full: it runs ${fullPool.limit} at a time.`;
  if (heldBy) return `Due, and waiting behind task ${heldBy}, whose step is taking long.`;
  if (task.owner) return "Its last worker vanished. The next drain resumes it.";
  if (isDraining) return "Due, and waiting for a free lane.";
  const when = nextDrainAt && nextDrainAt > task.readAt ? `, which is expected by ${nextDrainAt.toISOString()}` : "";
  return `Due, and waiting for the next drain${when}.`;
}

function whySplit(around: Circumstances): string {
  const { parts } = around;
  const done = parts.filter(({ standing }) => standing === "completed").length;
  const queued = parts.filter(({ standing }) => standing === "queued");
  const next = queued.find(({ heldBecause }) => heldBecause) ?? queued[0];
  return `${done} of ${counted(parts.length, "partition")} done.${next ? ` ${whyQueued(next, around)}` : ""}`;
}

function whichPartitionsFailed({ skippedBy, stopRequest }: StoredTask, { parts, cause }: Circumstances): string {
  const broken = parts.filter(({ standing }) => standing === "failed" || standing === "cancelled").length;
  const more = broken > 1 ? `, and ${broken - 1} more stopped too` : "";
  const others = parts.some(({ standing }) => standing === "queued") ? " The others go on." : "";
  return `Its partition ${skippedBy} ${fate(cause)}${more}.${stopRequest === "pause" ? " The others are paused." : others}`;
}

function whyFailed(task: StoredTask): string {
  if (task.lastError?.phase === "crash") return `Failed after ${counted(task.crashes, "claim")} in a row crashed.`;
  return task.attempts >= task.maxAttempts
    ? `Failed after ${counted(task.attempts, "attempt")}.`
    : "Failed with an error that another attempt would only repeat.";
}

function whyStillRunning({ standing, locked }: StoredTask, { parts }: Circumstances): string | null {
  if (standing !== "paused" && standing !== "cancelled") return null;
  const goesOn = !locked && parts.some((part) => part.locked && !part.stopRequest);
  return goesOn
    ? `It is ${standing}, but for a partition that was started on its own.`
    : `Stopping, to be ${standing}.`;
}

function whenCancelled(task: StoredTask, { parts, cause }: Circumstances): string {
  const hasFailed = ({ lastError, attempts, maxAttempts }: StoredTask) =>
    lastError && (attempts >= maxAttempts || lastError.code !== null || lastError.phase === "crash");
  if (hasFailed(task) || (cause && parts.includes(cause) && hasFailed(cause))) return ", after it had failed.";
  if (task.sourceExhausted && task.partitions === null && !task.bookkeeping.finishes)
    return ", after its work was done. A retry completes it.";
  return task.startedAt ? ", after it had begun. What it had written stays." : ".";
}

export function reasonFor(task: StoredTask, around: Circumstances): string | null {
  if (task.standing === "failed" && task.skippedBy) return whichPartitionsFailed(task, around);
  if (around.running) return whyStillRunning(task, around);
  switch (task.standing) {
    case "completed":
      return task.notNeeded
        ? "Not needed: it runs only after a failure, and nothing had failed when its turn came."
        : null;
    case "queued":
      return whyQueued(task, around);
    case "split":
      return whySplit(around);
    case "waiting": {
      const [first, ...others] = around.unmet;
      if (!first) return "Its dependencies have completed. The next drain releases it.";
      return `Waiting on ${named(first.id, first.task)}${others.length > 0 ? ` and ${others.length} more` : ""}.`;
    }
    case "skipped":
      return `Skipped, because ${named(task.skippedBy, around.cause)} ${fate(around.cause)}.`;
    case "failed":
      return whyFailed(task);
    case "paused":
      return "Paused by an operator.";
    case "cancelled":
      return `Cancelled by an operator${whenCancelled(task, around)}`;
  }
}
