import { digestOf } from "../shared/basics/digest.js";
import { counted } from "../shared/basics/text.js";
import type { Database } from "../shared/database/database.js";
import type { Engine } from "../shared/database/driver.js";
import { openTable } from "../shared/etl/tables/open.js";
import { namesIn, namesInAssignments, tokensOf } from "../shared/etl/tables/sql-text.js";
import { azureSqlLoad, defineProcessor, deleteRows, updateRows } from "../shared/index.js";
import type { MaxChanged } from "../shared/processor/max-changed.js";
import type { Queue } from "../shared/queue/queue.js";
import type { Job, ResumeFlags } from "./resumable.js";
import { conflict } from "./resumable.js";
import { listOf, outsideAClaim } from "./workspace.js";

export type TableChange = { table: string } & (
  | { command: "backfill"; set: string; where?: string | undefined }
  | { command: "purge"; where: string; archiveTo?: string | undefined; children?: "all" | string[] | undefined }
);

export interface ChangeOptions extends ResumeFlags {
  key?: string;
  maxRejected: number;
  maxChanged?: MaxChanged;
  maxRecordsPerSecond?: number;
  maxCpuPercent?: number;
  maxLogWritePercent?: number;
}

/** One change to one table, which is its record type. */
export async function changeJob(given: TableChange, options: ChangeOptions, database: Database): Promise<Job> {
  const { command, table, where } = given;
  const { maxCpuPercent, maxLogWritePercent, maxRejected, maxRecordsPerSecond, maxChanged } = options;
  const key = listOf(options.key);
  const identityOf = async (table: string) => (await openTable({ table }, outsideAClaim(database))).identity;
  const shown: TableChange = { ...given, table: await identityOf(table) };
  if (shown.command === "purge" && shown.archiveTo && !shown.archiveTo.includes("{table}"))
    shown.archiveTo = await identityOf(shown.archiveTo);
  const recordType = recordTypeOf(shown, database.engine);
  return {
    command,
    processor: defineProcessor({
      recordType,
      title: `${given.command === "backfill" ? `Update ${table}: ${given.set}` : `Delete from ${table}`}${where ? ` where ${where}` : ""}`,
      steps({ parameters }) {
        const common = { table, key, maxChanged, undo: Object(parameters).undo === true };
        return given.command === "backfill"
          ? updateRows({ ...common, set: given.set, where })
          : deleteRows({ ...common, where: given.where, archiveTo: given.archiveTo, children: given.children });
      },
      throttle: (maxCpuPercent ?? maxLogWritePercent) ? azureSqlLoad({ maxCpuPercent, maxLogWritePercent }) : undefined,
      maxRejected,
      maxRecordsPerSecond,
    }),
    parameters: { ...shown, key: key?.join().toLowerCase() },
    ...(command === "backfill" && { findDone: async ([latest]) => latest }),
    async requireRoom(queue, hasRunBefore) {
      if (options.acceptChange || (options.again && !hasRunBefore)) return;
      await refuseHalfDoneOverlap(queue, recordType, shown, hasRunBefore ? "--accept-change" : "--again");
    },
  };
}

/** Other spaces, quotes or comments in the SQL must not add 1 to every balance again. */
function recordTypeOf(change: TableChange, engine: Engine): string {
  const words = (option: string, sql: string | undefined) =>
    sql === undefined ? null : tokensOf(option, sql, engine).map(({ name, text }) => name ?? text);
  const set = change.command === "backfill" ? words("set", change.set) : null;
  const digest = digestOf(JSON.stringify([change.table, set, words("where", change.where)]), 16);
  return `${change.command === "backfill" ? "Backfill" : "Purge"}:${digest}`;
}

function columnsOf(change: TableChange, engine: Engine): { written: Set<string>; used: Set<string> } {
  const { written = new Set<string>(), read = [] } =
    change.command === "backfill" ? namesInAssignments(tokensOf("set", change.set, engine)) : {};
  return {
    written,
    used: new Set([...written, ...read, ...(change.where ? namesIn(tokensOf("where", change.where, engine)) : [])]),
  };
}

/** Some rows would get the two changes in one order, and the rest in the other. Corrected SQL is such a second change. */
async function refuseHalfDoneOverlap(
  queue: Queue,
  recordType: string,
  change: TableChange,
  wayOn: string,
): Promise<void> {
  const { engine } = queue.database;
  const own = columnsOf(change, engine);
  const meet = (one: typeof own, other: typeof own) => [...one.written].some((column) => other.used.has(column));
  for (const state of ["failed", "paused", "cancelled", "queued", "running"] as const) {
    const { items } = await queue.list({ state, limit: 1000 });
    for (const task of items.filter(
      (task) => /^(Backfill|Purge):/.test(task.recordType) && task.recordType !== recordType,
    )) {
      const other = task.parameters as TableChange;
      if (other?.table !== change.table || task.readCount === 0) continue;
      if (!meet(own, columnsOf(other, engine)) && !meet(columnsOf(other, engine), own)) continue;
      throw conflict(
        `Task ${task.id}, which is ${state}, has already changed ${counted(task.completedCount, "row")} with ` +
          `"${other.command === "backfill" ? other.set : other.where}", and uses the same columns. Finish or remove it first. ` +
          `If this command should run all the same, add ${wayOn}.`,
      );
    }
  }
}
