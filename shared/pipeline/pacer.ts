import { yieldToEventLoop } from "../basics/event-loop.js";
import { sleep } from "../basics/waiting.js";

/** Timers fire a little late. Making up that much keeps the rate true without allowing a burst after a stall. */
const CATCH_UP_MILLISECONDS = 50;

/** Holds a claim to `maxRecordsPerSecond`, and keeps it from starving the event loop. */
export class Pacer {
  #nextAt = performance.now();

  constructor(
    private readonly recordsPerSecond: number | undefined,
    private readonly signal: AbortSignal,
  ) {}

  /** Waits until these records are allowed. */
  admit(records: number): Promise<void> | undefined {
    if (!this.recordsPerSecond || records === 0) return undefined;
    const now = performance.now();
    const each = 1000 / this.recordsPerSecond;
    this.#nextAt = Math.max(this.#nextAt, now - CATCH_UP_MILLISECONDS) + records * each;
    const wait = this.#nextAt - each - now;
    return wait > 0 ? sleep(wait, this.signal) : undefined;
  }

  breathe(): Promise<void> | undefined {
    return yieldToEventLoop();
  }
}
