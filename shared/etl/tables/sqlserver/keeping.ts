import type { Column } from "../../values/column.js";
import type { Keeping, SlotKind } from "../dialect.js";
import { select } from "./select.js";

const EXACTLY = "COLLATE Latin1_General_BIN2";

const isVariant = ({ type }: Column) => type === "sql_variant";
const isSized = (column: Column) => !isVariant(column) && (column.kind === "text" || column.kind === "binary");
/** Text goes as nvarchar, so that no code page is involved. */
const widest = ({ kind }: Column) => (kind === "text" ? "nvarchar(max)" : "varbinary(max)");

/** A sql_variant holds a value of any type of up to 8,000 bytes. */
function slotFor(column: Column): SlotKind {
  const { kind, length = Infinity } = column;
  if (!isSized(column) || length <= (kind === "text" ? 4000 : 8000)) return "V";
  return kind === "text" ? "T" : "B";
}

function typeInSlot(column: Column): string {
  if (!isSized(column)) return column.declared;
  if (slotFor(column) !== "V") return widest(column);
  return `${column.kind === "text" ? "nvarchar" : "varbinary"}(${column.length})`;
}

export const keeping: Keeping = {
  // Nearly every key is an integer, and a slot of its own type is the quickest to fill.
  slotFor: (column, hasIntegerSlot) => (hasIntegerSlot && column.kind === "integer" ? "I" : slotFor(column)),
  slotForBytes: "B1",

  intoSlot(column, kind, reference) {
    const value = isSized(column) ? `CAST(${reference} AS ${typeInSlot(column)})` : reference;
    return kind === "V" ? `CAST(${value} AS sql_variant)` : value;
  },

  outOfSlot: (column, slot) => (slotFor(column) === "V" ? `CAST(${slot} AS ${typeInSlot(column)})` : slot),
  bytesIn: (column, slot) => (isSized(column) ? `CAST(DATALENGTH(${slot}) AS bigint)` : undefined),

  // An equals sign ignores trailing spaces and zero bytes, and takes two offsets of one instant for the same.
  isSame(column, one, other) {
    const form = (reference: string) =>
      isSized(column)
        ? `CAST(${reference} AS ${widest(column)})`
        : column.kind === "datetimeoffset"
          ? select(column, reference)
          : reference;
    const [a, b] = [form(one), form(other)];
    const isText = isSized(column) && column.kind === "text";
    const equal = isText ? `${a} ${EXACTLY} = ${b} ${EXACTLY}` : `${a} = ${b}`;
    return `(${equal}${isSized(column) ? ` AND DATALENGTH(${a}) = DATALENGTH(${b})` : ""} OR (${one} IS NULL AND ${other} IS NULL))`;
  },

  fingerprint(salt, key, references) {
    const parts = key.map((column, index) => {
      const reference = references[index] as string;
      if (column.kind === "text") return `CAST(${reference} AS nvarchar(900)) ${EXACTLY}`;
      if (column.kind === "float") return `CONVERT(varchar(30), ${reference}, 3)`;
      return column.kind === "binary"
        ? `CAST(HASHBYTES('SHA2_256', ${reference}) AS bigint)`
        : select(column, reference);
    });
    return `CAST(HASHBYTES('SHA2_256', CONCAT(N'${salt}', ${parts.join(", NCHAR(31), ")})) AS varbinary(32))`;
  },

  excerpt(column, reference, length) {
    if (isVariant(column)) return `CAST(${reference} AS nvarchar(${length}))`;
    return isSized(column)
      ? `SUBSTRING(CAST(${reference} AS ${widest(column)}), 1, ${length})`
      : select(column, reference);
  },
};
