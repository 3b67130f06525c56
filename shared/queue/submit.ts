import { invalid } from "../basics/errors.js";
import type { CallerTransaction } from "../database/caller-transaction.js";
import { announceEnqueue, type Landing, type Runtime } from "../store/runtime.js";
import { requireSchema } from "../store/schema.js";
import type { Sql } from "../store/sql.js";
import { forgetTasks } from "../store/statements/forget.js";
import {
  holdOffPruning,
  insertDependencies,
  insertTasks,
  type NewDependency,
  type NewTask,
  recordChanges,
} from "../store/statements/insert.js";
import { readTasks } from "../store/statements/read.js";
import { insertWorkflows } from "../store/statements/workflows.js";
import type { StoredTask } from "../store/task.js";
import { type Idempotency, keyFor, takeKeys } from "./idempotency.js";

/** A task, or a workflow. */
export interface Submission {
  id: string;
  tasks: [NewTask, ...NewTask[]];
  /** Among `tasks`. */
  dependencies: NewDependency[];
  /** Tasks that exist already, for which the first of `tasks` waits. */
  dependsOn: string[];
  idempotency: Idempotency | undefined;
  workflow?: { name: string | undefined };
}

/** For each submission that was not written, the id of the earlier one with its idempotency key. */
type Repeats = Map<string, string>;

/** Writes them all or none. Resolves to their ids, in order. */
export async function submit(
  runtime: Runtime,
  submissions: readonly Submission[],
  transaction: CallerTransaction | undefined,
): Promise<string[]> {
  const { store, log } = runtime;
  const { engine } = store.database;
  const landing: Landing = { transaction: store.inTransaction ? "ambient" : "none" };
  const repeats = transaction
    ? await store.runInCallers(transaction, async (sql) => {
        Object.assign(landing, { transaction: "the caller's", database: await requireSchema(sql, engine) });
        return orThrow(await write(runtime, sql, submissions));
      })
    : await writeWithRetries(runtime, submissions);
  for (const { id, tasks } of submissions) {
    if (repeats.has(id)) log.info(`Nothing was enqueued: the idempotency key already belongs to ${repeats.get(id)}.`);
    else for (const task of tasks) announceEnqueue(runtime, task, landing);
  }
  if (landing.transaction === "none" && submissions.some(({ dependsOn }) => dependsOn.length > 0)) {
    // The tasks are safely stored, and the next drain does this too.
    await store.settle().catch(() => false);
  }
  return submissions.map(({ id }) => repeats.get(id) ?? id);
}

function orThrow(outcome: Repeats | Error): Repeats {
  if (outcome instanceof Error) throw outcome;
  return outcome;
}

async function writeWithRetries(runtime: Runtime, submissions: readonly Submission[]): Promise<Repeats> {
  const { store } = runtime;
  const [only] = submissions;
  const isOneRow =
    submissions.length === 1 && only?.tasks.length === 1 && !only.workflow && !only.dependsOn[0] && !only.idempotency;
  let tries = 0;
  const writeOnce = async (sql: Sql) => {
    // A commit can land though its reply is lost, which is why every try uses the same ids.
    const firsts = tries++ > 0 ? submissions.map(({ tasks }) => tasks[0].id) : [];
    const landed = new Set((await readTasks(sql, firsts, "DataTaskId", "outline")).map(({ id }) => id));
    const rest = submissions.filter(({ tasks }) => !landed.has(tasks[0].id));
    // A refusal is thrown once the transaction has ended, so that it does not doom an ambient one.
    return orThrow(
      await (isOneRow ? write(runtime, sql, rest) : store.database.transaction(() => write(runtime, sql, rest))),
    );
  };
  // If an earlier try lands only now, the duplicate tells us so, and one more look finds it.
  return store
    .run(writeOnce)
    .catch((error) =>
      tries > 1 && store.database.driver.errors.isDuplicateKey(error) ? store.run(writeOnce) : Promise.reject(error),
    );
}

async function write(runtime: Runtime, sql: Sql, submissions: readonly Submission[]): Promise<Repeats | Error> {
  const keys = submissions.flatMap(({ id, idempotency }) => (idempotency ? keyFor(id, idempotency) : []));
  const repeats = await takeKeys(runtime, sql, keys);
  if (repeats instanceof Error) return repeats;
  // A repeat gets its id even once its parents are past retention.
  const fresh = submissions.filter(({ id }) => !repeats.has(id));

  const parentIds = [...new Set(fresh.flatMap(({ dependsOn }) => dependsOn))];
  if (parentIds.length > 0) await holdOffPruning(sql);
  const found = await readTasks(sql, parentIds, "DataTaskId", "outline");
  const parents = new Map(found.map((parent) => [parent.id, parent]));
  const missing = parentIds.find((id) => !parents.has(id));
  if (missing) {
    await forgetTasks(
      sql,
      fresh.flatMap(({ id, idempotency }) => (idempotency ? id : [])),
    );
    return invalid("dependsOn", `No task has the id '${missing}'`);
  }

  const placed = fresh.map((submission) =>
    submission.dependsOn.length > 0 ? behind(parents, submission) : submission,
  );
  await insertTasks(
    sql,
    placed.flatMap(({ tasks }) => tasks),
  );
  await insertWorkflows(
    sql,
    placed.flatMap(({ id, workflow }) => (workflow ? { id, ...workflow } : [])),
  );
  await insertDependencies(
    sql,
    placed.flatMap(({ dependencies }) => dependencies),
  );
  // A parent may finish between the look above and the commit.
  await recordChanges(
    sql,
    placed.flatMap(({ id, tasks, dependsOn }) => (dependsOn[0] && tasks[0].blocked ? id : [])),
  );
  return repeats;
}

function behind(known: Map<string, StoredTask>, submission: Submission): Submission {
  const [task] = submission.tasks;
  const parents = submission.dependsOn.map((id) => known.get(id) as StoredTask);
  const causes = parents.map(
    (parent) => parent.skippedBy ?? (["failed", "cancelled"].includes(parent.standing) ? parent.id : null),
  );
  const dependencies = parents.map(({ id, standing }) => ({
    taskId: task.id,
    dependsOnId: id,
    satisfied: standing === "completed",
  }));
  const blocked = dependencies.some(({ satisfied }) => !satisfied);
  return {
    ...submission,
    tasks: [{ ...task, blocked, skippedBy: causes.find((cause) => cause !== null) }],
    dependencies,
  };
}
