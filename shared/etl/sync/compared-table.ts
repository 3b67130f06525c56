import { chunks } from "../../basics/collections.js";
import { unrecoverable } from "../../basics/errors.js";
import { lenientJson } from "../../basics/json.js";
import type { Row } from "../../database/driver.js";
import type { Context } from "../../processor/types.js";
import type { Key } from "../tables/keyset.js";
import { limitsFor } from "../tables/open.js";
import { type Reader, readPage, type TablePage } from "../tables/page.js";
import type { KeyedTable } from "../tables/relation.js";
import type { Column } from "../tables/table.js";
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

/** Far below the 2,100 parameters of a request, and the depth of a SQLite expression. */
const VALUES_A_REQUEST = 250;

/** One of the two tables of a comparison: it is walked in its own order, and asked for rows by key. */
export class ComparedTable {
  readonly #readers: Record<Fields, Reader>;
  readonly #keyNames: string[];

  constructor(
    readonly walked: KeyedTable,
    private readonly layout: Layout,
    context: Context,
  ) {
    const key = layout.fields.slice(0, walked.keyset.columns.length);
    this.#keyNames = key.map(({ name }) => name);
    this.#readers = { key: walked.reader(context, key), all: walked.reader(context, layout.fields) };
  }

  page(after: Key | null, fields: Fields, context: Context & { limit: number }): Promise<TablePage> {
    const { keyset } = this.walked;
    const query = { ranges: keyset.rangesAfter(after), values: keyset.values("after", after) };
    return readPage(this.walked, this.#readers[fields], context, query);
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
    return this.#byKey(
      (await readPage(this.walked, this.#readers[fields], { ...context, limit: rows.length }, query)).records,
    );
  }

  /** It may also give rows whose keys are equal only by this table's collation. Those have another text. */
  async find({ rows, from }: Sought, context: Context, { lock = false } = {}): Promise<RowsByKey> {
    const { walked } = this;
    const { selection, toRecords } = this.#readers.all;
    // By the key as it is stored, since two requests may find one row.
    const found = new Map<string, Row>();
    for (const { condition, values } of this.#requestsFor({ rows, from })) {
      const sql = `SELECT ${selection} ${lock ? walked.lockedFrom(condition) : walked.from(condition)}`;
      for (const row of toRecords(await walked.query(context, sql, values))) found.set(this.#shownKey(row), row);
    }
    return this.#byKey([...found.values()]);
  }

  /** @param rows this table's own. */
  async delete(rows: readonly Row[], context: Context): Promise<void> {
    const database = this.walked.databaseIn(context);
    for (const { condition, values } of this.#requestsFor({ rows, from: this }))
      await database.execute(`DELETE ${this.walked.from(condition)}`, values, limitsFor(context));
  }

  #requestsFor({ rows, from }: Sought) {
    const { keyset, engine } = this.walked;
    const keys = rows.flatMap((row) => this.#keysLike(row, from));
    const [column, ...others] = keyset.columns as [Column, ...Column[]];
    return chunks(keys, Math.ceil(VALUES_A_REQUEST / keyset.columns.length)).map((some) => {
      const labels = some.map((_, index) => `k${index}_`);
      const condition =
        others.length === 0
          ? `${keyset.terms[0]} IN (${labels.map((label) => engine.restore(column, `@spillway_${label}0`)).join(", ")})`
          : `(${labels.map((label) => keyset.at(label)).join(" OR ")})`;
      const values = some.flatMap((key, index) =>
        key.map((value, part) => [`spillway_${labels[index]}${part}`, value]),
      );
      return { condition, values: Object.fromEntries(values) };
    });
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
