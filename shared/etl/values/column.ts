export type ColumnKind =
  | "text"
  | "integer"
  | "decimal"
  | "float"
  | "boolean"
  | "date"
  | "time"
  | "datetime"
  | "datetimeoffset"
  | "guid"
  | "binary"
  | "any";

export interface Column {
  name: string;
  quoted: string;
  /** Its place in the table, from 0. */
  index: number;
  /** Another column of the same name has another one. SQLite has none. */
  id?: number | undefined;
  /** The type's own name in lower case, and its whole declaration. */
  type: string;
  declared: string;
  kind: ColumnKind;
  /** In characters or bytes. */
  length?: number | undefined;
  precision?: number | undefined;
  /** Digits after the point, for numbers and for seconds. */
  scale?: number | undefined;
  storage: Storage;
  collation?: string | undefined;
  nullable: boolean;
  hasDefault: boolean;
  identity: boolean;
  /** Computed, or a row version: the server alone writes it. */
  generated: boolean;
  /** Left out of `SELECT *`, as the period of a temporal table may be. */
  hidden?: boolean;
  /** This login reads a dynamic data mask in place of its values. */
  masked?: boolean;
  /** For a query's column on an engine that gives it no type: the table's column that it shows, if it is one. */
  shows?: Column | undefined;
}

export type Bounds<Bound> = readonly [least: Bound, most: Bound];

/** What a column's engine does with a value, beyond what its kind, length, precision and scale say. */
export interface Storage {
  /** Of an integer, or of money in ten-thousandths. 64 bits by default. */
  range?: Bounds<bigint> | undefined;
  /** Whether a bigint or a decimal keeps every digit, and is sent as text, or is only an integer or a double. */
  numbersAs: "text" | "numbers";
  /** It is money, which `range` limits as well as its precision. */
  isMoney?: boolean;
  singlePrecision?: boolean;
  /** UTF-8 cannot hold half of a surrogate pair. */
  utf8?: boolean;
  /** There is no type for a date or a GUID: it stays the text or the number that it was written as, and compares as that. */
  asWritten?: boolean;
  /** Text is filled up with spaces. */
  padded?: boolean;
  /** From year 1 to 9999 by default. */
  days?: Bounds<string> | undefined;
  /** What its clock counts in, where that is not a power of ten of a second. */
  tick?: "minute" | "300th of a second" | undefined;
}

export const signed = (bits: bigint): Bounds<bigint> => [-(2n ** (bits - 1n)), 2n ** (bits - 1n) - 1n];
