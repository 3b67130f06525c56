import { InvalidRequestError } from "../../basics/errors.js";
import { printable } from "../../basics/text.js";
import type { Context } from "../../processor/context.js";
import { RejectRecord, RetryLater } from "../../processor/signals.js";
import type { Watch } from "./arrivals.js";
import { hashFile, UnreadableFile } from "./hashing.js";
import { History } from "./history.js";
import type { Sighting, Unusable } from "./inbox.js";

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
    const { name, stamp } = file;
    const { inbox } = this.watch;
    const betweenPieces = () => {
      this.#madeProgress = true;
      this.#yieldIfDue();
    };
    try {
      const hashed = await hashFile(
        file,
        { inbox, history: this.#history, signal: this.context.signal },
        betweenPieces,
      );
      if (!hashed) return;
      const { digest: version, unnoted } = hashed;
      await this.#history.enqueueIfNew({ name, version, stamp, hasUnnoted: unnoted?.isHead }, () =>
        this.context.enqueue(this.loader, { parameters: { file: inbox.addressOf(name), version } }),
      );
    } catch (error) {
      throw error instanceof InvalidRequestError || error instanceof UnreadableFile
        ? this.#setAside(name, error.message)
        : error;
    }
    this.#madeProgress = true;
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
