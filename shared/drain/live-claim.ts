import { isFinal, messageOf, SpillwayError } from "../basics/errors.js";
import type { DatabaseHandle, NotedWrite, Supervisor } from "../database/database.js";
import type { RequestOptions } from "../database/driver.js";
import { Transaction } from "../database/transaction.js";
import { Activity, limitAfterTimeout } from "../pipeline/activity.js";
import { CleanUps } from "../pipeline/context.js";
import { UnsavedProgress } from "../pipeline/progress.js";
import type { ClaimSession } from "../pipeline/step.js";
import type { Context } from "../processor/context.js";
import type { Registration } from "../processor/registry.js";
import type { Statement } from "../processor/steps.js";
import type { Checkpoint, ClaimedTask } from "../store/claimed-task.js";
import { isOwned } from "../store/claimed-task.js";
import { keepUndo } from "../store/keep-undo.js";
import type { ClaimStatus, FailureRow } from "../store/statements/claim.js";
import { expireUndo } from "../store/statements/undos.js";
import type { TaskStore } from "../store/store.js";
import type { StoredTask } from "../store/task.js";
import { detailOf } from "../store/task.js";
import type { DrainSignals } from "./budget.js";
import type { ClaimEnd, Tally } from "./claim-end.js";
import { lockLost, retryDelay, timeoutError } from "./claim-end.js";
import { ClaimWatch } from "./claim-watch.js";
import { ClaimWriter } from "./claim-writer.js";

/** While a step waits for one lock, the application waits for those that the step already has. */
const LONGEST_LOCK_WAIT_MILLISECONDS = 1000;

/** A claim while the processor's code runs: its database, its transactions and its checkpoints. After an interruption it saves no progress. */
export class LiveClaim implements ClaimSession, Supervisor {
  readonly activity = new Activity();
  readonly tally: Tally = { records: 0, gaveUp: false, affectsOthers: false };
  readonly cleanUps = new CleanUps();
  readonly unsaved: UnsavedProgress;
  readonly writer: ClaimWriter;
  readonly watch: ClaimWatch;
  readonly database: DatabaseHandle;
  readonly sliceOver: AbortSignal;
  readonly takesStatements: boolean;
  #attempts: number;
  #givingWay = false;
  #stage: "working" | "cleaning" | "over" = "working";
  /** The latest step's, and those that the processor has opened itself. */
  #transaction: Transaction | undefined;
  #inTransaction = false;
  readonly #adopted = new Set<Transaction>();

  constructor(
    private readonly store: TaskStore,
    private readonly registration: Registration,
    readonly claimed: ClaimedTask,
    private readonly signals: DrainSignals,
    /** Whether its failure calls `onFailure`. */
    private readonly alerts: boolean,
  ) {
    this.#attempts = claimed.task.attempts;
    this.unsaved = new UnsavedProgress(registration.processor, claimed.task);
    this.writer = new ClaimWriter(claimed.lane.session, store.database.driver.errors);
    this.database = store.database.boundTo({ limits: () => this.#limits(), supervisor: this });
    this.watch = new ClaimWatch(store, registration.settings, claimed, signals, {
      timeout: () => this.#timeOut(),
      interruption: (end) => this.#rollBack(end),
    });
    this.sliceOver = this.watch.sliceOver;
    // SQLite has no round trips to save.
    this.takesStatements = store.database.engine === "sqlserver";
  }

  get endsWithItsSteps(): boolean {
    return this.cleanUps.none && !this.registration.conditions;
  }

  /** The processor's code has run on the session, and may have left something on it. */
  get sessionUsed(): boolean {
    return this.#transaction !== undefined;
  }

  get onWriterWait(): RequestOptions["onWriterWait"] {
    if (this.#stage !== "working" || this.watch.interruption) return undefined;
    return (milliseconds) => {
      this.#creditWait(milliseconds);
      this.watch.signal.throwIfAborted();
    };
  }

  readonly elapsed = () => this.watch.deadline.elapsed();
  readonly offTheClock: ClaimSession["offTheClock"] = (work, tooLong) => this.watch.offTheClock(work, tooLong);
  readonly takePace = (milliseconds: number) => this.aside((options) => this.claimed.takePace(milliseconds, options));

  adopt(transaction: Transaction): () => void {
    this.#adopted.add(transaction);
    return () => this.#adopted.delete(transaction);
  }

  noteWrite(write: NotedWrite): void {
    this.unsaved.noteWrite(write, { inTransaction: this.#inTransaction, phase: this.activity.phase });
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

  onSession(context: Context): Context {
    this.#transaction = Transaction.thatNeverBegins(this.claimed.lane.session);
    return { ...context, database: this.database.joinedTo(this.#transaction) };
  }

  changedByOthers(transaction: Transaction | undefined): Promise<number> {
    return this.claimed.changedByOthers(transaction, this.#limits());
  }

  readPartitions(): Promise<StoredTask[]> {
    return this.aside((options) => this.claimed.readPartitions(options));
  }

  readonly readRejections: ClaimSession["readRejections"] = (after, limit) =>
    this.aside((options) => this.claimed.readRejections(after, limit, options));

  saveTitle(title: string): Promise<void> {
    return this.aside((options) => this.claimed.saveTitle(title, options));
  }

  keepUndo(): Promise<void> {
    const { id, partitionOf } = this.claimed.task;
    return keepUndo(this.store.through(this.database), partitionOf ?? id);
  }

  dropUndo(): Promise<void> {
    return this.store.through(this.database).run(expireUndo, this.claimed.task.id);
  }

  async inTransaction<Result>(
    context: Context,
    work: (context: Context, transaction: Transaction) => Promise<Result>,
  ): Promise<Result> {
    const transaction = new Transaction(this.claimed.lane.session);
    [this.#transaction, this.#inTransaction] = [transaction, true];
    const joined = { ...context, database: this.database.joinedTo(transaction) };
    try {
      return await this.database.within(transaction, () => work(joined, transaction));
    } finally {
      this.#inTransaction = false;
      await transaction.rollback();
    }
  }

  async checkpoint(checkpoint: Checkpoint, transaction: Transaction | undefined, statement?: Statement) {
    const {
      claimed,
      watch,
      writer,
      registration: { processor },
    } = this;
    this.signals.onCheckpoint();
    if (!statement) this.activity.phase = "checkpoint";
    watch.signal.throwIfAborted();
    const options = { onWriterWait: this.#creditWait };
    const save = () => claimed.checkpoint(checkpoint, processor, transaction, options);
    const status = await (statement
      ? writer.inTurn(
          () => claimed.changeWithCheckpoint(statement, checkpoint, processor, this.#limits()),
          watch.signal,
        )
      : // A step's transaction has rolled back with a deadlock, so the loop runs the whole step again.
        writer.inTurn(() => (transaction ? save() : writer.despiteDeadlocks(save))));
    const { readCount, completedCount } = { ...checkpoint, ...status };
    if (isOwned(status)) this.tally.records += completedCount;
    if (processor.resetAttemptsOnProgress) this.#attempts = 0;
    watch.heard(status);
    // A checkpoint that has landed counts, even if it brought word that the claim must stop.
    if (!isOwned(status)) watch.signal.throwIfAborted();
    return statement && { readCount, completedCount };
  }

  /** Moves the task forward, unless the claim has been interrupted: a handler may return early on an abort. */
  async advance<Status extends ClaimStatus>(write: (options: RequestOptions) => Promise<Status>): Promise<Status> {
    const status = await this.aside(write);
    this.watch.heard(status);
    this.watch.signal.throwIfAborted();
    return status;
  }

  /** A write that brings no status. */
  aside<Result>(write: (options: RequestOptions) => Promise<Result>): Promise<Result> {
    this.watch.signal.throwIfAborted();
    return this.writer.inTurn(() => this.writer.despiteDeadlocks(() => write({ onWriterWait: this.#creditWait })));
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
    this.watch.stop();
    return this.writer.inTurn(async () => {
      if (this.watch.interruption?.kind !== "lost") await this.#stopGivingWay();
      return finish(this.watch.interruption);
    });
  }

  async saveFailure(
    error: unknown,
    phase: string,
    more?: Pick<FailureRow, "pageLimit" | "bookkeeping">,
  ): Promise<void> {
    await this.#stopGivingWay();
    const halt = phase === "crash" || isFinal(error);
    const failure = {
      message: messageOf(error),
      phase,
      detail: detailOf(error, phase),
      alerts: this.alerts,
      costsAttempt: phase !== "crash",
      halt,
      delayMilliseconds: retryDelay(this.registration.settings, this.#attempts),
      ...more,
    };
    const status = await this.writer.despiteDeadlocks(() => this.claimed.fail(failure));
    if (!status.holdsLock) throw lockLost();
    this.tally.gaveUp = status.present && (halt || this.#attempts + 1 >= this.claimed.task.maxAttempts);
    this.tally.affectsOthers ||= this.tally.gaveUp;
  }

  /** How a claim ended must be recorded, however long that waits for the row. */
  async #stopGivingWay(): Promise<void> {
    if (this.#givingWay) await this.claimed.lane.session.giveWay(null);
    this.#givingWay = false;
  }

  #timeOut(): void {
    const pageLimit = limitAfterTimeout(this.activity);
    const error = timeoutError(this.registration.settings.dispatcherTimeoutMilliseconds, this.activity, pageLimit);
    this.watch.interrupt({ kind: "timed-out", error });
    // A timeout that cannot be recorded ends the claim as lost, so that it is at least counted as a crash.
    this.writer
      .inTurn(() => this.saveFailure(error, "timeout", { pageLimit }))
      .catch((cause) => this.claimed.lane.session.close(cause));
  }

  #rollBack(end: ClaimEnd): void {
    // At once, because a handler that ignores its signal would keep the step's locks for as long as it runs.
    void this.writer.inTurn(async () => this.#transaction?.rollback());
    // Clean-up may use the database after an abort. Only a timeout needs its locks back, to be recorded.
    if (this.#stage === "working" || end.kind === "timed-out") {
      for (const transaction of this.#adopted) void transaction.rollback();
    }
  }

  readonly #creditWait = (milliseconds: number) => {
    // While a transaction of its own is the writer, the claim is only waiting for itself.
    const isWriter = this.claimed.lane.session.openTransaction || [...this.#adopted].some(({ begun }) => begun);
    if (!isWriter) this.watch.deadline.credit(milliseconds);
  };

  #limits(): RequestOptions {
    if (this.#stage === "over") {
      throw new SpillwayError("transaction-ended", "This claim has ended. Await every query before returning.");
    }
    return {
      signal: this.#stage === "working" ? this.watch.signal : this.claimed.lane.session.lost,
      timeoutMilliseconds: this.registration.settings.dispatcherTimeoutMilliseconds,
      onWriterWait: (milliseconds) => {
        this.#creditWait(milliseconds);
        this.store.patience?.check();
      },
    };
  }
}
