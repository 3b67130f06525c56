import { realpath, rm } from "node:fs/promises";
import { basename, dirname, join } from "node:path";
import { digestOf } from "../../shared/basics/digest.js";
import { invalid, messageOf } from "../../shared/basics/errors.js";
import type { DatabaseHandle } from "../../shared/database/database.js";
import { sqlitePathOf } from "../../shared/database/open.js";
import { fileSink } from "../../shared/etl/exports/file-sink.js";
import { segmentFolderOf } from "../../shared/etl/exports/local-file.js";
import type { Form } from "../../shared/etl/formats/encoder.js";
import { ownColumnsOf } from "../../shared/etl/tables/create/new-table.js";
import { openTable } from "../../shared/etl/tables/open.js";
import { describeSelect } from "../../shared/etl/tables/open-relation.js";
import { querySource } from "../../shared/etl/tables/query-source.js";
import { fieldsOf } from "../../shared/etl/tables/reader.js";
import { tableSource } from "../../shared/etl/tables/source.js";
import { tokensOf } from "../../shared/etl/tables/sql-text.js";
import { defineProcessor } from "../../shared/processor/define.js";
import type { Source } from "../../shared/processor/parts.js";
import type { Settings } from "../../shared/settings/settings.js";
import { asBadArguments, requireAgreeingFormat } from "../flags.js";
import type { Job, ResumeFlags } from "../resumable.js";
import { listOf, outsideAClaim } from "../workspace.js";
import { Snapshot } from "./snapshot.js";

export interface ExportOptions extends ResumeFlags {
  to: string;
  query?: string;
  where?: string;
  columns?: string;
  key?: string;
  format?: Form["format"];
  type?: Record<string, string>;
  forSpreadsheet?: boolean;
  maxRecordsPerSecond?: number;
}

/** One table or query going into one file. The file is its record type. `close` must be called afterwards. */
export async function exportJob(
  name: string | undefined,
  options: ExportOptions,
  database: DatabaseHandle,
  settings: Settings,
): Promise<Job & { close(): Promise<void> }> {
  const { query, where, format, type: types, forSpreadsheet, maxRecordsPerSecond } = options;
  requireAgreeingFormat(options.to, format);
  const file = await placeOf(options.to, settings);
  // An empty shell variable must not come to mean every row.
  if (where !== undefined) tokensOf("where", where, database.engine);
  const { source, table } = await sourceFor(name, options, database);
  const snapshot = source instanceof Snapshot ? source : undefined;
  return {
    command: "export",
    processor: defineProcessor({
      recordType: `Export:${digestOf(file, 16)}`,
      source,
      sink: fileSink({ file, format, forSpreadsheet, types }),
      resetAttemptsOnProgress: true,
      maxRecordsPerSecond,
    }),
    parameters: {
      ...{ table, query, file, where: where?.trim(), format, forSpreadsheet, types },
      columns: listOf(options.columns)?.join(),
      key: listOf(options.key)?.join().toLowerCase(),
    },
    startsAnew: snapshot !== undefined,
    beforeStart: async () => (await snapshot?.take(database).catch(asBadArguments)) ?? {},
    close: async () => snapshot?.close(),
    discard: (id) => rm(segmentFolderOf(file, id), { recursive: true, force: true }),
  };
}

async function sourceFor(
  name: string | undefined,
  { query: sql = "", where, ...options }: ExportOptions,
  database: DatabaseHandle,
): Promise<{ source: Source<unknown>; table?: string }> {
  const context = outsideAClaim(database);
  const key = listOf(options.key);
  if (name === undefined) {
    if (key) return { source: querySource({ sql, key }) };
    const query = await describeSelect({ sql }, {}, context);
    return { source: new Snapshot(query, fieldsOf(query), undefined) };
  }
  const table = await openTable({ table: name }, context);
  const own = ownColumnsOf(table);
  const columns = listOf(options.columns) ?? (own.length < fieldsOf(table).length ? own : undefined);
  const isKeyed = key !== undefined || table.primaryKey.length > 0;
  const source = isKeyed
    ? tableSource({ table: name, where, key, columns })
    : new Snapshot(table, fieldsOf(table, columns), where);
  return { source, table: table.identity };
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
