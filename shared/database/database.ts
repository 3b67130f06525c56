import { AsyncLocalStorage } from "node:async_hooks";
import type { Connection, Driver, Engine, QueryOptions, RequestOptions, Row, Values } from "./driver.js";
import { Transaction } from "./transaction.js";

export interface Database {
  readonly engine: Engine;
  /** Binds `@name` parameters and resolves to the rows. Inside `transaction`, it joins that transaction. */
  query<Result = Row>(sql: string, values?: Values, options?: QueryOptions): Promise<Result[]>;
  /** As `query`, and resolves to the number of rows that the statement inserted, updated or deleted. */
  execute(sql: string, values?: Values, options?: QueryOptions): Promise<number>;
  /** Commits when `work` resolves and rolls back when it throws. A nested call joins the outer one. */
  transaction<Result>(work: () => Promise<Result> | Result): Promise<Result>;
  close(): Promise<void>;
}

/** What a claim adds to each request made through its `context.database`. */
interface Binding {
  /** Asked anew for each request, and throws once requests are no longer allowed. */
  limits(): RequestOptions;
  /** A page's own transaction, which holds even where a callback has lost the async context. */
  transaction?: Transaction;
  supervisor?: Supervisor | undefined;
}

/** What is known of a write. Of a processor's own SQL, nothing is. */
export interface NotedWrite {
  /** It is no write, though one may be made from what it gives. */
  onlyReads?: boolean;
  /** Making it again changes nothing more. */
  repeatable?: boolean;
  /** It cannot reach what the task's source reads. */
  sparesSource?: boolean;
}

/** Only what is plainly a read. A word in a comment or a text makes it count as a write, which errs on the safe side. */
const MAY_WRITE =
  /^(?!\s*(SELECT|WITH)\b)|\b(INSERT|UPDATE|DELETE|MERGE|INTO|EXEC|EXECUTE|TRUNCATE|DROP|ALTER|CREATE)\b/i;

/** A claim, which answers for what its processor does through any handle to the queue's database. */
export interface Supervisor {
  /** Undefined once the claim has ended, since a timer that the processor started may live on. */
  readonly onWriterWait: RequestOptions["onWriterWait"];
  /** Is told of a transaction that the processor has opened. Gives the function to call when that has ended. */
  adopt(transaction: Transaction): () => void;
  /** Is told of whatever may be a write, to any database. */
  noteWrite(write: NotedWrite): void;
}

const ambient = new AsyncLocalStorage<ReadonlyMap<Driver, Transaction>>();
const supervised = new AsyncLocalStorage<{ driver: Driver; supervisor: Supervisor }>();

/** The one implementation of `Database`, with the parts that only the library uses. */
export class DatabaseHandle implements Database {
  readonly engine: Engine;

  constructor(
    readonly driver: Driver,
    private readonly binding?: Binding,
  ) {
    this.engine = driver.engine;
  }

  get pageTransaction(): Transaction | undefined {
    return this.binding?.transaction;
  }

  get currentTransaction(): Transaction | undefined {
    return this.binding?.transaction ?? ambient.getStore()?.get(this.driver);
  }

  query<Result = Row>(sql: string, values?: Values, options?: QueryOptions): Promise<Result[]> {
    this.noteWrite({ onlyReads: !MAY_WRITE.test(sql) });
    return this.use((connection, limits) => connection.query(sql, values, limits), options) as Promise<Result[]>;
  }

  execute(sql: string, values?: Values, options?: QueryOptions): Promise<number> {
    this.noteWrite({});
    return this.use((connection, limits) => connection.execute(sql, values, limits), options);
  }

  /** Whoever writes through `use` must call this. */
  noteWrite(write: NotedWrite): void {
    (this.binding?.supervisor ?? supervised.getStore()?.supervisor)?.noteWrite(write);
  }

  /** Runs `request` on the current transaction's connection, or else on a pooled one. */
  async use<Result>(
    request: (connection: Connection, limits: RequestOptions) => Promise<Result>,
    options?: QueryOptions & Pick<RequestOptions, "mayPrecedeTransaction">,
  ): Promise<Result> {
    const limits = { ...this.#limits(options), mayPrecedeTransaction: options?.mayPrecedeTransaction };
    const transaction = this.currentTransaction;
    if (transaction) return transaction.use((connection) => request(connection, limits), limits);
    const { connection, release } = await this.driver.borrow(limits);
    try {
      return await request(connection, limits);
    } finally {
      release();
    }
  }

  async transaction<Result>(work: () => Promise<Result> | Result): Promise<Result> {
    const outer = this.currentTransaction;
    if (outer) {
      try {
        return await work();
      } catch (error) {
        outer.failPart(error);
        throw error;
      }
    }
    return this.#inNewTransaction(async (transaction) => {
      const result = await work();
      await transaction.commit(this.#limits());
      return result;
    });
  }

  /** Runs `work` in a transaction that never commits. Inside another transaction, that one's end decides. */
  async rehearse<Result>(work: () => Promise<Result>): Promise<Result> {
    return this.currentTransaction ? work() : this.#inNewTransaction(work);
  }

  async #inNewTransaction<Result>(work: (transaction: Transaction) => Promise<Result>): Promise<Result> {
    const { connection, release } = await this.driver.borrow(this.#limits());
    const transaction = new Transaction(connection);
    const disown = this.#supervisor?.adopt(transaction);
    try {
      return await this.within(transaction, () => work(transaction));
    } finally {
      await transaction.rollback();
      disown?.();
      release();
    }
  }

  /** Makes `transaction` ambient for `work`, on every handle to this database. */
  within<Result>(transaction: Transaction, work: () => Result): Result {
    return ambient.run(new Map(ambient.getStore()).set(this.driver, transaction), work);
  }

  supervisedBy<Result>(supervisor: Supervisor, work: () => Result): Result {
    return supervised.run({ driver: this.driver, supervisor }, work);
  }

  boundTo(binding: Binding): DatabaseHandle {
    return new DatabaseHandle(this.driver, binding);
  }

  joinedTo(transaction: Transaction): DatabaseHandle {
    return this.boundTo({ limits: () => this.#limits(), transaction, supervisor: this.binding?.supervisor });
  }

  async close(): Promise<void> {
    if (this.binding) throw new TypeError("context.database belongs to the queue, so a processor cannot close it.");
    await this.driver.close();
  }

  get #supervisor(): Supervisor | undefined {
    const around = supervised.getStore();
    return this.binding?.supervisor ?? (around?.driver === this.driver ? around.supervisor : undefined);
  }

  #limits(options: QueryOptions = {}): RequestOptions {
    const onWriterWait = options.timeoutMilliseconds ? undefined : this.#supervisor?.onWriterWait;
    const bound = this.binding?.limits() ?? (onWriterWait ? { onWriterWait } : {});
    const signal =
      bound.signal && options.signal && bound.signal !== options.signal
        ? AbortSignal.any([bound.signal, options.signal])
        : (bound.signal ?? options.signal);
    signal?.throwIfAborted();
    return { ...bound, signal, timeoutMilliseconds: options.timeoutMilliseconds ?? bound.timeoutMilliseconds };
  }
}

export function handleOf(database: Database): DatabaseHandle {
  if (database instanceof DatabaseHandle) return database;
  throw new TypeError("Expected the database that openDatabase() resolves to. Is an await missing?");
}
