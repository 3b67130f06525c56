export type Engine = "sqlserver" | "sqlite";
export type Row = Record<string, unknown>;
// biome-ignore lint/suspicious/noExplicitAny: with `unknown`, a value whose type is an interface would not fit.
export type Values = Readonly<Record<string, any>>;

export interface QueryOptions {
  signal?: AbortSignal | undefined;
  /** 30,000 by default, and the dispatcher timeout inside a claim. 0 is no limit. */
  timeoutMilliseconds?: number | undefined;
}

export interface RequestOptions extends QueryOptions {
  /** Is shown the values of each row. Once it says that they are enough, the rows after that one are left out. */
  enough?: ((values: unknown[]) => boolean) | undefined;
  /** A read that takes no lock to keep, so a transaction that has not begun yet need not begin for it. */
  mayPrecedeTransaction?: boolean | undefined;
  /** The same text will be sent many times, so the server may keep it prepared. */
  repeats?: boolean | undefined;
  /**
   * Takes over from the time limit while the request queues for SQLite's one writer, which is no fault of the caller's.
   * It is told of each wait, and throws to give up.
   */
  onWriterWait?: ((milliseconds: number) => void) | undefined;
}

export const DEFAULT_TIMEOUT_MILLISECONDS = 30_000;

/** One physical connection. It queues requests, and once broken it stays broken. */
export interface Connection {
  query(sql: string, values?: Values, options?: RequestOptions): Promise<Row[]>;
  /** Gives the number of rows that the statement itself changed, without those of its triggers. */
  execute(sql: string, values?: Values, options?: RequestOptions): Promise<number>;
  /** Runs statements with no parameters at the connection's own scope, where temporary tables outlive the call. */
  script(sql: string, options?: RequestOptions): Promise<void>;
  begin(options?: RequestOptions): Promise<void>;
  commit(options?: RequestOptions): Promise<void>;
  /** Does nothing if the server has already rolled back. */
  rollback(): Promise<void>;
  setSavepoint(options?: RequestOptions): Promise<void>;
  rollbackToSavepoint(options?: RequestOptions): Promise<void>;
  /** The identity of the transaction that is open now, which differs from that of every earlier one. */
  readonly openTransaction: unknown;
}

export interface Lease<Kind extends Connection = Connection> {
  connection: Kind;
  release(): void;
}

/** An unpooled connection, which can own locks. It never reconnects: a new session would not hold them. */
export interface Session extends Connection {
  /** Aborts, with the cause, once the connection is gone for any reason. */
  readonly lost: AbortSignal;
  readonly busy: boolean;
  /**
   * Makes this session the one that loses a deadlock, and that gives up a lock after waiting this long.
   * Null restores the usual behaviour.
   */
  giveWay(lockWaitMilliseconds: number | null): Promise<void>;
  /** Clears what user code left behind: temporary tables, options, locks. False if only closing can do that. */
  reset(): Promise<boolean>;
  close(cause?: Error): Promise<void>;
}

/** What an error means. Only the driver knows its engine's numbers and codes. */
export interface ErrorClasses {
  /** The database answered, and refused the request. So the request has certainly not taken effect. */
  isRefusal(error: unknown): boolean;
  /** The request ran out of time, and may or may not have taken effect. */
  isTimeout(error: unknown): boolean;
  /** The same request may well succeed in a moment. */
  isTransient(error: unknown): boolean;
  /** Nothing is listening at the address, so waiting a few seconds will not help. */
  isDown(error: unknown): boolean;
  /** It lost a deadlock, and its transaction has rolled back. */
  isDeadlock(error: unknown): boolean;
  /** It lost a deadlock, or gave up waiting for a lock. */
  isContention(error: unknown): boolean;
  /** Some row broke a constraint, did not convert, or was refused by a trigger. Other rows may be fine. */
  isBadData(error: unknown): boolean;
  isDuplicateKey(error: unknown): boolean;
}

export interface Driver {
  readonly engine: Engine;
  /** Its file, or its host and name. It has no secret. */
  readonly address: string;
  readonly errors: ErrorClasses;
  /** Every pooled connection is taken, so a slow answer says nothing about the link. */
  readonly saturated: boolean;
  borrow(options?: RequestOptions): Promise<Lease>;
  openSession(): Promise<Session>;
  close(): Promise<void>;
}

/** For a `query` that opened a transaction by hand, which the pool's next user would otherwise inherit. */
export const STRAY_TRANSACTION =
  "The statement left a transaction open, so it was rolled back. Use database.transaction(fn) to span statements.";
