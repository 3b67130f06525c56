import type { Settings } from "../settings/settings.js";

/** A little over the usual slice, by the end of which every claim but a long step has yielded. */
const LONGEST_WAIT_MILLISECONDS = 40_000;

/** With fewer crashes than this, a task may only have been running beside the one that crashed. */
export function mustRunAlone(crashes: number, { maxCrashes }: Settings): boolean {
  return crashes >= (maxCrashes === 1 || maxCrashes === 2 ? 1 : 2);
}

/**
 * Lets a task that keeps crashing have the process to itself, so that its next crash is certainly its own.
 * There is one for the process, whatever the number of queues and drains.
 */
class Isolation {
  #claims = 0;
  #alone = false;
  /** The drains whose next task waits to run alone, and since when. Nothing else starts meanwhile, or it might wait for ever. */
  readonly #waiting = new Map<object, number>();
  readonly #listeners = new Set<() => void>();

  /** Gives the function to call when the claim has ended, or undefined if it cannot start yet. */
  tryEnter(drain: object, alone: boolean): (() => void) | undefined {
    if (alone) this.#waiting.set(drain, this.#waiting.get(drain) ?? performance.now());
    else this.withdraw(drain);
    if (alone ? this.#claims > 0 : this.#alone || this.#waiting.size > 0) return undefined;
    this.#waiting.delete(drain);
    this.#claims++;
    this.#alone = alone;
    return () => {
      this.#claims--;
      this.#alone = false;
      if (this.#claims === 0) for (const listener of this.#listeners) listener();
    };
  }

  hasWaitedTooLong(drain: object): boolean {
    return performance.now() - (this.#waiting.get(drain) ?? Infinity) > LONGEST_WAIT_MILLISECONDS;
  }

  withdraw(drain: object): void {
    this.#waiting.delete(drain);
  }

  /** Calls `listener` whenever the last claim in the process ends. Returns the function that stops that. */
  onVacant(listener: () => void): () => void {
    this.#listeners.add(listener);
    return () => this.#listeners.delete(listener);
  }
}

export const isolation = new Isolation();
