import type { Context, Ledger } from "../../processor/context.js";
import type { Sighting } from "./inbox.js";

/** How far a file has been hashed. Once `offset` is `size`, `digest` is its version. */
export type Hashing = { stamp: string; size: number; offset: number; digest: string };

const versionIn = (hashing: Hashing | undefined, stamp: string) =>
  hashing?.stamp === stamp && hashing.offset === hashing.size ? hashing.digest : undefined;

/** What a task was enqueued for. */
export type Order = { name: string; version: string; stamp: string; withdrawn?: true };

const keys = {
  hashing: (name: string) => `file ${name}`,
  enqueued: (name: string, version: string) => `enqueued ${version} ${name}`,
  order: (taskId: string) => `task ${taskId}`,
};

/** All that one watcher keeps in its ledger. */
export class History {
  readonly #ledger: Ledger;

  constructor(
    private readonly context: Context,
    watcher: string,
  ) {
    this.#ledger = context.ledger(`watch:${watcher.toLowerCase()}`);
  }

  /** The names of the files that have been enqueued as they are now. It reads none of them. */
  async unchanged(files: readonly Sighting[]): Promise<Set<string>> {
    const hashings = await this.#ledger.read(files.map(({ name }) => keys.hashing(name)));
    const hashed = files.flatMap(({ name, stamp }) => {
      const version = versionIn(hashings.get(keys.hashing(name)) as Hashing | undefined, stamp);
      return version ? { name, key: keys.enqueued(name, version) } : [];
    });
    const enqueued = await this.#ledger.read(hashed.map(({ key }) => key));
    return new Set(hashed.filter(({ key }) => enqueued.has(key)).map(({ name }) => name));
  }

  /** Undefined unless the file has been hashed to its end, as it was at `stamp`. */
  async versionOf(name: string, stamp: string): Promise<string | undefined> {
    return versionIn(await this.#read(keys.hashing(name)), stamp);
  }

  async hashingOf(name: string, stamp: string): Promise<Hashing | undefined> {
    const hashing = await this.#read<Hashing>(keys.hashing(name));
    return hashing?.stamp === stamp ? hashing : undefined;
  }

  saveHashing(name: string, hashing: Hashing): Promise<void> {
    return this.#ledger.set(keys.hashing(name), hashing);
  }

  /** Calls `enqueue` unless this name and version have had a task. The task and its entries commit together. */
  enqueueOnce(order: Order, enqueue: () => Promise<string>): Promise<void> {
    return this.context.database.transaction(async () => {
      const isNew = await this.#ledger.add(keys.enqueued(order.name, order.version), true);
      if (isNew) await this.#ledger.add(keys.order(await enqueue()), order);
    });
  }

  /** Undefined for a task that this watcher did not enqueue. */
  orderOf(taskId: string): Promise<Order | undefined> {
    return this.#read(keys.order(taskId));
  }

  /** The task will load nothing, so its content is new again if it comes back. */
  withdraw(taskId: string, order: Order): Promise<void> {
    return this.context.database.transaction(async () => {
      await this.#ledger.delete(keys.enqueued(order.name, order.version));
      await this.#ledger.set(keys.order(taskId), { ...order, withdrawn: true });
    });
  }

  async #read<Value>(key: string): Promise<Value | undefined> {
    return (await this.#ledger.read([key])).get(key) as Value | undefined;
  }
}
