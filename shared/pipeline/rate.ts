import { ignore, sleep } from "../basics/waiting.js";

/** Timers fire a little late. Making up that much keeps the rate true without allowing a burst after a stall. */
const CATCH_UP_MILLISECONDS = 50;
/** Under a tuned rate a step has this long's worth of records, so that the rate is even and can change soon. */
const TUNED_STEP_MILLISECONDS = 250;
/** Tuning again ends the wait that an earlier rate began. */
const LONGEST_TUNED_WAIT_MILLISECONDS = 1000;

/** In records a second. At most one of them is set. */
interface Rates {
  /** The processor's, for this claim alone. */
  own?: number | undefined;
  /** An operator's, which all partitions share, so its clock is in the database. */
  tuned?: number | undefined;
}

interface Clocks {
  signal: AbortSignal;
  sliceOver: AbortSignal;
  takePace(milliseconds: number): Promise<number>;
}

/** Holds a claim to its rate. */
export class RateLimiter {
  #nextAt = performance.now();

  constructor(
    private readonly rates: Rates,
    private readonly clocks: Clocks,
  ) {}

  /** The most records for a step that should take no longer than this. */
  mostRecordsIn(milliseconds: number): number {
    const { own = Infinity, tuned } = this.rates;
    return tuned ? Math.ceil((tuned * TUNED_STEP_MILLISECONDS) / 1000) : (own * milliseconds) / 1000;
  }

  /** Waits until the processor's rate allows these records. */
  admit(records: number): Promise<void> | undefined {
    if (!this.rates.own || records === 0) return undefined;
    const now = performance.now();
    const each = 1000 / this.rates.own;
    this.#nextAt = Math.max(this.#nextAt, now - CATCH_UP_MILLISECONDS) + records * each;
    const wait = this.#nextAt - each - now;
    return wait > 0 ? sleep(wait, this.clocks.signal) : undefined;
  }

  /** Waits until the tuned rate allows a step. False if the slice ends first. */
  async admitStep(records: number): Promise<boolean> {
    const { signal, sliceOver } = this.clocks;
    while (this.rates.tuned && records > 0) {
      const wait = await this.clocks.takePace((1000 * records) / this.rates.tuned);
      if (wait === 0) break;
      await sleep(Math.min(wait, LONGEST_TUNED_WAIT_MILLISECONDS), AbortSignal.any([signal, sliceOver])).catch(ignore);
      signal.throwIfAborted();
      if (sliceOver.aborted) return false;
    }
    return true;
  }
}
