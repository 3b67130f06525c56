import type { PageWeight } from "../../basics/bytes.js";
import { unrecoverable } from "../../basics/errors.js";
import { lenientJson } from "../../basics/json.js";
import type { Row } from "../../database/driver.js";
import type { Context } from "../../processor/context.js";
import type { Key, KeyRange } from "../tables/keyset.js";
import { limitsFor } from "../tables/open.js";
import { Reader, type RowPage } from "../tables/reader.js";
import type { Relation } from "../tables/relation.js";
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

  page(after: Key | null, fields: Fields, context: Context & { limit: number }): Promise<RowPage> {
    const { keyset } = this.walked;
    const query = { ranges: keyset.rangesAfter(after), values: keyset.values("after", after) };
    return this.#readers[fields].page(context, { ...query, limit: context.limit });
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
    const query = {
      ranges: [keyset.at("after"), ...keyset.after("after")],
      values: keyset.values("after", keyset.encoded(start)),
    };
    return this.#byKey((await this.#readers[fields].page(context, { ...query, limit: rows.length })).records);
  }

  /** It may also give rows whose keys are equal only by this table's collation. Those have another text. */
  async find(
    { rows, from }: Sought,
    context: Context,
    options: { lock?: boolean; weight?: PageWeight } = {},
  ): Promise<RowsByKey> {
    // By the key as it is stored, since two requests may find one row.
    const found = new Map<string, Row>();
    for (const keys of this.#requestsFor({ rows, from })) {
      if (options.weight?.isFull) break;
      for (const row of await this.#readers.all.find(context, keys, options)) found.set(this.#shownKey(row), row);
    }
    return this.#byKey([...found.values()]);
  }

  /** @param rows this table's own. */
  async delete(rows: readonly Row[], context: Context): Promise<void> {
    const database = this.walked.databaseIn(context);
    for (const { condition, values } of this.#requestsFor({ rows, from: this }))
      await database.execute(`DELETE ${this.walked.from(condition)}`, values, limitsFor(context));
  }

  #requestsFor({ rows, from }: Sought): KeyRange[] {
    return this.walked.keyset.among(rows.flatMap((row) => this.#keysLike(row, from)));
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
