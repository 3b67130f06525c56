import { stringify } from "csv-stringify/sync";
import { ByteWindow } from "../parts/byte-window.js";
import type { Columns, Encoder, Piece, PieceOrder } from "./encoder.js";
import { gzipEnding, gzipPiece } from "./gzip.js";
import { columnsFrom, refusingStrays } from "./header.js";
import { asJson, asText, fieldsOf, inField, valueIn } from "./spelling.js";

/** Turns records into the text of a file. */
export interface LineFormat {
  /** The columns that a file takes from its first record, if it has a header. */
  columnsOf(first: unknown, ofSource: Columns | undefined): Columns | undefined;
  /** What comes before the first record. */
  opening(columns: Columns | undefined): string;
  /** Throws `RejectRecord` if any of the records cannot be written. */
  lines(records: readonly unknown[], columns: Columns | undefined): string;
}

/** @param chosen the only fields to write. By default, all that each record has. */
export function jsonLines(chosen: Columns | undefined): LineFormat {
  const only = (columns: Columns, fields: Record<string, unknown>) =>
    `{${columns.map((name) => `${JSON.stringify(name)}:${inField(name, valueIn(fields, name), asJson)}`).join()}}`;
  return {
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
export function csv(chosen: Columns | undefined, forSpreadsheet: boolean): LineFormat {
  const write = (rows: (string | null)[][]) =>
    stringify(forSpreadsheet ? rows.map((row) => row.map(defused)) : rows, {
      record_delimiter: "windows",
      quoted_match: NEEDS_QUOTES,
    });
  return {
    columnsOf: columnsFrom,

    // Without the byte order mark, Excel reads UTF-8 in the machine's code page.
    opening: (columns) => (columns ? (forSpreadsheet ? "\ufeff" : "") + write([[...columns]]) : ""),

    lines(records, columns = []) {
      const checked = refusingStrays(columns, chosen);
      const rowOf = (fields: Record<string, unknown>) =>
        columns.map((name) => inField(name, valueIn(fields, name), asText));
      return write(records.map((record) => rowOf(checked(record))));
    },
  };
}

export function lineEncoder(format: LineFormat, gzip: boolean): Encoder {
  const text = new ByteWindow();
  async function pieceOf(lines: Buffer, { columns, isFirst, before }: PieceOrder): Promise<Piece> {
    const opening = isFirst ? format.opening(columns) : "";
    const plain = opening ? Buffer.concat([Buffer.from(opening), lines]) : lines;
    if (!gzip) return { bytes: plain, after: {} };
    const { bytes, after } = await gzipPiece(plain, before.checksum);
    return { bytes, after: { checksum: after } };
  }
  return {
    columnsOf: format.columnsOf,
    add: (records, columns) => text.add(Buffer.from(format.lines(records, columns))),
    size: () => text.length,
    clear: () => void text.drop(),
    piece: (order) => pieceOf(text.view, order),
    async ending(order) {
      const { bytes, after } = await pieceOf(Buffer.alloc(0), order);
      return after.checksum ? Buffer.concat([bytes, gzipEnding(after.checksum)]) : bytes;
    },
  };
}
