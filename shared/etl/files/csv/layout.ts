import { unrecoverable } from "../../../basics/errors.js";
import type { Destination } from "../../../processor/lifecycle.js";
import type { Place } from "../cursor.js";
import {
  filledCells,
  findHeader,
  type Header,
  type HeaderOptions,
  type Naming,
  namingOf,
  requireSureHeader,
} from "../header.js";
import type { Block } from "../text-file.js";
import { type CsvRow, type CsvSyntax, parseRows } from "./rows.js";

export interface CsvLayout extends Naming {
  syntax: CsvSyntax;
  /** The first line of records. */
  start: Place;
}

export interface LayoutOptions extends HeaderOptions {
  /** By default a comma, semicolon, tab or bar, whichever makes the first rows into a table. */
  delimiter?: string | undefined;
  /** False if quotes are ordinary text, as bcp and sqlcmd write them. */
  quote?: boolean | undefined;
  /** The bare text that is NULL. When it is given, other empty text is empty text. */
  nullText?: string | undefined;
}

const DELIMITERS = [",", ";", "\t", "|"];
const SAMPLE_ROWS = 200;

interface Trial {
  delimiter: string;
  rows: CsvRow[];
  unfinished: boolean;
}

/** Finds the delimiter and the header in the head of a file. Undefined if the block is too short to tell. */
export function learnLayout(
  block: Block,
  fileName: string,
  options: LayoutOptions,
  fateOf: Destination["fateOf"],
): CsvLayout | undefined {
  const { headerLine, columns, quote = true, nullText } = options;
  // Excel's own way to name the delimiter, on a line before the header.
  const announced = /^sep=(.)\s*?(\r|\n|$)/i.exec(block.text)?.[1];
  const declared = options.delimiter ?? announced;
  const trials = (declared ? [declared] : DELIMITERS).map((delimiter): Trial => {
    const { rows, unfinished } = parseRows(block, { delimiter, quote }, SAMPLE_ROWS + (headerLine ?? 0));
    return { delimiter, rows: announced ? rows.slice(1) : rows, unfinished };
  });

  if (options.header === false && columns) {
    const { delimiter } = firstBest(trials, ({ rows }) => [columns.length > 1 ? fitting(rows, columns.length) : 0]);
    const naming = namingOf(undefined, options, fileName, fateOf);
    return { syntax: { delimiter, quote, nullText }, ...naming, start: block.after(announced ? 1 : 0) };
  }

  const headed = trials.map((trial) => ({
    ...trial,
    header: findHeader(trial.rows, headerLine, columns ? undefined : fateOf),
  }));
  const { delimiter, rows, unfinished, header } = firstBest(headed, rank);
  if (!header) {
    if (!block.reachesEnd) return undefined;
    const why = unfinished
      ? "a quote in it is never closed"
      : headerLine
        ? `no row starts on line ${headerLine}`
        : "it is empty";
    throw unrecoverable(`'${fileName}' has no header: ${why}.`);
  }
  requireSureHeader(header, fileName);
  const { row } = header;
  const rival =
    header.known === 0 && row.cells.length === 1 && headed.find((trial) => trial.header?.rival)?.header?.rival;
  if (rival) {
    throw unrecoverable(
      `The header of '${fileName}' could be line ${row.first + 1}, over one column, or line ${rival.first + 1}, under a title. Set \`headerLine\`.`,
      { options: ["headerLine"] },
    );
  }
  const ltrim = row.cells.length > 1 && row.cells.slice(1).every((cell) => cell?.startsWith(" "));
  const cells = ltrim
    ? parseRows(block, { delimiter, quote, ltrim }, row.end).rows.find(({ first }) => first === row.first)?.cells
    : row.cells;
  const own = (cells ?? []).map((cell) => `${cell}`.trim());
  const next = rows.find(({ first }) => first === row.end);
  return {
    syntax: { delimiter, quote, ltrim, nullText },
    ...namingOf({ cells: own, line: row.first + 1 }, options, fileName, fateOf),
    start: block.after(
      next && isRuleUnder(own, next) && !block.bytesOf(next.first, next.end).includes('"') ? next.end : row.end,
    ),
  };
}

const fitting = (rows: CsvRow[], length: number) => rows.filter(({ cells }) => cells.length === length).length;

/** The delimiter is the one that cuts the header into known names, or else cuts it and the most rows alike. */
function rank({ rows, header }: Trial & { header: Header | undefined }): number[] {
  if (!header) return [-1];
  const { length } = header.row.cells;
  // A comma can be part of a name, as in "Price, net;Tax". A tab or a semicolon hardly ever is.
  const isWhole = !filledCells(header.row).some((name) => /[;\t]/.test(name));
  return length > 1 ? [header.known, 1, fitting(rows, length) + (isWhole ? 2 : 0)] : [header.known, 0, 0];
}

function firstBest<Item>(items: Item[], rankOf: (item: Item) => number[]): Item {
  return items.reduce((best, item) => {
    const [ranks, bestRanks] = [rankOf(item), rankOf(best)];
    const at = ranks.findIndex((rank, index) => rank !== bestRanks[index]);
    return Number(ranks[at]) > Number(bestRanks[at]) ? item : best;
  });
}

/** sqlcmd underlines each name with dashes. */
function isRuleUnder(names: string[], { cells }: CsvRow): boolean {
  const underlines = (cell: string, name = "") => /^-+$/.test(cell) && cell.length >= name.length;
  return cells.length === names.length && cells.every((cell, index) => underlines(`${cell}`.trim(), names[index]));
}
