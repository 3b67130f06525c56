import { bytesOf } from "../../../basics/bytes.js";
import { unrecoverable } from "../../../basics/errors.js";
import type { Context } from "../../../processor/context.js";
import type { Destination } from "../../../processor/lifecycle.js";
import type { Place } from "../cursor.js";
import { dataFileOf } from "../file.js";
import { LARGEST_READ_BYTES, type RecordFile, type Stretch } from "../file-source.js";
import { typedScan } from "../format-scan.js";
import {
  findHeader,
  hasNoName,
  isFilled,
  type Naming,
  namingOf,
  requireKnownNames,
  requireSureHeader,
} from "../header.js";
import { BadCell } from "./cell-values.js";
import type { ExcelSourceOptions } from "./excel-source.js";
import { columnName, hasValue, Sheet, type SheetRow } from "./sheet.js";
import { openWorkbook } from "./workbook.js";

type Fields = Record<string, unknown>;
type Opening = Pick<Context, "signal" | "defer">;

const SAMPLE_ROWS = 200;
const SCANNED_ROWS = 5000;

/** The sheet that the options name, or else the only one that holds data. */
export async function chooseSheet({ file, sheet: wanted }: ExcelSourceOptions, { signal, defer }: Opening) {
  const data = dataFileOf(file);
  const { version, sheets, readCellContext } = await openWorkbook(data, signal);
  const listed = (some: { name: string }[]) => some.map(({ name }) => `'${name}'`).join(", ");
  const named = sheets.filter(({ name }) => wanted === undefined || name.toLowerCase() === wanted.toLowerCase());
  if (named.length === 0)
    throw unrecoverable(`'${data.name}' has no sheet '${wanted}'. Its sheets are: ${listed(sheets)}.`);
  const context = await readCellContext();
  const filled: { name: string; sheet: Sheet }[] = [];
  for (const { name, part } of named) {
    const sheet = await Sheet.open(data.name, await part(), context, signal);
    defer(() => sheet.content.close());
    if ((await firstRows(sheet, 1, signal)).length > 0) filled.push({ name, sheet });
    sheet.content.close();
  }
  const [chosen] = filled;
  if (!chosen) throw unrecoverable(`${wanted ? `The sheet '${wanted}' of ` : ""}'${data.name}' is empty.`);
  if (filled.length === 1) return { ...chosen, version, fileName: data.name };
  throw unrecoverable(`Several sheets of '${data.name}' hold data: ${listed(filled)}. Name one with \`sheet\`.`, {
    options: ["sheet"],
  });
}

async function firstRows(sheet: Sheet, count: number, signal: AbortSignal): Promise<SheetRow[]> {
  const found: SheetRow[] = [];
  let bytes = 0;
  for await (const rows of sheet.rowsFrom(sheet.start, signal)) {
    found.push(...rows);
    bytes += bytesOf(rows);
    if (found.length >= count || bytes >= LARGEST_READ_BYTES) break;
  }
  return found;
}

export async function openSheet(
  options: ExcelSourceOptions,
  opening: Opening,
  fateOf: Destination["fateOf"],
): Promise<RecordFile<Fields>> {
  const { signal } = opening;
  const { sheet, version, fileName } = await chooseSheet(options, opening);
  const { rows, merged } = await sheet.survey(signal);
  const header = options.header === false ? undefined : await headerOf(sheet, options, fileName, fateOf, signal);
  const naming = namingOf(header, options, fileName, fateOf);
  const start = header?.next ?? sheet.start;
  const lastLine = await requireNoMergedRecords({ sheet, fileName, start, merged }, options.footerLines ?? 0, signal);
  const records = new SheetRecords(sheet, naming, lastLine, fateOf);
  return {
    ...{ name: fileName, version, start, scan: typedScan, columns: naming.names.filter(isFilled) },
    read: (from, limit, signal) => records.read(from, Math.min(limit, SCANNED_ROWS), signal),
    count: async () => Math.max(0, Math.min(rows, lastLine) - start.line + 1),
    goTo: ({ offset }, signal) => sheet.content.read(offset, 1, signal),
    checkEmpty: () => requireKnownNames(naming, fileName, fateOf),
  };
}

/** It is found as that of the same sheet saved as CSV would be. */
async function headerOf(
  sheet: Sheet,
  { headerLine, columns }: ExcelSourceOptions,
  fileName: string,
  fateOf: Destination["fateOf"],
  signal: AbortSignal,
) {
  const rows = await firstRows(sheet, SAMPLE_ROWS + (headerLine ?? 0), signal);
  const left = Math.min(...rows.map(({ cells }) => cells.findIndex(hasValue)));
  const length = Math.max(...rows.map(({ cells }) => cells.findLastIndex(hasValue) + 1));
  const textsOf = ({ cells }: SheetRow) =>
    Array.from({ length }, (_, index) =>
      String(cells[index] instanceof BadCell ? cells[index].shown : (cells[index] ?? "")),
    );
  const asText = rows.map((row) => ({ cells: textsOf(row).slice(left), first: row.line - 1, end: row.line }));
  const header = findHeader(asText, headerLine, columns ? undefined : fateOf);
  if (header) requireSureHeader(header, fileName);
  const row = rows.find(({ line }) => line === header?.row.end);
  if (!row) throw unrecoverable(`'${fileName}' has no header: row ${headerLine} is empty.`);
  return { cells: textsOf(row), line: row.line, next: row.next };
}

/** Whether a merged value is meant for each of its cells, or once, is anyone's guess. Gives the line of the last record, if that was needed. */
async function requireNoMergedRecords(
  { sheet, fileName, start, merged }: { sheet: Sheet; fileName: string; start: Place; merged: string[] },
  footerLines: number,
  signal: AbortSignal,
): Promise<number> {
  const spans = merged.map((reference) => ({ reference, lines: (reference.match(/\d+/g) ?? []).map(Number) }));
  const belowHeader = spans.filter(({ lines }) => Math.max(...lines) >= start.line);
  if (footerLines === 0 && belowHeader.length === 0) return Infinity;
  const mergedLines = new Map<number, string>();
  for (const { reference, lines } of belowHeader) mergedLines.set(Math.max(start.line, Math.min(...lines)), reference);
  let [first, lastLine] = [Infinity, 0];
  for await (const rows of sheet.rowsFrom(start, signal)) {
    first = Math.min(first, rows.find(({ line }) => mergedLines.has(line))?.line ?? Infinity);
    lastLine = rows.at(-1)?.line ?? lastLine;
  }
  if (first > lastLine - footerLines) return lastLine - footerLines;
  throw unrecoverable(
    `The cells ${mergedLines.get(first)} of '${fileName}' are merged, among its records. Unmerge them and fill each in, ` +
      "or if they are part of a title or a footer, set `headerLine` or `footerLines`.",
    { options: ["headerLine", "footerLines"] },
  );
}

class SheetRecords {
  /** Rows that have been parsed and not given yet, and where the first of them was asked for. */
  #ahead: { from: Place; rows: SheetRow[] } | undefined;
  readonly #fields: { name: string; index: number; isIgnored: boolean }[];
  readonly #blank: Fields;

  constructor(
    private readonly sheet: Sheet,
    private readonly naming: Naming,
    private readonly lastLine: number,
    fateOf: Destination["fateOf"],
  ) {
    this.#fields = naming.names.flatMap((name, index) =>
      name ? { name, index, isIgnored: fateOf?.(name) === "ignored" } : [],
    );
    this.#blank = Object.fromEntries(this.#fields.map(({ name }) => [name, null]));
  }

  async read(from: Place, limit: number, signal: AbortSignal): Promise<Stretch<Fields>> {
    const stretch: Stretch<Fields> = { records: [], positions: [], rejected: [], next: from, last: false };
    const ahead = this.#ahead?.from.offset === from.offset ? this.#ahead.rows : [];
    let bytes = 0;
    const take = (rows: SheetRow[]): boolean => {
      for (const [index, row] of rows.entries()) {
        stretch.last = row.line > this.lastLine;
        if (stretch.last || stretch.records.length + stretch.rejected.length >= limit || bytes >= LARGEST_READ_BYTES) {
          this.#ahead = { from: stretch.next, rows: rows.slice(index) };
          return true;
        }
        this.#add(row, stretch);
        bytes += bytesOf(row.cells);
        stretch.next = row.next;
      }
      return false;
    };
    if (take(ahead)) return stretch;
    for await (const rows of this.sheet.rowsFrom(stretch.next, signal)) if (take(rows)) return stretch;
    return { ...stretch, last: true };
  }

  #add({ line, cells }: SheetRow, { records, positions, rejected }: Stretch<Fields>): void {
    const { names } = this.naming;
    const record = { ...this.#blank };
    const homeless = cells.findIndex((cell, index) => (index >= names.length || names[index] === "") && hasValue(cell));
    let error = homeless < 0 ? undefined : hasNoName(homeless, this.naming);
    for (const { name, index, isIgnored } of this.#fields) {
      const cell = cells[index] ?? null;
      if (cell instanceof BadCell && !isIgnored) error ??= `Cell ${columnName(index)}${line} ${cell.why}`;
      record[name] = cell instanceof BadCell ? cell.shown : cell;
    }
    if (error) rejected.push({ position: line, record: homeless < 0 ? record : Array.from(cells), error });
    else {
      records.push(record);
      positions.push(line);
    }
  }
}
