import { LARGEST_PAGE_BYTES, PageWeight } from "../../basics/bytes.js";
import { unrecoverable } from "../../basics/errors.js";
import { lenientJson } from "../../basics/json.js";
import { shorten } from "../../basics/text.js";
import type { Row, Values } from "../../database/driver.js";
import { quoteName } from "../../database/identifiers.js";
import type { Context } from "../../processor/context.js";
import { READY_BATCH_SIZE } from "../parts/options.js";
import type { Column } from "../values/column.js";
import type { Key, KeyRange } from "./keyset.js";
import type { Condition, Relation } from "./relation.js";
import { allOf } from "./relation.js";
import type { Table } from "./table.js";
import { KEY, refuseMasked, requireColumn } from "./table.js";

/** Well within the depth of an expression. */
const MOST_SIZES_ADDED = 100;

export interface Field {
  name: string;
  column: Column;
}

/** By default, all of its columns. */
export function fieldsOf(table: Table, names?: readonly string[]): Field[] {
  if (names) return names.map((name) => ({ name, column: requireColumn(table, name) }));
  return table.columns.filter(({ hidden }) => !hidden).map((column) => ({ name: column.name, column }));
}

export interface PageQuery {
  /** Conditions whose rows follow one another in key order. */
  ranges: readonly Condition[];
  values: Values;
  limit: number;
  lock?: boolean | undefined;
}

export interface RowPage {
  records: Row[];
  /** The key to go on after. Null if the ranges have no more rows. */
  last: Key | null;
}

/** Reads some fields of a relation's rows, with no digit lost, and never more bytes at once than a page may have. */
export class Reader {
  readonly #selection: string;
  /** Undefined if the fields do not have all of the key. */
  readonly #keyNames: string[] | undefined;
  readonly #toRecord: ((row: Row) => Row) | undefined;
  /** The most that a row can take, as far as its columns' types say. */
  readonly #mostBytes: number;
  /** A row's size in SQL, unless asking for it would repeat a search. */
  readonly #size: string | undefined;

  constructor(
    readonly relation: Relation,
    fields: readonly Field[],
    context: Context,
  ) {
    const { table, dialect, keyset, described } = relation;
    refuseMasked(
      table,
      fields.map(({ column }) => column),
    );
    const keyFields = keyset.columns.map((column) => fields.find((field) => field.column === column)?.name);
    this.#keyNames = keyFields.every((name) => name !== undefined) ? keyFields : undefined;
    const selected = fields.map(
      ({ name, column }) =>
        `${dialect.select(column, `${table.qualifier}.${column.quoted}`)} AS ${quoteName(relation.databaseIn(context).engine, name)}`,
    );
    this.#selection = [...selected, ...(this.#keyNames ? [] : [keyset.selection])].join(", ");
    const tidiers = fields.map(({ name, column }) => ({ name, tidy: dialect.tidy(column) }));
    const toRecord = (row: Row) => {
      const record: Row = {};
      for (const { name, tidy } of tidiers)
        record[name] = tidy && row[name] !== null ? tidy(row[name] as string) : row[name];
      return record;
    };
    this.#toRecord = this.#keyNames && !described.query && !tidiers.some(({ tidy }) => tidy) ? undefined : toRecord;
    const bytesOf = ({ column }: Field) =>
      ["text", "binary", "any"].includes(column.kind) ? (column.length ?? Infinity) : 16;
    this.#mostBytes = fields.reduce((sum, field) => sum + bytesOf(field), 0);
    const { sizeOf } = dialect;
    const large = fields
      .filter((field) => bytesOf(field) > 16)
      .map(({ column }) => `${table.qualifier}.${column.quoted}`);
    this.#size =
      sizeOf && !described.query && !described.where && large.length <= MOST_SIZES_ADDED
        ? large.map(sizeOf).join(" + ")
        : undefined;
  }

  /** Up to `limit` rows in key order, and fewer if they are large. */
  async page(context: Context, query: PageQuery): Promise<RowPage> {
    const { relation } = this;
    const through = query.lock ? await this.#endOfLockedPage(context, query) : undefined;
    const bounded = through && {
      ranges: query.ranges.map((range) => allOf(range, relation.keyset.through("page"))),
      values: { ...query.values, ...relation.keyset.values("page", through) },
    };
    const { rows, more } = await this.#rows(context, { ...query, ...bounded });
    const last = more ? this.#keyOf(rows.at(-1) as Row) : through;
    return { records: this.#recordsOf(rows), last: last ? await relation.exactly(last, context) : null };
  }

  /**
   * The server may find rows by another index and sort them, and a hint would then lock all that it sorts. So the page's
   * last key is found first, with no lock. Undefined if that is not needed, or if fewer rows than a page are left.
   */
  async #endOfLockedPage(context: Context, { ranges, values, limit }: PageQuery): Promise<Key | undefined> {
    const { relation } = this;
    const { table, keyset, dialect, described } = relation;
    const isSeek = !described.where && table.storedBy?.[0] === keyset.columns[0];
    if (described.query || !dialect.lockRows(table) || isSeek) return undefined;
    for (const range of ranges) {
      const nth = `SELECT ${keyset.selection} ${relation.from(range)} ORDER BY ${keyset.order} ${dialect.nthRow("@spillway_skip")}`;
      const [row] = await relation.query(context, nth, { ...values, spillway_skip: limit - 1 });
      if (row) return relation.exactly(keyset.keyOf(row), context);
    }
    return undefined;
  }

  /** As `page`, with the key of each. */
  async keyed(context: Context, query: PageQuery): Promise<{ key: Key; record: Row }[]> {
    const { rows } = await this.#rows(context, query);
    return this.#recordsOf(rows).map((record, index) => ({ record, key: this.#keyOf(rows[index] as Row) }));
  }

  /** The rows of a few keys, in any order. They may be cut short once `weight` is full. */
  async find(
    context: Context,
    { condition, values }: KeyRange,
    { lock, weight }: { lock?: boolean; weight?: PageWeight } = {},
  ): Promise<Row[]> {
    const { relation } = this;
    const sql = `SELECT ${this.#selection} ${lock ? relation.lockedFrom(condition) : relation.from(condition)}`;
    return this.#recordsOf(await relation.query(context, sql, values, { enough: weight?.add }));
  }

  /** The engine would sort all the rows of this range for each page of it. */
  sorts(context: Context, range: Condition, values?: Values): Promise<boolean> {
    const { relation } = this;
    const select = `SELECT ${this.#selection} ${relation.from(range)} ${relation.first(READY_BATCH_SIZE, context)}`;
    return relation.dialect.sortsFor(relation.ask(context), select, values);
  }

  async #rows(context: Context, { ranges, values, limit, lock }: PageQuery): Promise<{ rows: Row[]; more: boolean }> {
    const { relation } = this;
    const isQuery = relation.described.query !== undefined;
    // A query is read one row past its page, because a tie across the page's end is the one that would lose a row.
    const wanted = limit + Number(isQuery);
    const weight = new PageWeight();

    let rows: Row[] = [];
    const isFull = () => rows.length === wanted || weight.isFull;
    for (const range of ranges) {
      const first = relation.first(wanted - rows.length, context);
      const fits =
        this.#mostBytes * limit <= LARGEST_PAGE_BYTES ||
        (await this.#bytesOf(context, range, first, values)) <= LARGEST_PAGE_BYTES / ranges.length;
      rows = rows.concat(
        await relation.query(context, this.#select(range, first, lock), values, {
          enough: fits ? undefined : weight.add,
        }),
      );
      if (isFull()) break;
    }
    const page = rows.slice(0, limit);
    if (isQuery) for (const row of page) this.#checkKey(row);
    return { rows: page, more: isFull() };
  }

  async #bytesOf(context: Context, range: Condition, first: string, values: Values): Promise<number> {
    if (!this.#size) return Infinity;
    const sizes = `SELECT ${this.#size} AS Size ${this.relation.from(range)} ${first}`;
    return Number(
      (await this.relation.query(context, `SELECT SUM(Size) AS Total FROM (${sizes}) sizes`, values))[0]?.Total,
    );
  }

  #select(range: Condition, first: string, lock: boolean | undefined): string {
    const { relation } = this;
    const { table, keyset, dialect, described } = relation;
    if (!described.query)
      return `SELECT ${this.#selection} ${lock ? relation.lockedFrom(range) : relation.from(range)} ${first}`;
    // A hint cannot stand after a bracketed query. After the name of one, it reaches all the tables that it reads.
    const [naming, from] =
      lock && dialect.lockRows()
        ? [
            `WITH ${table.qualifier} AS ${described.query.text}`,
            `FROM ${table.qualifier} ${dialect.lockRows()} WHERE ${allOf(range)}`,
          ]
        : ["", relation.from(range)];
    // The server finds the ties: only it knows that 'a' and 'A' are one key in this collation.
    return `${naming} SELECT ${this.#selection}, COUNT(*) OVER (PARTITION BY ${keyset.order}) AS spillway_alike
      FROM (SELECT * ${from} ${first}) ${table.qualifier} ORDER BY ${keyset.order}`;
  }

  /** NULL sorts first on both engines, so such a row is met before any cursor has passed it. */
  #checkKey(row: Row): void {
    const names = this.#keyNames ?? [];
    const absent = names.find((name) => row[name] === null);
    if (absent !== undefined) {
      throw unrecoverable(
        `The query gave a NULL in the key column '${absent}', and paging would lose such rows. Leave them out, or choose another \`key\`.`,
        KEY,
      );
    }
    if (Number(row.spillway_alike) === 1) return;
    const key = lenientJson(Object.fromEntries(names.map((name) => [name, row[name]])));
    throw unrecoverable(
      `The query gave more than one row with the key ${shorten(key, 200)}, and a page that ended between them would ` +
        "lose rows. Add columns to `key` until it is unique.",
      KEY,
    );
  }

  #keyOf(row: Row): Key {
    return this.relation.keyset.keyOf(row, this.#keyNames);
  }

  #recordsOf(rows: Row[]): Row[] {
    return this.#toRecord ? rows.map(this.#toRecord) : rows;
  }
}
