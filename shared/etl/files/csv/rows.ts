import { type Options, parse } from "csv-parse/sync";
import type { Cell, TextRow } from "../header.js";
import { type Block, LINE_BREAK } from "../text-file.js";

export interface CsvSyntax {
  delimiter: string;
  /** A quote at the start of a field encloses it. */
  quote: boolean;
  /** The file puts a space after each delimiter. */
  ltrim?: boolean | undefined;
  /** Without quotes around it, this is NULL. */
  nullText?: string | undefined;
}

export interface CsvRow extends TextRow {
  /** A field opens with a quote, and does not end at the closing one. Over several lines, it has swallowed rows. */
  misquoted: "in its line" | "over lines" | undefined;
}

const opensWithQuote = (cell: Cell) => cell?.startsWith('"') ?? false;

/** Up to `limit` rows, blank ones included. `unfinished` means that the text ends inside quotes. */
export function parseRows(
  { text, lineCount }: Pick<Block, "text" | "lineCount">,
  syntax: CsvSyntax,
  limit: number,
): { rows: CsvRow[]; unfinished: boolean } {
  if (syntax.quote && text.includes('"')) return parseQuoted(text, syntax, limit);
  // With no quotes a row is a line, and cutting it is several times faster than a parser.
  const { delimiter, ltrim, nullText } = syntax;
  const lines = text.split(text.includes("\r") ? LINE_BREAK : "\n", Math.min(limit, lineCount));
  const rows = lines.map((line, first): CsvRow => {
    let cells: Cell[] = ltrim ? cut(line, delimiter).map((cell) => cell.trimStart()) : cut(line, delimiter);
    if (nullText !== undefined) cells = cells.map((cell) => bare(cell as string, syntax));
    return { cells, first, end: first + 1, misquoted: undefined };
  });
  return { rows, unfinished: false };
}

/** As `split`, which takes about twice as long over a short line. */
function cut(line: string, delimiter: string): string[] {
  const cells: string[] = [];
  let from = 0;
  for (let at = line.indexOf(delimiter); at >= 0; at = line.indexOf(delimiter, from)) {
    cells.push(line.slice(from, at));
    from = at + delimiter.length;
  }
  cells.push(line.slice(from));
  return cells;
}

/** bcp, which has no quotes and writes NULL as nothing, writes empty text as one NUL character. */
const bare = (cell: string, { nullText, quote }: CsvSyntax) =>
  cell === nullText ? null : cell === "\0" && !quote ? "" : cell;

function parseQuoted(text: string, syntax: CsvSyntax, limit: number) {
  const { delimiter, ltrim = false, nullText } = syntax;
  const strict: Options = { delimiter, ltrim, record_delimiter: ["\r\n", "\n", "\r"], relax_column_count: true };
  let unfinished = false;
  const parsed: Cell[][] = parse(text, {
    ...strict,
    // People type 5" pipe with no quotes around it.
    relax_quotes: true,
    ...(limit < Infinity && { to: limit }),
    ...(nullText !== undefined && { cast: (cell, { quoting }) => (quoting ? cell : bare(cell, syntax)) }),
    skip_records_with_error: true,
    on_skip(error) {
      if (error?.code !== "CSV_QUOTE_NOT_CLOSED") throw error;
      unfinished = true;
      return undefined;
    },
  });
  let lines: string[] | undefined;
  let end = 0;
  const rows = parsed.map((cells): CsvRow => {
    const first = end++;
    for (const cell of cells) if (cell && /[\r\n]/.test(cell)) end += cell.split(LINE_BREAK).length - 1;
    // The relaxed parser leaves the opening quote on a field that closes badly, so few rows need a second look.
    if (!cells.some(opensWithQuote)) return { cells, first, end, misquoted: undefined };
    lines ??= text.split(LINE_BREAK);
    if (isWellQuoted(lines.slice(first, end).join("\n"), strict)) return { cells, first, end, misquoted: undefined };
    const spreads = cells.some((cell) => opensWithQuote(cell) && /[\r\n]/.test(`${cell}`));
    return { cells, first, end, misquoted: spreads ? "over lines" : "in its line" };
  });
  return { rows, unfinished };
}

function isWellQuoted(row: string, options: Options): boolean {
  try {
    parse(row, options);
    return true;
  } catch {
    return false;
  }
}
