import { chunks } from "../../basics/collections.js";
import { unrecoverable } from "../../basics/errors.js";
import type { Json } from "../../basics/json.js";
import type { Row, Values } from "../../database/driver.js";
import type { Column, ColumnKind } from "../values/column.js";
import { decodeValue, encodeValue } from "../values/encoding.js";
import type { TableDialect } from "./dialect.js";
import type { Table } from "./table.js";
import { KEY } from "./table.js";
import { VALUES_A_REQUEST, valueList } from "./value-list.js";

/** A row's key as JSON, with every digit and byte. */
export type Key = Json[];

/** The rows of one step. */
export interface KeyRange {
  /** SQL that is true of exactly those rows. It names the key's columns with the table's own name, as `Orders.Id`. */
  condition: string;
  /** The parameters of `condition`, and your own `values`. */
  values: Values;
}

function isEncoded(value: unknown): boolean {
  if (typeof value !== "object") return true;
  const { integer, bytes, number } = Object(value);
  return (
    typeof bytes === "string" ||
    /^-?Infinity$/.test(number) ||
    (typeof integer === "string" && /^-?\d{1,19}$/.test(integer))
  );
}

const spelt = (pattern: RegExp) => (value: unknown) => typeof value === "string" && pattern.test(value);
const numeric = (pattern: RegExp) => (value: unknown) =>
  ["number", "bigint", "string"].includes(typeof value) && pattern.test(String(value));
const NUMBER = /^-?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?$/i;
const DAY = /^\d{4}-\d\d-\d\d/;

/** What a key's value looks like when it is read. A server converts or sorts anything else in ways of its own. */
const LOOKS: Record<ColumnKind, (value: unknown) => boolean> = {
  integer: numeric(/^-?\d+$/),
  decimal: numeric(NUMBER),
  float: numeric(NUMBER),
  boolean: (value) => [true, false, 0, 1].includes(value as number),
  text: spelt(/^/),
  guid: spelt(/^[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}$/i),
  date: spelt(DAY),
  datetime: spelt(DAY),
  datetimeoffset: spelt(DAY),
  time: spelt(/^\d\d:\d\d/),
  binary: (value) => value instanceof Uint8Array,
  any: () => false,
};

/** The SQL that orders a table by a key, and compares rows with one. The server does all the comparing. */
export class Keyset {
  readonly order: string;
  readonly reverseOrder: string;
  /** Selects the key under the names that `keyOf` reads. */
  readonly selection: string;
  /** Each column, with the collation by which it is unique. */
  readonly terms: string[];
  readonly names: string;

  constructor(
    table: Table,
    readonly columns: Column[],
    private readonly dialect: TableDialect,
  ) {
    this.names = columns.map(({ name }) => name).join(", ");
    const unique = table.uniqueKeys.find((parts) => parts.every(({ column }) => columns.includes(column)));
    if (!unique) {
      throw unrecoverable(
        `The key (${this.names}) of '${table.name}' is not unique, so a page could end ` +
          "between two equal keys and lose rows. Add the primary key's columns to `key`, or create a unique index.",
        KEY,
      );
    }
    this.terms = columns.map((column) => {
      const collation = unique.find((part) => part.column === column)?.collation;
      return `${table.qualifier}.${column.quoted}${collation ? ` COLLATE ${collation}` : ""}`;
    });
    this.order = this.terms.join(", ");
    this.reverseOrder = this.terms.map((term) => `${term} DESC`).join(", ");
    this.selection = columns
      .map(
        (column, index) => `${dialect.select(column, `${table.qualifier}.${column.quoted}`)} AS spillway_key${index}`,
      )
      .join(", ");
  }

  keyOf(row: Row, names = this.columns.map((_, index) => `spillway_key${index}`)): Key {
    return this.columns.map((column, index) => {
      const value = row[names[index] as string];
      if (value === null) throw nullableKey(column);
      return encodeValue(this.dialect.tidy(column)?.(value as string) ?? value);
    });
  }

  /** The key with these values, as a record has them. */
  encoded(values: readonly unknown[]): Key {
    return values.map(encodeValue);
  }

  /** The key as a record, for people. */
  named(key: Key): Row {
    return Object.fromEntries(this.columns.map(({ name }, index) => [name, decodeValue(key[index] as Json)]));
  }

  parse(cursor: string): Key {
    try {
      const key: unknown = JSON.parse(cursor);
      if (Array.isArray(key) && key.length === this.columns.length && key.every(isEncoded)) return key;
    } catch {
      // Explained below.
    }
    throw unrecoverable(`The cursor ${cursor} is not a JSON array of ${this.names}.`);
  }

  /** The columns for which the key's value does not look like one of their type. */
  misfits(key: Key): { column: Column; value: unknown }[] {
    return this.columns
      .map((column, index) => ({ column, value: decodeValue(key[index] as Json) }))
      .filter(({ column, value }) => !LOOKS[column.kind](value));
  }

  values(label: string, key: Key | null | undefined): Values {
    return Object.fromEntries((key ?? []).map((value, index) => [`spillway_${label}${index}`, decodeValue(value)]));
  }

  /**
   * The rows after the key with this label, as conditions that follow one another in key order. Each is a single
   * index range, which an OR of them would not be on every planner.
   */
  after(label: string): string[] {
    return this.terms.map((_, depth) => this.#differsAt(depth, ">", label)).reverse();
  }

  /** As `after("after")`, or one range with no condition from the table's beginning. */
  rangesAfter(key: Key | null): (string | undefined)[] {
    return key ? this.after("after") : [undefined];
  }

  /** As `after`, in one condition. */
  anywhereAfter(label: string): string {
    return `(${this.after(label).join(" OR ")})`;
  }

  /** The rows up to and including the key with this label. */
  through(label: string): string {
    const ranges = this.#upTo(label);
    return ranges.length === 1 ? `${ranges[0]}` : `${this.#differsAt(0, "<=", label)} AND (${ranges.join(" OR ")})`;
  }

  at(label: string): string {
    return this.#differsAt(this.terms.length - 1, "=", label);
  }

  /** The rows that have one of these keys, in as many conditions as that takes. */
  among(keys: readonly (readonly unknown[])[]): KeyRange[] {
    const [column, ...others] = this.columns as [Column, ...Column[]];
    return chunks(keys, Math.ceil(VALUES_A_REQUEST / this.columns.length)).map((some) => {
      if (others.length === 0) {
        const { list, values } = valueList(this.dialect, column, some.flat());
        return { condition: `${this.terms[0]} IN (${list})`, values };
      }
      const labels = some.map((_, index) => `k${index}_`);
      const condition = `(${labels.map((label) => this.at(label)).join(" OR ")})`;
      const values = some.flatMap((key, index) =>
        key.map((value, part) => [`spillway_${labels[index]}${part}`, value]),
      );
      return { condition, values: Object.fromEntries(values) };
    });
  }

  /**
   * The rows after one key and through another, as index ranges that are each closed at both ends. A plain "after AND
   * through" is bounded only by the first column, so for (TenantId, Id) every step would read the whole tenant.
   * @param shared how many leading columns the two keys have in common.
   */
  between(after: string | undefined, through: string, shared: number): string {
    const rising = after ? this.after(after).slice(0, this.terms.length - shared) : [];
    const falling = this.#upTo(through).slice(shared);
    const middle = [rising.pop(), falling.shift()].filter(Boolean).join(" AND ");
    return `(${[...rising, middle, ...falling].join(" OR ")})`;
  }

  #upTo(label: string): string[] {
    return this.terms.map((_, depth) => this.#differsAt(depth, depth === this.terms.length - 1 ? "<=" : "<", label));
  }

  #differsAt(depth: number, operator: string, label: string): string {
    const comparisons = this.columns.slice(0, depth + 1).map((column, index) => {
      const value = this.dialect.restore(column, `@spillway_${label}${index}`);
      return `${this.terms[index]} ${index === depth ? operator : "="} ${value}`;
    });
    return `(${comparisons.join(" AND ")})`;
  }
}

export function nullableKey({ name }: Column): Error {
  return unrecoverable(`The key column '${name}' allows NULL, and paging would lose those rows. Use NOT NULL columns.`);
}
