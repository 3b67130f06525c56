import { setMaxListeners } from "node:events";
import { isDeepStrictEqual } from "node:util";
import { hasCode, messageOf, SpillwayError, unrecoverable } from "../basics/errors.js";
import { onAbort, Serial } from "../basics/waiting.js";
import type { DatabaseHandle, Supervisor } from "../database/database.js";
import type { ErrorClasses, RequestOptions } from "../database/driver.js";
import { Transaction } from "../database/transaction.js";
import type { CleanUps } from "../pipeline/context.js";
import { withRetries } from "../pipeline/retry.js";
import { Activity, type Holder } from "../pipeline/step.js";
import { limitAfterTimeout } from "../pipeline/step-size.js";
import type { Turn } from "../processor/exclusive.js";
import type { Registration } from "../processor/registry.js";
import { RetryLater } from "../processor/signals.js";
import type { Context } from "../processor/types.js";
import type { Bookkeeping } from "../store/bookkeeping.js";
import { type Checkpoint, type ClaimedTask, isOwned, type Range } from "../store/claimed-task.js";
import type { ClaimStatus, FailureRow } from "../store/statements/claim.js";
import type { TaskStore } from "../store/store.js";
import type { TurnTaken } from "../store/turn-taking.js";
import { abortReason, type ClaimEnd, endFor, lockLost, retryDelay, timeoutError } from "./claim-end.js";
import { Deadline, Watchdog } from "./claim-timers.js";

/** While a step waits for one lock, the application waits for those that the step already has. */
const LONGEST_LOCK_WAIT_MILLISECONDS = 1000;

const RETRIES_AFTER_DEADLOCK = 10;

export interface DrainSignals {
  shutdown: AbortSignal;
  budgetSpent: AbortSignal;
  onCheckpoint(): void;
}

/** What a claim's writes have come to so far. */
export interface Tally {
  records: number;
  /** The task has failed, and will not run again until it is retried. */
  gaveUp: boolean;
  /** Other tasks wait on this one, and may have become ready or skipped. */
  affectsOthers: boolean;
}

/**
 * A session's hold on a task while the processor's code runs. It watches for whatever ends a claim early, aborts
 * `signal` then, and lets no progress be written afterwards.
 */
export class Hold implements Holder, Supervisor {
  readonly activity = new Activity();
  readonly tally: Tally = { records: 0, gaveUp: false, affectsOthers: false };
  readonly database: DatabaseHandle;
  readonly #abort = new AbortController();
  readonly #slice = new AbortController();
  readonly signal: AbortSignal = this.#abort.signal;
  readonly sliceOver: AbortSignal = this.#slice.signal;
  readonly #writes = new Serial();
  readonly #deadline: Deadline;
  readonly #sliceEnd: Deadline | undefined;
  readonly #watchdog: Watchdog;
  readonly #stopWatching: (() => void)[];
  readonly #errors: ErrorClasses;
  #attempts: number;
  #givingWay = false;
  #stage: "working" | "cleaning" | "over" = "working";
  /** The current step's, and those that the processor has opened itself. */
  #transaction: Transaction | undefined;
  readonly #adopted = new Set<Transaction>();
  /** The last step's checkpoint, if it is left to go in one request with the completion. */
  unsavedLastStep: Checkpoint | undefined;
  /** As the task's row has it. */
  bookkeeping: Bookkeeping;
  /** Why the claim ended before its processor did. The first cause stands. */
  #interruption: ClaimEnd | undefined;

  constructor(
    private readonly store: TaskStore,
    private readonly registration: Registration,
    private readonly claimed: ClaimedTask,
    private readonly signals: DrainSignals,
    private readonly cleanUps: CleanUps,
  ) {
    const { shutdown, budgetSpent } = signals;
    const { sliceMilliseconds, dispatcherTimeoutMilliseconds } = registration.settings;
    const { lost } = claimed.lane.session;
    // Concurrent handlers each listen to the one signal.
    setMaxListeners(0, this.signal);
    this.#errors = store.database.driver.errors;
    this.#attempts = claimed.task.attempts;
    this.bookkeeping = claimed.task.bookkeeping;
    this.database = store.database.boundTo({ limits: () => this.#limits(), supervisor: this });
    this.#deadline = new Deadline(dispatcherTimeoutMilliseconds, () => this.#timeOut());
    this.#watchdog = new Watchdog(store, claimed, (status) => this.#heed(status));
    this.#sliceEnd = sliceMilliseconds ? new Deadline(sliceMilliseconds, () => this.#slice.abort()) : undefined;
    this.#stopWatching = [
      () => this.#sliceEnd?.cancel(),
      () => this.#deadline.cancel(),
      () => this.#watchdog.stop(),
      onAbort(budgetSpent, () => this.#slice.abort()),
      onAbort(shutdown, () => this.#interrupt({ kind: "shutdown" })),
      onAbort(lost, () => this.#interrupt({ kind: "lost", error: lost.reason })),
    ];
  }

  /** The processor's code has run on the session, and may have left something on it. */
  get sessionUsed(): boolean {
    return this.#transaction !== undefined;
  }

  elapsed(): number {
    return this.#deadline.elapsed();
  }

  async offTheClock(work: (signal: AbortSignal) => Promise<unknown>, tooLong: string): Promise<void> {
    const { budgetSpent } = this.signals;
    const start = performance.now();
    const restarts = [this.#deadline.stop(), this.#sliceEnd?.stop()];
    try {
      await work(AbortSignal.any([this.signal, budgetSpent]));
    } catch (error) {
      if (this.signal.aborted || !budgetSpent.aborted) throw error;
      const hadMostOfTheDrain = performance.now() - start > 0.8 * this.registration.settings.drainBudgetMilliseconds;
      throw hadMostOfTheDrain ? unrecoverable(`${tooLong}.`) : new RetryLater({ at: Date.now() });
    } finally {
      for (const restart of restarts) restart?.();
    }
  }

  get onWriterWait(): RequestOptions["onWriterWait"] {
    if (this.#stage !== "working" || this.#interruption) return undefined;
    return (milliseconds) => {
      this.#creditWait(milliseconds);
      this.signal.throwIfAborted();
    };
  }

  adopt(transaction: Transaction): () => void {
    this.#adopted.add(transaction);
    return () => this.#adopted.delete(transaction);
  }

  narrow(context: Context, signal: AbortSignal): Context {
    const limits = () => (this.#stage === "working" ? { ...this.#limits(), signal } : this.#limits());
    return { ...context, signal, database: this.database.boundTo({ limits, supervisor: this }) };
  }

  async giveWay(): Promise<void> {
    const { dispatcherTimeoutMilliseconds } = this.registration.settings;
    this.#givingWay = true;
    await this.claimed.lane.session.giveWay(
      Math.min(LONGEST_LOCK_WAIT_MILLISECONDS, dispatcherTimeoutMilliseconds / 8),
    );
  }

  async inTransaction<Result>(
    context: Context,
    work: (context: Context, transaction: Transaction) => Promise<Result>,
  ): Promise<Result> {
    const transaction = new Transaction(this.claimed.lane.session);
    this.#transaction = transaction;
    const joined = { ...context, database: this.database.joinedTo(transaction) };
    try {
      return await this.database.within(transaction, () => work(joined, transaction));
    } finally {
      await transaction.rollback();
    }
  }

  async checkpoint(checkpoint: Checkpoint, transaction: Transaction | undefined): Promise<void> {
    this.activity.phase = "checkpoint";
    this.signals.onCheckpoint();
    const { last, rejections, bookkeeping } = checkpoint;
    const onlyCompletionFollows = last && !bookkeeping.finishes && this.cleanUps.none;
    if (onlyCompletionFollows && !transaction && rejections.length === 0) {
      this.signal.throwIfAborted();
      this.unsavedLastStep = checkpoint;
    } else await this.#advance((options) => this.#save(checkpoint, transaction, options));
  }

  /** For a claim that does not end in completion after all. */
  async saveLastStep(): Promise<void> {
    const checkpoint = this.unsavedLastStep;
    if (checkpoint) await this.#save(checkpoint, undefined, {});
    this.unsavedLastStep = undefined;
  }

  async #save(checkpoint: Checkpoint, transaction: Transaction | undefined, options: RequestOptions) {
    const { processor } = this.registration;
    const save = () => this.claimed.checkpoint(checkpoint, processor, transaction, options);
    // A step's transaction has rolled back with a deadlock, so the loop runs the whole step again.
    const status = await (transaction ? save() : this.despiteDeadlocks(save));
    if (isOwned(status)) this.tally.records += checkpoint.completedCount;
    this.bookkeeping = checkpoint.bookkeeping;
    if (processor.resetAttemptsOnProgress) this.#attempts = 0;
    return status;
  }

  /** For a write of the claim's own. The loser of a deadlock has certainly not landed, and still has its locks. */
  async despiteDeadlocks<Result>(write: () => Promise<Result>): Promise<Result> {
    const policy = { times: RETRIES_AFTER_DEADLOCK, delayMilliseconds: 20, when: this.#errors.isDeadlock };
    return withRetries(policy, this.claimed.lane.session.lost, write);
  }

  async split(ranges: readonly Range[], bookkeeping: Bookkeeping): Promise<void> {
    this.tally.affectsOthers = true;
    await this.#advance((options) => this.despiteDeadlocks(() => this.claimed.split(ranges, bookkeeping, options)));
  }

  takePace(milliseconds: number): Promise<number> {
    return this.#aside((options) => this.claimed.takePace(milliseconds, options));
  }

  trimHistory(): Promise<void> {
    return this.#aside((options) => this.claimed.trimHistory(options));
  }

  async startOver(bookkeeping: Bookkeeping, reason: string): Promise<void> {
    await this.#advance((options) => this.despiteDeadlocks(() => this.claimed.startOver(bookkeeping, reason, options)));
  }

  async takeTurn(turn: Turn): Promise<TurnTaken> {
    // The next in line must not wait for the drain's next round.
    this.tally.affectsOthers = true;
    const { isDeadlock, isDuplicateKey } = this.#errors;
    const when = (error: unknown) => isDeadlock(error) || isDuplicateKey(error);
    const policy = { times: RETRIES_AFTER_DEADLOCK, delayMilliseconds: 20, when };
    const take = (options: RequestOptions) =>
      withRetries(policy, this.signal, () => this.claimed.takeTurn(turn, options));
    return (await this.#advance(take)).taken;
  }

  async blockAgain(): Promise<void> {
    await this.#advance((options) => this.despiteDeadlocks(() => this.claimed.blockAgain(options)));
  }

  async replaceParameters(parameters: string): Promise<void> {
    await this.#advance((options) => this.despiteDeadlocks(() => this.claimed.replaceParameters(parameters, options)));
  }

  /** From now on the database answers even after an abort, unless the session was lost. */
  beginCleanUp(): void {
    this.#stage = "cleaning";
    this.activity.enter("cleanup");
  }

  /**
   * Stops watching, and has `finish` make the claim's last write, after any that is under way.
   * @param finish is told what interrupted the processor, if anything did.
   */
  end<Result>(finish: (interruption: ClaimEnd | undefined) => Promise<Result>): Promise<Result> {
    this.#stage = "over";
    for (const stop of this.#stopWatching) stop();
    return this.#write(async () => {
      if (this.#interruption?.kind !== "lost") await this.#stopGivingWay();
      return finish(this.#interruption);
    });
  }

  async saveFailure(
    error: unknown,
    phase: string,
    more?: Pick<FailureRow, "pageLimit" | "bookkeeping">,
  ): Promise<void> {
    await this.#stopGivingWay();
    const halt = phase === "crash" || hasCode(error, "unrecoverable");
    const failure = {
      message: messageOf(error),
      phase,
      costsAttempt: phase !== "crash",
      halt,
      delayMilliseconds: retryDelay(this.registration.settings, this.#attempts),
      ...more,
    };
    const status = await this.despiteDeadlocks(() => this.claimed.fail(failure));
    if (!status.holdsLock) throw lockLost();
    this.tally.gaveUp = status.present && (halt || this.#attempts + 1 >= this.claimed.task.maxAttempts);
    this.tally.affectsOthers ||= this.tally.gaveUp;
  }

  /** Moves the task forward, unless the claim has been interrupted: a handler may return early on an abort. */
  async #advance<Status extends ClaimStatus>(write: (options: RequestOptions) => Promise<Status>): Promise<Status> {
    this.signal.throwIfAborted();
    const status = await this.#write(() => write({ onWriterWait: this.#creditWait }));
    this.#watchdog.heard();
    this.#heed(status);
    this.signal.throwIfAborted();
    return status;
  }

  /** A write that is no progress of the task's. */
  #aside<Result>(write: (options: RequestOptions) => Promise<Result>): Promise<Result> {
    this.signal.throwIfAborted();
    return this.#write(() => this.despiteDeadlocks(() => write({ onWriterWait: this.#creditWait })));
  }

  /** A write that fails may have landed all the same, so it is the claim's last. */
  #write<Result>(write: () => Promise<Result>): Promise<Result> {
    return this.#writes.run(() =>
      write().catch(async (error) => {
        if (!this.#certainlyDidNotLand(error)) await this.claimed.lane.session.close(error);
        throw error;
      }),
    );
  }

  /** The database's own refusal says so, unless it is the kind that a failover gives in the middle of a commit. */
  #certainlyDidNotLand(error: unknown): boolean {
    const { isRefusal, isTransient, isContention } = this.#errors;
    const refused = isContention(error) || (isRefusal(error) && !isTransient(error));
    return refused || hasCode(error, "unrecoverable") || hasCode(error, "transaction-ended");
  }

  /** How a claim ended must be recorded, however long that waits for the row. */
  async #stopGivingWay(): Promise<void> {
    if (this.#givingWay) await this.claimed.lane.session.giveWay(null);
    this.#givingWay = false;
  }

  #heed(status: ClaimStatus): void {
    const end = endFor(status);
    if (end?.kind === "lost") void this.claimed.lane.session.close(end.error as Error);
    else if (end) this.#interrupt(end);
    // The next claim starts with the new values.
    else if (!isDeepStrictEqual(status.tuning, this.claimed.task.tuning)) this.#slice.abort();
  }

  #timeOut(): void {
    if (this.#interruption) return;
    const pageLimit = limitAfterTimeout(this.activity);
    const error = timeoutError(this.registration.settings.dispatcherTimeoutMilliseconds, this.activity, pageLimit);
    this.#interrupt({ kind: "timed-out", error });
    // A timeout that cannot be recorded ends the claim as lost, so that it is at least counted as a crash.
    this.#write(() => this.saveFailure(error, "timeout", { pageLimit })).catch((cause) =>
      this.claimed.lane.session.close(cause),
    );
  }

  #interrupt(end: ClaimEnd): void {
    if (this.#interruption) return;
    this.#interruption = end;
    // At once, because a handler that ignores its signal would keep the step's locks for as long as it runs.
    void this.#write(async () => this.#transaction?.rollback());
    // Clean-up may use the database after an abort. Only a timeout needs its locks back, to be recorded.
    if (this.#stage === "working" || end.kind === "timed-out") {
      for (const transaction of this.#adopted) void transaction.rollback();
    }
    this.#abort.abort(abortReason(end));
  }

  readonly #creditWait = (milliseconds: number) => {
    // While a transaction of its own is the writer, the claim is only waiting for itself.
    const isWriter = this.claimed.lane.session.openTransaction || [...this.#adopted].some(({ begun }) => begun);
    if (!isWriter) this.#deadline.credit(milliseconds);
  };

  #limits(): RequestOptions {
    if (this.#stage === "over") {
      throw new SpillwayError("transaction-ended", "This claim has ended. Await every query before returning.");
    }
    return {
      signal: this.#stage === "working" ? this.signal : this.claimed.lane.session.lost,
      timeoutMilliseconds: this.registration.settings.dispatcherTimeoutMilliseconds,
      onWriterWait: (milliseconds) => {
        this.#creditWait(milliseconds);
        this.store.patience?.check();
      },
    };
  }
}
