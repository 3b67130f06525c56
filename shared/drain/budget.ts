import { setMaxListeners } from "node:events";
import { onAbort } from "../basics/waiting.js";
import type { Registration } from "../processor/registry.js";
import type { Settings } from "../settings/settings.js";

/**
 * How long a claim that was asked to yield may take before it counts as a long step. One that began after the budget
 * gets longer, or a steady flow of slow tasks would keep the drain open for good.
 */
const GRACE_MILLISECONDS = { inBudget: 1000, late: 10_000 };
const MOST_TIME_NEEDED_MILLISECONDS = 60_000;

export interface DrainSignals {
  shutdown: AbortSignal;
  budgetSpent: AbortSignal;
  onCheckpoint(): void;
}

interface Running {
  id: string;
  graceMilliseconds: number;
  askedToYieldAt?: number;
}

/**
 * When one drain may start claims, and when they must stop.
 *
 * It starts them until its budget is spent. But no other drain comes while this one is open, so for as long as a long
 * step keeps it open, it goes on starting them. Those are stopped, as at a shutdown, when the budget and the longest
 * timeout have both passed, because the host allows the drain no longer.
 */
export class DrainBudget {
  readonly #startedAt = performance.now();
  readonly #running = new Set<Running>();
  readonly #cutOff = new AbortController();
  readonly #timers: NodeJS.Timeout[];
  readonly #stopListening: () => void;
  readonly #longest: number;
  #yield = new AbortController();
  #stage: "in-budget" | "past-budget" | "closed" = "in-budget";
  #movedAt = performance.now();

  constructor(
    private readonly settings: Settings,
    longestTimeout: number,
    private readonly shutdown: AbortSignal,
    onChange: () => void,
  ) {
    this.#longest = settings.drainBudgetMilliseconds + longestTimeout;
    const spendBudget = () => {
      this.windDown();
      onChange();
    };
    const cutOff = () => {
      this.#stage = "closed";
      this.#askToYield();
      this.#cutOff.abort();
      onChange();
    };
    this.#timers = [setTimeout(spendBudget, settings.drainBudgetMilliseconds), setTimeout(cutOff, this.#longest)];
    setMaxListeners(0, this.#cutOff.signal, this.#yield.signal);
    this.#stopListening = onAbort(shutdown, cutOff);
  }

  get inBudget(): boolean {
    return this.#stage === "in-budget";
  }

  get closed(): boolean {
    return this.#stage === "closed";
  }

  /** It may start claims now. */
  get open(): boolean {
    return this.inBudget || (!this.closed && this.#hasLongStep());
  }

  get longestRunning(): string | undefined {
    return [...this.#running][0]?.id;
  }

  /** If no claim has started or checkpointed for as long as makes a drain unhealthy: the one that has run longest. */
  get stuckOn(): string | undefined {
    const { pollingIntervalMilliseconds, unhealthyThreshold } = this.settings;
    const still = performance.now() - this.#movedAt > pollingIntervalMilliseconds * unhealthyThreshold;
    return still || this.closed ? this.longestRunning : undefined;
  }

  /** A claim that would soon be cut off is better left to the next drain. */
  hasTimeFor({ settings }: Registration): boolean {
    const left = this.#longest - (performance.now() - this.#startedAt);
    return this.inBudget || left >= Math.min(settings.dispatcherTimeoutMilliseconds / 2, MOST_TIME_NEEDED_MILLISECONDS);
  }

  /** Gives a new claim its signals, and the function to call when it has ended. */
  enter(id: string): { signals: DrainSignals; leave(): void } {
    const running = { id, graceMilliseconds: GRACE_MILLISECONDS[this.inBudget ? "inBudget" : "late"] };
    const onCheckpoint = () => {
      this.#movedAt = performance.now();
    };
    onCheckpoint();
    this.#running.add(running);
    return {
      signals: {
        shutdown: this.inBudget ? this.shutdown : this.#cutOff.signal,
        budgetSpent: this.#yield.signal,
        onCheckpoint,
      },
      leave: () => {
        this.#running.delete(running);
        if (!this.open) this.#askToYield();
      },
    };
  }

  /** Running claims stop at their next checkpoint, and others start only while a long step keeps the drain open. */
  windDown(): void {
    if (this.inBudget) this.#stage = "past-budget";
    this.#askToYield();
  }

  end(): void {
    for (const timer of this.#timers) clearTimeout(timer);
    this.#stopListening();
  }

  #hasLongStep(): boolean {
    const now = performance.now();
    return [...this.#running].some(
      ({ askedToYieldAt = now, graceMilliseconds }) => now - askedToYieldAt > graceMilliseconds,
    );
  }

  #askToYield(): void {
    for (const running of this.#running) running.askedToYieldAt ??= performance.now();
    this.#yield.abort();
    this.#yield = new AbortController();
    setMaxListeners(0, this.#yield.signal);
  }
}
