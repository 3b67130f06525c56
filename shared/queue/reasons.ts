import { counted } from "../basics/text.js";
import { START_A_DRAIN } from "../drain/health.js";
import type { Pool } from "../processor/types.js";
import type { StoredTask } from "../store/task.js";

/** What surrounds a task, as far as it explains why the task is not running. */
export interface Circumstances {
  running: boolean;
  /** Its partitions. */
  parts: StoredTask[];
  knownType: boolean;
  fullPool: Pool | undefined;
  /** The running task that keeps the drain from starting others. */
  heldBy: string | null;
  /** No drain has run, or none for a long while. */
  drainIsLate: boolean;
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

function whyQueued(task: StoredTask, { knownType, fullPool, heldBy, drainIsLate, turnHeldBy }: Circumstances): string {
  const isDue = !task.dueAt || task.dueAt <= task.readAt;
  if (task.heldBecause && !(isDue && drainIsLate)) return task.heldBecause;
  if (!knownType) return `Unknown record type: no processor here handles '${task.recordType}'.`;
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
  return task.owner ? "Its last worker vanished. The next drain resumes it." : "Due, and waiting for a free lane.";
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

export function reasonFor(task: StoredTask, around: Circumstances): string | null {
  if (task.standing === "failed" && task.skippedBy) return whichPartitionsFailed(task, around);
  if (around.running) {
    return task.standing === "paused" || task.standing === "cancelled" ? `Stopping, to be ${task.standing}.` : null;
  }
  switch (task.standing) {
    case "completed":
      return task.notNeeded ? "Not needed: it runs only after a failure, and there was none." : null;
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
      return "Cancelled by an operator.";
  }
}
