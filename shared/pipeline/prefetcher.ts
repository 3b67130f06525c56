import { setImmediate } from "node:timers/promises";
import { LARGEST_PAGE_BYTES } from "../basics/bytes.js";
import { onAbort } from "../basics/waiting.js";
import type { Page } from "../processor/parts.js";
import { checkPage } from "./cursor.js";
import type { StepSize } from "./step-size.js";

export interface FetchedPage {
  page: Page<unknown>;
  fetchMilliseconds: number;
  bytes: number;
}

interface PrefetchOptions {
  cursor: string | null;
  /** The most records to hold ahead of the handler. */
  queueSize: number;
  size: StepSize;
  fetch(cursor: string | null, limit: number): Promise<Page<unknown>>;
  /** Stops the fetching. */
  signal: AbortSignal;
}

/** More pages than this hide no more latency, and are only more to throw away when the claim yields. */
const MOST_PAGES_AHEAD = 3;

/** Fetches pages ahead of the handler. An error waits its turn behind the pages that came before it. */
export class Prefetcher {
  /** Resolves once no fetch is under way and none will start. */
  readonly stopped: Promise<void>;
  readonly #pages: FetchedPage[] = [];
  readonly #waiting = new Set<() => void>();
  #failure: { error: unknown } | undefined;

  constructor(options: PrefetchOptions) {
    this.stopped = this.#fetchAll(options).catch((error) => {
      this.#failure = { error };
      this.#announce();
    });
  }

  /** The next page, or undefined if `giveUp` aborts first. */
  async next(giveUp?: AbortSignal): Promise<FetchedPage | undefined> {
    while (!giveUp?.aborted) {
      const page = this.#pages.shift();
      if (page) {
        this.#announce();
        return page;
      }
      if (this.#failure) throw this.#failure.error;
      await this.#change(giveUp);
    }
    return undefined;
  }

  async #fetchAll({ cursor, queueSize, size, fetch, signal }: PrefetchOptions): Promise<void> {
    for (;;) {
      while (!signal.aborted && !this.#hasRoom(size.limit, queueSize)) await this.#change(signal);
      signal.throwIfAborted();
      const start = performance.now();
      const page = await fetch(cursor, size.limit);
      // A source may answer an abort with a short page and no cursor, which must not pass for the end.
      signal.throwIfAborted();
      checkPage(page, cursor);
      const bytes = size.weigh(page.records);
      // Copied, because a source may fill the same array again while this page waits.
      this.#pages.push({
        page: { ...page, records: page.records.slice() },
        fetchMilliseconds: performance.now() - start,
        bytes,
      });
      this.#announce();
      if (page.nextCursor === null) return;
      cursor = page.nextCursor;
      await setImmediate();
    }
  }

  #hasRoom(limit: number, queueSize: number): boolean {
    const held = this.#pages.reduce((sum, { page }) => sum + page.records.length, 0);
    const bytes = this.#pages.reduce((sum, page) => sum + page.bytes, 0);
    return this.#pages.length < MOST_PAGES_AHEAD && held + limit <= queueSize && bytes < LARGEST_PAGE_BYTES;
  }

  #announce(): void {
    for (const resume of this.#waiting) resume();
    this.#waiting.clear();
  }

  async #change(signal: AbortSignal | undefined): Promise<void> {
    let stopListening = () => {};
    await new Promise<void>((resolve) => {
      this.#waiting.add(resolve);
      stopListening = onAbort(signal, resolve);
    });
    stopListening();
  }
}
