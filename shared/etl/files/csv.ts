import { z } from "zod";
import { unrecoverable } from "../../basics/errors.js";
import { counted, shorten } from "../../basics/text.js";
import type { Source } from "../../processor/parts.js";
import { OptionRules, textFormatOptions } from "../parts/options.js";
import type { TextFormat } from "../values/reading.js";
import { formatScan } from "./csv-formats.js";
import { type CsvLayout, type LayoutOptions, learnLayout } from "./csv-layout.js";
import { type Cell, type CsvRow, isFilled, parseRows } from "./csv-rows.js";
import { fileSource, type Parsed } from "./file-source.js";
import { BEGINNING, type Block, type FileOptions, fileOptions } from "./text-file.js";

export interface CsvSourceOptions
  extends FileOptions,
    LayoutOptions,
    Pick<TextFormat, "dateOrder" | "dateFormat" | "decimalSeparator"> {
  /** Lines at the end that are not records. */
  footerLines?: number | undefined;
}

export type CsvRecord = Record<string, Cell>;

const optionsSchema = z
  .strictObject({
    ...fileOptions,
    ...textFormatOptions,
    delimiter: z
      .string()
      .regex(/^[^"\r\n]+$/, "Expected a delimiter such as ;")
      .optional(),
    headerLine: z.int().min(1).optional(),
    header: z.boolean().optional(),
    columns: z
      .array(z.string())
      .refine((names) => names.some(Boolean), "Expected at least one name")
      .refine((names) => new Set(names.filter(Boolean)).size === names.filter(Boolean).length, "A name is there twice")
      .optional(),
    quote: z.boolean().optional(),
    nullText: z.string().optional(),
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

export const csvSourceRules = new OptionRules("csvSource", optionsSchema);

const SAMPLE_BYTES = 256 * 1024;

/** Reads a CSV file as people save it. Each record has its header's names and text values; `tableSink` types them. */
export function csvSource<Item = Record<string, string | null>>(
  options: CsvSourceOptions & { nullText: string },
): Source<NoInfer<Item>>;
export function csvSource<Item = Record<string, string>>(options: CsvSourceOptions): Source<NoInfer<Item>>;
export function csvSource(options: CsvSourceOptions): Source<CsvRecord> {
  return fileSource(csvSourceRules, options, async (file, { signal }, destination) => {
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
      scan: formatScan(names, layout.syntax.delimiter, textFormat),
      checkEmpty() {
        const unknown = fateOf && names.find((name) => !fateOf(name));
        if (!unknown) return;
        throw unrecoverable(
          `'${file.name}' has no records, and '${shorten(unknown, 60)}' in ${layout.namedBy} is no column of the table. Is it the right file?`,
        );
      },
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
    : `Field ${homeless + 1} has a value, but no name in ${namedBy}. Name the fields with columns (--columns), or set headerLine (--header-line)`;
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
