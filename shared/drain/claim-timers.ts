import { SpillwayError } from "../basics/errors.js";
import type { ClaimedTask } from "../store/claimed-task.js";
import { type ClaimStatus, readStatusFromOutside } from "../store/statements/claim.js";
import type { TaskStore } from "../store/store.js";

/** A claim's clock. It stands still while the claim waits for SQLite's writer, which is why that costs no attempt. */
export class Deadline {
  readonly #start = performance.now();
  #credit = 0;
  #creditedUntil = 0;
  #timer: NodeJS.Timeout | undefined;

  constructor(
    private readonly milliseconds: number,
    private readonly onExpiry: () => void,
  ) {
    this.#check();
  }

  elapsed(): number {
    return performance.now() - this.#start - this.#credit;
  }

  /** The last `milliseconds` were spent waiting. Waits that overlap count once. */
  credit(milliseconds: number): void {
    const now = performance.now();
    this.#credit += Math.min(milliseconds, now - this.#creditedUntil);
    this.#creditedUntil = now;
  }

  /** Stops the clock, and gives the function that starts it again. */
  stop(): () => void {
    const stoppedAt = performance.now();
    clearTimeout(this.#timer);
    return () => {
      this.credit(performance.now() - stoppedAt);
      this.#check();
    };
  }

  cancel(): void {
    clearTimeout(this.#timer);
  }

  #check(): void {
    const left = this.milliseconds - this.elapsed();
    if (left <= 0) this.onExpiry();
    else this.#timer = setTimeout(() => this.#check(), left);
  }
}

const TICK_MILLISECONDS = 1000;
/** Counted in ticks and not by the clock, so that a handler which blocks the event loop is not taken for a dead link. */
const SILENT_TICKS = { inside: 4, outside: 8 };

interface Question {
  from: keyof typeof SILENT_TICKS;
  ticks: number;
}

/**
 * Asks after a claim once a second, so that a lost session or an operator's stop request is noticed while the handler is busy.
 * While a long statement occupies the session, it asks through the pool.
 */
export class Watchdog {
  readonly #timer = setInterval(() => this.#tick(), TICK_MILLISECONDS);
  #heard = false;
  #question: Question | undefined;

  constructor(
    private readonly store: TaskStore,
    private readonly claimed: ClaimedTask,
    private readonly onStatus: (status: ClaimStatus) => void,
  ) {}

  /** A checkpoint has just brought the answer. */
  heard(): void {
    this.#heard = true;
    this.#question = undefined;
  }

  stop(): void {
    clearInterval(this.#timer);
    this.#question = undefined;
  }

  #tick(): void {
    const { session } = this.claimed.lane;
    const canAskOutside = !this.store.database.driver.saturated;
    if (this.#question?.from === "outside" && !(session.busy && canAskOutside)) this.#question = undefined;
    if (this.#question) {
      if (++this.#question.ticks < SILENT_TICKS[this.#question.from]) return;
      void session.close(new SpillwayError("database-unavailable", "The database has stopped answering."));
    } else if (this.#heard) this.#heard = false;
    else if (!session.busy) void this.#ask("inside", this.claimed.readStatus());
    else if (canAskOutside) void this.#ask("outside", readStatusFromOutside(this.store.sql, this.claimed.key));
  }

  async #ask(from: Question["from"], answer: Promise<ClaimStatus>): Promise<void> {
    const question = { from, ticks: 0 };
    this.#question = question;
    // An error is an answer of sorts, and a broken session announces itself.
    const status = await answer.catch(() => undefined);
    if (this.#question !== question) return;
    this.#question = undefined;
    if (status) this.onStatus(status);
  }
}
