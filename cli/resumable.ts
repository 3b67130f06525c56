import type { Command } from "commander";
import type { ChangedFact } from "../shared/basics/errors.js";
import { FINAL_CODES, hasCode, invalid, SpillwayError } from "../shared/basics/errors.js";
import { counted } from "../shared/basics/text.js";
import type { Database } from "../shared/database/database.js";
import { describeChanges, requireSameTask, TaskChanged } from "../shared/pipeline/identity.js";
import type { Plan } from "../shared/pipeline/plan.js";
import type { Awaitable, Context } from "../shared/processor/context.js";
import type { Processor } from "../shared/processor/types.js";
import { lookAt } from "../shared/queue/look.js";
import { findTask } from "../shared/queue/lookups.js";
import type { Queue } from "../shared/queue/queue.js";
import { createQueue, runtimeOf } from "../shared/queue/queue.js";
import { isRetryable, saveConsent } from "../shared/queue/retry.js";
import type { TaskView } from "../shared/queue/view.js";
import type { Settings } from "../shared/settings/settings.js";
import type { Runtime } from "../shared/store/runtime.js";
import type { Receipt } from "../shared/store/statements/receipts.js";
import { readReceipts } from "../shared/store/statements/receipts.js";
import { readUndo } from "../shared/store/statements/undos.js";
import type { StoredTask } from "../shared/store/task.js";
import { hasBegun } from "../shared/store/task.js";
import type { Writes } from "../shared/store/writes.js";
import { isWithin, writesOf } from "../shared/store/writes.js";
import { EXIT } from "./exit.js";
import { asBadArguments, flagFor, withFlags } from "./flags.js";
import { quietLogger, remark } from "./output.js";
import { hasEnded } from "./progress.js";
import { runToEnd } from "./run-to-end.js";
import { withShortRetries } from "./workspace.js";

/** The flags that every resumable command has. */
export interface ResumeFlags {
  again?: boolean;
  acceptChange?: boolean;
  repeatWrites?: boolean;
  json?: boolean;
}

/** What one of `import`, `export`, `backfill` and `purge` has made of its arguments. */
export interface Job {
  command: string;
  /** Its record type is how a second run finds the first one's task. */
  processor: Processor;
  /** What the task's row shows. The SQL that runs comes from the arguments alone, so no host can be made to run it. */
  parameters: object;
  /** For a command that must not run twice: the one of its finished runs, newest first, that has done this already. */
  findDone?(finished: Receipt[]): Promise<Receipt | undefined>;
  /** How long one drain may last, if the settings allow less. */
  drainMilliseconds?: number | undefined;
  /** No later command can go on with its task. */
  startsAnew?: boolean;
  /** The record types of other work that must make way for this, if it is unfinished. */
  rivals?: readonly string[];
  /** An unfinished run makes way with no question, since starting over does no harm and going on would. */
  isOutdated?(task: StoredTask): boolean;
  /** What has changed since an unfinished run began, that its parts cannot see. */
  changedSince?(task: StoredTask): string | undefined;
  /** Nothing is left of what earlier runs wrote. */
  isUndone?(): Promise<boolean>;
  /** Throws if other work is in the way. */
  requireRoom?(queue: Queue, hasRunBefore: boolean): Promise<void>;
  /** Just before a new task begins, and before an unfinished one makes way for it. It may throw, or give more parameters. */
  beforeStart?(command: ResumableCommand): Promise<object>;
  /** Just before its task runs, whether that is new or resumed. */
  beforeRun?(): Promise<void>;
  /** Deletes what a task that has been removed has left behind. */
  discard?(id: string): Promise<void>;
}

export const conflict = (message: string) => new SpillwayError("conflict", message);

export function withResumeFlags(command: Command, again: string): Command {
  return command
    .option("--again", again)
    .option("--accept-change", "go on with an unfinished run although its options or its table have changed")
    .option(
      "--repeat-writes",
      "with --again, start an unfinished run over although that writes its first rows a second time",
    )
    .option("--json", "print JSON, for scripts");
}

/** A command that runs a task of its own, and that goes on with it when it is given again. */
export class ResumableCommand {
  readonly queue: Queue;
  readonly #runtime: Runtime;

  constructor(
    private readonly job: Job,
    settings: Settings,
    database: Database,
  ) {
    this.queue = createQueue({
      ...withShortRetries(settings),
      // No host ends a command, so it has time for a step that needs a whole drain, such as an atomic load's last.
      drainBudgetMilliseconds: Math.max(settings.drainBudgetMilliseconds, job.drainMilliseconds ?? 0),
      database,
      processors: [job.processor],
      logger: quietLogger,
    });
    this.#runtime = runtimeOf(this.queue);
    this.#runtime.registry.runOnly([job.processor.recordType]);
    if (job.findDone) this.#runtime.registry.keepReceiptsOf(job.processor.recordType);
  }

  /** As it stands. */
  async latest(recordType = this.job.processor.recordType): Promise<StoredTask | undefined> {
    const [latest] = (await this.queue.list({ recordType, limit: 1 })).items;
    return latest && findTask(this.#runtime, latest.id);
  }

  /** Opens its parts as its task will. */
  look<Result>(
    use: (plan: Plan, context: Context) => Awaitable<Result>,
    task?: StoredTask | Pick<StoredTask, "parameters">,
  ): Promise<Result> {
    return lookAt(this.#runtime, this.job.processor, task, use);
  }

  /** Runs its task until that ends or Ctrl-C is pressed. Or gives the earlier run that has done the work already. */
  async run(flags: ResumeFlags): Promise<{ task: TaskView; done?: undefined } | { done: Receipt; task?: undefined }> {
    const { job, queue } = this;
    const last = await this.latest();
    const finished = await this.#finished(last);
    // Nobody will resume a mistyped command, so it should not become a task.
    const { writes } = await this.look((plan) => plan).catch(asBadArguments);
    const unfinished = last?.standing === "completed" ? undefined : last;
    const done = unfinished || flags.again ? undefined : await job.findDone?.(finished);
    if (done) return { done };
    await job.requireRoom?.(queue, finished.length > 0 || (unfinished !== undefined && !flags.again));
    const inTheWay = await this.#rivals(writes, flags);
    const resumes = unfinished && (await this.#resumeIfAsked(unfinished, writesOf(unfinished, writes), flags));
    const more = resumes ? undefined : await job.beforeStart?.(this);
    for (const task of [...inTheWay, ...(unfinished && !resumes ? [unfinished] : [])]) {
      await this.#stop(task);
      await this.#remove(task.id);
    }
    const id = resumes ? unfinished.id : await this.#enqueue(last?.id ?? finished[0]?.id, flags, more);
    await job.beforeRun?.();
    const task = await runToEnd(queue, id);
    if (task.state !== "failed" || task.readCount > 0 || task.lastError?.phase !== "setup") return { task };
    await this.#remove(id);
    throw invalid("", withFlags(task.lastError));
  }

  /** Says what is left to do, and sets the exit code. */
  explainEnd(task: TaskView): void {
    const { id, state, rejectedCount, lastError, reason } = task;
    if (
      rejectedCount > 0 ||
      (state === "failed" && lastError?.kind === "record" && lastError.options.includes("maxRejected"))
    )
      remark(`To see what was rejected: spillway rejected ${id}`);
    if (state === "completed") return;
    const why = state === "failed" && lastError ? withFlags(lastError) : reason;
    remark(hasEnded(task) ? `The ${this.job.command} failed. ${why}` : `The ${this.job.command} was interrupted.`);
    const isRefusal = state === "failed" && lastError?.code && FINAL_CODES.includes(lastError.code);
    if (isRefusal) remark(`Its task is ${id}.`);
    else remark(`Running the command again ${this.job.startsAnew ? "starts it over" : `resumes task ${id}`}.`);
    process.exitCode = hasEnded(task) ? EXIT.failed : EXIT.interrupted;
  }

  /** A release from before script 008 leaves only an outcome. */
  async #finished(last: StoredTask | undefined): Promise<Receipt[]> {
    const receipts = await this.#runtime.store.run(readReceipts, this.job.processor.recordType);
    if (last?.standing !== "completed" || receipts.some(({ id }) => id === last.id)) return receipts;
    if ((await this.#runtime.store.run(readUndo, last.id))?.standing === "undone") return receipts;
    return [
      {
        ...last,
        parameters: JSON.parse(last.parameters ?? "null"),
        finishedAt: String(last.finishedAt?.toISOString()),
      },
      ...receipts,
    ];
  }

  /** The unfinished ones. It throws unless each may make way. */
  async #rivals(writes: Writes, flags: ResumeFlags): Promise<StoredTask[]> {
    const { rivals = [], processor } = this.job;
    const found: StoredTask[] = [];
    for (const recordType of new Set(rivals)) {
      const task = recordType === processor.recordType ? undefined : await this.latest(recordType);
      if (task && task.standing !== "completed" && !(await this.#resumeIfAsked(task, writesOf(task, writes), flags)))
        found.push(task);
    }
    return found;
  }

  /** True if the task is to go on. Otherwise it may make way for a new one. */
  async #resumeIfAsked(task: StoredTask, writes: Writes, flags: ResumeFlags): Promise<boolean> {
    const undo = await this.#runtime.store.run(readUndo, task.id);
    if (undo?.standing === "undone" || this.job.startsAnew || this.job.isOutdated?.(task)) return false;
    if (undo?.standing === "undoing")
      throw conflict(`Task ${task.id} is half undone. Finish that first: spillway undo ${task.id}`);
    if (undo?.standing === "conflicted" && !(flags.again && flags.repeatWrites))
      throw conflict(
        `Task ${task.id} has been undone, but for some conflicts, whose rows would be written a second time. To start over all the same, add --again --repeat-writes.`,
      );
    if (undo?.standing === "conflicted") return false;
    const began: ResumeFlags = Object(JSON.parse(task.parameters ?? "null"));
    const change = await this.#changeSince(task);
    const isAccepted = flags.acceptChange && change?.mayGoOn;
    // The flags that it began with mean the same run, and not yet another.
    const isAskedAgain = flags.again && (!began.again || (flags.repeatWrites && !began.repeatWrites));
    const hasWritten = task.completedCount > 0;
    // One that failed before its first checkpoint makes way, so that the task shows the options that did the work.
    const isUnderWay = hasBegun(task) || !isRetryable(task);
    if (!isAskedAgain && isUnderWay && (!change || isAccepted)) return this.#resume(task, flags);
    const written = `An unfinished ${this.job.command}, task ${task.id}, has written ${counted(task.completedCount, "row")}`;
    if (change && hasWritten && !flags.again) {
      const goOn = change.mayGoOn ? " To go on all the same, add --accept-change." : "";
      throw conflict(`${written}. ${change.words}${goOn} To start from the first row, add --again.`);
    }

    if (hasWritten && !flags.repeatWrites && !isWithin(writes, "restartable") && !(await this.job.isUndone?.())) {
      const goOn = change ? "" : " To go on from there, leave out --again.";
      throw conflict(
        `${written}, which --again would write a second time.${goOn} If they have been undone or may be repeated, add --repeat-writes.`,
      );
    }
    return false;
  }

  /** Another process may be running the same command, and what that has written since the task was read would be repeated. */
  async #stop(task: StoredTask): Promise<void> {
    const isStillAsRead = (now: StoredTask | undefined) =>
      now && !now.locked && now.standing !== "completed" && now.readCount === task.readCount;
    if (!task.locked && !isRetryable(task)) await this.queue.cancel(task.id);
    if (!isStillAsRead(task.locked ? task : await findTask(this.#runtime, task.id)))
      throw conflict(`Task ${task.id} is running. Stop it first.`);
  }

  async #changeSince(task: StoredTask): Promise<{ words: string; mayGoOn: boolean } | undefined> {
    const words = this.job.changedSince?.(task);
    if (words) return { words, mayGoOn: false };
    const unconsented = { ...task, bookkeeping: { ...task.bookkeeping, consent: undefined } };
    return this.look((plan) => {
      try {
        return void requireSameTask(plan, unconsented);
      } catch (error) {
        if (!(error instanceof TaskChanged)) throw error;
        const nameOf = ({ name }: ChangedFact) => (/ |^(table|file)$/.test(name) ? `the ${name}` : flagFor(name));
        const ofFlags =
          error.changes.length > 0
            ? [`Since it began, ${describeChanges(error.changes, nameOf)}. Run it as it began to go on.`]
            : [];
        const found = [plan.opened.source.changed, plan.opened.sink.changed].flatMap((change) => change ?? []);
        return { words: [...ofFlags, ...found].join(" "), mayGoOn: error.options.includes("acceptChange") };
      }
    }, task);
  }

  async #resume(task: StoredTask, { acceptChange, repeatWrites }: ResumeFlags): Promise<true> {
    const { id, standing } = task;
    if (standing === "paused") await this.queue.resume(id);
    if (isRetryable(task)) await this.queue.retry(id, { acceptChange, repeatWrites });
    else await this.#runtime.store.run(saveConsent, task, { acceptChange, repeatWrites });
    remark(`Resuming task ${id}.`);
    return true;
  }

  /** Two commands that start together share one task. If they differ, it stops at the one that did not begin it. */
  async #enqueue(lastId: string | undefined, { again, repeatWrites }: ResumeFlags, more?: object): Promise<string> {
    const parameters = { ...this.job.parameters, ...more, again, repeatWrites };
    try {
      return await this.queue.enqueue(this.job.processor, { parameters, idempotencyKey: `after ${lastId ?? "none"}` });
    } catch (error) {
      const other = hasCode(error, "conflict") && (await this.latest());
      if (!other) throw error;
      return other.id;
    }
  }

  async #remove(id: string): Promise<void> {
    await this.queue.remove(id);
    await this.job.discard?.(id);
  }
}
