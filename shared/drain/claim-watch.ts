import { setMaxListeners } from "node:events";
import { isDeepStrictEqual } from "node:util";
import { unrecoverable } from "../basics/errors.js";
import { onAbort } from "../basics/waiting.js";
import type { Registration } from "../processor/registry.js";
import { RetryLater } from "../processor/signals.js";
import type { ClaimedTask } from "../store/claimed-task.js";
import type { ClaimStatus } from "../store/statements/claim.js";
import type { TaskStore } from "../store/store.js";
import type { DrainSignals } from "./budget.js";
import type { ClaimEnd } from "./claim-end.js";
import { abortReason, endFor } from "./claim-end.js";
import { Deadline, Watchdog } from "./claim-timers.js";

/** Watches for whatever ends a claim early: its timeout, a shutdown, an operator, a lost session. It aborts `signal` then. */
export class ClaimWatch {
  readonly #abort = new AbortController();
  readonly #slice = new AbortController();
  readonly signal: AbortSignal = this.#abort.signal;
  readonly sliceOver: AbortSignal = this.#slice.signal;
  readonly deadline: Deadline;
  /** Why the claim ended before its processor did. The first cause stands. */
  interruption: ClaimEnd | undefined;
  readonly #sliceEnd: Deadline | undefined;
  readonly #watchdog: Watchdog;
  readonly #stopWatching: (() => void)[];

  /** @param on `interruption` comes just before the signal aborts. `timeout` must call `interrupt`. */
  constructor(
    store: TaskStore,
    private readonly settings: Registration["settings"],
    private readonly claimed: ClaimedTask,
    private readonly signals: DrainSignals,
    private readonly on: { timeout(): void; interruption(end: ClaimEnd): void },
  ) {
    const { sliceMilliseconds, dispatcherTimeoutMilliseconds } = settings;
    const { lost } = claimed.lane.session;
    // Concurrent handlers each listen to the one signal.
    setMaxListeners(0, this.signal);
    this.deadline = new Deadline(dispatcherTimeoutMilliseconds, () => this.interruption ?? on.timeout());
    this.#watchdog = new Watchdog(store, claimed, (status) => this.#heed(status));
    this.#sliceEnd = sliceMilliseconds ? new Deadline(sliceMilliseconds, () => this.#slice.abort()) : undefined;
    this.#stopWatching = [
      () => this.#sliceEnd?.cancel(),
      () => this.deadline.cancel(),
      () => this.#watchdog.stop(),
      onAbort(signals.budgetSpent, () => this.#slice.abort()),
      onAbort(signals.shutdown, () => this.interrupt({ kind: "shutdown" })),
      onAbort(lost, () => this.interrupt({ kind: "lost", error: lost.reason })),
    ];
  }

  /** A write has brought the claim's status with it. */
  heard(status: ClaimStatus): void {
    this.#watchdog.heard();
    this.#heed(status);
  }

  interrupt(end: ClaimEnd): void {
    if (this.interruption) return;
    this.interruption = end;
    this.on.interruption(end);
    this.#abort.abort(abortReason(end));
  }

  async offTheClock(work: (signal: AbortSignal) => Promise<unknown>, tooLong: string): Promise<void> {
    const { budgetSpent } = this.signals;
    const start = performance.now();
    const restarts = [this.deadline.stop(), this.#sliceEnd?.stop()];
    try {
      await work(AbortSignal.any([this.signal, budgetSpent]));
    } catch (error) {
      if (this.signal.aborted || !budgetSpent.aborted) throw error;
      const hadMostOfTheDrain = performance.now() - start > 0.8 * this.settings.drainBudgetMilliseconds;
      throw hadMostOfTheDrain ? unrecoverable(`${tooLong}.`) : new RetryLater({ at: Date.now() });
    } finally {
      for (const restart of restarts) restart?.();
    }
  }

  stop(): void {
    for (const stop of this.#stopWatching) stop();
  }

  #heed(status: ClaimStatus): void {
    const end = endFor(status);
    if (end?.kind === "lost") void this.claimed.lane.session.close(end.error as Error);
    else if (end) this.interrupt(end);
    // The next claim starts with the new values.
    else if (!isDeepStrictEqual(status.tuning, this.claimed.task.tuning)) this.#slice.abort();
  }
}
