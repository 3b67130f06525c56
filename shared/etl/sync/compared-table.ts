import type { PageWeight } from "../../basics/bytes.js";
import { unrecoverable } from "../../basics/errors.js";
import { lenientJson } from "../../basics/json.js";
import type { Row } from "../../database/driver.js";
import type { Context } from "../../processor/context.js";
import type { Key, KeyRange } from "../tables/keyset.js";
import { limitsFor } from "../tables/open.js";
import { Reader, type RowPage } from "../tables/reader.js";
import { allOf, type Condition, type Relation } from "../tables/relation.js";
import { isNot } from "../tables/table.js";
import type { Column } from "../values/column.js";
import { asItIs, type KeyValues } from "./key-values.js";

/** Rows by the text of their key, which is the same for both tables. */
export type RowsByKey = Map<string, Row>;

/** A row, or only its key, and the table that it was read from. */
export interface Sought {
  rows: readonly Row[];
  from: ComparedTable;
}

export type Fields = "key" | "all";

/** How many rows one statement may search for those that match a `where`. */
const [SEARCHED_FOR_EACH, LEAST_SEARCHED] = [10, 1000];

interface Layout {
  /** The key comes first. Both tables' rows have the first table's names. */
  fields: { name: string; column: Column }[];
  keyValues: KeyValues[];
  textOfKey(row: Row): string;
}

/** One of the two tables of a comparison: it is walked in its own order, and asked for rows by key. */
export class ComparedTable {
  readonly #readers: Record<Fields, Reader>;
  readonly #keyNames: string[];

  constructor(
    readonly walked: Relation,
    private readonly layout: Layout,
    context: Context,
  ) {
    const key = layout.fields.slice(0, walked.keyset.columns.length);
    this.#keyNames = key.map(({ name }) => name);
    this.#readers = { key: new Reader(walked, key, context), all: new Reader(walked, layout.fields, context) };
  }

  /** Of the rows that match its `where`. A page may be empty and not the last, so that no statement searches for long. */
  page(after: Key | null, fields: Fields, context: Context & { limit: number }): Promise<RowPage> {
    return this.#page(after, this.walked.keyset.rangesAfter(after), fields, context);
  }

  /** The key of the row that has this place in a range, whatever the `where`. */
  async nthKey({ condition, values }: KeyRange, place: number, context: Context): Promise<Key | undefined> {
    const { walked } = this;
    const { keyset, dialect } = walked;
    const nth = `SELECT ${keyset.selection} ${walked.from(condition)} ORDER BY ${keyset.order} ${dialect.nthRow("@spillway_skip")}`;
    const [row] = await walked.query(context, nth, { ...values, spillway_skip: place - 1 });
    return row && walked.exactly(keyset.keyOf(row), context);
  }

  /** The keys of the rows that meet a condition, whatever the `where`. They may be cut short once `weight` is full. */
  keysWhere(range: KeyRange, context: Context, weight?: PageWeight): Promise<Row[]> {
    return this.#readers.key.find(context, range, { weight });
  }

  keyOf(row: Row, context: Context): Promise<Key> {
    return this.walked.exactly(this.walked.keyset.encoded(this.#keyNames.map((name) => row[name])), context);
  }

  /**
   * The rows that would match the other table's page if both tables sorted alike. It is only a guess, which spares
   * sending every key: a row that it lacks must still be sought with `find`.
   */
  async near({ rows, from }: Sought, fields: Fields, context: Context): Promise<RowsByKey> {
    const [start] = rows[0] ? this.#keysLike(rows[0], from) : [];
    if (!start) return new Map();
    const { keyset } = this.walked;
    const ranges = [keyset.at("after"), ...keyset.after("after")];
    return this.#byKey(
      (await this.#page(keyset.encoded(start), ranges, fields, { ...context, limit: rows.length })).records,
    );
  }

  /**
   * It may also give rows whose keys are equal only by this table's collation. Those have another text.
   * @param options with `anywhere`, rows that do not match its `where` too, and with `outside`, only those.
   */
  async find(
    { rows, from }: Sought,
    context: Context,
    options: { lock?: boolean; weight?: PageWeight; anywhere?: boolean; outside?: boolean } = {},
  ): Promise<RowsByKey> {
    // By the key as it is stored, since two requests may find one row.
    const found = new Map<string, Row>();
    for (const { condition, values } of this.rangesOf({ rows, from })) {
      if (options.weight?.isFull) break;
      const where = options.outside ? isNot(`${this.walked.where}`) : options.anywhere ? undefined : this.where;
      const keys = { condition: allOf(condition, where), values };
      for (const row of await this.#readers.all.find(context, keys, options)) found.set(this.#shownKey(row), row);
    }
    return this.#byKey([...found.values()]);
  }

  /** @param rows this table's own. */
  async delete(rows: readonly Row[], context: Context): Promise<void> {
    const database = this.walked.databaseIn(context);
    for (const { condition, values } of this.rangesOf({ rows, from: this })) {
      const deletion = `DELETE ${this.walked.from(condition, this.where)}`;
      await database.execute(deletion, { ...this.walked.values, ...values }, limitsFor(context));
    }
  }

  rangesOf({ rows, from }: Sought): KeyRange[] {
    return this.walked.keyset.among(rows.flatMap((row) => this.#keysLike(row, from)));
  }

  /** In a form for which the rows are found by their key, and not by another index. */
  get where(): Condition {
    const { where, dialect } = this.walked;
    return where && dialect.unindexed(where);
  }

  async #page(
    after: Key | null,
    ranges: Condition[],
    fields: Fields,
    context: Context & { limit: number },
  ): Promise<RowPage> {
    const { keyset, where } = this.walked;
    const { limit } = context;
    const values = keyset.values("after", after);
    let end: Key | undefined;
    for (const range of where ? keyset.rangesAfter(after) : [])
      end ??= await this.nthKey(
        { condition: allOf(range), values },
        Math.max(LEAST_SEARCHED, SEARCHED_FOR_EACH * limit),
        context,
      );
    const page = await this.#readers[fields].page(context, {
      ranges: ranges.map((range) => allOf(range, end && keyset.through("end"), this.where)),
      values: { ...values, ...keyset.values("end", end) },
      limit,
    });
    return { ...page, last: page.last ?? end ?? null };
  }

  #keysLike(row: Row, from: ComparedTable): unknown[][] {
    let keys: unknown[][] = [[]];
    for (const [index, name] of this.#keyNames.entries()) {
      const valuesOf = from === this ? asItIs : (this.layout.keyValues[index] as KeyValues);
      const values = [...new Set(valuesOf(row[name]))];
      keys = keys.flatMap((key) => values.map((value) => [...key, value]));
    }
    return keys;
  }

  #shownKey(row: Row): string {
    return lenientJson(this.#keyNames.map((name) => row[name]));
  }

  #byKey(rows: Row[]): RowsByKey {
    const byKey: RowsByKey = new Map();
    for (const row of rows) {
      const text = this.layout.textOfKey(row);
      if (byKey.has(text)) {
        const key = this.#shownKey(row);
        throw unrecoverable(
          `'${this.walked.table.name}' has the key ${key} in two spellings, and the other table can hold only one.`,
        );
      }
      byKey.set(text, row);
    }
    return byKey;
  }
}
