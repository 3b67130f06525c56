import { messageOf } from "../basics/errors.js";
import { counted } from "../basics/text.js";
import { currentTraceParent } from "../reporting/logging.js";
import type { Runtime } from "../store/runtime.js";
import type { StoredTask } from "../store/task.js";
import type { ClaimEnd, ClaimReport } from "./claim-end.js";

function describe(end: ClaimEnd): string {
  switch (end.kind) {
    case "completed":
      return end.notNeeded ? "was not needed" : "completed";
    case "waiting":
      return "waits for another task";
    case "yielded":
      return "yielded its lane";
    case "postponed":
      return `asked to run again at ${end.until.toISOString()}`;
    case "failed":
      return `failed in ${end.phase}`;
    case "timed-out":
      return "timed out";
    case "crashed-out":
      return "keeps crashing";
    case "shutdown":
      return "stopped for the host's shutdown";
    case "stopped":
      return `stopped for an operator's ${end.stopRequest}`;
    case "removed":
      return "was removed while it ran";
    case "lost":
      return "lost its session";
  }
}

/** One log line and one event for the end of each claim. */
export function announceEnd(
  { log, reporter }: Runtime,
  task: StoredTask,
  report: ClaimReport,
  durationMilliseconds: number,
) {
  const { end, records, gaveUp } = report;
  const subject = {
    taskId: task.id,
    recordType: task.recordType,
    enqueuedBy: task.traceParent,
    drainedBy: currentTraceParent(),
  };
  const line = `Task ${task.id} (${task.recordType}) ${describe(end)} after ${counted(records, "record")}`;
  reporter.claimEnded(subject, end.kind, { records, durationMilliseconds });
  // A throttle is asked every few seconds, perhaps all day.
  if (end.kind === "postponed" && end.reason) return log[task.heldBecause ? "debug" : "info"](`${line}: ${end.reason}`);
  if (!("error" in end)) return log.info(`${line}.`);
  const phase = end.kind === "failed" ? end.phase : end.kind;
  reporter.exception(end.error, phase, subject);
  if (gaveUp) reporter.taskFailed(subject, phase);
  const next = gaveUp ? "It stays failed until it is retried." : "It will run again from its checkpoint.";
  log[gaveUp ? "error" : "warn"](`${line}: ${messageOf(end.error).replace(/\.$/, "")}. ${next}`);
}
