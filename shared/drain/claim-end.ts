import { SpillwayError } from "../basics/errors.js";
import { counted } from "../basics/text.js";
import type { Activity, Phase } from "../pipeline/activity.js";
import type { Settings } from "../settings/settings.js";
import type { Bookkeeping } from "../store/bookkeeping.js";
import type { ClaimStatus } from "../store/statements/claim.js";
import type { StopRequest } from "../store/states.js";

/** Every way that a claim can end. `Claim` acts on it. */
export type ClaimEnd =
  /** No more pages, and clean-up is done. */
  | { kind: "completed"; notNeeded?: boolean }
  /** It did not run: another task has its turn, or one that it depends on has been retried. */
  | { kind: "waiting" }
  /** The slice or the drain's budget ran out, or the task has split or starts over. */
  | { kind: "yielded" }
  /** The processor threw `RetryLater`, or its throttle held it back. */
  | { kind: "postponed"; until: Date; reason: string | undefined }
  /** The processor threw. The only end but a timeout that costs an attempt. */
  | { kind: "failed"; error: unknown; phase: Phase; bookkeeping?: Bookkeeping | undefined }
  | { kind: "timed-out"; error: Error }
  /** Too many claims in a row have vanished, so this one did not run the processor. */
  | { kind: "crashed-out"; error: Error }
  /** The host cancelled the drain. */
  | { kind: "shutdown" }
  | { kind: "stopped"; stopRequest: StopRequest }
  /** The row was deleted from outside. */
  | { kind: "removed" }
  /** The session or its lock is gone, or a write's fate is unknown. Nothing more may be written. */
  | { kind: "lost"; error: unknown };

/** What a claim's writes have come to. */
export interface Tally {
  records: number;
  /** The task has failed, and will not run again until it is retried. */
  gaveUp: boolean;
  /** Other tasks wait on this one, and may have become ready or skipped. */
  affectsOthers: boolean;
}

export interface ClaimReport extends Tally {
  end: ClaimEnd;
}

export function lockLost(): SpillwayError {
  return new SpillwayError("database-unavailable", "The claim's session no longer holds the task's lock.");
}

/** The end that the database's answer calls for, or undefined if the claim may go on. */
export function endFor({ holdsLock, present, stopRequest }: ClaimStatus): ClaimEnd | undefined {
  if (!holdsLock) return { kind: "lost", error: lockLost() };
  if (!present) return { kind: "removed" };
  return stopRequest ? { kind: "stopped", stopRequest } : undefined;
}

/** What `context.signal.reason` is when the claim ends before the processor does. */
export function abortReason(end: ClaimEnd): unknown {
  if (end.kind === "timed-out" || end.kind === "lost") return end.error;
  const why =
    end.kind === "stopped"
      ? `An operator asked to ${end.stopRequest} the task.`
      : end.kind === "removed"
        ? "The task was removed."
        : "The host is shutting down.";
  return new DOMException(why, "AbortError");
}

export function timeoutError(
  milliseconds: number,
  { phase, records, done }: Activity,
  nextLimit: number | null,
): Error {
  const where =
    records > 0 ? `in ${phase}, with ${done} of the page's ${counted(records, "record")} done` : `in ${phase}`;
  const advice =
    nextLimit === null
      ? "Raise DispatcherTimeoutMilliseconds."
      : `The next claim fetches ${nextLimit} at a time. Lower ProducerBatchSize, or raise DispatcherTimeoutMilliseconds.`;
  return new DOMException(`The claim timed out after ${milliseconds} ms ${where}. ${advice}`, "TimeoutError");
}

export function crashError(crashes: number): Error {
  return new Error(
    `${counted(crashes, "claim")} in a row crashed before reaching a checkpoint, which is MaxCrashes. ` +
      "Look for process.exit, running out of memory, functionTimeout, or a connection that keeps being cut.",
  );
}

const LONGEST_BACKOFF_MILLISECONDS = 3_600_000;

/** @param attempts those before this failure. */
export function retryDelay({ retryDelayMilliseconds: first }: Settings, attempts: number): number {
  const doubled = Math.min(first * 2 ** Math.min(attempts, 32), Math.max(first, LONGEST_BACKOFF_MILLISECONDS));
  return Math.round(doubled * (1 + Math.random() / 4));
}
