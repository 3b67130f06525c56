import { TaskFault } from "../../processor/signals.js";
import type { Column } from "./column.js";
import type { Converter } from "./convert.js";
import { converterFor } from "./convert.js";
import type { Cells, Reading } from "./reading.js";
import { BadValue } from "./reading.js";

/** The digits of a number or a date, with what stands between them. */
const CORE = /\d[\d.,/-]*\d/;

/** What a value comes to, or why it comes to nothing. */
function attempt(convert: Converter, value: string): { value: unknown } | { error: unknown } {
  try {
    return { value: convert(value) };
  } catch (error) {
    return { error };
  }
}

/**
 * A file's way of spelling numbers and dates holds for the file's own text, and not for text that a transform made:
 * where the comma is the decimal separator, the file's 1.785 is 1785, and that of `toFixed(3)` is not.
 * @param readings for the file's text and for any other, and the rows from which a transform may have carried text over.
 * @param rows the file's rows that the record may have been made from.
 */
export function converterByProvenance(
  column: Column,
  field: string,
  readings: { ofFile: Reading; other: Reading; nearby(): readonly Cells[] },
): (value: unknown, rows: readonly Cells[]) => unknown {
  const asInFile = converterFor(column, { ...readings.ofFile, shown: readings.ofFile.shownIn?.(field) });
  if (["text", "binary", "guid", "boolean", "any"].includes(column.kind)) return asInFile;
  const asOther = converterFor(column, readings.other);

  return (value, rows) => {
    if (typeof value !== "string" || (rows.length === 1 && rows[0]?.[field] === value)) return asInFile(value);
    const [inFile, other] = [attempt(asInFile, value), attempt(asOther, value)];
    if ("value" in inFile && "value" in other && inFile.value === other.value) return other.value;
    const [core = value] = CORE.exec(value) ?? [];
    if (rows.some((row) => CORE.exec(row[field] ?? "")?.[0] === core)) return asInFile(value);
    const hasCore = (row: Cells) => Object.values(row).some((cell) => cell?.includes(core));
    if (!rows.some(hasCore) && !readings.nearby().some(hasCore)) return asOther(value);
    if ("error" in other) return asInFile(value);
    if ("error" in inFile && inFile.error instanceof BadValue) return other.value;
    const option = /date|time/.test(column.kind) ? "dateFormat" : "decimalSeparator";
    throw new TaskFault(
      `is ambiguous, as it may be the file's text or a transform's. Convert it in the transform, or give tableSink its own \`${option}\`.`,
      { options: [option] },
    );
  };
}
