import { realpath } from "node:fs/promises";
import { digestOf } from "../shared/basics/digest.js";
import { invalid, messageOf } from "../shared/basics/errors.js";
import { canonicalJson } from "../shared/basics/json.js";
import type { Database } from "../shared/database/database.js";
import type { DataFile } from "../shared/etl/files/file.js";
import { fileChanged, localFile } from "../shared/etl/files/file.js";
import { openTable } from "../shared/etl/tables/open.js";
import type { Table } from "../shared/etl/tables/table.js";
import {
  type CsvSourceOptions,
  csvSource,
  defineProcessor,
  jsonLinesSource,
  type Processor,
  type Source,
  tableSink,
} from "../shared/index.js";
import type { Queue } from "../shared/queue/queue.js";
import { createQueue, runtimeOf } from "../shared/queue/queue.js";
import type { Settings } from "../shared/settings/settings.js";
import { openLedger } from "../shared/store/ledger.js";
import { readReceipts, readTime } from "../shared/store/statements/receipts.js";
import { flagFor } from "./flags.js";
import { quietLogger } from "./output.js";
import type { Job, ResumeFlags } from "./resumable.js";
import { conflict } from "./resumable.js";
import { listOf, outsideAClaim } from "./workspace.js";

/** How to read the file. The task keeps this, so that its bad rows can be found in the file again. */
export interface ReadingOptions extends Omit<CsvSourceOptions, "file"> {
  format?: "csv" | "jsonl" | undefined;
}

export interface ImportOptions extends Omit<ReadingOptions, "columns">, ResumeFlags {
  table: string;
  mode: "insert" | "upsert" | "update";
  columns?: string;
  key?: string;
  ignore?: string;
  maxRejected: number;
}

export interface ImportParameters {
  file: string;
  version: string;
  table: string;
  mode: ImportOptions["mode"];
  key?: string[] | undefined;
  ignore?: string[] | undefined;
  reading?: ReadingOptions;
}

const ONLY_FOR_CSV = ["delimiter", "headerLine", "header", "columns", "quote", "nullText", "footerLines"] as const;

/** It reads only that version of the file, which is the one that is recorded as done. */
export function sourceFor({ file: path, version, reading = {} }: ImportParameters): Source<object> {
  const { format, encoding, ...csv } = reading;
  const onDisk = localFile(path);
  const state: DataFile["state"] = (signal) =>
    onDisk.state(signal).then((state) => (state.version === version ? state : Promise.reject(fileChanged(path))));
  const file = { ...onDisk, state };
  if ((format ?? (/\.(jsonl?|ndjson)(\.gz)?$/i.test(path) ? "jsonl" : "csv")) === "csv")
    return csvSource<object>({ file, encoding, ...csv });
  const misplaced = ONLY_FOR_CSV.find((name) => csv[name] !== undefined);
  if (misplaced) throw invalid("", `${flagFor(misplaced)} is for CSV. To read this file as CSV, add --format csv.`);
  return jsonLinesSource<object>({ file, encoding });
}

export function importProcessor(parameters: ImportParameters, recordType = "Import", maxRejected = 0): Processor {
  const { table, mode, key, ignore, reading: { dateOrder, dateFormat, decimalSeparator } = {} } = parameters;
  return defineProcessor({
    recordType,
    source: sourceFor(parameters),
    sink: tableSink({ table, mode, key, ignore, dateOrder, dateFormat, decimalSeparator }),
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
  const { table, mode, format, encoding, headerLine, nullText, footerLines, dateOrder, dateFormat, decimalSeparator } =
    options;
  const reading = {
    ...{ format, encoding, headerLine, nullText, footerLines, dateOrder, dateFormat, decimalSeparator },
    columns: listOf(options.columns) ?? tableColumns,
    delimiter: options.delimiter?.replace(/^(\\t|tab)$/, "\t"),
    header: options.header ? undefined : options.header,
    quote: options.quote ? undefined : options.quote,
  };
  try {
    const file = await realpath(path);
    const { version } = await localFile(file).state(new AbortController().signal);
    const parameters = {
      file,
      version,
      table,
      mode,
      key: listOf(options.key),
      ignore: listOf(options.ignore),
      reading,
    };
    // Only to check the options.
    importProcessor(parameters);
    return parameters;
  } catch (error) {
    // Nothing has been read yet, so whatever is wrong is wrong in the arguments.
    const missing = (error as NodeJS.ErrnoException).code === "ENOENT";
    throw invalid("", missing ? `'${path}' does not exist.` : messageOf(error));
  }
}

/** The file and the table are its record type. Tasks that are stored may have any spelling of the table's name in theirs. */
async function recordTypeOf({ file, table }: ImportParameters, { identity }: Table, queue: Queue): Promise<string> {
  const name = identity.slice(queue.database.engine === "sqlite" ? 0 : identity.indexOf(".") + 1);
  const spellings = new Set([identity, table.toLowerCase(), name, `[${name}]`, `dbo.${name}`, `[dbo].[${name}]`]);
  const isOwn = (spelling: string) =>
    spelling === identity || spelling === table.toLowerCase() || identity === name || identity === `dbo.${name}`;
  const recordTypes = [...spellings].filter(isOwn).map((spelling) => `Import:${digestOf(`${file}\0${spelling}`, 16)}`);
  for (const recordType of recordTypes) {
    const { items } = await queue.list({ recordType, limit: 1 });
    if (items.length > 0 || (await runtimeOf(queue).store.run(readReceipts, recordType)).length > 0) return recordType;
  }
  return recordTypes[0] as string;
}

/** `isNew`: this command has just made the table. */
export async function importJob(
  parameters: ImportParameters,
  { maxRejected, isNew }: { maxRejected: number; isNew: boolean },
  settings: Settings,
  database: Database,
): Promise<Job> {
  const table = await openTable({ table: parameters.table }, outsideAClaim(database));
  const queue = createQueue({ ...settings, database, processors: [], logger: quietLogger });
  const recordType = await recordTypeOf(parameters, table, queue);
  async function isUndone(): Promise<boolean> {
    return (await database.query(`SELECT 1 AS One WHERE EXISTS (SELECT 1 FROM ${table.quoted})`)).length === 0;
  }
  const { store } = runtimeOf(queue);
  const ledger = openLedger(store, "imports");
  const now = await store.run(readTime);
  if (await isUndone()) await ledger.set(table.identity, now);
  const lastSeenEmpty = String((await ledger.read([table.identity])).get(table.identity) ?? "");
  return {
    command: "import",
    processor: importProcessor(parameters, recordType, maxRejected),
    parameters,
    isUndone,
    changedSince({ parameters: earlier, completedCount, checkpointAt }) {
      if (JSON.parse(earlier ?? "{}").version !== parameters.version) return "The file has changed since.";
      return completedCount > 0 && lastSeenEmpty > String(checkpointAt?.toISOString())
        ? "The table has been emptied since."
        : undefined;
    },
    async findDone(finished) {
      const done = finished.find((run) => Object(run.parameters).version === parameters.version);
      if (!done || isNew) return undefined;
      const howOf = ({ reading, ignore, mode }: ImportParameters) =>
        canonicalJson({ reading, ignore, mode: parameters.mode === "insert" || mode });
      const isEmptied = done.completedCount > 0 && lastSeenEmpty > done.finishedAt;
      if (!isEmptied && howOf(done.parameters as ImportParameters) === howOf(parameters)) return done;
      // Matching by key again doubles nothing.
      if (parameters.mode !== "insert" && !isEmptied) return undefined;
      const since = isEmptied ? "and the table has been emptied since" : "with other options";
      throw conflict(`This file was imported at ${done.finishedAt}, ${since}. To import it anew, add --again.`);
    },
  };
}
