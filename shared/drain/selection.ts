import type { Registration } from "../processor/registry.js";
import type { Runtime } from "../store/runtime.js";
import { type Candidate, selectDue } from "../store/statements/due.js";

const CANDIDATES_A_QUERY = 64;
/** An urgent task that arrives meanwhile waits no longer than this behind candidates already read. */
const CANDIDATES_STAY_FRESH_MILLISECONDS = 250;
/** Another instance frees a slot without telling us. */
const FULL_POOL_RECHECK_MILLISECONDS = 1000;

export interface Choice extends Candidate {
  registration: Registration;
}

/** Decides which task one drain should try next. */
export class Selection {
  #candidates: Choice[] = [];
  #readAt = 0;
  readonly #running = new Map<string, Choice>();
  /** Tasks that have had their turn, and when. A long step can keep a drain open for many budgets, each with its turn. */
  readonly #passedOver = new Map<string, number>();
  /** How many tasks the last query had to look past. */
  #lookPast = 0;
  readonly #fullPoolsUntil = new Map<string, number>();

  constructor(private readonly runtime: Runtime) {}

  /** The tasks that could start now, as far as the last query saw. */
  get backlog(): number {
    return this.#candidates.filter(({ registration }) => this.#hasRoom(registration)).length;
  }

  /** The next task, which stays the next until `started` is called. */
  async peek(): Promise<Choice | undefined> {
    const find = () => this.#candidates.find(({ registration }) => this.#hasRoom(registration));
    const known = performance.now() - this.#readAt < CANDIDATES_STAY_FRESH_MILLISECONDS ? find() : undefined;
    if (known) return known;
    await this.#read();
    return find();
  }

  started(choice: Choice): void {
    this.#candidates = this.#candidates.filter(({ id }) => id !== choice.id);
    this.#running.set(choice.id, choice);
  }

  ended(choice: Choice, next: "again" | "not-in-this-drain" | "pool-full"): void {
    const { pool } = choice.registration.processor;
    this.#running.delete(choice.id);
    if (next === "not-in-this-drain") this.#passedOver.set(choice.id, performance.now());
    if (!pool) return;
    if (next === "pool-full") this.#fullPoolsUntil.set(pool.name, performance.now() + FULL_POOL_RECHECK_MILLISECONDS);
    else this.#fullPoolsUntil.delete(pool.name);
    // The candidates may have been read while this pool's tasks were left out.
    if (!this.#candidates.some(({ registration }) => registration.processor.pool?.name === pool.name)) this.forget();
  }

  /** What is due has changed, or another instance is taking the same candidates. */
  forget(): void {
    this.#candidates = [];
  }

  #hasRoom({ processor: { pool } }: Registration): boolean {
    if (!pool) return true;
    const here = [...this.#running.values()].filter(
      ({ registration }) => registration.processor.pool?.name === pool.name,
    );
    return here.length < pool.limit && (this.#fullPoolsUntil.get(pool.name) ?? 0) <= performance.now();
  }

  async #read(): Promise<void> {
    const { store, registry, settings } = this.runtime;
    for (const [id, at] of this.#passedOver) {
      if (performance.now() - at < Math.max(settings.drainBudgetMilliseconds, settings.pollingIntervalMilliseconds))
        break;
      this.#passedOver.delete(id);
    }
    const recordTypes = registry.runnable
      .filter((entry) => this.#hasRoom(entry))
      .map(({ processor }) => processor.recordType);
    for (;;) {
      const limit = CANDIDATES_A_QUERY + this.#running.size + 2 * this.#lookPast;
      const due = await store.run(selectDue, recordTypes, limit);
      const choices = due.flatMap((candidate) => {
        // The server's collation can match a name that the registry does not.
        const registration = registry.find(candidate.recordType);
        const usable = registration && !this.#passedOver.has(candidate.id) && !this.#running.has(candidate.id);
        return usable ? [{ ...candidate, registration }] : [];
      });
      this.#candidates = choices;
      this.#readAt = performance.now();
      this.#lookPast = due.length - choices.length;
      if (choices.length > 0 || due.length < limit) return;
    }
  }
}
