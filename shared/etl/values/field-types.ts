import type { Column, ColumnKind } from "./column.js";
import { signed } from "./column.js";

/*
 * A field's type, where a source or a file says it, is spelt as SQL Server would declare a column for it. Text and
 * bytes have no length.
 */

const KINDS: Record<string, ColumnKind> = {
  ...{ int: "integer", bigint: "integer", decimal: "decimal", float: "float", real: "float", bit: "boolean" },
  ...{ date: "date", time: "time", datetime2: "datetime", datetimeoffset: "datetimeoffset" },
  ...{ nvarchar: "text", varbinary: "binary", uniqueidentifier: "guid" },
};
const MOST_DIGITS = 38;
const FINEST_TIME = 9;

export const FIELD_TYPES = Object.keys(KINDS).map((type) => (type === "decimal" ? "decimal(p, s)" : type));

/** Undefined for a column that may hold anything. */
export function fieldTypeOf({ kind, storage, precision, scale }: Column): string | undefined {
  const [, most] = storage.range ?? signed(64n);
  if (kind === "integer") return most <= signed(32n)[1] ? "int" : "bigint";
  if (kind === "decimal")
    return precision && precision <= MOST_DIGITS ? `decimal(${precision}, ${scale ?? 0})` : "float";
  if (kind === "float") return storage.singlePrecision ? "real" : "float";
  const type = Object.keys(KINDS).find((name) => KINDS[name] === kind);
  return type && /time/.test(type) && scale !== undefined ? `${type}(${scale})` : type;
}

export const fieldTypesOf = (fields: readonly { name: string; column: Column }[]) =>
  Object.fromEntries(
    fields.flatMap(({ name, column }) =>
      [fieldTypeOf(column.shows ?? column) ?? []].flat().map((type) => [name, type]),
    ),
  );

/** A column of this type that loses no digit, for its converter. Undefined if there is no such type. */
export function columnFor(name: string, declared: string): Column | undefined {
  const [, type = "", ...sizes] =
    /^\s*(\w+)\s*(?:\(\s*(?:(\d+)|max)\s*(?:,\s*(\d+)\s*)?\))?\s*$/.exec(declared.toLowerCase()) ?? [];
  const [first, second] = sizes.map((size) => (size === undefined ? undefined : Number(size)));
  const kind = Object.hasOwn(KINDS, type) ? KINDS[type] : undefined;
  if (!kind || (kind === "decimal" && !(first && first <= MOST_DIGITS && (second ?? 0) <= first))) return undefined;
  if (/time/.test(kind) && Number(first) > FINEST_TIME) return undefined;
  return {
    ...{ name, quoted: name, index: 0, type, declared, kind },
    ...(kind === "decimal"
      ? { precision: first, scale: second ?? 0 }
      : /time/.test(kind) && { scale: first ?? FINEST_TIME }),
    storage: {
      numbersAs: "text",
      utf8: true,
      range: type === "int" ? signed(32n) : undefined,
      singlePrecision: type === "real",
    },
    ...{ nullable: true, hasDefault: false, identity: false, generated: false },
  };
}
