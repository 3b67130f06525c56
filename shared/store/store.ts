import { hasCode, SpillwayError } from "../basics/errors.js";
import type { RetryPolicy } from "../basics/retry.js";
import { afterDeadlock, retrying } from "../basics/retry.js";
import { CallerConnection, type CallerTransaction } from "../database/caller-transaction.js";
import type { DatabaseHandle } from "../database/database.js";
import { Transaction } from "../database/transaction.js";
import type { TableNames } from "../settings/settings.js";
import type { Dialect } from "./dialect.js";
import { requireSchema } from "./schema.js";
import { CallerSql, dialectFor, Sql } from "./sql.js";
import { settleChanges } from "./statements/settle.js";

/** A little over a minute in all, which is how long a failover on Azure SQL can take. */
const RETRY_DELAYS_MILLISECONDS = [50, 250, 1000, 2000, 4000, 8000, 10_000, 10_000, 10_000, 10_000, 10_000];
/** A server that refuses connections is down, and callers should hear so at once. */
const RETRIES_WHEN_DOWN = 2;

type Statement<Inputs extends unknown[], Result> = (sql: Sql, ...inputs: Inputs) => Promise<Result>;

/** A claim that has just been told to stop needs a moment for its last write. */
const PATIENCE_AFTER_SHUTDOWN_MILLISECONDS = 2000;

class Patience {
  #noticedAt: number | undefined;

  constructor(readonly shutdown: AbortSignal) {}

  /** Throws if it is time to stop waiting. */
  check(): void {
    if (!this.shutdown.aborted) return;
    this.#noticedAt ??= performance.now();
    if (performance.now() - this.#noticedAt > PATIENCE_AFTER_SHUTDOWN_MILLISECONDS) throw this.shutdown.reason;
  }
}

/**
 * The queue's state, on either engine. It runs the statements in `statements/` on pooled connections, or in the
 * ambient transaction. What a claim writes goes through a `Lane` instead.
 */
export class TaskStore {
  readonly dialect: Dialect;
  readonly sql: Sql;

  /** @param patience is a drain's. Without it, a request waits for SQLite's writer only for its own time limit. */
  constructor(
    readonly database: DatabaseHandle,
    readonly names: TableNames,
    readonly patience?: Patience,
    private readonly checked: { databaseName?: string | undefined } = {},
    /** Its statements run often enough to be worth preparing. */
    repeats = patience !== undefined,
  ) {
    this.dialect = dialectFor(database, names);
    const waiting = { ...(patience && { onWriterWait: () => patience.check() }), repeats };
    this.sql = new Sql(this.dialect, (request) =>
      database.use((connection, limits) => request(connection, { ...waiting, ...limits })),
    );
  }

  /** The same store for a drain, which waits for as long as it takes, or until `shutdown`. */
  until(shutdown: AbortSignal): TaskStore {
    return new TaskStore(this.database, this.names, new Patience(shutdown), this.checked);
  }

  /** The same store through a context's `database`, to share its signal and its transaction. */
  through(database: DatabaseHandle, { repeats = false } = {}): TaskStore {
    return new TaskStore(database, this.names, undefined, { databaseName: this.databaseName }, repeats);
  }

  /** The name of the database, as the server gives it. Known once any statement has run. */
  get databaseName(): string | undefined {
    return this.checked.databaseName;
  }

  get inTransaction(): boolean {
    return this.database.currentTransaction !== undefined;
  }

  /** Runs a statement that is safe to repeat, and repeats it after a transient error. */
  async run<Inputs extends unknown[], Result>(
    statement: Statement<Inputs, Result>,
    ...inputs: Inputs
  ): Promise<Result> {
    const { errors } = this.database.driver;
    const policy: RetryPolicy = {
      times: RETRY_DELAYS_MILLISECONDS.length,
      delayMilliseconds: (retries) => Number(RETRY_DELAYS_MILLISECONDS[retries]) * (1 + Math.random() / 4),
      // The error may have ended a caller's transaction, and only the caller can start that again.
      when: (error, retries) =>
        errors.isTransient(error) && !this.inTransaction && !(retries >= RETRIES_WHEN_DOWN && errors.isDown(error)),
    };
    return retrying(policy, this.patience?.shutdown, () => this.runOnce(statement, ...inputs));
  }

  /** For a statement that must not be repeated when its reply is lost. */
  async runOnce<Inputs extends unknown[], Result>(
    statement: Statement<Inputs, Result>,
    ...inputs: Inputs
  ): Promise<Result> {
    await this.#requireSchema(this.sql);
    try {
      return await statement(this.sql, ...inputs);
    } catch (error) {
      if (error instanceof SpillwayError || this.inTransaction || this.database.driver.errors.isTransient(error))
        throw error;
      // If a table has gone since we last looked, the error that names the script is the useful one.
      this.checked.databaseName = undefined;
      await this.#requireSchema(this.sql).catch((found) =>
        Promise.reject(hasCode(found, "schema-missing") ? found : error),
      );
      throw error;
    }
  }

  /** Runs `work` all or nothing inside the caller's own transaction. */
  async runInCallers<Result>(caller: CallerTransaction, work: (sql: Sql) => Promise<Result>): Promise<Result> {
    const transaction = new Transaction(new CallerConnection(caller, this.database.engine));
    const sql = new CallerSql(this.dialect, (request) => transaction.use((connection) => request(connection, {})));
    try {
      const result = await work(sql);
      await transaction.commit();
      return result;
    } finally {
      await transaction.rollback();
    }
  }

  /** Brings dependents up to date with what has happened to their parents. True if any became ready. */
  settle(): Promise<boolean> {
    return this.run(settleChanges, (work) => this.database.transaction(work));
  }

  /** Runs a transaction that must not be repeated when its reply is lost. One that lost a deadlock has not landed. */
  async transactOnce<Result>(work: (sql: Sql) => Promise<Result>): Promise<Result> {
    const policy = this.inTransaction ? undefined : afterDeadlock(this.database.driver.errors.isDeadlock);
    return retrying(policy, undefined, () => this.runOnce((sql) => this.database.transaction(() => work(sql))));
  }

  async #requireSchema(sql: Sql): Promise<void> {
    this.checked.databaseName ??= await requireSchema(sql, this.database.engine);
  }
}
