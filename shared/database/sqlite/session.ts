import { SpillwayError } from "../../basics/errors.js";
import { sleep } from "../../basics/waiting.js";
import type { RequestOptions, Session } from "../driver.js";
import { SqliteConnection } from "./connection.js";
import type { NativeDatabase } from "./native.js";
import type { SessionFile } from "./session-files.js";
import type { Stints } from "./stints.js";
import type { WriterQueue } from "./writer-queue.js";

export class SqliteSession extends SqliteConnection implements Session {
  /** Calls are synchronous, so nobody ever finds one under way. */
  readonly busy = false;
  readonly #lost = new AbortController();
  readonly lost: AbortSignal = this.#lost.signal;
  readonly #file: SessionFile;
  #aliveForThisWrite: boolean | undefined;
  #givingWay = false;
  /** SQLite changes it when any other connection commits. */
  #dataVersion: unknown;

  constructor(
    native: NativeDatabase,
    writer: WriterQueue,
    file: SessionFile,
    private readonly stints: Stints,
  ) {
    super(native, writer);
    this.#file = file;
    // Without its file, others take this session for dead, and so it must too.
    native.function("this_session", () => ((this.#aliveForThisWrite ?? file.exists()) ? file.id : null));
  }

  /**
   * Every statement of one write gets the same answer from the fence, or half of a completion could commit.
   * Nobody can take the session's locks meanwhile, because that needs the writer too.
   */
  override write<Result>(work: () => Result, options?: RequestOptions): Promise<Result> {
    return super.write(() => {
      this.#aliveForThisWrite = this.#file.exists();
      try {
        return work();
      } finally {
        this.#aliveForThisWrite = undefined;
      }
    }, options);
  }

  /** With one writer there are no deadlocks, and waiting holds nobody up. To give way is to leave others more turns. */
  async giveWay(lockWaitMilliseconds: number | null): Promise<void> {
    this.#givingWay = lockWaitMilliseconds !== null;
    this.#dataVersion = undefined;
    // Inside a transaction, each statement copies the pages that it changes to a temporary file. A short step's fit in memory.
    this.native.pragma(`temp_store = ${this.#givingWay ? "MEMORY" : "DEFAULT"}`);
    // Each checkpoint of the log waits for the disk twice, and a few steps fill SQLite's default of 1,000 pages.
    this.native.pragma(`wal_autocheckpoint = ${this.#givingWay ? 8000 : 1000}`);
  }

  override async begin(options?: RequestOptions): Promise<void> {
    for (;;) {
      // Asked as the writer, since until then another lane's step may be making the stint longer.
      await super.begin(options);
      const pause = this.#pauseBeforeStep();
      if (pause === 0) return;
      await super.rollback();
      await sleep(pause, options?.signal);
      options?.onWriterWait?.(pause);
    }
  }

  override async commit(options?: RequestOptions): Promise<void> {
    await super.commit(options);
    this.stints.noteEndOfStep();
  }

  override rollback(): Promise<void> {
    if (this.native.inTransaction) this.stints.noteEndOfStep();
    return super.rollback();
  }

  /** Temporary objects and attachments are all that user code can leave behind from inside a transaction. */
  async reset(): Promise<boolean> {
    const leftovers = "SELECT 1 FROM sqlite_temp_master UNION ALL SELECT 1 FROM pragma_database_list WHERE seq > 1";
    return (await this.query(leftovers)).length === 0;
  }

  override async close(cause = new SpillwayError("database-unavailable", "The session was closed.") as Error) {
    if (this.lost.aborted) return;
    this.#lost.abort(cause);
    // The database first, so that an open page has rolled back before anyone can take the locks.
    const closing = super.close();
    this.#file.remove();
    await closing;
  }

  protected override assertOpen(): void {
    this.lost.throwIfAborted();
  }

  #pauseBeforeStep(): number {
    const version = this.run("PRAGMA data_version")[0]?.data_version;
    if (this.#givingWay && version !== (this.#dataVersion ?? version)) this.stints.noteCompany();
    this.#dataVersion = version;
    return this.stints.pauseBeforeStep();
  }
}
