import type { Json } from "../../basics/json.js";
import type { DatabaseHandle } from "../../database/database.js";
import type { Connection, QueryOptions, RequestOptions, Row, Values } from "../../database/driver.js";
import type { Statement } from "../../processor/steps.js";
import type { Column } from "../values/column.js";
import type { Copying } from "./copying.js";
import type { Table } from "./table.js";

export type WriteMode = "insert" | "upsert" | "update";

/** Neighbouring records that give values for the same columns. */
export interface RowGroup {
  columns: Column[];
  /** Each has a place for every column of the table. */
  rows: unknown[][];
  /** The index in the batch of the first row. */
  first: number;
}

export interface BulkWrite {
  table: Table;
  mode: WriteMode;
  key: Column[];
  groups: RowGroup[];
  /** A conflict is an error, even where the table would rather replace or skip a row. */
  failsAtConflict?: boolean | undefined;
}

/** What a foreign key has the engine do to the rows that refer to one that goes or changes. `clear` sets NULL or a default. */
export type ForeignKeyRule = "restrict" | "cascade" | "clear";

export interface ForeignKey {
  child: { schema: string | undefined; name: string };
  parent: { schema: string | undefined; name: string };
  columns: string[];
  /** The parent's columns. Undefined for its primary key. */
  references: string[] | undefined;
  onDelete: ForeignKeyRule;
  onUpdate: ForeignKeyRule;
}

/** For an integer, any short value, a long text, and long bytes. */
export type SlotKind = "I" | "V" | "T" | "B";

/** How values are kept in the queue's own table, and compared with what a row holds later. */
export interface Keeping {
  /** The kind of slot that takes any value of the column whole. */
  slotFor(column: Column, hasIntegerSlot: boolean): SlotKind;
  /** The name of a slot that takes bytes of any length. */
  readonly slotForBytes: string;
  intoSlot(column: Column, kind: SlotKind, reference: string): string;
  outOfSlot(column: Column, slot: string): string;
  /** The bytes in a slot, unless the column's type fixes them. */
  bytesIn(column: Column, slot: string): string | undefined;
  /** A condition: they hold the very same value, whatever the collation. */
  isSame(column: Column, one: string, other: string): string;
  /** A short value that stands for a key. `salt` has only hex digits. */
  fingerprint(salt: string, key: readonly Column[], references: readonly string[]): string;
  /** As `select`, and cut after so many characters or bytes. */
  excerpt(column: Column, reference: string, length: number): string;
}

/** Why each of these rows of a batch, by its index, cannot be written. */
export class BadRows extends Error {
  constructor(readonly reasons: ReadonlyMap<number, string>) {
    super([...reasons.values()][0]);
  }
}

/** Runs a statement that only reads, with the values of the relation that it is about. */
export type Ask = (sql: string, values?: Values) => Promise<Row[]>;

export type QueryColumn = Pick<
  Column,
  "name" | "type" | "declared" | "kind" | "storage" | "length" | "collation" | "masked" | "shows"
>;

/** What a table was found to be, by which a later look can tell whether it has been dropped and made again. */
export interface Witnessing {
  /** @param row values that find the row that was last written. Undefined if the table's `objectId` does instead. */
  take(ask: Ask, table: Table, row: Row | undefined): Promise<Json | undefined>;
  holds(ask: Ask, table: Table, witness: Json | undefined, isLast: boolean): Promise<boolean>;
  /** For where no row is known: a number for the table as it is now, and whether a table that was being filled has been made again since. */
  generation(ask: Ask, table: Table): Promise<number>;
  isRemadeSince(ask: Ask, table: Table, generation: number): Promise<boolean>;
}

/** What the ready sources, sinks and steps need from an engine. */
export interface TableDialect {
  describe(
    database: DatabaseHandle,
    schema: string | undefined,
    name: string,
    options: QueryOptions,
  ): Promise<Table | undefined>;
  /** The columns that a SELECT would give. It is compiled, and not run. `named` has its words and names, in lower case. */
  describeQuery(
    database: DatabaseHandle,
    query: { select: string; values: Values; named: Set<string> },
    options: QueryOptions,
  ): Promise<QueryColumn[]>;
  readonly witnessing: Witnessing;
  /** Queries: the `name` of each view, function and synonym; what tells this database from others; and the time. */
  readonly listViews: string;
  /** The `definition` of each of those that is named `@spillway_name`. NULL if this login may not see it. */
  readonly readDefinition: string;
  readonly nameDatabase: string;
  readonly readClock: string;
  readonly hasSchemas: boolean;
  /** For a new table: the digits that a decimal keeps, and the type for text of this length. */
  readonly mostDigits: number;
  textType(length: number): string;
  /** A type of SQL Server's as this engine takes it, and the definition of a primary key that numbers new rows. */
  declare(type: string): string;
  readonly numberedKey: string;
  /** The engine would sort all the rows of this SELECT before it gave the first. False if it cannot tell. */
  sortsFor(ask: Ask, select: string, values?: Values): Promise<boolean>;
  /** Set where it costs less to ask a page's size first than to weigh its rows as they come: the bytes of a column. */
  readonly sizeOf?: (reference: string) => string;
  /** The same condition or column, for which the planner picks no index. */
  unindexed(expression: string): string;
  /** An expression that reads the column with no digit lost. */
  select(column: Column, reference: string): string;
  /** Tidies the value that `select` gave, if it needs it. */
  tidy(column: Column): ((value: string) => string) | undefined;
  /** An expression that turns such a value back into the column's own type. */
  restore(column: Column, value: string): string;
  readonly countAll: string;
  /** Writes inside a transaction. Throws `BadRows` or `RejectRecord` for bad data. Gives the number of rows that `update` missed. */
  write(connection: Connection, write: BulkWrite, options: RequestOptions): Promise<number>;
  /** Inserts rows that leave the identity column out, and gives what each then has in these columns, as `select` reads it. */
  insertGiving(
    connection: Connection,
    write: BulkWrite,
    columns: Column[],
    options: RequestOptions,
  ): Promise<unknown[][]>;
  /** The same values of the row that has each one's key, which is unique. Undefined where there is none. */
  findByKey(
    connection: Connection,
    write: BulkWrite,
    columns: Column[],
    options: RequestOptions,
  ): Promise<(unknown[] | undefined)[]>;
  /** Until the transaction ends, nobody else writes to the table, or reads what this transaction writes. */
  lockTable(connection: Connection, table: Table, options: RequestOptions): Promise<void>;

  /** A table hint: keep others from changing the rows that are read. Without a table, for any. Empty if none is needed. */
  lockRows(table?: Table): string;
  /** The same, and also from adding rows that would match. */
  readonly lockRanges: string;
  /**
   * How many rows one statement may lock before the server would lock the whole table instead.
   * @param run the key in whose order those rows follow one another, if they do.
   */
  mostRowsLocked(table: Table, run?: readonly Column[]): number;
  /** The clause, after ORDER BY, that keeps the one row after `skip` others. */
  nthRow(skip: string): string;
  /** A condition: the terms equal the columns of some row of the selection. */
  isAmong(terms: string[], selection: { columns: string[]; from: string; where: string }): string;
  /** The verb of an INSERT that fails at a conflict, where the table would otherwise replace an earlier row. */
  readonly insertEveryRow: string;
  /** What must be set around an INSERT that gives values for these columns. */
  aroundInsert(table: Table, columns: Column[]): Statement["around"];
  /** The error to show for one from such an INSERT. `otherwise` is what would have the server number the rows instead. */
  explainInsert(error: unknown, table: Table, otherwise: { advice: string; option: string }): unknown;
  /**
   * Gives the name of an empty temporary table, whose column `n` numbers its rows as they are added.
   * @param columns each typed like a table's column, or else a whole number.
   */
  emptyTemporary(
    connection: Connection,
    label: string,
    columns: { name: string; like?: Column | undefined }[],
    options: RequestOptions,
  ): Promise<string>;
  readonly keeping: Keeping;
  readonly copying: Copying;
  /** Every value of one column either goes into the other unchanged, or is refused with an error. */
  keepsValues(from: Column, into: Column): boolean;
  /** The column holds values of this sort, although its declared type does not say so. */
  holdsSuch(ask: Ask, table: Table, column: Column, value: unknown): Promise<boolean>;
  /** About how many rows a table of at least `known` has, without reading them. NaN or less than that if it cannot tell. */
  estimateRows(database: DatabaseHandle, table: Table, known: number): Promise<number>;
  /** Those that refer to it, and its own. */
  foreignKeysOf(database: DatabaseHandle, table: Table, options: QueryOptions): Promise<ForeignKey[]>;
  /** Some foreign key refers to it, and this login cannot be sure to see them all. */
  mayHideForeignKeys(database: DatabaseHandle, table: Table, options: QueryOptions): Promise<boolean>;
  /** How its computed columns are made, where that can reach another row. Null for what this login may not see. */
  formulasOf(ask: Ask, table: Table): Promise<(string | null)[]>;
  /** The SQL of a column's default. Null if it has none, or this login may not see it. */
  defaultOf(ask: Ask, table: Table, column: Column): Promise<string | null>;
  /** A query: the table that is the `owner` of each trigger, and its `definition`. NULL if this login may not see it. */
  readonly listTriggers: string;
}

/** An upsert that leaves an identity key to the server can only insert. */
export function matchesByKey({ mode, key }: BulkWrite, { columns }: RowGroup): boolean {
  return mode !== "insert" && key.every((column) => columns.includes(column));
}

export function updatedColumns({ key }: BulkWrite, { columns }: RowGroup): Column[] {
  return columns.filter((column) => !key.includes(column) && !column.identity);
}
