import { z } from "zod";
import { unrecoverable } from "../../../basics/errors.js";
import { counted } from "../../../basics/text.js";
import type { Source } from "../../../processor/parts.js";
import { OptionRules, textFormatOptions } from "../../parts/options.js";
import type { TextFormat } from "../../values/reading.js";
import { formatScan } from "../format-scan.js";
import { type Cell, hasNoName, isFilled, requireKnownNames, withHeaderOptions } from "../header.js";
import { lineSource, type Parsed } from "../line-source.js";
import { BEGINNING, type Block, type FileOptions, fileOptions } from "../text-file.js";
import { type CsvLayout, type LayoutOptions, learnLayout } from "./layout.js";
import { type CsvRow, parseRows } from "./rows.js";

export interface CsvSourceOptions
  extends FileOptions,
    LayoutOptions,
    Pick<TextFormat, "dateOrder" | "dateFormat" | "decimalSeparator"> {}

export type CsvRecord = Record<string, Cell>;

const optionsSchema = withHeaderOptions({
  ...fileOptions,
  ...textFormatOptions,
  delimiter: z
    .string()
    .regex(/^[^"\r\n]+$/, "Expected a delimiter such as ;")
    .optional(),
  quote: z.boolean().optional(),
  nullText: z.string().optional(),
});

export const csvSourceRules = new OptionRules("csvSource", optionsSchema);

const SAMPLE_BYTES = 256 * 1024;

/** Reads a CSV file as people save it. Each record has its header's names and text values; `tableSink` types them. */
export function csvSource<Item = Record<string, string | null>>(
  options: CsvSourceOptions & { nullText: string },
): Source<NoInfer<Item>>;
export function csvSource<Item = Record<string, string>>(options: CsvSourceOptions): Source<NoInfer<Item>>;
export function csvSource(options: CsvSourceOptions): Source<CsvRecord> {
  return lineSource(csvSourceRules, options, async (file, { signal }, destination) => {
    const { dateOrder, dateFormat, decimalSeparator, nullText } = options;
    const { fateOf } = destination ?? {};
    const layout = await file.read(BEGINNING, SAMPLE_BYTES, signal, (block) =>
      learnLayout(block, file.name, options, fateOf),
    );
    const names = layout.names.filter(isFilled);
    const textFormat = { dateOrder, dateFormat, decimalSeparator, marksNull: nullText !== undefined };
    return {
      start: layout.start,
      parse: (block, limit) => parseBlock(block, limit, layout, file.name),
      scan: formatScan(textFormat, { names, delimiter: layout.syntax.delimiter }),
      columns: names,
      checkEmpty: () => requireKnownNames(layout, file.name, fateOf),
    };
  });
}

function faultOf({ cells, misquoted }: CsvRow, { names, namedBy }: CsvLayout, needed: number): string | undefined {
  if (misquoted) {
    return 'A field goes on after its closing quote. Inside quotes, a quote is written twice (""). If quotes are text in this file, set quote: false (--no-quote)';
  }
  const homeless = cells.findIndex((cell, index) => (index >= names.length || names[index] === "") && isFilled(cell));
  if (cells.length >= needed && homeless < 0) return undefined;
  return cells.length < needed || homeless >= names.length
    ? `The row has ${counted(cells.length, "field")}, and ${namedBy} has ${needed}`
    : hasNoName(homeless, { names, namedBy });
}

function parseBlock(block: Block, limit: number, layout: CsvLayout, fileName: string): Parsed<CsvRecord> | undefined {
  const { syntax, names } = layout;
  const { rows, unfinished } = parseRows(block, syntax, limit);
  // Where its rows end is anyone's guess, so an open quote cannot be set aside as one bad record.
  const runaway = rows.findIndex((row) => row.misquoted === "over lines");
  const whole = runaway < 0 ? rows : rows.slice(0, runaway);
  if (whole.length === 0 && (runaway === 0 || (unfinished && block.reachesEnd))) {
    throw unrecoverable(
      `A quote opens in the record at line ${block.start.line} of '${fileName}' and is never closed. ` +
        "If quotes are text in this file, set `quote: false`.",
      { options: ["quote: false"] },
    );
  }
  if (whole.length === 0 && unfinished) return undefined;

  const page: Parsed<CsvRecord> = { records: [], positions: [], rejected: [], lines: whole.at(-1)?.end ?? 0 };
  const needed = names.findLastIndex((name) => name !== "") + 1;
  const fields = names.flatMap((name, index) => (name ? { name, index } : []));
  const blank: CsvRecord = Object.fromEntries(fields.map(({ name }) => [name, null]));
  const hasRoomForAll = !names.includes("");
  for (const row of whole) {
    const { cells, first } = row;
    // A file that marks NULL can have a record with nothing in it.
    if (!cells.some(isFilled) && (syntax.nullText === undefined || cells.length !== names.length)) continue;
    const position = block.start.line + first;
    const error = hasRoomForAll && cells.length === needed && !row.misquoted ? undefined : faultOf(row, layout, needed);
    if (error) {
      page.rejected.push({ position, record: cells, error });
      continue;
    }
    const record = { ...blank };
    for (const { name, index } of fields) record[name] = cells[index] as Cell;
    page.records.push(record);
    page.positions.push(position);
  }
  return page;
}
