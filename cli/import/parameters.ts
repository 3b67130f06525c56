import { realpath } from "node:fs/promises";
import { invalid, messageOf, SpillwayError } from "../../shared/basics/errors.js";
import type { CsvSourceOptions } from "../../shared/etl/files/csv/csv-source.js";
import { FORMATS, type FormatName, formatNamedBy } from "../../shared/etl/formats/formats.js";
import { tableSink } from "../../shared/etl/tables/sink/table-sink.js";
import { defineProcessor } from "../../shared/processor/define.js";
import type { Source } from "../../shared/processor/parts.js";
import type { Processor } from "../../shared/processor/types.js";
import { flagFor, requireAgreeingFormat, withFlags } from "../flags.js";
import type { ResumeFlags } from "../resumable.js";
import { listOf } from "../workspace.js";
import { knownFile, readThrough } from "./known-file.js";

/** How to read the file. The task keeps this, so that its bad rows can be found in the file again. */
export interface ReadingOptions extends Omit<CsvSourceOptions, "file"> {
  format?: FormatName | undefined;
  sheet?: string | undefined;
}

export interface ImportOptions extends Omit<ReadingOptions, "columns">, ResumeFlags {
  table: string;
  mode: "insert" | "upsert" | "update" | "replace";
  atomic?: boolean;
  allowEmpty?: boolean;
  columns?: string;
  key?: string;
  ignore?: string;
  maxRejected: number;
}

export interface ImportParameters extends Pick<ImportOptions, "table" | "mode" | "atomic" | "allowEmpty"> {
  file: string;
  /** As in `knownFile`. */
  version: string;
  content?: string | undefined;
  key?: string[] | undefined;
  ignore?: string[] | undefined;
  reading?: ReadingOptions;
}

export const formatOf = ({ file, reading }: ImportParameters) => reading?.format ?? formatNamedBy(file) ?? "csv";

/** These reach the sink too, so they hold for text in any format. */
const FOR_ALL_TEXT = ["dateOrder", "dateFormat", "decimalSeparator"];

/** It reads only the content that is recorded as done. */
export function sourceFor(parameters: ImportParameters): Source<object> {
  const { title, reader } = FORMATS[formatOf(parameters)];
  const given = Object.entries(parameters.reading ?? {}).filter(
    ([name, value]) => name !== "format" && value !== undefined,
  );
  const isOwn = ([name]: [string, unknown]) => reader.rules.names.includes(name);
  const [misplaced] = given.find((option) => !isOwn(option) && !FOR_ALL_TEXT.includes(option[0])) ?? [];
  if (misplaced) throw invalid("", `${flagFor(misplaced)} is not for ${title}, which this file is read as.`);
  return reader.source({ ...Object.fromEntries(given.filter(isOwn)), file: knownFile(parameters) });
}

export function importProcessor(parameters: ImportParameters, recordType = "Import", maxRejected = 0): Processor {
  const {
    table,
    mode,
    atomic,
    allowEmpty,
    key,
    ignore,
    reading: { dateOrder, dateFormat, decimalSeparator } = {},
  } = parameters;
  return defineProcessor({
    recordType,
    source: sourceFor(parameters),
    sink: tableSink({ table, mode, atomic, allowEmpty, key, ignore, dateOrder, dateFormat, decimalSeparator }),
    transactional: true,
    maxRejected,
  });
}

/** @param tableColumns the names for a file that has no header, and none given. */
export async function importParameters(
  path: string,
  options: ImportOptions,
  tableColumns?: string[],
): Promise<ImportParameters> {
  const { table, mode, atomic, allowEmpty, sheet, encoding, headerLine, nullText, footerLines } = options;
  const { dateOrder, dateFormat, decimalSeparator } = options;
  requireAgreeingFormat(path, options.format);
  try {
    const file = await realpath(path);
    // The name that was given decides, and not that of a file which it links to.
    const format = options.format ?? (formatNamedBy(path) === formatNamedBy(file) ? undefined : formatNamedBy(path));
    const reading = {
      ...{ format, sheet, encoding, headerLine, nullText, footerLines, dateOrder, dateFormat, decimalSeparator },
      columns: listOf(options.columns) ?? tableColumns,
      delimiter: options.delimiter?.replace(/^(\\t|tab)$/, "\t"),
      header: options.header ? undefined : options.header,
      quote: options.quote ? undefined : options.quote,
    };
    const { content } = await readThrough(file);
    const [key, ignore] = [listOf(options.key), listOf(options.ignore)];
    const parameters = { file, version: content, content, table, mode, atomic, allowEmpty, key, ignore, reading };
    // Only to check the options.
    importProcessor(parameters);
    return formatOf(parameters) === "xlsx" ? await withItsSheet(parameters) : parameters;
  } catch (error) {
    // No record has been read yet, so whatever is wrong is wrong in the arguments.
    const missing = (error as NodeJS.ErrnoException).code === "ENOENT";
    throw invalid(
      "",
      missing ? `'${path}' does not exist.` : error instanceof SpillwayError ? withFlags(error) : messageOf(error),
    );
  }
}

/** One spelling of the sheet, whether or not it was named, since that is a part of what has been imported. */
async function withItsSheet(parameters: ImportParameters): Promise<ImportParameters> {
  const { chooseSheet } = await import("../../shared/etl/files/excel/sheet-records.js");
  const options = { file: knownFile(parameters), sheet: parameters.reading?.sheet };
  const { name } = await chooseSheet(options, { signal: new AbortController().signal, defer() {} });
  return { ...parameters, reading: { ...parameters.reading, sheet: name } };
}
