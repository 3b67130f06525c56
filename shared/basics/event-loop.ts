import { setImmediate } from "node:timers/promises";

const LONGEST_WITHOUT_YIELDING_MILLISECONDS = 20;

let yieldedAt = performance.now();

/**
 * Work that never waits on I/O, as on SQLite, would otherwise keep timers, signals and requests from having a turn.
 * Undefined if it is too soon to need a pause, so that a tight loop has nothing to await.
 */
export function yieldToEventLoop(): Promise<void> | undefined {
  if (performance.now() - yieldedAt < LONGEST_WITHOUT_YIELDING_MILLISECONDS) return undefined;
  return setImmediate().then(() => {
    yieldedAt = performance.now();
  });
}
