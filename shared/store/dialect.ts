import type { Connection, RequestOptions, Row, Session, Values } from "../database/driver.js";

/** The lock that the .NET package's workers honour too. The id follows, as 32 lower-case hex digits. */
export const TASK_LOCK_PREFIX = "Excalibur.DataTask.";

/** Beyond this many priorities of one record type, one scan of the rest costs less than a seek for each. */
export const MOST_PRIORITIES_WALKED = 16;

/** A task's lock, and the slots of its pool: `name0`, `name1` and so on. */
export interface ClaimLocks {
  task: string;
  pool: { name: string; slots: number } | undefined;
}

export interface Statements {
  statements: string[];
  values: Values;
}

/**
 * All that differs between the engines. The queue's statements are written once, in SQL that both accept, so that
 * they cannot drift apart. Unless it says otherwise, a method takes and returns fragments of SQL.
 */
export interface Dialect {
  /** The quoted name of the task table, or of the side table with this suffix. */
  table(suffix?: string): string;
  readonly now: string;
  readonly databaseName: string;
  /** The number of rows that the previous statement of a batch changed. */
  readonly rowsChanged: string;
  /** The number that the previous statement of a batch gave to the row that it inserted. */
  readonly numberGiven: string;
  /** A table hint: pass over rows that an open transaction has locked, and do not wait for them. */
  readonly skipLocked: string;
  /** A table hint: neither take nor wait for a row lock. */
  readonly noWait: string;
  /**
   * For a task that was read with `noWait`: its enqueue has committed. `skipLocked` alone would also pass over a
   * committed task while its row is being written, as at every checkpoint.
   */
  isCommitted(alias: string): string;
  /** A table hint: find rows by an index. A scan of a small table would wait for a caller's open enqueue. */
  readonly seek: string;
  /** The start of an UPDATE and of a DELETE that find their rows that way, in the table `t`. */
  updateBySeek(table: string, assignments: string): string;
  deleteBySeek(table: string): string;
  lengthOf(text: string): string;
  /** True if this session holds the lock named in `@lock`. */
  readonly holdsLock: string;
  /** True if another session holds the lock of the task with this id. */
  isLocked(id: string): string;
  /** That long after `time`, which is now by default. */
  later(milliseconds: string, time?: string): string;
  daysAgo(days: string): string;
  id(text: string): string;
  /** A stored time in a form that `new Date` reads. */
  instant(column: string): string;
  /** A stored time as text with every digit, and back. */
  timeToText(column: string): string;
  timeFromText(text: string): string;
  /** True if the part is anywhere in the text. */
  contains(text: string, part: string): string;
  foldCase(text: string): string;
  /** True if one of the texts has `part` anywhere, whatever the letter case. It binds `@search`. */
  anyHas(texts: string[], part: string): { condition: string; search: string };
  firstRows(count: number): string;

  /** Runs the statements all or nothing, without returning to the client in between, and gives all their rows. */
  batch(connection: Connection, statements: string[], values: Values, options?: RequestOptions): Promise<Row[]>;
  /** Takes both locks or neither, with no wait, and then runs the statements. It is one request. */
  lockThenRun(
    session: Session,
    locks: ClaimLocks,
    work: Statements,
    options: RequestOptions,
  ): Promise<{ taken: string[]; rows: Row[] } | "task-busy" | "pool-full">;
  /** Commits the statements, and then releases the locks. It is one request. */
  runThenUnlock(
    session: Session,
    locks: string[],
    work: Statements,
    options: RequestOptions,
  ): Promise<{ rows: Row[]; released: boolean }>;
  /** A statement that holds a shared lock until its transaction ends, and a test that no other session has it. */
  shareLock(name: string): string | undefined;
  isUnshared(name: string): string;
  /**
   * For each of these record types, its first `limit` due tasks that nobody holds. It goes from one range of the index
   * to the next, so that it reads no task of another type, and none that is not due yet.
   */
  readDue(
    query: (sql: string, values: Values) => Promise<Row[]>,
    recordTypes: readonly string[],
    limit: number,
  ): Promise<Row[]>;

  /** A query for the database's name as `DatabaseName`, and whether the tables exist as `HasTasks` and `HasScripts`. */
  readonly schemaProbe: string;
  /** Runs `work` while no other session migrates. If it throws, close the session, which undoes what is half done. */
  withSchemaLock(session: Session, work: () => Promise<void>): Promise<void>;
  /** Runs the text of a schema script. Call it inside `withSchemaLock`. */
  applyScript(session: Session, script: string): Promise<void>;
}
