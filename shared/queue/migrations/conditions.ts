import { unrecoverable } from "../../basics/errors.js";
import { handleOf } from "../../database/database.js";
import type { Context } from "../../processor/context.js";
import type { Conditions } from "../../processor/registry.js";
import { RecordsAtFault, RetryLater } from "../../processor/signals.js";
import type { Processor } from "../../processor/types.js";
import type { Runtime } from "../../store/runtime.js";
import type { Sql } from "../../store/sql.js";
import { lockMigrations, saveStage, saveWorking } from "../../store/statements/migrations.js";
import type { StoredTask } from "../../store/task.js";
import { hasBegun } from "../../store/task.js";
import { bearsRepeats } from "../../store/writes.js";
import type { Listed } from "./define.js";
import { waitingFor } from "./describe.js";
import type { Status } from "./status.js";
import { awaitedBy, readStatuses } from "./status.js";
import { findingsIn, openVerifications, verify } from "./verify.js";

/** The parameters of a task for work that an earlier task has done. */
export const ONLY_VERIFIES = { onlyVerifies: true };

/** Code that is not transactional must bear a repeat already. Of any other, only a sink or steps can say that it does. */
export const isSafeToRepeat = (processor: Processor, byItsParts: boolean) =>
  bearsRepeats(processor) || (byItsParts && Boolean(processor.steps ?? processor.sink));

/** Holds a migration's task to its turn before its work, and to its `verify` afterwards. */
export class MigrationConditions implements Conditions {
  constructor(
    private readonly migration: Listed,
    private readonly list: readonly Listed[],
    private readonly queue: Pick<Runtime, "store" | "settings">,
  ) {}

  async beforeWork(context: Context): Promise<boolean | undefined> {
    const store = this.queue.store.through(handleOf(context.database));
    const { key, code, verifications } = this.migration;
    const { own, task } = await store.run((sql) => this.#requireTurn(sql, context));
    if (Object(context.parameters).onlyVerifies) return false;
    if (task.sourceExhausted || (hasBegun(task) && own.isHalfDone && own.record?.code === code)) return true;
    await openVerifications(verifications, context);
    const startedAt = String(task.startedAt?.toISOString());
    const workedAt = own.record?.workedAt ?? startedAt;
    const followsEarlierRun = workedAt !== startedAt;
    const takeTurn = async (sql: Sql) => {
      await lockMigrations(sql);
      const { others } = await this.#requireTurn(sql, context);
      // None of these has written anything, and a retry must not find that it still has its turn.
      for (const { key, record } of others)
        if (record?.stage === "working" && record.taskId && !record.finishedAt && !record.undone)
          await saveStage(sql, { key, taskId: record.taskId }, "enqueued");
      await saveWorking(
        sql,
        { key, taskId: task.id },
        { code, workedAt, uncovered: followsEarlierRun && !own.record?.undo },
      );
    };
    await store.run((sql) => store.database.transaction(() => takeTurn(sql)));
    // `needed` would see what that run has left, and might take half of the work for all of it.
    return followsEarlierRun || undefined;
  }

  async beforeCompletion(context: Context, work: Parameters<Conditions["beforeCompletion"]>[1]): Promise<boolean> {
    const { key, processor, verifications } = this.migration;
    if (verifications.length === 0) return true;
    const store = this.queue.store.through(handleOf(context.database));
    const { dispatcherTimeoutMilliseconds = this.queue.settings.dispatcherTimeoutMilliseconds } = processor;
    const verifying = { store, key, verifications, wasNeeded: work.wasNeeded, dispatcherTimeoutMilliseconds };
    const verified = await verify(verifying, context);
    if (!verified) return false;
    const findings = findingsIn(verified, verifications);
    await store.run(saveStage, { key, taskId: context.taskId }, findings ? "unverified" : "verifying");
    if (!findings) return true;
    const mends = work.wasNeeded && isSafeToRepeat(processor, work.mayStartOver);
    const again = mends
      ? "Then run the migration again, which does its work once more."
      : "Then mend those rows yourself and run the migration again, which only verifies: its work is not known to be safe to repeat.";
    throw new RecordsAtFault(
      `Its \`verify\` found ${findings}. If the application still writes such rows, deploy the writer first. ${again}`,
      verified.listed,
      { heading: "Rows that failed verification" },
    );
  }

  async #requireTurn(sql: Sql, { taskId }: Context): Promise<{ own: Status; task: StoredTask; others: Status[] }> {
    const { key, name } = this.migration;
    const all = await readStatuses(sql, this.list);
    const own = all.find((status) => status.key === key) as Status;
    if (own.state === "skipped") throw unrecoverable(`Migration '${name}' has been skipped in this database.`);
    if (own.task?.id !== taskId) throw unrecoverable(`This is not the task that is on record for migration '${name}'.`);
    const [awaited] = awaitedBy(own, all);
    if (!awaited) return { own, task: own.task, others: all.filter((other) => other !== own && !other.isHalfDone) };
    throw new RetryLater({
      at: Date.now() + this.queue.settings.pollingIntervalMilliseconds,
      reason: waitingFor(awaited),
    });
  }
}
