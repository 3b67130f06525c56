import type { Context, Ledger } from "../../processor/context.js";
import type { Sighting } from "./inbox.js";

/** How far a file has been hashed. Once `offset` is `size`, `digest` is its version. */
export type Hashing = {
  stamp: string;
  size: number;
  offset: number;
  digest: string;
  /** What the name last held of content whose records were not noted, and whether this begins with those bytes. */
  unnoted?: { size: number; digest: string; isHead?: boolean } | undefined;
};

const versionIn = (hashing: Hashing | undefined, stamp: string) =>
  hashing?.stamp === stamp && hashing.offset === hashing.size ? hashing.digest : undefined;

/** What a task was enqueued for. */
export type Order = {
  name: string;
  version: string;
  stamp: string;
  /** The file's later stamps that had the same content. */
  laterStamps?: string[];
  /** It is, or begins with, content that was loaded with no note of its records. */
  hasUnnoted?: boolean | undefined;
  /** The task will load nothing more. True: its file was replaced. */
  withdrawn?: true | "gone";
};

/** The task that a name had last, and its number among that name's. */
type Latest = { number: number; version: string; taskId: string };

/** What an `enqueued` entry holds. Earlier releases wrote only `true`, and noted no records. */
const [NOTED, UNNOTED] = ["noted", true];

const keys = {
  hashing: (name: string) => `file ${name}`,
  enqueued: (name: string, version: string) => `enqueued ${version} ${name}`,
  latest: (name: string) => `latest ${name}`,
  numbered: (name: string, number: number) => `number ${number} ${name}`,
  order: (taskId: string) => `task ${taskId}`,
};

export const ledgerOf = (context: Context, watcher: string) => context.ledger(`watch:${watcher.toLowerCase()}`);

/** What one watcher remembers of its files and their tasks. */
export class History {
  readonly #ledger: Ledger;

  constructor(
    private readonly context: Context,
    watcher: string,
  ) {
    this.#ledger = ledgerOf(context, watcher);
  }

  /** The names of the files that have a task for what they hold now. It reads none of them. */
  async unchanged(files: readonly Sighting[]): Promise<Set<string>> {
    const hashings = await this.#ledger.read(files.map(({ name }) => keys.hashing(name)));
    const hashed = files.flatMap(({ name, stamp }) => {
      const version = versionIn(hashings.get(keys.hashing(name)) as Hashing | undefined, stamp);
      return version ? { name, version } : [];
    });
    return new Set((await this.#look(hashed)).flatMap(({ name, hasTask }) => (hasTask ? name : [])));
  }

  /** The file's hashing as far as it has got, or the beginning of one. */
  async hashingOf({ name, stamp, size }: Sighting): Promise<Hashing> {
    const earlier = await this.#read<Hashing>(keys.hashing(name));
    if (earlier?.stamp === stamp) return earlier;
    const isUnnoted = earlier && (await this.#read(keys.enqueued(name, earlier.digest))) === UNNOTED;
    const unnoted = isUnnoted ? earlier : earlier?.unnoted;
    return { stamp, size, offset: 0, digest: "", unnoted: unnoted && { size: unnoted.size, digest: unnoted.digest } };
  }

  saveHashing(name: string, hashing: Hashing): Promise<void> {
    return this.#ledger.set(keys.hashing(name), hashing);
  }

  /** Calls `enqueue` unless the name's latest task is for this content. The task and its entries commit together. */
  async enqueueIfNew(order: Order, enqueue: () => Promise<string>): Promise<void> {
    const { name, version } = order;
    const [{ hasTask, latest, enqueued } = { hasTask: true }] = await this.#look([order]);
    if (hasTask) return;
    const number = (latest?.number ?? 0) + 1;
    await this.context.database.transaction(async () => {
      if (!(await this.#ledger.add(keys.numbered(name, number), true))) return;
      const taskId = await enqueue();
      if (enqueued === undefined) await this.#ledger.set(keys.enqueued(name, version), NOTED);
      await this.#ledger.set(keys.latest(name), { number, version, taskId } satisfies Latest);
      await this.#ledger.add(keys.order(taskId), { ...order, hasUnnoted: order.hasUnnoted || enqueued === UNNOTED });
    });
  }

  /** Undefined for a task that this watcher did not enqueue. */
  orderOf(taskId: string): Promise<Order | undefined> {
    return this.#read(keys.order(taskId));
  }

  saveOrder(taskId: string, order: Order): Promise<void> {
    return this.#ledger.set(keys.order(taskId), order);
  }

  async hasNewerTask(taskId: string, { name }: Order): Promise<boolean> {
    return ((await this.#read<Latest>(keys.latest(name)))?.taskId ?? taskId) !== taskId;
  }

  /** The task will load nothing more, so its content needs another if it comes back. */
  withdraw(taskId: string, order: Order, hasBegun: boolean): Promise<void> {
    return this.context.database.transaction(async () => {
      const { name, version } = order;
      const latest = await this.#read<Latest>(keys.latest(name));
      // A task of an earlier release is known only by its `enqueued` entry.
      if (!latest && !hasBegun) await this.#ledger.delete(keys.enqueued(name, version));
      if (!latest && hasBegun)
        await this.#ledger.add(keys.latest(name), { number: 0, version, taskId } satisfies Latest);
      await this.saveOrder(taskId, order);
    });
  }

  /** The note of these contents' records has been given up. */
  async forgetRecordsOf(name: string, version: string): Promise<void> {
    await this.#ledger.set(keys.enqueued(name, version), UNNOTED);
  }

  async #look(files: readonly Pick<Order, "name" | "version">[]) {
    const found = await this.#ledger.read(
      files.flatMap(({ name, version }) => [keys.latest(name), keys.enqueued(name, version)]),
    );
    const latestOf = (name: string) => found.get(keys.latest(name)) as Latest | undefined;
    const orders = await this.#ledger.read(
      files.flatMap(({ name }) => [latestOf(name) ?? []].flat().map(({ taskId }) => keys.order(taskId))),
    );
    return files.map(({ name, version }) => {
      const [latest, enqueued] = [latestOf(name), found.get(keys.enqueued(name, version))];
      const isWithdrawn = latest && Object(orders.get(keys.order(latest.taskId))).withdrawn;
      return {
        name,
        latest,
        enqueued,
        hasTask: latest ? latest.version === version && !isWithdrawn : enqueued !== undefined,
      };
    });
  }

  async #read<Value>(key: string): Promise<Value | undefined> {
    return (await this.#ledger.read([key])).get(key) as Value | undefined;
  }
}
