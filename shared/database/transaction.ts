import { SpillwayError } from "../basics/errors.js";
import { ignore, Serial } from "../basics/waiting.js";
import type { Connection, RequestOptions } from "./driver.js";

/**
 * A transaction that knows whether it is still its own. A server can roll back on an error while the connection
 * lives on, and every later statement would then commit alone; here those statements throw instead.
 *
 * It begins at its first statement, so that work before it holds no lock.
 */
export class Transaction {
  readonly #connection: Connection;
  readonly #turns = new Serial();
  #identity: unknown;
  #ended = false;
  /** A savepoint is set only once a statement follows it, since most records make none. */
  #savepointPending = false;
  #failedPart: { cause: unknown } | undefined;
  #neverBegins = false;

  constructor(connection: Connection) {
    this.#connection = connection;
  }

  /** Keeps requests on one connection, for its temporary tables, and holds no lock between them. */
  static thatNeverBegins(connection: Connection): Transaction {
    const transaction = new Transaction(connection);
    transaction.#neverBegins = true;
    return transaction;
  }

  get begun(): boolean {
    return this.#identity !== undefined;
  }

  /** Nothing has happened in it that a rollback would undo. */
  get pristine(): boolean {
    return !this.begun && !this.#failedPart && !this.#turns.busy;
  }

  /** Runs one request inside the transaction, after those asked for before it. */
  use<Result>(request: (connection: Connection) => Promise<Result>, options?: RequestOptions): Promise<Result> {
    return this.#turns.run(async () => {
      this.#assertUsable();
      if (!this.begun && (this.#neverBegins || options?.mayPrecedeTransaction)) return request(this.#connection);
      if (!this.begun) {
        await this.#connection.begin(options);
        this.#identity = this.#connection.openTransaction;
      }
      if (this.#savepointPending) await this.#connection.setSavepoint(options);
      this.#savepointPending = false;
      const result = await request(this.#connection);
      if (this.#interrupted) throw interrupted();
      return result;
    });
  }

  /** A nested `transaction(fn)` threw. Committing would keep half of its writes. */
  failPart(cause: unknown): void {
    this.#failedPart = { cause };
  }

  /** Throws what `commit` would, short of asking the server. */
  assertCommittable(): Promise<void> {
    return this.#turns.run(async () => this.#assertUsable());
  }

  setSavepoint(): Promise<void> {
    return this.#turns.run(async () => {
      this.#assertUsable();
      this.#savepointPending = true;
    });
  }

  /** False if the server has rolled back the whole transaction. */
  rollbackToSavepoint(options?: RequestOptions): Promise<boolean> {
    return this.#turns.run(async () => {
      if (this.#ended || this.#interrupted) return false;
      if (!this.#savepointPending) await this.#connection.rollbackToSavepoint(options);
      this.#failedPart = undefined;
      return true;
    });
  }

  commit(options?: RequestOptions): Promise<void> {
    return this.#turns.run(async () => {
      this.#assertUsable();
      if (this.begun) await this.#connection.commit(options);
      this.#ended = true;
    });
  }

  /** Never rejects: a connection that cannot roll back closes itself, which rolls back too. */
  rollback(): Promise<void> {
    const ending = !this.#ended;
    this.#ended = true;
    return this.#turns.run(async () => {
      if (ending) await this.#connection.rollback().catch(ignore);
    });
  }

  get #interrupted(): boolean {
    return this.begun && this.#connection.openTransaction !== this.#identity;
  }

  #assertUsable(): void {
    if (this.#ended) {
      throw new SpillwayError(
        "transaction-ended",
        "This query belongs to a page or transaction that has ended. Await every query before returning.",
      );
    }
    if (this.#interrupted) throw interrupted();
    if (this.#failedPart) {
      const message = "A nested transaction(fn) threw, so the transaction around it can only roll back.";
      throw new SpillwayError("transaction-ended", message, this.#failedPart);
    }
  }
}

export function interrupted(): SpillwayError {
  return new SpillwayError(
    "transaction-ended",
    "The transaction is no longer open: an error rolled it back, or a statement ended it. " +
      "Do not swallow database errors inside it, and leave COMMIT and ROLLBACK to Spillway.",
  );
}
