import { createHash } from "node:crypto";
import { realpath } from "node:fs/promises";
import { invalid, messageOf, SpillwayError } from "../shared/basics/errors.js";
import { canonicalJson } from "../shared/basics/json.js";
import { counted } from "../shared/basics/text.js";
import { localFile } from "../shared/etl/files/file.js";
import { DECIDE_VALUES } from "../shared/etl/files/file-source.js";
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
import type { TaskView } from "../shared/queue/view.js";
import { latestTask, takeUp } from "./own-task.js";
import { listOf } from "./workspace.js";

/** How to read the file. The task keeps this, so that its bad rows can be found in the file again. */
export interface ReadingOptions extends Omit<CsvSourceOptions, "file"> {
  format?: "csv" | "jsonl" | undefined;
}

export interface ImportOptions extends Omit<ReadingOptions, "columns"> {
  table: string;
  mode: "insert" | "upsert" | "update";
  columns?: string;
  key?: string;
  ignore?: string;
  maxRejected: number;
  again?: boolean;
}

export interface ImportParameters {
  file: string;
  version: string;
  table: string;
  mode: string;
  reading?: ReadingOptions;
}

const CSV_FLAGS = {
  delimiter: "--delimiter",
  headerLine: "--header-line",
  header: "--no-header",
  columns: "--columns",
  quote: "--no-quote",
  nullText: "--null-text",
  footerLines: "--footer-lines",
} as const;

export function sourceFor(file: string, { format, encoding, ...csv }: ReadingOptions = {}): Source<object> {
  if ((format ?? (/\.(jsonl?|ndjson)(\.gz)?$/i.test(file) ? "jsonl" : "csv")) === "csv")
    return csvSource<object>({ file, encoding, ...csv });
  const misplaced = Object.entries(CSV_FLAGS).find(([name]) => Object(csv)[name] !== undefined);
  if (misplaced) throw invalid("", `${misplaced[1]} is for CSV. To read this file as CSV, add --format csv.`);
  return jsonLinesSource<object>({ file, encoding });
}

/** One file going into one table. The pair is its record type, which is how a second run finds the first one's task. */
export class FileImport {
  readonly source: Source<object>;
  readonly processor: Processor;
  readonly #parameters: ImportParameters;

  private constructor(
    file: string,
    version: string,
    columns: string[] | undefined,
    private readonly options: ImportOptions,
  ) {
    const { table, mode, maxRejected, format, encoding, headerLine, nullText, footerLines } = options;
    const { dateOrder, dateFormat, decimalSeparator } = options;
    const spelling = { dateOrder, dateFormat, decimalSeparator };
    const reading = {
      ...{ format, encoding, headerLine, nullText, footerLines, columns, ...spelling },
      delimiter: options.delimiter?.replace(/^(\\t|tab)$/, "\t"),
      header: options.header ? undefined : options.header,
      quote: options.quote ? undefined : options.quote,
    };
    const [key, ignore] = [options.key, options.ignore].map(listOf);
    this.#parameters = { file, version, table, mode, reading };
    this.source = sourceFor(file, reading);
    this.processor = defineProcessor({
      recordType: `Import:${createHash("sha256").update(`${file}\0${table.toLowerCase()}`).digest("hex").slice(0, 16)}`,
      source: this.source,
      sink: tableSink({ table, mode, key, ignore, ...spelling }),
      transactional: true,
      maxRejected,
    });
  }

  /** @param tableColumns the names for a file that has no header, and none given. */
  static async of(path: string, options: ImportOptions, tableColumns?: string[]): Promise<FileImport> {
    try {
      const file = await realpath(path);
      const { version } = await localFile(file).state(new AbortController().signal);
      return new FileImport(file, version, listOf(options.columns) ?? tableColumns, options);
    } catch (error) {
      // Nothing has been read yet, so whatever is wrong is wrong in the arguments.
      const missing = (error as NodeJS.ErrnoException).code === "ENOENT";
      throw invalid("", missing ? `'${path}' does not exist.` : messageOf(error));
    }
  }

  /** Finds the task that this command began earlier and makes it runnable, or enqueues a new one. */
  async enqueue(queue: Queue, tableIsNew: boolean): Promise<{ id: string; finished?: TaskView }> {
    const parameters = this.#parameters;
    const last = await latestTask(queue, this.processor);
    const earlier = last?.parameters as typeof parameters | undefined;
    const sameFile = earlier?.version === parameters.version;
    const again = this.options.again || tableIsNew;
    const readsAnew =
      last?.completedCount === 0 && canonicalJson(earlier?.reading) !== canonicalJson(parameters.reading);
    if (last?.state === "completed") {
      // Matching by key again doubles nothing, so a change to one of those modes needs no --again.
      if (sameFile && (earlier.mode === parameters.mode || parameters.mode === "insert") && !again)
        return { id: last.id, finished: last };
    } else if (last && sameFile && !again && !(readsAnew && last.state === "failed")) {
      refuseOtherReading(earlier.reading, parameters.reading, last.completedCount);
      await takeUp(queue, last);
      return { id: last.id };
    } else if (last) {
      if (last.completedCount > 0 && !again) throw changedMidway(last.completedCount);
      await queue.remove(last.id);
    }
    // The key makes two commands that start together share one task.
    const idempotencyKey = `${parameters.version} after ${last?.id ?? "none"}`;
    return { id: await queue.enqueue(this.processor, { parameters, idempotencyKey }) };
  }
}

function refuseOtherReading(
  earlier: ReadingOptions | undefined,
  now: ReadingOptions | undefined,
  written: number,
): void {
  const [before, after] = [Object(earlier), Object(now)];
  const changed = DECIDE_VALUES.find(
    (name) => name in before && canonicalJson(before[name]) !== canonicalJson(after[name]),
  );
  if (!changed) return;
  const flag = `--${changed.replace(/[A-Z]/g, (letter) => `-${letter.toLowerCase()}`)}`;
  throw new SpillwayError(
    "conflict",
    `An unfinished import wrote ${counted(written, "record")} with ${flag} ${before[changed]}. Give that again, or ` +
      "delete those rows and add --again.",
  );
}

function changedMidway(written: number): Error {
  return new SpillwayError(
    "conflict",
    `The file has changed since an unfinished import wrote ${counted(written, "record")} of it. Add --again to start ` +
      "from the first record, with --mode upsert or after deleting those rows.",
  );
}
