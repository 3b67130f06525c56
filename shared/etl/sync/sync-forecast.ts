import type { Context } from "../../processor/context.js";
import { RefusedDeletion } from "./copy-notes.js";
import { newRun } from "./run/cursor.js";
import { refusalToDelete } from "./run/deletion-limit.js";
import { compareOn, countRows, LARGEST_STEP } from "./run/parts.js";
import { Step } from "./run/step.js";
import { type SyncPolicy, syncedOf } from "./sync-run.js";
import { openSyncedTables, type SyncedTable } from "./synced-tables.js";

export interface TableForecast {
  table: string;
  /** For a copy that must be made or widened first, and so cannot be compared: about how many rows the source has. */
  rows?: number | undefined;
  changes?: ReturnType<typeof syncedOf>;
  wouldFail?: string | undefined;
}

/** What a sync would create and change. It compares every row, and writes nothing. */
export async function forecastSync(
  all: readonly SyncedTable[],
  { create = false, maxDeleted }: SyncPolicy,
  context: Context,
) {
  const { creation, tables: whole } = await openSyncedTables(all, create, context);
  const isUnmade = (_: SyncedTable, place: number) => creation?.tables.includes(place);
  const tables: TableForecast[] = [];
  for (const each of all.filter(isUnmade))
    tables.push({ table: each.table, rows: await countRows([each]).count?.(context) });

  const others = all.filter((each, place) => !isUnmade(each, place));
  const set = (whole ?? (others.length > 0 ? (await openSyncedTables(others, false, context)).tables : undefined))?.set;
  if (set) {
    const run = newRun(set.members.length);
    const given = { ...context, cursor: null, position: undefined, limit: LARGEST_STEP, maxRejected: Infinity };
    const step = new Step({ set, mender: undefined, isComparison: true }, run, given);
    while (run.phase !== "verdict") await compareOn(step);
    for (const member of set.members) {
      const changes = syncedOf(step.tallyOf(member).found);
      const table = member.pair.name;
      const rows =
        changes.deleted > 0
          ? Math.min(await step.rowsInCopy(member), await new RefusedDeletion(member.pair, context).rowsThen())
          : 0;
      tables.push({
        table,
        changes,
        wouldFail: await refusalToDelete(maxDeleted, { table, rows, going: changes.deleted }),
      });
    }
  }
  return { statements: creation?.statements ?? [], notes: creation?.notes ?? [], tables };
}
