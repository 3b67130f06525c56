import { realpath, rm } from "node:fs/promises";
import { basename, dirname, join } from "node:path";
import { digestOf } from "../shared/basics/digest.js";
import { invalid, messageOf } from "../shared/basics/errors.js";
import type { Database } from "../shared/database/database.js";
import { sqlitePathOf } from "../shared/database/open.js";
import { segmentFolderOf } from "../shared/etl/exports/local-file.js";
import { openTable } from "../shared/etl/tables/open.js";
import { tokensOf } from "../shared/etl/tables/sql-text.js";
import { defineProcessor, fileSink, tableSource } from "../shared/index.js";
import type { Settings } from "../shared/settings/settings.js";
import type { Job, ResumeFlags } from "./resumable.js";
import { listOf, outsideAClaim } from "./workspace.js";

export interface ExportOptions extends ResumeFlags {
  to: string;
  where?: string;
  columns?: string;
  key?: string;
  format?: "csv" | "jsonl";
  forSpreadsheet?: boolean;
  maxRecordsPerSecond?: number;
}

/** One table going into one file. The file is its record type. */
export async function exportJob(
  name: string,
  options: ExportOptions,
  database: Database,
  settings: Settings,
): Promise<Job> {
  const { where, format, forSpreadsheet, maxRecordsPerSecond } = options;
  const [key, columns] = [listOf(options.key), listOf(options.columns)];
  const file = await placeOf(options.to, settings);
  const table = await openTable({ table: name }, outsideAClaim(database));
  // An empty shell variable must not come to mean every row.
  if (where !== undefined) tokensOf("where", where, database.engine);
  const parameters = {
    table: table.identity,
    file,
    where: where?.trim(),
    columns: columns?.join(),
    key: key?.join().toLowerCase(),
    format,
    forSpreadsheet,
  };
  return {
    command: "export",
    processor: defineProcessor({
      recordType: `Export:${digestOf(file, 16)}`,
      source: tableSource({ table: name, where, key, columns }),
      sink: fileSink({ file, format, forSpreadsheet }),
      resetAttemptsOnProgress: true,
      maxRecordsPerSecond,
    }),
    parameters,
    discard: (id) => rm(segmentFolderOf(file, id), { recursive: true, force: true }),
  };
}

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
