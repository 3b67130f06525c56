import type { Column, ColumnKind } from "../../values/column.js";
import { type Storage, signed } from "../../values/column.js";

const TYPES_BY_KIND = {
  integer: ["tinyint", "smallint", "int", "bigint"],
  decimal: ["decimal", "numeric", "money", "smallmoney"],
  float: ["float", "real"],
  boolean: ["bit"],
  date: ["date"],
  time: ["time"],
  datetime: ["datetime", "datetime2", "smalldatetime"],
  datetimeoffset: ["datetimeoffset"],
  guid: ["uniqueidentifier"],
  binary: ["binary", "varbinary", "image", "timestamp", "rowversion", "hierarchyid", "geometry", "geography"],
};

/** Whatever is not listed, such as xml or json, travels as text. */
function kindOf(type: string): ColumnKind {
  return (Object.entries(TYPES_BY_KIND).find(([, types]) => types.includes(type))?.[0] as ColumnKind) ?? "text";
}

const STORAGE_BY_TYPE: Record<string, Partial<Storage>> = {
  char: { padded: true },
  nchar: { padded: true },
  tinyint: { range: [0n, 255n] },
  smallint: { range: signed(16n) },
  int: { range: signed(32n) },
  smallmoney: { isMoney: true, range: signed(32n) },
  money: { isMoney: true },
  real: { singlePrecision: true },
  datetime: { days: ["1753-01-01", "9999-12-31"], tick: "300th of a second" },
  smalldatetime: { days: ["1900-01-01", "2079-06-06"], tick: "minute" },
};

export function storageOf(type: string): Storage {
  return { numbersAs: "text", ...STORAGE_BY_TYPE[type] };
}

/** As the catalog gives it for a table's column, and `sp_describe_first_result_set` for a query's. */
export interface TypeSize {
  max_length: number;
  precision: number;
  scale: number;
}

export function describeType(type: string, { max_length, precision, scale }: TypeSize) {
  const sized = /char$|binary$/.test(type);
  const length = sized && max_length > 0 ? max_length / (type.startsWith("n") ? 2 : 1) : undefined;
  const size = sized
    ? `(${length ?? "max"})`
    : type === "decimal" || type === "numeric"
      ? `(${precision}, ${scale})`
      : ["time", "datetime2", "datetimeoffset"].includes(type)
        ? `(${scale})`
        : "";
  return { type, declared: type + size, kind: kindOf(type), storage: storageOf(type), length, precision, scale };
}

/** Text in a code page, which silently turns any character outside it into another. */
export function isNarrowText({ type }: Column): boolean {
  return type === "char" || type === "varchar" || type === "text";
}

/** An expression of the column's own type, so that comparing with it can use an index. It never cuts text. */
export function asColumnType(column: Column, value: string): string {
  if (column.kind === "text")
    return isNarrowText(column) ? `CAST(${value} AS varchar(${column.length ? 8000 : "max"}))` : value;
  return column.kind === "binary" && column.type.endsWith("binary") ? value : `CAST(${value} AS ${column.declared})`;
}

/** The server refuses what overflows or is too long. It rounds digits and replaces characters in silence. */
export function keepsValues(from: Column, into: Column): boolean {
  const keepsDigits = (into.scale ?? 0) >= (from.scale ?? 0);
  switch (into.kind) {
    case "integer":
      return from.kind === "integer" || from.kind === "boolean" || (from.kind === "decimal" && keepsDigits);
    case "decimal":
      return ["integer", "boolean", "decimal"].includes(from.kind) && keepsDigits;
    case "float":
      return (
        from.type === into.type || (into.type === "float" && ["real", "int", "smallint", "tinyint"].includes(from.type))
      );
    case "text":
      // An integer that does not fit a varchar becomes an asterisk.
      if (from.kind === "integer" || from.kind === "guid")
        return (into.length ?? Infinity) >= (from.kind === "guid" ? 36 : 20);
      return (
        from.kind === "text" &&
        (!isNarrowText(into) ||
          (isNarrowText(from) && from.collation === into.collation) ||
          /_UTF8$/i.test(into.collation ?? ""))
      );
    case "time":
      return from.kind === "time" && keepsDigits;
    case "datetime":
      if (from.kind === "date" || from.type === "smalldatetime") return true;
      return from.kind === "datetime" && (from.type === into.type || into.type === "datetime2") && keepsDigits;
    case "datetimeoffset":
      return ["date", "datetime", "datetimeoffset"].includes(from.kind) && keepsDigits;
    default:
      return from.kind === into.kind;
  }
}

/** A temporary table would otherwise take tempdb's collation. A vector's declaration here lacks its size. */
export function temporaryTypeOf({ declared, collation }: Column): string {
  const type = declared.replace(/^(timestamp|rowversion)$/, "binary(8)").replace(/^vector$/, "nvarchar(max)");
  return collation ? `${type} COLLATE ${collation}` : type;
}
