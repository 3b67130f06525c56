import { z } from "zod";
import { unrecoverable } from "../../basics/errors.js";
import { shorten } from "../../basics/text.js";
import type { Destination } from "../../processor/lifecycle.js";

/*
 * The header is the first row that is not blank. A later one takes its place only if that is plain: it names the
 * destination's columns, or it is fuller than all above it and stands over numbers or after a blank line.
 */

export interface HeaderOptions {
  /** The line of the header, from 1. By default the first that is not blank or a title. */
  headerLine?: number | undefined;
  /** False for a file with no header. It then needs `columns`. */
  header?: boolean | undefined;
  /** Names by position, instead of the header's. An empty one leaves that field out. */
  columns?: readonly string[] | undefined;
  /** Lines at the end that are not records. */
  footerLines?: number | undefined;
}

export const withHeaderOptions = (others: z.ZodRawShape) =>
  z
    .strictObject({
      ...others,
      headerLine: z.int().min(1).optional(),
      header: z.boolean().optional(),
      columns: z
        .array(z.string())
        .refine((names) => names.some(Boolean), "Expected at least one name")
        .refine(
          (names) => new Set(names.filter(Boolean)).size === names.filter(Boolean).length,
          "A name is there twice",
        )
        .optional(),
      footerLines: z.int().min(0).max(1000).optional(),
    })
    .refine(({ header, columns }) => header !== false || columns, {
      path: ["columns"],
      error: "A file with no header needs them",
    })
    .refine(({ header, headerLine }) => header !== false || !headerLine, {
      path: ["headerLine"],
      error: "There is no header",
    });

export type Cell = string | null;

export interface TextRow {
  cells: Cell[];
  /** The lines that it takes up: from `first`, counted from 0, up to but not including `end`. */
  first: number;
  end: number;
}

export const isFilled = (cell: Cell | undefined): cell is string => Boolean(cell?.trim());

/** The names of a file's fields. */
export interface Naming {
  /** Empty where the header has a blank cell. Undefined for a field that is left out. */
  names: (string | undefined)[];
  /** Where the names come from, for messages. */
  namedBy: string;
}

export interface Header {
  row: TextRow;
  /** How many of its names the destination knows. */
  known: number;
  /** A later row that could as well be the header, with this one for a title. */
  rival?: TextRow | undefined;
  /** The first row, if that could as well be the header, with this one for a record. */
  above?: TextRow | undefined;
}

export const filledCells = ({ cells }: TextRow) => cells.filter(isFilled);
export const isNumeric = (cell: string) => /^[\s\p{Sc}(+-]*\d[\d\s.,:/TZ+)\p{Sc}-]*$/u.test(cell);

/** The length that most rows have. Of two that are as common, the longer, since titles are short. */
export function usualLength(rows: TextRow[]): number {
  const lengths = rows.map(({ cells }) => cells.length);
  const weight = (wanted: number) => wanted * (lengths.filter((length) => length === wanted).length - 1);
  return [...new Set(lengths)].sort((a, b) => weight(b) - weight(a) || b - a)[0] ?? 0;
}

export function findHeader(
  all: TextRow[],
  headerLine: number | undefined,
  fateOf: Destination["fateOf"],
): Header | undefined {
  if (headerLine) {
    const row = all.find(({ first }) => first + 1 === headerLine);
    return row && { row, known: 0 };
  }
  const rows = all.filter((row) => filledCells(row).length > 0);
  const [first] = rows;
  if (!first) return undefined;
  const contenders = rows.filter((row, index) =>
    rows.slice(0, index).every((above) => filledCells(above).length < filledCells(row).length),
  );
  const knownIn = (row: TextRow) => filledCells(row).filter((name) => fateOf?.(name.trim())).length;
  const named = contenders.reduce((best, row) => (knownIn(row) > knownIn(best) ? row : best));
  if (knownIn(named) > 0) return { row: named, known: knownIn(named) };

  const length = usualLength(rows);
  // R and pandas leave one name blank, over their row labels. No title is as full as that.
  const isNearlyFull = (row: TextRow) =>
    row.cells.length === length && filledCells(row).length >= Math.max(2, length - 1);
  const hasBlankCorner = (row: TextRow) => length === 2 && row.cells.length === 2 && !isFilled(row.cells[0]);
  const stands = (row: TextRow) =>
    (isNearlyFull(row) || hasBlankCorner(row)) && rows.some(({ first }) => first === row.end);
  const highest = contenders.find(stands)?.first ?? Infinity;
  const below = (row: TextRow) => rows.filter(({ first }) => first > row.first);
  const fitting = contenders.filter(
    (row) => row !== first && row.first <= highest && row.cells.length === length && !filledCells(row).every(isNumeric),
  );
  const isAfterLoneCells = (row: TextRow) => contenders[1] === row && filledCells(first).length === 1;
  const isSetApart = (row: TextRow) =>
    !rows.some(({ end }) => end === row.first) &&
    (isAfterLoneCells(row) || (first.cells.length < length && !filledCells(row).some(isNumeric)));
  const plain = fitting.findLast((row) => standsOverNumbers(row, below(row)) || isSetApart(row));
  if (plain) {
    const above = rows.filter((row) => row.first < plain.first);
    const isOneBlock = above.every((row) => row.cells.length === length && rows.some(({ first }) => first === row.end));
    return { row: plain, known: 0, above: isOneBlock && (above.length > 2 || length === 2) ? first : undefined };
  }

  // "Smith, John" is a value. Names, then rows of as many words, could be a table under a title.
  const rival = fitting.find(
    (row) =>
      isAfterLoneCells(row) &&
      first.cells.length === 1 &&
      !filledCells(row).some((cell) => cell.startsWith(" ") || isNumeric(cell)) &&
      below(row).length > 0 &&
      below(row).every(({ cells }) => cells.length === length),
  );
  return { row: first, known: 0, rival };
}

export function requireSureHeader({ row, above }: Header, fileName: string): void {
  if (!above) return;
  throw unrecoverable(
    `The header of '${fileName}' could be line ${above.first + 1}, or line ${row.first + 1}, under a title. Set \`headerLine\`.`,
    { options: ["headerLine"] },
  );
}

/** It has a word where the rows below it have numbers or dates, a few bad ones aside. */
function standsOverNumbers({ cells }: TextRow, below: TextRow[]): boolean {
  return cells.some((name, index) => {
    const values = below.map(({ cells }) => cells[index]).filter(isFilled);
    return (
      isFilled(name) && !isNumeric(name) && values.length > 0 && values.filter(isNumeric).length >= 0.9 * values.length
    );
  });
}

/** By `columns` if they are given, and otherwise by the header's own cells. */
export function namingOf(
  header: { cells: Cell[]; line: number } | undefined,
  { columns }: HeaderOptions,
  fileName: string,
  fateOf: Destination["fateOf"],
): Naming {
  if (columns) return { names: columns.map((name) => name || undefined), namedBy: "columns (--columns)" };
  const own = (header?.cells ?? []).map((cell) => `${cell}`.trim());
  const names = own.map((name, index) => {
    if (!name || own.indexOf(name) === index) return name;
    if (fateOf?.(name) === "ignored") return undefined;
    throw unrecoverable(
      `The header on line ${header?.line} of '${fileName}' has '${shorten(name, 60)}' twice. Name the fields by position with \`columns\`, ` +
        "and if that line is a record, set `header: false` too.",
      { options: ["columns", "header: false"] },
    );
  });
  return { names, namedBy: `the header on line ${header?.line}` };
}

export const hasNoName = (index: number, { namedBy }: Naming) =>
  `Field ${index + 1} has a value, but no name in ${namedBy}. Name the fields with columns (--columns), or set headerLine (--header-line)`;

/** For a file with a header and no record. */
export function requireKnownNames({ names, namedBy }: Naming, fileName: string, fateOf: Destination["fateOf"]): void {
  const unknown = fateOf && names.find((name) => name && !fateOf(name));
  if (!unknown) return;
  throw unrecoverable(
    `'${fileName}' has no records, and '${shorten(unknown, 60)}' in ${namedBy} is no column of the table. Is it the right file?`,
  );
}
