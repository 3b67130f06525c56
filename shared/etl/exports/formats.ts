import { unrecoverable } from "../../basics/errors.js";
import { RejectRecord } from "../../processor/signals.js";
import { asJson, asText, hasFields, inField } from "./spelling.js";

export type Columns = readonly string[];

/** Turns records into the text of a file. */
export interface Format {
  readonly contentType: string;
  /** The columns that a file takes from its first record, if it has a header. */
  columnsOf(first: unknown, ofSource: Columns | undefined): Columns | undefined;
  /** What comes before the first record. */
  opening(columns: Columns | undefined): string;
  /** Throws `RejectRecord` if any of the records cannot be written. */
  lines(records: readonly unknown[], columns: Columns | undefined): string;
}

function fieldsOf(record: unknown): Record<string, unknown> {
  if (hasFields(record)) return record;
  throw new RejectRecord("Expected an object with a property for each column.");
}

/** Every object inherits a `constructor`, which is no value for a column of that name. */
const valueIn = (fields: Record<string, unknown>, name: string) =>
  name in Object.prototype && !Object.hasOwn(fields, name) ? undefined : fields[name];

/** @param chosen the only fields to write. By default, all that each record has. */
export function jsonLines(chosen: Columns | undefined): Format {
  const only = (columns: Columns, fields: Record<string, unknown>) =>
    `{${columns.map((name) => `${JSON.stringify(name)}:${inField(name, valueIn(fields, name), asJson)}`).join()}}`;
  return {
    contentType: "application/x-ndjson",
    columnsOf: () => undefined,
    opening: () => "",
    lines: (records) =>
      records.map((record) => `${chosen ? only(chosen, fieldsOf(record)) : asJson(record)}\n`).join(""),
  };
}

/** Beside what CSV itself must quote: what a reader could take for NULL, a delimiter, padding, or a rule under the header. */
const NEEDS_QUOTES = /^-*$|^NULL$|^\s|\s$|[\r\n;\t|]/;
const STARTS_A_FORMULA = /^[\t\r\n]|^\s*[=+\-@＝＋－＠]/;
/** A server's decimals arrive as text, and a negative one must stay a number. */
const NEGATIVE_NUMBER = /^-(\d+(\.\d*)?|\.\d+)(e[+-]?\d+)?$/i;

const defused = (text: string | null) =>
  text !== null && STARTS_A_FORMULA.test(text) && !NEGATIVE_NUMBER.test(text) ? `'${text}` : text;

/** @param chosen the only fields to write. By default, a field that the header lacks fails the task. */
export async function csv(chosen: Columns | undefined, forSpreadsheet: boolean): Promise<Format> {
  // Few tasks write a file, so no cold start pays for it.
  const { stringify } = await import("csv-stringify/sync");
  const write = (rows: (string | null)[][]) =>
    stringify(forSpreadsheet ? rows.map((row) => row.map(defused)) : rows, {
      record_delimiter: "windows",
      quoted_match: NEEDS_QUOTES,
    });
  return {
    contentType: "text/csv; charset=utf-8",

    columnsOf(first, ofSource) {
      const names = Object.keys(fieldsOf(first));
      if (names.length === 0) throw new RejectRecord("The first record has no fields to make a header of.");
      // An object lists names such as "2026" first, wherever they stood in the table.
      const isSame = ofSource?.length === names.length && names.every((name) => ofSource.includes(name));
      return isSame ? ofSource : names;
    },

    // Without the byte order mark, Excel reads UTF-8 in the machine's code page.
    opening: (columns) => (columns ? (forSpreadsheet ? "\ufeff" : "") + write([[...columns]]) : ""),

    lines(records, columns = []) {
      const known = new Set(columns);
      const rowOf = (fields: Record<string, unknown>) => {
        const stray = chosen
          ? undefined
          : Object.keys(fields).find((name) => !known.has(name) && fields[name] !== undefined);
        if (stray !== undefined) {
          throw unrecoverable(
            `The field '${stray}' is not in the header, which was made from the first record. Give fileSink its \`columns\`.`,
            { options: ["columns"] },
          );
        }
        return columns.map((name) => inField(name, valueIn(fields, name), asText));
      };
      return write(records.map((record) => rowOf(fieldsOf(record))));
    },
  };
}
