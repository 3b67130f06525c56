import type mssql from "mssql";
import { invalid } from "../basics/errors.js";
import type { Connection, Engine, Row, Values } from "./driver.js";

/** A transaction of any library, such as Kysely, Knex or Prisma, behind a function of your own. */
export interface QueryingTransaction {
  /** Runs one statement and resolves to its rows. Each `@name` in it is a key of `values`, and stands for text, a number or null. */
  query(sql: string, values: Record<string, string | number | null>): unknown;
}

export type CallerTransaction = Pick<mssql.Transaction, "request"> | QueryingTransaction;

const SAVEPOINTS: Record<Engine, { set: string; undo: string; keep?: string }> = {
  sqlserver: { set: "SAVE TRANSACTION spillway_enqueue", undo: "ROLLBACK TRANSACTION spillway_enqueue" },
  sqlite: { set: "SAVEPOINT spillway_enqueue", undo: "ROLLBACK TO spillway_enqueue", keep: "RELEASE spillway_enqueue" },
};

/** Only `request()` is used, because the caller may have another copy of `mssql`. */
function overMssql(transaction: Pick<mssql.Transaction, "request">): QueryingTransaction {
  return {
    async query(sql, values) {
      const request = transaction.request();
      const inputs = Object.entries(values);
      for (const [name, value] of inputs) request.input(name, value);
      const { recordsets } = await (inputs.length > 0 ? request.query(sql) : request.batch(sql));
      return (recordsets as Row[][]).flat();
    },
  };
}

/** Libraries differ over all other types. `mssql`, for one, would send a Date as `datetime` and round it. */
function plain(value: unknown): string | number | null {
  if (value instanceof Date) return value.toISOString();
  return typeof value === "boolean" ? Number(value) : ((value ?? null) as string | number | null);
}

/** Some libraries give every integer as a bigint. */
function withNumbers(row: Row): Row {
  const entries = Object.entries(row).map(([name, value]) => [name, typeof value === "bigint" ? Number(value) : value]);
  return Object.fromEntries(entries);
}

/**
 * The caller's own transaction as a connection. Our part of it is a savepoint, so that a failed enqueue leaves nothing
 * behind even if the caller goes on to commit.
 */
export class CallerConnection implements Connection {
  openTransaction: unknown;
  readonly #transaction: QueryingTransaction;
  readonly #savepoint: (typeof SAVEPOINTS)[Engine];

  constructor(transaction: CallerTransaction, engine: Engine) {
    const isMssql = "request" in transaction && typeof transaction.request === "function";
    if (isMssql && engine !== "sqlserver")
      throw invalid("transaction", "An mssql transaction needs SQL Server. Use database.transaction(fn)");
    this.#transaction = isMssql ? overMssql(transaction) : (transaction as QueryingTransaction);
    this.#savepoint = SAVEPOINTS[engine];
  }

  async query(sql: string, values: Values = {}): Promise<Row[]> {
    const bound = Object.entries(values).map(([name, value]) => [name, plain(value)]);
    const rows = await this.#transaction.query(sql, Object.fromEntries(bound));
    if (Array.isArray(rows)) return rows.map(withNumbers);
    // Taking a wrapper such as { rows } for no rows would make a repeated idempotency key look new.
    if (/^\s*SELECT\b/.test(sql)) throw invalid("transaction", "Its query must resolve to an array of rows");
    return [];
  }

  execute(): Promise<number> {
    return Promise.reject(new TypeError("A caller's transaction does not say how many rows it changed."));
  }

  async script(sql: string): Promise<void> {
    await this.query(sql);
  }

  async begin(): Promise<void> {
    await this.setSavepoint();
    this.openTransaction = this;
  }

  async commit(): Promise<void> {
    if (this.#savepoint.keep) await this.script(this.#savepoint.keep);
    this.openTransaction = undefined;
  }

  async rollback(): Promise<void> {
    if (!this.openTransaction) return;
    await this.rollbackToSavepoint();
    await this.commit();
  }

  setSavepoint(): Promise<void> {
    return this.script(this.#savepoint.set);
  }

  rollbackToSavepoint(): Promise<void> {
    return this.script(this.#savepoint.undo);
  }
}
