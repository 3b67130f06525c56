import type { Engine } from "../../../database/driver.js";
import { temporaryTypeOf } from "../../tables/sqlserver/types.js";
import { isRowVersion } from "../../tables/table.js";
import type { Column } from "../../values/column.js";

/** How a column is used by the indexes and foreign keys that its copy gets. */
export interface Use {
  isIndexed: boolean;
  /** On SQLite, its own or else that of its index. */
  collation: string | undefined;
}

/** The digits of a double, and those of a 64-bit integer. */
const SQLITE_DIGITS = { fraction: 15, whole: 18 };
const MOST_DIGITS = 38;
const LONGEST = { text: 4000, bytes: 8000 };
/** What fits the 900 bytes of a key. */
const LONGEST_INDEXED = { text: 450, bytes: 900 };

/** The type in the other database that holds this column's values, and compares them alike. */
export function typeFor(column: Column, use: Use, from: Engine, to: Engine): string {
  if (from === "sqlserver")
    return to === "sqlserver" ? (isRowVersion(column) ? "rowversion" : temporaryTypeOf(column)) : fromServer(column);
  if (to === "sqlserver") return fromSqlite(column, use);
  // Outside a strict table, a column that is declared ANY turns text into numbers.
  const type = ["", "any"].includes(column.type) ? "" : column.declared;
  return use.collation && use.collation !== "BINARY" ? `${type} COLLATE ${use.collation}` : type;
}

export const needsTextOnSqlite = ({ kind, precision = 0, scale }: Column) =>
  kind === "decimal" && precision > SQLITE_DIGITS[scale === 0 ? "whole" : "fraction"];

function fromServer(column: Column): string {
  const { kind, type, declared, length, precision, scale, collation = "" } = column;
  if (kind === "decimal") return needsTextOnSqlite(column) ? "TEXT" : `decimal(${precision}, ${scale})`;
  if (kind === "binary") return length && type.endsWith("binary") ? declared : "varbinary";
  if (kind !== "text") return declared;
  return (length ? declared : "TEXT") + (/_CI(_|$)/i.test(collation) ? " COLLATE NOCASE" : "");
}

function fromSqlite({ kind, type, length, precision, scale }: Column, { isIndexed, collation }: Use): string {
  const sized = (name: string, of: keyof typeof LONGEST) =>
    `${name}(${length && length <= LONGEST[of] ? length : isIndexed ? LONGEST_INDEXED[of] : "max"})`;
  if (kind === "binary" || type === "blob") return sized("varbinary", "bytes");
  if (kind === "text" || kind === "any")
    return (
      sized("nvarchar", "text") +
      (isIndexed ? ` COLLATE Latin1_General_${collation === "NOCASE" ? "CI_AS" : "BIN2"}` : "")
    );
  if (kind === "decimal") return precision && precision <= MOST_DIGITS ? `decimal(${precision}, ${scale})` : "float";
  const named = { integer: "bigint", boolean: "bit", datetime: "datetime2", guid: "uniqueidentifier" };
  return named[kind as keyof typeof named] ?? kind;
}
