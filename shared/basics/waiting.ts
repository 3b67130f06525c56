/** Rejects with the signal's own reason. It uses the global timer, which is the one that a test can replace. */
export function sleep(milliseconds: number, signal?: AbortSignal): Promise<void> {
  return new Promise((resolve, reject) => {
    const timer = setTimeout(() => {
      stopListening();
      resolve();
    }, milliseconds);
    const stopListening = onAbort(signal, () => {
      clearTimeout(timer);
      reject(signal?.reason);
    });
  });
}

/** Calls `listener` at the abort, or now if it has happened. Returns the function that stops listening. */
export function onAbort(signal: AbortSignal | undefined, listener: () => void): () => void {
  if (signal?.aborted) listener();
  else signal?.addEventListener("abort", listener, { once: true });
  return () => signal?.removeEventListener("abort", listener);
}

/** Waits for `work` no longer than the limit. The work itself goes on. */
export async function within<Result>(milliseconds: number, work: Promise<Result>): Promise<Result | "overdue"> {
  let timer: NodeJS.Timeout | undefined;
  const overdue = new Promise<"overdue">((resolve) => {
    timer = setTimeout(resolve, milliseconds, "overdue");
  });
  try {
    return await Promise.race([work, overdue]);
  } finally {
    clearTimeout(timer);
  }
}

/** Rejects at the abort, though the work itself may go on. */
export function unlessAborted<Result>(signal: AbortSignal, work: () => Promise<Result>): Promise<Result> {
  return new Promise((resolve, reject) => {
    signal.throwIfAborted();
    const stopListening = onAbort(signal, () => reject(signal.reason));
    work().then(resolve, reject).finally(stopListening);
  });
}

export function ignore(): void {}

/** Runs jobs one at a time, in the order they arrive. */
export class Serial {
  #last: Promise<unknown> = Promise.resolve();
  #unfinished = 0;

  get busy(): boolean {
    return this.#unfinished > 0;
  }

  run<Result>(job: () => Promise<Result>): Promise<Result> {
    this.#unfinished++;
    const result = this.#last.then(job).finally(() => this.#unfinished--);
    this.#last = result.catch(ignore);
    return result;
  }
}
