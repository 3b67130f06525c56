import { sleep } from "../basics/waiting.js";
import { handleOf } from "../database/database.js";
import type { Transaction } from "../database/transaction.js";
import type { Context } from "../processor/types.js";
import type { Bookkeeping } from "../store/bookkeeping.js";
import { NO_PROGRESS, type Progress } from "../store/claimed-task.js";
import { follow } from "./cursor.js";
import { askThrottle, waitForTunedRate } from "./gate.js";
import type { Hooks } from "./hooks.js";
import { AFTER_DEADLOCK, withRetries } from "./retry.js";
import type { Place, Step, StepEnvironment, StepResult, Work } from "./step.js";

/** Lets the application's transaction finish, where trying again at once would only meet it again. */
const PAUSE_AFTER_GIVING_WAY_MILLISECONDS = 50;

/** The one loop of a claim. For each step: the gate, the transaction, the retries, the next size, the checkpoint. */
export class StepLoop {
  #place: Place;
  /** The steps since the last checkpoint, if a sink has put it off. */
  #unsaved: Progress | undefined;
  /** Every claim tries at least one step, so that no slice is too short to make progress. */
  #mayYield = false;
  #millisecondsEach = 0;
  #gaveWay = false;

  constructor(
    private readonly environment: StepEnvironment,
    private readonly work: Work,
    private readonly saved: { hooks: Hooks; bookkeeping: Bookkeeping },
    start: Place,
  ) {
    this.#place = start;
    environment.holder.activity.size = work.size;
  }

  get cursor(): string | null {
    return this.#place.cursor;
  }

  /** Everything that the work started has ended by the time this settles. */
  async run(): Promise<"exhausted" | "yielded"> {
    try {
      if (this.work.holdsLocks) await this.environment.holder.giveWay();
      for (let step = await this.#admit(); step; step = await this.#admit()) {
        const result = await this.#take(step);
        if (result.kind === "smaller") this.work.size?.shrinkTo(result.limit);
        else if (result.last) return "exhausted";
        await this.environment.pacer.breathe();
      }
      await this.#saveWhatWasPutOff();
      return "yielded";
    } finally {
      await this.work.close?.();
    }
  }

  /** The gate: the next step, once the throttle and the rate allow it, or undefined if the claim should yield instead. */
  async #admit(): Promise<Step | undefined> {
    const { holder, pacer } = this.environment;
    const giveUp = this.#mayYield ? holder.sliceOver : undefined;
    if (giveUp?.aborted) return undefined;
    const next = async () => {
      // Before the first step it has been asked already, so that a held task opens nothing.
      if (this.#mayYield) await askThrottle(this.environment);
      return this.work.next(this.#place, giveUp);
    };
    const step = await next().catch(async (error) => {
      // A source that often asks to wait would otherwise never get as far as a flush.
      const { phase } = holder.activity;
      await this.#saveWhatWasPutOff();
      holder.activity.enter(phase);
      throw error;
    });
    if (!step || !(await waitForTunedRate(this.environment, step.records)) || this.#wouldOverrun(step))
      return undefined;
    // Waiting inside a transaction would hold its locks for nothing. Other steps are paced as they go.
    if (this.work.transactional) await pacer.admit(step.records);
    return step;
  }

  /** A page fetched before the limit shrank may be too large for the time that is left. */
  #wouldOverrun({ records }: Step): boolean {
    const { sliceMilliseconds, dispatcherTimeoutMilliseconds } = this.environment.registration.settings;
    const expected = records * this.#millisecondsEach;
    const left = dispatcherTimeoutMilliseconds - this.environment.holder.elapsed();
    return sliceMilliseconds > 0 && expected > 0 && expected * 1.5 > left;
  }

  async #take(step: Step): Promise<Exclude<StepResult, { kind: "again" }>> {
    const { context, holder, registration } = this.environment;
    const start = holder.elapsed();
    const { transactional } = this.work;
    const retry = transactional ? registration.processor.transientRetry : undefined;
    const attempt = () => withRetries(retry, context.signal, () => this.#attempt(step, start));
    for (;;) {
      const result = await withRetries(transactional ? AFTER_DEADLOCK : undefined, context.signal, attempt);
      if (result.kind === "again") continue;
      if (result.kind === "done") {
        this.#mayYield = true;
        this.#place = after(this.#place, result);
        if (step.records > 0) this.#millisecondsEach = (holder.elapsed() - start) / step.records;
      }
      return result;
    }
  }

  async #attempt(step: Step, start: number): Promise<StepResult> {
    const { context, holder, keepsakes } = this.environment;
    const runAndCommit = async (context: Context, transaction?: Transaction) => {
      const result = await step.run(context, transaction);
      if (result.kind !== "done") return result;
      this.work.size?.observe(step.records, step.fetchMilliseconds ?? 0, holder.elapsed() - start);
      await this.#commit(result, context, transaction, result.last || transaction !== undefined);
      return result;
    };
    context.signal.throwIfAborted();
    if (!this.work.transactional) return runAndCommit(context);
    const { pending } = keepsakes;
    const result = await holder.inTransaction(context, runAndCommit).catch((error) => {
      keepsakes.pending = pending;
      return this.#giveWayOrThrow(step, error);
    });
    if (result.kind === "smaller") keepsakes.pending = pending;
    return result;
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

  async #commit(step: Progress, context: Context, transaction: Transaction | undefined, required: boolean) {
    const { hooks, bookkeeping } = this.saved;
    const { holder, keepsakes } = this.environment;
    const progress = this.#unsaved ? sum(this.#unsaved, step) : step;
    context.signal.throwIfAborted();
    const trail = follow(hooks.positions.trail, this.#place.cursor, step.cursor);
    const flushed = await hooks.flush(context, required);
    const positions = { ...(flushed ?? hooks.positions), trail };
    if (flushed) {
      await transaction?.assertCommittable();
      const { pending } = keepsakes;
      const pageLimit = this.work.size?.stored ?? null;
      const checkpoint = { ...progress, ...pending, bookkeeping, positions, pageLimit };
      if (hooks.finishes) {
        positions.heldState = checkpoint.state ?? positions.heldState;
        checkpoint.state = undefined;
      }
      await holder.checkpoint(checkpoint, transaction);
      if (keepsakes.pending === pending) keepsakes.pending = {};
    }
    this.#unsaved = flushed ? undefined : progress;
    hooks.positions = positions;
  }

  async #saveWhatWasPutOff(): Promise<void> {
    if (!this.#unsaved) return;
    this.environment.holder.activity.enter("write");
    await this.#commit({ ...NO_PROGRESS, cursor: this.#place.cursor }, this.environment.context, undefined, true);
  }
}

function after(place: Place, { cursor, readCount, rejections }: Progress): Place {
  return { cursor, readCount: place.readCount + readCount, rejectedCount: place.rejectedCount + rejections.length };
}

function sum(earlier: Progress, later: Progress): Progress {
  return {
    ...later,
    readCount: earlier.readCount + later.readCount,
    completedCount: earlier.completedCount + later.completedCount,
    droppedCount: earlier.droppedCount + later.droppedCount,
    rejections: [...earlier.rejections, ...later.rejections],
    state: later.state ?? earlier.state,
    totalCount: later.totalCount ?? earlier.totalCount,
  };
}
