import type { Sql } from "../../store/sql.js";
import type { MigrationRecord } from "../../store/statements/migrations.js";
import { readMigrations } from "../../store/statements/migrations.js";
import { readTasks } from "../../store/statements/read.js";
import type { StoredTask } from "../../store/task.js";
import { hasBegun, hasStopped } from "../../store/task.js";
import type { MigrationView } from "../view.js";
import type { Listed } from "./define.js";

/** Where one migration stands in this database. It is derived each time, so no failure or control has to keep it up. */
export class Status {
  constructor(
    readonly key: string,
    readonly name: string,
    /** Undefined if this host's list does not have it. */
    readonly listed: Listed | undefined,
    readonly record: MigrationRecord | undefined,
    /** Its task, unless that has completed or is gone. */
    readonly task: StoredTask | undefined,
    readonly undoTask: StoredTask | undefined,
  ) {}

  get state(): MigrationView["state"] {
    const { record, task } = this;
    if (record?.stage === "skipped") return "skipped";
    if (!record || record.undone === "wholly") return "pending";
    if (record.undone) return this.isBeingUndone ? "running" : "failed";
    if (record.finishedAt) return "done";
    if (!task) return record.stage === "enqueued" ? "pending" : "failed";
    if (task.standing === "waiting" || task.standing === "skipped") return "pending";
    return hasStopped(task) ? "failed" : "running";
  }

  get isSettled(): boolean {
    return this.state === "done" || this.state === "skipped";
  }

  get isBeingUndone(): boolean {
    return Boolean(this.record?.undo && this.undoTask && !hasStopped(this.undoTask));
  }

  /** Only some of its rows may have their change. Another migration would then come before it in some, and after it in the rest. */
  get isHalfDone(): boolean {
    const { record, task } = this;
    if (this.isBeingUndone) return true;
    if (!record || this.isSettled) return false;
    if (record.undone) return record.undo !== null;
    return record.stage === "working" && (!task || !hasStopped(task) || hasBegun(task));
  }
}

/** The list's migrations in its order, and then any others that are on record. */
export async function readStatuses(sql: Sql, list: readonly Listed[]): Promise<Status[]> {
  const records = new Map((await readMigrations(sql)).map((record) => [record.key, record]));
  const ids = [...records.values()].flatMap(({ taskId, finishedAt, undo }) => [
    finishedAt ? null : taskId,
    undo?.taskId,
  ]);
  const wanted = ids.filter((id) => typeof id === "string");
  const found = (await readTasks(sql, wanted)).filter(({ standing }) => standing !== "completed");
  // One may have completed between the two reads.
  if (found.length < wanted.length) {
    const now = await readMigrations(sql);
    if (JSON.stringify(now) !== JSON.stringify([...records.values()])) return readStatuses(sql, list);
  }
  const tasks = new Map<unknown, StoredTask>(found.map((task) => [task.id, task]));
  const listed = new Map(list.map((each) => [each.key, each]));
  const others = [...records.values()].filter(({ key }) => !listed.has(key));
  return [...list, ...others].map(({ key, name }) => {
    const record = records.get(key);
    return new Status(key, name, listed.get(key), record, tasks.get(record?.taskId), tasks.get(record?.undo?.taskId));
  });
}

/** Those that were still to do, and before it in the list of a host that started it, the nearest first. */
export function followedBy(own: Status, all: readonly Status[]): Status[] {
  const byKey = new Map<unknown, Status>(all.map((status) => [status.key, status]));
  const chain = new Set([own]);
  for (const { record } of chain) chain.add(byKey.get(record?.follows) ?? own);
  return [...chain].slice(1).filter(({ isSettled }) => !isSettled);
}

/**
 * The migrations that must be out of the way before this one may begin, the first to deal with first: one that is half
 * done, those before it in the list, and those before it in another host's list.
 */
export function awaitedBy(own: Status, all: readonly Status[]): Status[] {
  if (own.isHalfDone) return [];
  const earlier = own.listed ? all.slice(0, all.indexOf(own)) : [];
  const followed = followedBy(own, all).filter(({ listed }) => !(listed && own.listed));
  const unsettled = [...earlier, ...followed].filter(({ isSettled }) => !isSettled);
  return [...new Set([...all.filter(({ isHalfDone }) => isHalfDone), ...unsettled])];
}
