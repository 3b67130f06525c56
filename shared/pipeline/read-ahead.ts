import { messageOf, unrecoverable } from "../basics/errors.js";
import { onAbort, within } from "../basics/waiting.js";
import type { Context, Source } from "../processor/types.js";
import type { Place, StepEnvironment } from "./step.js";

const LONGEST_WAIT_FOR_COUNT_MILLISECONDS = 2000;

/** What every kind of work with a cursor starts from. */
export interface WorkStart {
  readAhead: ReadAhead;
  /** The most records that the source allows in a step, and the size that the last claim ended with. */
  mostRecords: number;
  pageLimit: number | null;
  /** Claims in a row that have vanished. */
  crashes: number;
}

/** Reads that go on beside a claim's steps and outside their transactions: the count, and pages fetched early. */
export class ReadAhead {
  /** Its signal aborts when the claim needs no more. */
  readonly context: Context;
  readonly #stop = new AbortController();
  readonly #stopListening: () => void;
  readonly #running: Promise<unknown>[] = [];
  #total: number | null = null;

  constructor(
    private readonly environment: StepEnvironment,
    private readonly counter: Pick<Source<unknown>, "count">,
  ) {
    const { context, holder } = environment;
    this.#stopListening = onAbort(context.signal, () => this.#stop.abort(context.signal.reason));
    this.context = holder.narrow(context, this.#stop.signal);
  }

  /** A count can take longer than a claim may last, so it gets a head start and no more. */
  async startCount(): Promise<void> {
    if (!this.counter.count) return;
    const { dispatcherTimeoutMilliseconds } = this.environment.registration.settings;
    const { signal, log, taskId } = this.context;
    const counting = this.#count().catch((error) => {
      if (!signal.aborted) log.warn(`Task ${taskId} goes on with no total: ${messageOf(error)}`);
    });
    this.include(counting);
    await within(Math.min(LONGEST_WAIT_FOR_COUNT_MILLISECONDS, dispatcherTimeoutMilliseconds / 8), counting);
  }

  /** A count may be an estimate, or out of date. At the end there is no need for either. */
  totalAfter(before: Place, { last, readCount }: { last: boolean; readCount: number }): number | null {
    return last && this.counter.count ? before.readCount + readCount : this.#total;
  }

  /** Has `close` wait for `work`, which must never reject. */
  include(work: Promise<unknown>): void {
    this.#running.push(work);
  }

  async close(): Promise<void> {
    this.#stop.abort(new DOMException("The claim needs no more pages.", "AbortError"));
    this.#stopListening();
    await Promise.all(this.#running);
  }

  async #count(): Promise<void> {
    const total = Number(await this.counter.count?.(this.context));
    if (!Number.isSafeInteger(total) || total < 0) throw unrecoverable(`It gave ${total}.`);
    if (!this.context.signal.aborted) this.#total = total;
  }
}
