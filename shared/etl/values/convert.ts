import { findJsonFault } from "../../basics/json.js";
import type { Column, ColumnKind } from "./column.js";
import { dateConverter } from "./dates.js";
import { decimalConverter, floatConverter, integerConverter } from "./numbers.js";
import { BadValue, type Reading } from "./reading.js";

/** Gives what the engine stores exactly, or undefined to leave the column out. Throws for a value that does not fit. */
export type Converter = (value: unknown) => unknown;

const BOOLEANS = new Map([
  ...["true", "t", "yes", "y", "1"].map((word) => [word, 1] as const),
  ...["false", "f", "no", "n", "0"].map((word) => [word, 0] as const),
]);

function toText(value: unknown): string {
  if (typeof value === "string") return value;
  if (typeof value === "bigint" || typeof value === "boolean" || Number.isFinite(value)) return String(value);
  if (value instanceof Date && value.toJSON()) return value.toJSON();
  if (findJsonFault(value)) throw new BadValue("is not text");
  return JSON.stringify(value);
}

function textConverter({ length = Infinity, storage }: Column): Converter {
  return (value) => {
    const text = toText(value);
    if (storage.utf8 && !text.isWellFormed()) throw new BadValue("has half a character, which UTF-8 cannot hold");
    if (text.length > length) throw new BadValue(`has ${text.length} characters, and only ${length} fit`);
    return text;
  };
}

/** @param form captures the digits. */
function bytesIfHex(value: unknown, form: RegExp): unknown {
  const digits = typeof value === "string" && value.length % 2 === 0 ? form.exec(value)?.[1] : undefined;
  return digits === undefined ? value : Buffer.from(digits, "hex");
}

const HEX = /^0x([\da-f]*)$/i;
/** bcp writes no prefix. */
const HEX_IN_A_FILE = /^(?:0x)?([\da-f]*)$/i;

function binaryConverter({ length = Infinity }: Column, { fromText, marksNull }: Reading): Converter {
  return (value) => {
    const bytes = bytesIfHex(value, fromText && marksNull ? HEX_IN_A_FILE : HEX);
    if (!(bytes instanceof Uint8Array)) throw new BadValue("is not bytes, or hex that starts with 0x");
    if (bytes.length > length) throw new BadValue(`has ${bytes.length} bytes, and only ${length} fit`);
    return Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length);
  };
}

function toBit(value: unknown): number {
  const bit =
    typeof value === "object"
      ? undefined
      : BOOLEANS.get(
          String(value)
            .trim()
            .toLowerCase()
            .replace(/(?<=^[01])\.0$/, ""),
        );
  if (bit === undefined) throw new BadValue("is not true or false");
  return bit;
}

/** SQL Server would read the first 36 characters and ignore the rest. */
function toGuid(value: unknown): string {
  const parts = /^\{?([\da-f]{8})-?([\da-f]{4})-?([\da-f]{4})-?([\da-f]{4})-?([\da-f]{12})\}?$/i.exec(
    toText(value).trim(),
  );
  if (!parts) throw new BadValue("is not a GUID");
  return parts.slice(1).join("-");
}

/** A SQLite column with no type, or with one that SQLite does not know and so treats as numeric. */
function anyConverter({ type }: Column): Converter {
  const numeric = type !== "" && type !== "blob" && type !== "any";
  return (value) => {
    if (Number.isNaN(value)) throw new BadValue("would be changed into NULL by SQLite");
    if (typeof value !== "string")
      return ["number", "bigint", "boolean"].includes(typeof value) || value instanceof Uint8Array
        ? value
        : toText(value);
    if (
      numeric &&
      /^\s*[+-]?[\d.]+(e[+-]?\d+)?\s*$/i.test(value) &&
      !Number.isNaN(Number(value)) &&
      String(Number(value)) !== value
    ) {
      throw new BadValue("would be changed into a number by SQLite. Declare the column as TEXT");
    }
    return type === "blob" ? bytesIfHex(value, HEX) : value;
  };
}

const CONVERTERS: Record<ColumnKind, (column: Column, reading: Reading) => Converter> = {
  text: textConverter,
  integer: integerConverter,
  decimal: decimalConverter,
  float: floatConverter,
  boolean: () => toBit,
  date: dateConverter,
  time: dateConverter,
  datetime: dateConverter,
  datetimeoffset: dateConverter,
  guid: () => toGuid,
  binary: binaryConverter,
  any: anyConverter,
};

export function converterFor(column: Column, reading: Reading): Converter {
  const convert = CONVERTERS[column.kind](column, reading);
  const { nullable, identity, hasDefault } = column;
  const holdsText = column.kind === "text" || column.kind === "any";
  const { fromText, marksNull } = reading;
  const canBeEmpty = holdsText || (column.kind === "binary" && marksNull);
  const isBlank = (text: string) =>
    canBeEmpty ? fromText && !marksNull && text === "" : text.trim() === "" || (fromText && text === "NULL");
  return (value) => {
    if (value === undefined) return undefined;
    const blank = typeof value === "string" && isBlank(value);
    if (value !== null && !blank) return convert(value);
    if (identity || (blank && hasDefault && !nullable)) return undefined;
    if (nullable) return null;
    if (blank && holdsText) return "";
    throw new BadValue("is no value, and the column does not allow NULL");
  };
}
