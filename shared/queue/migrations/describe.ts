import { counted } from "../../basics/text.js";
import { hasStopped } from "../../store/task.js";
import type { MigrationList, MigrationView } from "../view.js";
import type { Status } from "./status.js";
import { awaitedBy } from "./status.js";

export const ifNotListed = ({ listed }: Status) =>
  listed ? "" : " This list does not have it: run code that does, or skip it.";

export function waitingFor(status: Status): string {
  const { name, state, isHalfDone, isBeingUndone } = status;
  const standing = isBeingUndone ? "is being undone" : state === "failed" ? "has failed" : `is ${state}`;
  const first = isHalfDone && state === "failed" ? " halfway. Finish, undo or skip that first" : "";
  return `It waits for migration '${name}', which ${standing}${first}.${ifNotListed(status)}`;
}

function whyFailed({ record, task }: Status): string {
  if (record?.undone && record.undo) return `It is half undone. To finish that, undo task ${record.taskId} again.`;
  if (record?.undone) return "It has been undone, but not in every row.";
  if (!task) return "Its task was removed after it had begun.";
  return task.standing === "cancelled"
    ? "Its task was cancelled."
    : (task.lastError?.message ?? "Its task has failed.");
}

function progressOf({ record, task }: Status): string {
  if (record?.undone || !task) return `Task ${record?.undo?.taskId} is undoing it.`;
  if (task.standing === "paused") return "Its task is paused.";
  if (task.heldBecause && !task.locked) return task.heldBecause;
  if (record?.stage === "enqueued") return "Its task is waiting for a host that has its code.";
  if (record?.stage !== "working") return "Its work is done, and is being verified.";
  const total = task.totalCount === null ? "" : ` of about ${task.totalCount.toLocaleString("en-US")}`;
  return `It has walked ${counted(task.readCount, "record")}${total}.`;
}

function reasonFor(status: Status, all: readonly Status[]): string | null {
  const setAside = status.state === "done" && status.record?.rejectedCount;
  if (setAside) return `It left ${counted(setAside, "record")} unchanged, as rejected or as conflicts.`;
  if (status.isSettled) return null;
  if (status.state === "failed") return whyFailed(status);
  if (status.state === "running") return progressOf(status);
  if (status.record?.undone) return "It has been undone.";
  if (!status.task) return "It has not been started.";
  const [awaited] = awaitedBy(status, all);
  return awaited ? waitingFor(awaited) : "It is next.";
}

export function describeMigration(status: Status, all: readonly Status[]): MigrationView {
  const { name, state, listed, record, task } = status;
  const isIdle = state === "pending" || state === "failed";
  const useful = {
    preview: listed && isIdle,
    start: listed && isIdle,
    skip: isIdle,
    undo: record?.undo && !status.isBeingUndone && (!task || hasStopped(task)),
  };
  return {
    name,
    state,
    taskId: state === "pending" && !task ? null : (record?.taskId ?? null),
    finishedAt: (status.isSettled && record?.finishedAt?.toISOString()) || null,
    changed: state === "done" && listed !== undefined && listed.code !== record?.code,
    listed: listed !== undefined,
    reason: reasonFor(status, all),
    controls: (["preview", "start", "skip", "undo"] as const).filter((control) => useful[control]),
  };
}

export const describeMigrations = (all: readonly Status[]): MigrationList => ({
  items: all.map((status) => describeMigration(status, all)),
});
