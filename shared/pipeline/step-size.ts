import { bytesOf, LARGEST_PAGE_BYTES } from "../basics/bytes.js";
import type { Registration } from "../processor/registry.js";
import type { RateLimiter } from "./rate.js";

const SHORTEST_TARGET_MILLISECONDS = 50;
/** About the longest that an application should have to wait behind a step. */
const LOCKING_TARGET_MILLISECONDS = 250;
const MOST_WEIGHED = 32;
/** Quick steps keep doubling, and a checkpoint stores their size as an int. */
const LARGEST_STORED = 1e9;

export interface Sizing {
  settings: Pick<Registration["settings"], "sliceMilliseconds" | "dispatcherTimeoutMilliseconds">;
  rate: Pick<RateLimiter, "mostRecordsIn">;
  /** What the settings and the source allow. */
  largest: number;
  /** By default, the largest. */
  first: number | null;
  /** Claims in a row that have vanished. */
  crashes?: number;
  holdsLocks?: boolean;
}

const atLeastOne = (size: number) => Math.max(1, Math.floor(size));

/**
 * How many records the next step should have. Pages stay at the largest size unless they would not fit in the timeout
 * or in memory. Steps that hold locks are kept short: their size follows their time, up and down.
 */
export class StepSize {
  #limit: number;
  #fitting = Infinity;
  #target: number;
  #previous = { records: 0, milliseconds: 0 };
  #justShrunk = false;
  readonly #largest: number;
  /** A step of this length that starts just before the slice ends still reaches its checkpoint in time. */
  readonly #longest: number;

  constructor(private readonly sizing: Sizing) {
    const { settings, rate, largest, first, crashes = 0, holdsLocks } = sizing;
    const { sliceMilliseconds: slice, dispatcherTimeoutMilliseconds: timeout } = settings;
    this.#longest = Math.max(SHORTEST_TARGET_MILLISECONDS, Math.min(slice || timeout / 2, timeout - slice) / 2);
    this.#target = holdsLocks ? Math.min(this.#longest, LOCKING_TARGET_MILLISECONDS) : this.#longest;
    this.#largest = atLeastOne(
      Math.min(largest, LARGEST_STORED, rate.mostRecordsIn(holdsLocks ? this.#target : this.#target / 2)),
    );
    // One crash is usually a deployment. More may mean that a step does not fit in memory, so each quarters it.
    const afterCrashes = Math.ceil((first ?? largest) / 4 ** Math.min(Math.max(0, crashes - 1), 10));
    this.#limit = Math.min(this.#largest, afterCrashes);
  }

  get limit(): number {
    return Math.min(this.#limit, this.#fitting);
  }

  /** What the next claim should start from, or null for the usual size. */
  get stored(): number | null {
    return this.#limit < this.#largest ? this.#limit : null;
  }

  shrinkTo(limit: number): void {
    this.#limit = atLeastOne(Math.min(this.#limit, limit));
    // Growing again at once would undo the halving that is looking for a bad row, or meet the same lock.
    this.#justShrunk = true;
  }

  /** Gives the bytes of a page, from a sample of its records, and keeps later pages to what fits. */
  weigh(records: readonly unknown[]): number {
    const every = Math.ceil(records.length / MOST_WEIGHED);
    let bytes = 0;
    for (let index = 0; index < records.length; index += every) bytes += bytesOf(records[index]) * every;
    if (bytes > 0) this.#fitting = atLeastOne((LARGEST_PAGE_BYTES * records.length) / bytes);
    return bytes;
  }

  observe(records: number, fetchMilliseconds: number, runMilliseconds: number): void {
    const sliced = this.sizing.settings.sliceMilliseconds > 0;
    if (this.sizing.holdsLocks) this.#followTime(records, runMilliseconds);
    else if (sliced && runMilliseconds > this.#target && records > 0)
      this.shrinkTo((records * this.#target) / runMilliseconds);
    else if (sliced && fetchMilliseconds > 2 * this.#target) this.shrinkTo(this.#limit / 2);
    else if (fetchMilliseconds + runMilliseconds < this.#target / 4) this.#growTo(records * 2);
  }

  #followTime(records: number, milliseconds: number): void {
    const previous = this.#previous;
    this.#previous = { records, milliseconds };
    // The time is not in the rows, but in a slow link or a scan. Smaller steps would only pay it more often.
    const halvingDidNotHelp = records <= previous.records / 2 && milliseconds > 0.8 * previous.milliseconds;
    if (halvingDidNotHelp) this.#target = Math.min(this.#longest, Math.max(this.#target, 3 * milliseconds));

    if (milliseconds > this.#target) this.shrinkTo(records * Math.min(0.5, this.#target / milliseconds));
    else if (this.#justShrunk) this.#justShrunk = false;
    else if (milliseconds < this.#target / 2) this.#growTo(this.#limit * 2);
  }

  #growTo(limit: number): void {
    this.#limit = Math.min(this.#largest, Math.max(this.#limit, limit));
  }
}
