import { unrecoverable } from "../../basics/errors.js";
import type { Destination } from "../../processor/lifecycle.js";
import { filledCells, findHeader, type Header } from "./csv-header.js";
import { type CsvRow, type CsvSyntax, parseRows } from "./csv-rows.js";
import type { Block, LineStart } from "./text-file.js";

export interface CsvLayout {
  syntax: CsvSyntax;
  /** Empty where the header has a blank cell. Undefined for a field that is left out. */
  names: (string | undefined)[];
  /** Where the names come from, for messages. */
  namedBy: string;
  /** The first line of records. */
  start: LineStart;
}

export interface LayoutOptions {
  /** By default a comma, semicolon, tab or bar, whichever makes the first rows into a table. */
  delimiter?: string | undefined;
  /** The line of the header, from 1. By default the first that is not blank or a title. */
  headerLine?: number | undefined;
  /** False for a file with no header. It then needs `columns`. */
  header?: boolean | undefined;
  /** Names by position, instead of the header's. An empty one leaves that field out. */
  columns?: readonly string[] | undefined;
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
  const given = columns?.map((name) => name || undefined);

  if (options.header === false && given) {
    const { delimiter } = firstBest(trials, ({ rows }) => [given.length > 1 ? fitting(rows, given.length) : 0]);
    return {
      syntax: { delimiter, quote, nullText },
      names: given,
      namedBy: "columns (--columns)",
      start: block.after(announced ? 1 : 0),
    };
  }

  const headed = trials.map((trial) => ({ ...trial, header: headerOf(trial, headerLine, given ? undefined : fateOf) }));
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
  const namedBy = `the header on line ${row.first + 1}`;
  const next = rows.find(({ first }) => first === row.end);
  return {
    syntax: { delimiter, quote, ltrim, nullText },
    names: given ?? withoutRepeats(own, fateOf, `The header on line ${row.first + 1} of '${fileName}'`),
    namedBy: given ? "columns (--columns)" : namedBy,
    start: block.after(
      next && isRuleUnder(own, next) && !block.bytesOf(next.first, next.end).includes('"') ? next.end : row.end,
    ),
  };
}

function headerOf({ rows }: Trial, headerLine: number | undefined, fateOf: Destination["fateOf"]): Header | undefined {
  if (!headerLine) return findHeader(rows, fateOf);
  const row = rows.find(({ first }) => first + 1 === headerLine);
  return row && { row, known: 0 };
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

function withoutRepeats(names: string[], fateOf: Destination["fateOf"], header: string): (string | undefined)[] {
  return names.map((name, index) => {
    if (!name || names.indexOf(name) === index) return name;
    if (fateOf?.(name) === "ignored") return undefined;
    throw unrecoverable(`${header} has '${name}' twice. Name the fields by position with \`columns\`.`, {
      options: ["columns"],
    });
  });
}
