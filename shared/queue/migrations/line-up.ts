import { groupBy } from "../../basics/collections.js";
import { SpillwayError } from "../../basics/errors.js";
import type { Runtime } from "../../store/runtime.js";
import type { Sql } from "../../store/sql.js";
import { holdOffPruning, replaceDependencies } from "../../store/statements/insert.js";
import { lockMigrations, saveNotWorked } from "../../store/statements/migrations.js";
import { readDependencies, readTasks } from "../../store/statements/read.js";
import type { StoredTask } from "../../store/task.js";
import { hasBegun, hasStopped } from "../../store/task.js";
import type { Listed } from "./define.js";
import { isMigrationType } from "./define.js";
import type { Status } from "./status.js";
import { awaitedBy, readStatuses } from "./status.js";

/** Runs `change` in one transaction that no other start or skip overlaps, and then puts the tasks in order. */
export async function changeMigrations(
  { store }: Runtime,
  list: readonly Listed[],
  change: (sql: Sql, statuses: Status[]) => Promise<void>,
): Promise<void> {
  await store.transactOnce(async (sql) => {
    await lockMigrations(sql);
    await holdOffPruning(sql);
    await change(sql, await readStatuses(sql, list));
    await lineUp(sql, await readStatuses(sql, list));
  });
  // The tasks are safely stored, and the next drain does this too.
  if (!store.inTransaction) await store.settle().catch(() => false);
}

/**
 * Has each task that has not begun depend on those that it awaits, so that it starts as soon as they have completed.
 * Its own claim checks its turn all the same, since a migration may be undone, or be in another host's list.
 */
async function lineUp(sql: Sql, all: readonly Status[]): Promise<void> {
  const unbegun = all.filter(({ task, isSettled }) => task && !isSettled && !hasBegun(task));
  const ids = unbegun.map(({ task }) => String(task?.id));
  const edges = groupBy(await readDependencies(sql, ids, "unmet"), ({ taskId }) => taskId);
  for (const own of unbegun) {
    const awaited = awaitedBy(own, all).filter(({ task, record }) => task && !record?.undone);
    // The last of the list depends on those before it.
    const last = awaited.findLast(({ listed, isHalfDone }) => listed && !isHalfDone);
    const parents = awaited.flatMap((each) =>
      each === last || !each.listed || each.isHalfDone ? String(each.task?.id) : [],
    );
    const id = String(own.task?.id);
    const present = (edges.get(id) ?? []).map(({ dependsOnId }) => dependsOnId);
    if (present.sort().join() !== parents.sort().join()) await replaceDependencies(sql, id, parents);
  }
}

/** For the transaction that starts an undo. Rows would otherwise get the two changes in two orders. */
export async function requireNoOtherHalfDone(sql: Sql, { id, recordType }: StoredTask): Promise<void> {
  if (!isMigrationType(recordType)) return;
  await lockMigrations(sql);
  const all = await readStatuses(sql, []);
  const own = all.find(({ record }) => record?.taskId === id);
  const other = all.find((status) => status !== own && status.isHalfDone);
  const why = own
    ? other && `migration '${other.name}' is half done. Finish, undo or skip that first`
    : "its migration has been started again since";
  if (why) throw new SpillwayError("conflict", `Cannot undo task ${id}: ${why}.`);
}

/** For the transaction that removes a task. One that has stopped with nothing saved leaves its migration pending. */
export async function noteRemoval(sql: Sql, { id, recordType }: StoredTask): Promise<void> {
  if (!isMigrationType(recordType)) return;
  await lockMigrations(sql);
  const [task] = await readTasks(sql, [id]);
  if (task?.startedAt && task.standing !== "completed" && hasStopped(task) && !hasBegun(task))
    await saveNotWorked(sql, id, task.startedAt.toISOString());
}
