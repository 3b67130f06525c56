import { mkdirSync, mkdtempSync, realpathSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join, resolve } from "node:path";
import { messageOf, SpillwayError } from "../../basics/errors.js";
import { type Driver, type Lease, type RequestOptions, STRAY_TRANSACTION } from "../driver.js";
import { SqliteConnection } from "./connection.js";
import { sqliteErrors } from "./errors.js";
import { type NativeDatabase, openNative } from "./native.js";
import { SqliteSession } from "./session.js";
import { SessionFiles } from "./session-files.js";
import { Stints } from "./stints.js";
import { WriterQueue } from "./writer-queue.js";

const MOST_IDLE_CONNECTIONS = 8;

export class SqliteDriver implements Driver {
  readonly engine = "sqlite";
  readonly saturated = false;
  readonly errors = sqliteErrors;
  readonly address: string;
  readonly #throwAwayFolder: string | undefined;
  readonly #writer = new WriterQueue();
  readonly #stints = new Stints();
  readonly #idle: SqliteConnection[] = [];
  #sessionFiles: SessionFiles | undefined;
  #closed = false;

  constructor(path: string) {
    // Sessions are separate connections, and those cannot share a database that is really in memory.
    this.#throwAwayFolder = path === ":memory:" ? mkdtempSync(join(tmpdir(), "spillway-")) : undefined;
    this.address = this.#throwAwayFolder ? join(this.#throwAwayFolder, "app.db") : resolve(path);
  }

  async borrow(options?: RequestOptions): Promise<Lease<SqliteConnection>> {
    const connection = this.#idle.pop() ?? new SqliteConnection(await this.#open(options), this.#writer);
    const release = () => {
      const stray = connection.openTransaction !== undefined;
      if (stray || this.#closed || this.#idle.length >= MOST_IDLE_CONNECTIONS) void connection.close();
      else this.#idle.push(connection);
      if (stray) throw new SpillwayError("transaction-ended", STRAY_TRANSACTION);
    };
    return { connection, release };
  }

  async openSession(): Promise<SqliteSession> {
    const native = await this.#open();
    try {
      return new SqliteSession(native, this.#writer, this.#files().create(), this.#stints);
    } catch (error) {
      native.close();
      throw error;
    }
  }

  async close(): Promise<void> {
    this.#closed = true;
    for (const connection of this.#idle.splice(0)) await connection.close();
    if (this.#throwAwayFolder) rmSync(this.#throwAwayFolder, { recursive: true, force: true });
  }

  /** Beside the real file, so that processes that reach it through different links still see each other. */
  #files(): SessionFiles {
    this.#sessionFiles ??= new SessionFiles(`${realpathSync(this.address)}-sessions`);
    return this.#sessionFiles;
  }

  async #open(options?: RequestOptions): Promise<NativeDatabase> {
    if (this.#closed) throw new SpillwayError("database-unavailable", "The database has been closed.");
    let opened: NativeDatabase | undefined;
    try {
      mkdirSync(dirname(this.address), { recursive: true });
      const native = openNative(this.address);
      opened = native;
      await this.#writer.whenFree(() => native.exec("PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL"), options);
      native.function("session_alive", (id) => Number(this.#files().isAlive(String(id))));
      // SQLite's own lower() knows only ASCII.
      native.function("fold_case", { deterministic: true }, (text) => String(text).toLowerCase());
      return native;
    } catch (cause) {
      opened?.close();
      options?.signal?.throwIfAborted();
      throw new SpillwayError("database-unavailable", `Cannot open ${this.address}: ${messageOf(cause)}`, { cause });
    }
  }
}
