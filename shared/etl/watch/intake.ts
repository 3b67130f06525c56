import { createHash } from "node:crypto";
import { InvalidRequestError, messageOf } from "../../basics/errors.js";
import { printable } from "../../basics/text.js";
import type { Context } from "../../processor/context.js";
import { RejectRecord, RetryLater } from "../../processor/signals.js";
import type { Watch } from "./arrivals.js";
import { History } from "./history.js";
import type { Sighting, Unusable } from "./inbox.js";

/** Part of what a version means: with another size, every larger file would be new again. */
const PIECE_BYTES = 8 * 1024 * 1024;

/** One claim's work on the files that may be new: it hashes each, and enqueues those that are. */
export class Intake {
  readonly #history: History;
  #madeProgress = false;

  constructor(
    private readonly watch: Watch,
    private readonly loader: string,
    private readonly context: Context,
  ) {
    this.#history = new History(context, watch.recordType);
  }

  async take(file: Sighting | Unusable): Promise<void> {
    if ("fault" in file) throw this.#setAside(file.name, file.fault);
    this.#yieldIfDue();
    const version = await this.#versionOf(file);
    if (version === undefined) return;
    const { name, stamp } = file;
    const parameters = { file: this.watch.inbox.addressOf(name), version };
    try {
      await this.#history.enqueueOnce({ name, version, stamp }, () =>
        this.context.enqueue(this.loader, { parameters }),
      );
    } catch (error) {
      throw error instanceof InvalidRequestError ? this.#setAside(name, error.message) : error;
    }
    this.#madeProgress = true;
  }

  /**
   * Undefined if the file has changed or gone since it was listed. Each piece is hashed with the digest of those before
   * it, because the state of one long hash could not be saved, and a large file would have to fit in one claim.
   */
  async #versionOf(file: Sighting): Promise<string | undefined> {
    const { name, stamp, size } = file;
    let { offset, digest } = (await this.#history.hashingOf(name, stamp)) ?? { offset: 0, digest: "" };
    while (offset < size) {
      const length = Math.min(PIECE_BYTES, size - offset);
      const piece = await this.#read(file, offset, length);
      if (!piece) return undefined;
      digest = createHash("sha256").update(digest).update(piece).digest("hex");
      offset += length;
      await this.#history.saveHashing(name, { stamp, size, offset, digest });
      if (offset < size) {
        this.#madeProgress = true;
        this.#yieldIfDue();
      }
    }
    return digest;
  }

  async #read(file: Sighting, offset: number, length: number): Promise<Buffer | undefined> {
    const { inbox } = this.watch;
    const { signal } = this.context;
    const isAsListed = async () => (await inbox.stampOf(file.name, signal)) === file.stamp;
    try {
      const piece = await inbox.read(file, offset, length, signal);
      return (await isAsListed()) ? piece : undefined;
    } catch (error) {
      signal.throwIfAborted();
      if (!(await isAsListed().catch(() => true))) return undefined;
      throw this.#setAside(file.name, messageOf(error));
    }
  }

  /** The page runs again in the next claim, where the ledger tells what has been done. */
  #yieldIfDue(): void {
    if (this.#madeProgress && this.context.sliceOver.aborted) throw new RetryLater({ at: Date.now() });
  }

  /** One such file must not hold up the others. The next tick tries it again. */
  #setAside(name: string, why: string): RejectRecord {
    this.context.log.warn(printable(`${this.watch.recordType} cannot take '${name}': ${why}`));
    return new RejectRecord(why);
  }
}
