import { createHash } from "node:crypto";
import { realpath, rm } from "node:fs/promises";
import { basename, dirname, join } from "node:path";
import { hasCode, invalid, messageOf, SpillwayError } from "../shared/basics/errors.js";
import type { DatabaseHandle } from "../shared/database/database.js";
import { sqlitePathOf } from "../shared/database/open.js";
import { segmentFolderOf } from "../shared/etl/exports/local-file.js";
import { openTable } from "../shared/etl/tables/open.js";
import { allOf, asCondition } from "../shared/etl/tables/relation.js";
import { tokensOf } from "../shared/etl/tables/sql-text.js";
import { defineProcessor, fileSink, type Processor, tableSource } from "../shared/index.js";
import type { Queue } from "../shared/queue/queue.js";
import type { TaskView } from "../shared/queue/view.js";
import type { Settings } from "../shared/settings/settings.js";
import { enqueueAfter, latestTask, takeUp, withFlags } from "./own-task.js";
import { listOf } from "./workspace.js";

export interface ExportOptions {
  to: string;
  where?: string;
  columns?: string;
  key?: string;
  format?: "csv" | "jsonl";
  forSpreadsheet?: boolean;
  maxRecordsPerSecond?: number;
  again?: boolean;
}

/** What the task's row shows. The SQL that runs comes from the arguments alone, so no host can be made to run it. */
type TaskParameters = { table: string; file: string } & Record<string, string | boolean | undefined>;

/** All that the file's content depends on. */
const FLAGS = {
  table: "the table",
  where: "--where",
  columns: "--columns",
  key: "--key",
  format: "--format",
  forSpreadsheet: "--for-spreadsheet",
};

export const inFlags = (message: string) =>
  withFlags(message)
    .replace(/^fileSink: /, "")
    .replace("`format`", "--format")
    .replace("`columns`", "--columns")
    .replace("`forSpreadsheet`", "--for-spreadsheet");

/** One table going into one file. The file is its record type, which is how a second run finds the first one's task. */
export class TableExport {
  readonly processor: Processor;

  private constructor(
    table: string,
    private readonly shown: TaskParameters,
    private readonly options: ExportOptions,
  ) {
    const { where, format, forSpreadsheet, maxRecordsPerSecond } = options;
    const { file } = shown;
    this.processor = defineProcessor({
      recordType: `Export:${createHash("sha256").update(file).digest("hex").slice(0, 16)}`,
      source: tableSource({ table, where, key: listOf(options.key), columns: listOf(options.columns) }),
      sink: fileSink({ file, format, forSpreadsheet }),
      resetAttemptsOnProgress: true,
      maxRecordsPerSecond,
    });
  }

  static async of(
    name: string,
    options: ExportOptions,
    database: DatabaseHandle,
    settings: Settings,
  ): Promise<TableExport> {
    try {
      const { where, format, forSpreadsheet } = options;
      const file = await placeOf(options.to, settings);
      const { table } = await openTable({ table: name }, { database, signal: new AbortController().signal });
      if (where !== undefined) await checkCondition(where, table.quoted, database);
      const [columns, key] = [listOf(options.columns)?.join(), listOf(options.key)?.join().toLowerCase()];
      const shown = { table: table.identity, file, where: where?.trim(), columns, key, format, forSpreadsheet };
      return new TableExport(name, shown, options);
    } catch (error) {
      // Nothing has been read yet, so what cannot be mended by trying again is a fault in the arguments.
      throw hasCode(error, "unrecoverable") ? invalid("", inFlags(error.message)) : error;
    }
  }

  /** Finds the task that this command began earlier and makes it runnable, or enqueues a new one. */
  async enqueue(queue: Queue): Promise<string> {
    const last = await latestTask(queue, this.processor);
    if (last && last.state !== "completed") {
      if (!this.options.again) {
        this.#refuseOtherFlags(last);
        await takeUp(queue, last);
        return last.id;
      }
      if (last.state === "running") throw conflict(`Task ${last.id} is running on ${last.owner}. Stop it first.`);
      await this.discard(queue, last.id);
    }
    return enqueueAfter(queue, this.processor, last, this.shown, (other) => this.#refuseOtherFlags(other));
  }

  /** Removes an unfinished task, and what it has written. */
  async discard(queue: Queue, id: string): Promise<void> {
    await queue.remove(id);
    await rm(segmentFolderOf(this.shown.file, id), { recursive: true, force: true });
  }

  /** The file would be half one export and half another. */
  #refuseOtherFlags({ id, parameters }: TaskView): void {
    for (const [name, flag] of Object.entries(FLAGS)) {
      const earlier = Object(parameters)[name];
      if (earlier === this.shown[name]) continue;
      const given = earlier === undefined ? `no ${flag}` : earlier === true ? flag : `${flag} "${earlier}"`;
      throw conflict(
        `An export to this file began as task ${id} with ${given}, and has not finished. ` +
          "Run it that way to go on, or add --again to start from the first row.",
      );
    }
  }
}

const conflict = (message: string) => new SpillwayError("conflict", message);

/** One spelling for all the ways of naming the file, which need not exist yet. */
async function placeOf(to: string, { connectionString }: Settings): Promise<string> {
  if (/^[a-z]{2,}:\/\//i.test(to))
    throw invalid("--to", "Expected a path. To write a blob, use fileSink in a processor");
  if (/(^|[\\/])\.{0,2}$/.test(to)) throw invalid("--to", "Expected the name of a file");
  const folder = await realpath(dirname(to)).catch((error) => {
    throw invalid("--to", error.code === "ENOENT" ? `The folder '${dirname(to)}' does not exist` : messageOf(error));
  });
  const file = join(folder, basename(to));
  const sqlite = sqlitePathOf(connectionString);
  if (sqlite && file.replace(/-(wal|shm|journal)$/, "") === (await realpath(sqlite).catch(() => sqlite)))
    throw invalid("--to", "That is the database's own file");
  return file;
}

/** An empty shell variable must not come to mean every row, and a typing error is not worth a task and its retries. */
async function checkCondition(where: string, table: string, database: DatabaseHandle): Promise<void> {
  tokensOf("where", where, database.engine);
  await database.query(`SELECT 1 AS One FROM ${table} WHERE ${allOf("1 = 0", asCondition(where))}`).catch((error) => {
    const { isRefusal, isTransient } = database.driver.errors;
    throw isRefusal(error) && !isTransient(error) ? invalid("--where", messageOf(error)) : error;
  });
}
