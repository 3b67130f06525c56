import type { ParquetParsers, SchemaElement, SchemaTree } from "hyparquet";
import { isListLike, isMapLike } from "hyparquet/src/schema.js";
import { clockOf, dayOf } from "../../values/iso-time.js";

/*
 * The library would turn a decimal into a double and a time into a Date. So it is made to hand those over as the
 * integers that they are stored as, and they are spelt here.
 */

export type Exact = (stored: never) => unknown;

/** How to read one column that has no parts. `type` is that of SQL Server which holds it. */
export interface Leaf {
  type: string;
  exact?: Exact | undefined;
}

/** Says which type, in the words of the format. */
export class UnheldType extends Error {}

const MOST_DIGITS = 38;
const DIGITS_IN = { MILLIS: 3, MICROS: 6, NANOS: 9 };
const FINEST_COLUMN = 7;
const DAY_SECONDS = 86_400;

const utf8 = new TextDecoder("utf-8", { fatal: true, ignoreBOM: true });
const asStored = (stored: unknown) => stored;
const stringFromBytes = (bytes: Uint8Array) => bytes && utf8.decode(bytes);

export const STORED_VALUES: Partial<ParquetParsers> = {
  timestampFromMilliseconds: asStored,
  timestampFromMicroseconds: asStored,
  timestampFromNanoseconds: asStored,
  dateFromDays: asStored,
  stringFromBytes,
  jsonFromBytes: stringFromBytes,
};

const asBuffer = (bytes: Uint8Array) => Buffer.from(bytes);
const asInteger = (stored: bigint) => (Number.isSafeInteger(Number(stored)) ? Number(stored) : String(stored));

function decimalOf(stored: number | bigint | Uint8Array, scale: number): string {
  const units =
    stored instanceof Uint8Array
      ? BigInt.asIntN(8 * stored.length, BigInt(`0x0${asBuffer(stored).toString("hex")}`))
      : stored;
  if (scale === 0) return String(units);
  const digits = String(units < 0 ? -units : units).padStart(scale + 1, "0");
  return `${units < 0 ? "-" : ""}${digits.slice(0, -scale)}.${digits.slice(-scale)}`;
}

/** Gives the function that divides a count of small units into whole seconds and the digits of a fraction. */
function splitter(digits: number): (stored: number | bigint) => [seconds: number, fraction: string] {
  const unit = 10n ** BigInt(digits);
  return (stored) => {
    const rest = BigInt(stored) % unit;
    const seconds = Number(BigInt(stored) / unit);
    if (rest === 0n) return [seconds, ""];
    return rest < 0n
      ? [seconds - 1, String(rest + unit).padStart(digits, "0")]
      : [seconds, String(rest).padStart(digits, "0")];
  };
}

/** A value that is no day of the calendar, such as infinity, arrives as text that no date column takes. */
const outOfCalendar = (days: number) => `day ${days} from 1970`;

function timestampLeaf(digits: number, isUtc: boolean): Leaf {
  const split = splitter(digits);
  return {
    type: `${isUtc ? "datetimeoffset" : "datetime2"}(${Math.min(digits, FINEST_COLUMN)})`,
    exact(stored: bigint) {
      const [seconds, fraction] = split(stored);
      const days = Math.floor(seconds / DAY_SECONDS);
      const day = dayOf(days);
      return day ? `${day}T${clockOf(seconds - days * DAY_SECONDS, fraction)}${isUtc ? "Z" : ""}` : outOfCalendar(days);
    },
  };
}

function timeLeaf(digits: number): Leaf {
  const split = splitter(digits);
  return { type: `time(${Math.min(digits, FINEST_COLUMN)})`, exact: (stored: bigint) => clockOf(...split(stored)) };
}

/** It may change the element, which is the library's own note of how to convert the column. */
function leafOf(element: SchemaElement): Leaf {
  const { type, converted_type: older, logical_type: logical } = element;
  const meaning: string | undefined = logical?.type ?? older;
  if (meaning === "DECIMAL") {
    const { precision = 0, scale = 0 } = logical?.type === "DECIMAL" ? logical : element;
    if (precision > MOST_DIGITS) throw new UnheldType(`a DECIMAL of ${precision} digits`);
    Object.assign(element, { converted_type: undefined, logical_type: undefined });
    return { type: `decimal(${precision}, ${scale})`, exact: (stored: bigint) => decimalOf(stored, scale) };
  }
  if (logical?.type === "TIMESTAMP") return timestampLeaf(DIGITS_IN[logical.unit], logical.isAdjustedToUTC);
  if (logical?.type === "TIME") return timeLeaf(DIGITS_IN[logical.unit]);
  const [, clock, unit] = /^(TIMESTAMP|TIME)_(MILLIS|MICROS)$/.exec(meaning ?? "") ?? [];
  if (clock) return (clock === "TIME" ? timeLeaf : timestampLeaf)(DIGITS_IN[unit as "MILLIS"], true);
  if (type === "INT96") return timestampLeaf(DIGITS_IN.NANOS, false);
  if (meaning === "DATE") return { type: "date", exact: (days: number) => dayOf(days) ?? outOfCalendar(days) };
  if (meaning === "UUID") return { type: "uniqueidentifier" };
  if (meaning === "FLOAT16" || type === "FLOAT") return { type: "real" };
  if (["STRING", "UTF8", "ENUM", "JSON"].includes(`${meaning}`)) {
    element.converted_type = "UTF8";
    return { type: "nvarchar" };
  }
  if (meaning && !/^(INTEGER|U?INT_\d+|NULL)$/.test(meaning)) throw new UnheldType(meaning);
  const bits =
    logical?.type === "INTEGER"
      ? logical.isSigned
        ? 0
        : logical.bitWidth
      : Number(/^UINT_(\d+)/.exec(older ?? "")?.[1]);
  if (type === "INT32") return { type: bits === 32 ? "bigint" : "int" };
  if (type === "INT64") return { type: bits === 64 ? "decimal(20, 0)" : "bigint", exact: asInteger };
  if (type === "BOOLEAN") return { type: "bit" };
  return type === "DOUBLE" ? { type: "float" } : { type: "varbinary", exact: asBuffer };
}

export const orNull = (exact: Exact | undefined) => (stored: unknown) =>
  stored === null || stored === undefined ? null : exact ? exact(stored as never) : stored;

const mapValues = (object: object, exactOf: (name: string) => (stored: unknown) => unknown) =>
  Object.fromEntries(Object.entries(object).map(([name, stored]) => [name, exactOf(name)(stored)]));

/** A list arrives as an array, and a struct or a map as an object. They have no `type`. */
export function readingOf(node: SchemaTree, isItem = false): Partial<Leaf> {
  const one = readingOfOne(node, isItem);
  if (node.element.repetition_type !== "REPEATED") return one;
  const each = orNull(one.exact);
  return { exact: (items: unknown[]) => items.map(each) };
}

/** It follows the shapes in which the library puts a value together. */
function readingOfOne(node: SchemaTree, isItem: boolean): Partial<Leaf> {
  const { children, element } = node;
  const [first] = children;
  if (!first) return leafOf(element);
  const meaning = element.logical_type?.type;
  if (meaning && meaning !== "LIST" && meaning !== "MAP") throw new UnheldType(meaning);
  if ((isItem && children.length === 1) || isListLike(node))
    return readingOf(first, !(isItem && children.length === 1));
  if (isMapLike(node)) {
    const [key, value] = first.children.map((child) => readingOf(child));
    if (key?.exact && key.exact !== asInteger) throw new UnheldType(`a MAP whose keys are ${key.type ?? "nested"}`);
    const each = orNull(value?.exact);
    return { exact: (map: object) => mapValues(map, () => each) };
  }
  const fields = new Map(children.map((child) => [child.element.name, orNull(readingOf(child).exact)]));
  return { exact: (struct: object) => mapValues(struct, (name) => fields.get(name) ?? asStored) };
}
