import { unrecoverable } from "../basics/errors.js";
import { yieldToEventLoop } from "../basics/event-loop.js";
import { sleep, unlessAborted } from "../basics/waiting.js";
import { handleOf } from "../database/database.js";
import type { Transaction } from "../database/transaction.js";
import type { Context } from "../processor/context.js";
import { RetryLater } from "../processor/signals.js";
import type { Checkpoint } from "../store/claimed-task.js";
import { NO_PROGRESS } from "../store/claimed-task.js";
import type { Phase } from "./activity.js";
import { follow } from "./cursor.js";
import { despiteDeadlocks } from "./retry.js";
import type { Step, StepEnvironment, StepResult, Work } from "./step.js";

/** Lets the application's transaction finish, where trying again at once would only meet it again. */
const PAUSE_AFTER_GIVING_WAY_MILLISECONDS = 50;

/** In these, the sink has been given nothing of the step. */
const BEFORE_THE_SINK: Phase[] = ["throttle", "fetch", "transform"];

/** Ends the claim if the processor's throttle holds it back, so that its lane is free meanwhile. */
export async function askThrottle({
  registration: { processor, settings },
  context,
  session,
}: StepEnvironment): Promise<void> {
  if (!processor.throttle) return;
  session.activity.enter("throttle");
  // A throttle writes nothing, so one that hangs can be left behind.
  const reason: unknown = await unlessAborted(context.signal, async () => processor.throttle?.(context));
  if (!reason) return;
  if (typeof reason !== "string") throw unrecoverable("throttle must return a reason as text, or undefined.");
  throw new RetryLater({ at: Date.now() + settings.pollingIntervalMilliseconds, reason });
}

/** The one loop. For each step: the throttle and the rate, the transaction, the retries, the next size, the checkpoint. */
export class StepLoop {
  /** Every work tries at least one step, so that no slice is too short to make progress. */
  #mayYield = false;
  #millisecondsEach = 0;
  #gaveWay = false;

  constructor(
    private readonly environment: StepEnvironment,
    private readonly work: Work,
  ) {
    environment.session.activity.size = work.size ?? environment.session.activity.size;
  }

  /** Everything that the work started has ended by the time this settles. */
  async run(): Promise<"ended" | "yielded"> {
    const { work } = this;
    try {
      if (work.holdsLocks) await this.environment.session.giveWay();
      for (let step = await this.#admit(); step; step = await this.#admit()) {
        await yieldToEventLoop();
        const result = await this.#take(step);
        this.environment.context.signal.throwIfAborted();
        if (result.kind === "smaller") work.size?.shrinkTo(result.limit);
        else if (result.kind === "ended" || (result.progress.last && !result.positions)) return "ended";
      }
      await this.#saveWhatWasPutOff();
      return "yielded";
    } catch (error) {
      await this.#saveBefore(error);
      throw error;
    } finally {
      await work.close?.();
    }
  }

  /** The next step, once the throttle and the rate allow it, or undefined if the claim should yield instead. */
  async #admit(): Promise<Step | undefined> {
    const { session, rate, unsaved } = this.environment;
    const giveUp = this.#mayYield ? session.sliceOver : undefined;
    if (giveUp?.aborted) return undefined;
    // Before the first step it has been asked already, so that a held task opens nothing.
    if (this.#mayYield && this.work.size) await askThrottle(this.environment);
    const step = await this.work.next(unsaved.place, giveUp);
    if (!step || !(await rate.admitStep(step.records)) || this.#wouldOverrun(step)) return undefined;
    // Waiting inside a transaction would hold its locks for nothing. Other steps are paced as they go.
    if (this.work.transactional) await rate.admit(step.records);
    return step;
  }

  /** A page fetched before the limit shrank may be too large for the time that is left. */
  #wouldOverrun({ records }: Step): boolean {
    const { sliceMilliseconds, dispatcherTimeoutMilliseconds } = this.environment.registration.settings;
    const expected = records * this.#millisecondsEach;
    const left = dispatcherTimeoutMilliseconds - this.environment.session.elapsed();
    return sliceMilliseconds > 0 && expected > 0 && expected * 1.5 > left;
  }

  async #take(step: Step): Promise<Exclude<StepResult, { kind: "again" }>> {
    const { context, session, registration } = this.environment;
    const start = session.elapsed();
    const attempt = () => this.#attempt(step, start);
    for (;;) {
      const result = await (this.work.transactional
        ? despiteDeadlocks(registration.processor, context.signal, attempt)
        : attempt());
      if (result.kind === "again") continue;
      if (result.kind === "done") {
        this.#mayYield = true;
        if (step.records > 0) this.#millisecondsEach = (session.elapsed() - start) / step.records;
      }
      return result;
    }
  }

  async #attempt(step: Step, start: number): Promise<StepResult> {
    const { context, session, unsaved } = this.environment;
    const observe = () => this.work.size?.observe(step.records, step.fetchMilliseconds ?? 0, session.elapsed() - start);
    const runAndCommit = async (context: Context, transaction?: Transaction): Promise<StepResult> => {
      const result = await step.run(context, transaction);
      if (result.kind !== "done") return result;
      const { statement } = result;
      if (!statement) observe();
      try {
        await this.#commit(result, context, transaction);
      } catch (error) {
        if (!statement) throw error;
        return { kind: "smaller", limit: statement.failed(error).retryWith };
      }
      if (statement) observe();
      return result;
    };
    context.signal.throwIfAborted();
    const takeOutputsBack = unsaved.beforeStep();
    let result: StepResult | undefined;
    try {
      result = await (this.work.transactional ? session.inTransaction(context, runAndCommit) : runAndCommit(context));
      return result;
    } catch (error) {
      return await this.#giveWayOrThrow(step, error);
    } finally {
      // After "again", a transform that touched no transaction does not run anew, so what it has set must stay.
      const stands = result && (result.kind === "done" || result.kind === "again" || !this.work.transactional);
      if (!stands) takeOutputsBack();
    }
  }

  /** A step that met the application's locks has rolled back. That is no failure: it runs again, smaller. */
  async #giveWayOrThrow(step: Step, error: unknown): Promise<StepResult> {
    const { database, signal, log, taskId } = this.environment.context;
    if (!this.work.holdsLocks || !handleOf(database).driver.errors.isContention(error)) throw error;
    if (!this.#gaveWay) log.info(`Task ${taskId} met another session's locks. It gives way, and takes smaller steps.`);
    this.#gaveWay = true;
    // A lock may be held for longer than a claim lasts.
    this.#mayYield = true;
    await sleep(PAUSE_AFTER_GIVING_WAY_MILLISECONDS, signal);
    return { kind: "smaller", limit: step.records / 2 };
  }

  async #commit(
    { progress, statement, positions: given }: Omit<StepResult & { kind: "done" }, "kind">,
    context: Context,
    transaction?: Transaction,
    mustSave = false,
  ): Promise<void> {
    const { session, unsaved } = this.environment;
    const { last } = progress;
    const { finishes, mostPutOff = Infinity } = unsaved.bookkeeping;
    context.signal.throwIfAborted();
    const trail = follow(unsaved.positions.trail, unsaved.place.cursor, progress.cursor);
    const required = mustSave || last || transaction !== undefined || unsaved.stepsPutOff + 1 >= mostPutOff;
    const flushed =
      given ?? (this.work.flush ? await this.work.flush({ ...context, required, last }) : unsaved.positions);
    if (!flushed) return unsaved.putOff(progress, { ...unsaved.positions, trail });
    await transaction?.assertCommittable();
    const onlyCompletionFollows = last && !finishes && session.endsWithItsSteps;
    const waits = onlyCompletionFollows && !transaction && progress.rejections.length + unsaved.stepsPutOff === 0;
    const save = async (checkpoint: Checkpoint) => {
      const counts = await session.checkpoint(checkpoint, transaction, statement?.statement);
      if (counts) statement?.done(counts);
      return counts;
    };
    context.signal.throwIfAborted();
    const saved = { positions: { ...flushed, trail }, pageLimit: this.work.size?.stored ?? null };
    await unsaved.checkpoint(progress, saved, waits ? undefined : save);
  }

  async #saveWhatWasPutOff(): Promise<void> {
    const { session, unsaved, context } = this.environment;
    if (unsaved.stepsPutOff === 0) return;
    session.activity.enter("write");
    await this.#commit({ progress: { ...NO_PROGRESS, cursor: unsaved.place.cursor } }, context, undefined, true);
  }

  /** Code that often asks to wait would otherwise never get as far as a checkpoint. */
  async #saveBefore(error: unknown): Promise<void> {
    const { session, unsaved, context } = this.environment;
    const { phase } = session.activity;
    if (unsaved.stepsPutOff === 0 || context.signal.aborted) return;
    if (BEFORE_THE_SINK.includes(phase)) await this.#saveWhatWasPutOff();
    else if (error instanceof RetryLater) {
      // The sink has a part of this step too, so it can save none of them now. It will do so sooner next time.
      unsaved.forgetSteps();
      await this.#commit(
        { progress: { ...NO_PROGRESS, cursor: unsaved.place.cursor }, positions: unsaved.positions },
        context,
      );
    }
    session.activity.enter(phase);
  }
}
