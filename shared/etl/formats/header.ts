import { unrecoverable } from "../../basics/errors.js";
import { RejectRecord } from "../../processor/signals.js";
import type { Columns } from "./encoder.js";
import { fieldsOf } from "./spelling.js";

/** The columns of a file that has the same for every record. */
export function columnsFrom(first: unknown, ofSource: Columns | undefined): Columns {
  const names = Object.keys(fieldsOf(first));
  if (names.length === 0) throw new RejectRecord("The first record has no fields to make a header of.");
  // An object lists names such as "2026" first, wherever they stood in the table.
  const isSame = ofSource?.length === names.length && names.every((name) => ofSource.includes(name));
  return isSame ? ofSource : names;
}

/** Gives a function for a record's fields. Unless the columns were chosen, it fails the task at a field that they lack. */
export function refusingStrays(columns: Columns, chosen: Columns | undefined) {
  const known = new Set(columns);
  return (record: unknown): Record<string, unknown> => {
    const fields = fieldsOf(record);
    const stray = chosen
      ? undefined
      : Object.keys(fields).find((name) => !known.has(name) && fields[name] !== undefined);
    if (stray === undefined) return fields;
    throw unrecoverable(
      `The field '${stray}' is not in the header, which was made from the first record. Give fileSink its \`columns\`.`,
      { options: ["columns"] },
    );
  };
}
