import { digestOf } from "../../shared/basics/digest.js";
import type { Table } from "../../shared/etl/tables/table.js";
import { findTask } from "../../shared/queue/lookups.js";
import type { Queue } from "../../shared/queue/queue.js";
import { runtimeOf } from "../../shared/queue/queue.js";
import { readRunsWith } from "../../shared/store/statements/receipts.js";
import { readThrough, stampOf } from "./known-file.js";
import type { ImportParameters } from "./parameters.js";

/*
 * An import from before script 008 has no hash. Its record type stands for its path and for its table as that was
 * spelt, and its `version` is its file's size and time of modification.
 */

export interface EarlierImport {
  recordType: string;
  version: string;
}

function recordTypesOf(
  { file, table }: Pick<ImportParameters, "file" | "table">,
  { identity }: Table,
  queue: Queue,
): string[] {
  const name = identity.slice(queue.database.engine === "sqlite" ? 0 : identity.indexOf(".") + 1);
  const spellings = new Set([identity, table.toLowerCase(), name, `[${name}]`, `dbo.${name}`, `[dbo].[${name}]`]);
  const isOwn = (spelling: string) =>
    spelling === identity || spelling === table.toLowerCase() || identity === name || identity === `dbo.${name}`;
  return [...spellings].filter(isOwn).map((spelling) => `Import:${digestOf(`${file}\0${spelling}`, 16)}`);
}

/**
 * Those into this table. `same` had these very bytes, as its file still shows. `unsure` came from this path and had this
 * size, and nothing else is known of it. `fromPath` has the record types of all that came from this path.
 */
export async function findEarlierImports(parameters: ImportParameters, table: Table, queue: Queue) {
  const runtime = runtimeOf(queue);
  const [size] = (await stampOf(parameters.file)).split("@");
  const runs: { recordType: string; parameters: unknown; finishedAt?: string }[] = await runtime.store.run(
    readRunsWith,
    "Import:",
    `"version":"${size}@`,
  );
  const fromPath: string[] = [];
  for (const recordType of recordTypesOf(parameters, table, queue)) {
    const [latest] = (await queue.list({ recordType, limit: 1 })).items;
    const task = latest && (await findTask(runtime, latest.id));
    if (!task) continue;
    fromPath.push(recordType);
    runs.push({
      recordType,
      parameters: JSON.parse(task.parameters ?? "{}"),
      finishedAt: task.finishedAt?.toISOString(),
    });
  }
  let unsure: string | undefined;
  for (const { recordType, finishedAt, ...run } of runs) {
    const { file, version = "", content } = Object(run.parameters) as ImportParameters;
    if (!version.startsWith(`${size}@`) || !recordTypesOf({ ...parameters, file }, table, queue).includes(recordType))
      continue;
    const isAsItWas = content === undefined && (await stampOf(file).catch(() => undefined)) === version;
    const had =
      content ??
      (!isAsItWas ? undefined : file === parameters.file ? parameters.content : (await readThrough(file)).content);
    if (had === parameters.content) return { fromPath, same: { recordType, version } satisfies EarlierImport };
    if (had === undefined && file === parameters.file) unsure ??= finishedAt;
  }
  return { fromPath, unsure };
}
