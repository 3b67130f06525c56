import { unrecoverable } from "../../basics/errors.js";
import type { DatabaseHandle } from "../../database/database.js";
import type { RequestOptions, Row, Values } from "../../database/driver.js";
import { firstRows, quoteName } from "../../database/identifiers.js";
import type { Facts } from "../../processor/lifecycle.js";
import type { Context, FetchContext } from "../../processor/types.js";
import type { TableEngine } from "./dialect.js";
import { type Key, Keyset, nullableKey } from "./keyset.js";
import { databaseFor, limitsFor, openTable, type TableLocation } from "./open.js";
import { type Column, keyColumns, refuseMasked, type Table } from "./table.js";

export interface KeyedTableOptions extends TableLocation {
  /** The columns to walk by, which must be unique together and NOT NULL. By default, the primary key. */
  key?: string | readonly string[] | undefined;
  /** The `@name` parameters of the SQL in the other options. Pass anything that comes from a user this way. */
  values?: Values | undefined;
}

/** A partition's share of the keys. Null is an open end. */
export type Share = { after: Key | null; through: Key | null; rows?: number };

export const shareOf = ({ partition }: Context): Share =>
  (partition as Share | undefined) ?? { after: null, through: null };

/** @param cuts each with the key of a share's last row, and that row's place among all `total`. */
export function sharesBetween(cuts: { key: Key; place: number }[], total: number): Required<Share>[] {
  return [...cuts, { key: null, place: total }].map(({ key, place }, index) => ({
    after: cuts[index - 1]?.key ?? null,
    through: key,
    rows: place - (cuts[index - 1]?.place ?? 0),
  }));
}

export type Condition = string | null | undefined;

/** The line break ends any comment in the user's condition. */
export const asCondition = (where: string | undefined): Condition => (where?.trim() ? `(${where}\n)` : undefined);

export const allOf = (...conditions: Condition[]) => conditions.filter(Boolean).join(" AND ") || "1 = 1";

/** A table that is walked in the order of a unique key, whether its rows are read or changed where they are. */
export class KeyedTable {
  readonly keyset: Keyset;
  #startChecked = false;

  private constructor(
    private readonly options: KeyedTableOptions,
    readonly table: Table,
    readonly engine: TableEngine,
  ) {
    this.keyset = new Keyset(table, keyColumns(table, options.key), engine);
    refuseMasked(table, this.keyset.columns);
  }

  /** @param filter the rows that will be walked, if not all. */
  static async open(options: KeyedTableOptions, context: Context, filter?: Condition): Promise<KeyedTable> {
    const { table, engine } = await openTable(options, context);
    const opened = new KeyedTable(options, table, engine);
    for (const column of opened.keyset.columns.filter(({ nullable }) => nullable)) {
      // SQLite lets a primary key hold NULL unless told otherwise, though hardly any does.
      const nulls = `SELECT 1 ${opened.from(filter, `${column.quoted} IS NULL`)} LIMIT 1`;
      if (!table.primaryKey.includes(column) || (await opened.query(context, nulls)).length > 0)
        throw nullableKey(column);
    }
    return opened;
  }

  /** What a cursor's meaning depends on. */
  get identity(): Facts {
    return { table: this.table.identity, key: this.keyset.names.toLowerCase() };
  }

  /** The same table in the order of this column, with ties broken by the key. */
  orderedBy(first: Column): KeyedTable {
    const key = [first, ...this.keyset.columns].map(({ name }) => name);
    return new KeyedTable({ ...this.options, key }, this.table, this.engine);
  }

  databaseIn(context: Context): DatabaseHandle {
    return databaseFor(this.options, context);
  }

  from(...conditions: Condition[]): string {
    return `FROM ${this.table.quoted} WHERE ${allOf(...conditions)}`;
  }

  /** As `from`, and nobody else may change the rows that it finds until the transaction ends. */
  lockedFrom(...conditions: Condition[]): string {
    return `FROM ${this.table.quoted} ${this.engine.lockRows} WHERE ${allOf(...conditions)}`;
  }

  query(context: Context, sql: string, values?: Values, enough?: RequestOptions["enough"]): Promise<Row[]> {
    return databaseFor(this.options, context).use(
      (connection, limits) => connection.query(sql, { ...this.options.values, ...values }, { ...limits, enough }),
      limitsFor(context),
    );
  }

  /** The key after which a step begins. Null is the table's beginning. */
  async startOf(context: FetchContext): Promise<Key | null> {
    const share = shareOf(context);
    if (context.cursor === null) return share.after;
    const key = await this.#keyIn(context.cursor, context);
    if (share.after && !this.#startChecked) await this.#refuseStartBefore(share.after, key, context);
    this.#startChecked = true;
    return key;
  }

  /** The key of a row that was just read. Bytes that are not UTF-8 arrive as U+FFFD, and that sorts elsewhere. */
  async exactly(key: Key, context: Context): Promise<Key> {
    if (!JSON.stringify(key).includes("\ufffd")) return key;
    const { keyset } = this;
    if ((await this.query(context, `SELECT 1 AS One ${this.from(keyset.at("row"))}`, keyset.values("row", key)))[0])
      return key;
    throw unrecoverable(
      `The key ${JSON.stringify(key)} of '${this.table.name}' is not valid text, so a cursor cannot hold it. Walk by another \`key\`.`,
    );
  }

  async #refuseStartBefore(start: Key, key: Key, context: FetchContext): Promise<void> {
    const { keyset } = this;
    const between = this.from(`(${keyset.after("after").join(" OR ")})`, keyset.through("through"));
    const first = firstRows(databaseFor(this.options, context).engine, 1);
    const values = { ...keyset.values("after", key), ...keyset.values("through", start) };
    if (!(await this.query(context, `SELECT 1 AS One ${between} ORDER BY ${keyset.order} ${first}`, values))[0]) return;
    throw unrecoverable(
      `The cursor ${context.cursor} lies before this partition's rows, which begin after ${JSON.stringify(start)}. ` +
        "Retry the task with another cursor.",
    );
  }

  /** An operator may have typed the cursor, and a server would sort "7OO" after every number. */
  async #keyIn(cursor: string, context: Context): Promise<Key> {
    const key = this.keyset.parse(cursor);
    for (const { column, value } of this.keyset.misfits(key)) {
      if (await this.engine.holdsSuch(databaseFor(this.options, context), this.table, column, value)) continue;
      throw unrecoverable(
        `The cursor ${cursor} cannot be a key of '${this.table.name}': its column '${column.name}' is ${column.declared}. ` +
          "Retry the task with another cursor.",
      );
    }
    return key;
  }

  async highestKey(context: Context): Promise<Key | null> {
    const { selection, reverseOrder } = this.keyset;
    const first = firstRows(databaseFor(this.options, context).engine, 1);
    const [row] = await this.query(context, `SELECT ${selection} ${this.from()} ORDER BY ${reverseOrder} ${first}`);
    return row ? this.exactly(this.keyset.keyOf(row), context) : null;
  }

  /** Cuts by row number and not by key value, so the shares are even however the keys are skewed. */
  async split(context: Context, partitions: number, filter: Condition, values?: Values): Promise<Required<Share>[]> {
    const { keyset, engine } = this;
    const [counted] = await this.query(context, `SELECT ${engine.countAll} AS Total ${this.from(filter)}`, values);
    const total = Number(counted?.Total);
    const places = Array.from({ length: partitions }, (_, part) => Math.floor((total * part) / partitions));
    const numbered = `SELECT ${keyset.selection}, ROW_NUMBER() OVER (ORDER BY ${keyset.order}) AS Place ${this.from(filter)}`;
    const sql = `SELECT * FROM (${numbered}) numbered WHERE Place IN (${places.join(", ")}) ORDER BY Place`;
    const cuts = (await this.query(context, sql, values)).map((row) => ({
      key: keyset.keyOf(row),
      place: Number(row.Place),
    }));
    for (const { key } of cuts) await this.exactly(key, context);
    return sharesBetween(cuts, total);
  }

  /** How to select these fields with no digit lost, and to make a record of each row. By default, all columns. */
  reader(context: Context, wanted?: { name: string; column: Column }[]) {
    const { table, engine, keyset } = this;
    const fields =
      wanted ?? table.columns.filter(({ hidden }) => !hidden).map((column) => ({ name: column.name, column }));
    refuseMasked(
      table,
      fields.map(({ column }) => column),
    );
    const keyFields = keyset.columns.map((column) => fields.find((field) => field.column === column)?.name);
    const keyNames = keyFields.every((name) => name !== undefined) ? keyFields : undefined;
    const quote = (name: string) => quoteName(databaseFor(this.options, context).engine, name);
    const selected = fields.map(
      ({ name, column }) => `${engine.select(column, `${table.qualifier}.${column.quoted}`)} AS ${quote(name)}`,
    );
    const tidiers = fields.map(({ name, column }) => ({ name, tidy: engine.tidy(column) }));
    const toRecord = (row: Row) => {
      const record: Row = {};
      for (const { name, tidy } of tidiers)
        record[name] = tidy && row[name] !== null ? tidy(row[name] as string) : row[name];
      return record;
    };
    const rowsAreRecords = keyNames && !tidiers.some(({ tidy }) => tidy);
    return {
      selection: [...selected, ...(keyNames ? [] : [keyset.selection])].join(", "),
      /** The most that a row can take, as far as its columns' types say. */
      mostBytes: fields.reduce(
        (sum, { column }) => sum + (["text", "binary", "any"].includes(column.kind) ? (column.length ?? Infinity) : 16),
        0,
      ),
      keyOf: (row: Row) => keyset.keyOf(row, keyNames),
      toRecords: (rows: Row[]) => (rowsAreRecords ? rows : rows.map(toRecord)),
    };
  }
}
