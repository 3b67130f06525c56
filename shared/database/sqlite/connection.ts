import type { Connection, RequestOptions, Row, Values } from "../driver.js";
import { TypedValue } from "../typed.js";
import type { NativeDatabase, NativeStatement } from "./native.js";
import type { WriterQueue } from "./writer-queue.js";

const MOST_CACHED_STATEMENTS = 200;

/** The driver binds every number as a float, which a text column would store as "5.0". */
export function bindable(value: unknown): unknown {
  if (value instanceof TypedValue) return bindable(value.value);
  if (typeof value === "number") return Number.isSafeInteger(value) ? BigInt(value) : value;
  if (typeof value === "boolean") return value ? 1n : 0n;
  if (value instanceof Date) return value.toISOString();
  return value ?? null;
}

function bindAll(values: Values = {}): Values {
  const bound: Record<string, unknown> = {};
  for (const name in values) bound[name] = bindable(values[name]);
  return bound;
}

const mayBeRounded = (value: unknown) => typeof value === "number" && Math.abs(value) > Number.MAX_SAFE_INTEGER;
const narrow = (value: unknown) =>
  typeof value === "bigint" && Number.isSafeInteger(Number(value)) ? Number(value) : value;

/** Integers arrive as numbers where that is exact, and as bigints beyond. */
function readExactly(statement: NativeStatement, values: Values, enough: RequestOptions["enough"]): unknown[][] {
  if (enough) return readUntil(statement, values, enough);
  const read = (asBigints: boolean) => statement.raw().safeIntegers(asBigints).all(values) as unknown[][];
  if (statement.readonly) {
    // Reading bigints costs about twice as much, and few tables need it.
    const rows = read(false);
    if (!rows.some((row) => row.some(mayBeRounded))) return rows;
  }
  return read(true).map((row) => row.map(narrow));
}

function readUntil(statement: NativeStatement, values: Values, enough: (values: unknown[]) => boolean): unknown[][] {
  const rows: unknown[][] = [];
  for (const row of statement.raw().safeIntegers(true).iterate(values) as Iterable<unknown[]>) {
    rows.push(row.map(narrow));
    if (enough(row)) break;
  }
  return rows;
}

/** The driver would make the objects itself, but several times more slowly. */
function readRows(statement: NativeStatement, values: Values, enough: RequestOptions["enough"]): Row[] {
  const rows = readExactly(statement, values, enough);
  const names = rows.length > 0 ? statement.columns().map(({ name }) => name) : [];
  const blank: Row = Object.fromEntries(names.map((name) => [name, null]));
  return rows.map((cells) => {
    const row = { ...blank };
    for (let index = 0; index < names.length; index++) row[names[index] as string] = cells[index];
    return row;
  });
}

export class SqliteConnection implements Connection {
  readonly #statements = new Map<string, NativeStatement>();
  #transaction = {};
  #savepointIn: unknown;

  constructor(
    protected readonly native: NativeDatabase,
    private readonly writer: WriterQueue,
  ) {}

  get openTransaction(): unknown {
    return this.native.inTransaction ? this.#transaction : undefined;
  }

  query(sql: string, values?: Values, options?: RequestOptions): Promise<Row[]> {
    return this.#whenFree(() => {
      try {
        return this.run(sql, values, options?.enough);
      } catch (error) {
        if (!(error instanceof RangeError && error.message.includes("more than one statement"))) throw error;
        if (values && Object.keys(values).length > 0) throw error;
        this.#atomically(() => this.native.exec(sql));
        return [];
      }
    }, options);
  }

  execute(sql: string, values?: Values, options?: RequestOptions): Promise<number> {
    return this.#whenFree(() => this.prepare(sql).run(bindAll(values)).changes, options);
  }

  async script(sql: string, options?: RequestOptions): Promise<void> {
    await this.write(() => this.native.exec(sql), options);
  }

  /** Runs synchronous `work` as the writer, all or nothing. */
  write<Result>(work: () => Result, options?: RequestOptions): Promise<Result> {
    return this.#whenFree(() => this.#atomically(work), options);
  }

  /** One statement, at once. */
  run(sql: string, values: Values = {}, enough?: RequestOptions["enough"]): Row[] {
    const statement = this.prepare(sql);
    const bound = bindAll(values);
    if (statement.reader) return readRows(statement, bound, enough);
    statement.run(bound);
    return [];
  }

  prepare(sql: string): NativeStatement {
    let statement = this.#statements.get(sql);
    if (!statement) {
      statement = this.native.prepare(sql);
      if (this.#statements.size >= MOST_CACHED_STATEMENTS) this.#statements.clear();
      this.#statements.set(sql, statement);
    }
    return statement;
  }

  async begin(options?: RequestOptions): Promise<void> {
    // A deferred transaction that has read cannot wait for the writer: it could only fail.
    await this.query("BEGIN IMMEDIATE", {}, options);
    this.#transaction = {};
  }

  async commit(options?: RequestOptions): Promise<void> {
    await this.query("COMMIT", {}, options);
    this.writer.wake();
  }

  async rollback(): Promise<void> {
    if (this.native.inTransaction) this.run("ROLLBACK");
    this.writer.wake();
  }

  async setSavepoint(): Promise<void> {
    // Each one that is left open makes every later write slower.
    if (this.#savepointIn === this.#transaction) this.run("RELEASE spillway");
    this.run("SAVEPOINT spillway");
    this.#savepointIn = this.#transaction;
  }

  async rollbackToSavepoint(): Promise<void> {
    this.run("ROLLBACK TO spillway");
  }

  async close(): Promise<void> {
    this.native.close();
    this.writer.wake();
  }

  protected assertOpen(): void {}

  #whenFree<Result>(attempt: () => Result, options: RequestOptions | undefined): Promise<Result> {
    return this.writer.whenFree(() => {
      this.assertOpen();
      return attempt();
    }, options);
  }

  #atomically<Result>(work: () => Result): Result {
    const nested = this.native.inTransaction;
    this.run(nested ? "SAVEPOINT spillway_write" : "BEGIN IMMEDIATE");
    try {
      const result = work();
      this.run(nested ? "RELEASE spillway_write" : "COMMIT");
      return result;
    } catch (error) {
      if (this.native.inTransaction) {
        this.native.exec(nested ? "ROLLBACK TO spillway_write; RELEASE spillway_write" : "ROLLBACK");
      }
      throw error;
    }
  }
}
