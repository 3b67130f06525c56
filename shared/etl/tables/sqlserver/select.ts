import { unrecoverable } from "../../../basics/errors.js";
import type { Column } from "../../values/column.js";

/** The driver would pass decimals through a double and times through a Date, so the server sends them as text. */
export function select({ type, kind, name, length = Infinity }: Column, reference: string): string {
  if (type === "sql_variant")
    throw unrecoverable(
      `Column '${name}' is a sql_variant, which cannot be read exactly. Leave it out of \`columns\`.`,
      { options: ["columns"] },
    );
  // Straight to text, money keeps only two of its four places.
  if (type.endsWith("money")) return `CAST(CAST(${reference} AS decimal(19, 4)) AS varchar(50))`;
  if (type === "datetime" || type === "smalldatetime") return `CONVERT(varchar(50), ${reference}, 121)`;
  if (["decimal", "date", "time", "datetime", "datetimeoffset"].includes(kind))
    return `CAST(${reference} AS varchar(50))`;
  if (kind === "binary" && !type.endsWith("binary")) return `CAST(${reference} AS varbinary(max))`;
  // The driver's code pages have gaps: it reads five bytes of Windows-1252, common in garbled text, as U+FFFD.
  if (kind === "text" && type !== "nchar" && type !== "nvarchar")
    return `CAST(${reference} AS nvarchar(${length <= 4000 ? length : "max"}))`;
  return reference;
}
