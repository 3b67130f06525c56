import { invalid } from "../../shared/basics/errors.js";
import { counted } from "../../shared/basics/text.js";
import { forecastSync, type TableForecast } from "../../shared/etl/sync/sync-forecast.js";
import type { Synced } from "../../shared/etl/sync/sync-run.js";
import { MOST_SYNCED_TABLES, syncSteps } from "../../shared/etl/sync/sync-steps.js";
import { openSyncedTables } from "../../shared/etl/sync/synced-tables.js";
import { defineProcessor } from "../../shared/processor/define.js";
import type { MaxChanged } from "../../shared/processor/max-changed.js";
import { runtimeOf } from "../../shared/queue/queue.js";
import { totalsInWords } from "../../shared/queue/summary.js";
import type { TaskView } from "../../shared/queue/view.js";
import { deleteSomeDiscarded } from "../../shared/store/statements/kept-rows.js";
import { asBadArguments, withFlags } from "../flags.js";
import { digits, remark, say, sayJson } from "../output.js";
import { ResumableCommand } from "../resumable.js";
import { type TwoDatabaseFlags, withTwoDatabases } from "./two-databases.js";

interface SyncFlags extends TwoDatabaseFlags {
  maxDeleted?: MaxChanged;
  maxRejected: number;
}

type Changed = Omit<Synced, "asOf">;

export function runSync(names: string[], flags: SyncFlags): Promise<void> {
  const { create = false, maxDeleted, maxRejected, maxRecordsPerSecond, where, changedBy } = flags;
  return withTwoDatabases(names, flags, async ({ settings, source, tables: given, digestOf }) => {
    if (given.length > MOST_SYNCED_TABLES)
      throw invalid("", `One command takes up to ${MOST_SYNCED_TABLES} tables. Sync them in groups, parents first.`);
    const tables = given.map((table) => ({ ...table, copyOption: "to" as const }));
    const processor = defineProcessor({
      ...{ recordType: `Sync:${digestOf(tables)}`, maxRejected, maxRecordsPerSecond },
      ...{ exclusive: true, resetAttemptsOnProgress: true },
      steps: syncSteps(tables, { create, maxDeleted }),
    });
    const parameters = { tables: tables.map(({ table }) => table), where, changedBy };
    const resumable = new ResumableCommand({ command: "sync", processor, parameters }, settings, source);
    if (flags.preview)
      return sayForecast(
        await resumable
          .look((_, context) => forecastSync(tables, { create, maxDeleted }, context))
          .catch(asBadArguments),
        flags,
      );

    const { creation } = await resumable
      .look((_, context) => openSyncedTables(tables, create, context))
      .catch(asBadArguments);
    for (const note of creation?.notes ?? []) remark(note);
    const last = await resumable.latest();
    const run = async () => (await resumable.run({})).task as TaskView;
    const runs = [await run()];
    // What a resumed run had done before is old by now.
    if (runs[0]?.id === last?.id && runs[0]?.state === "completed") runs.push(await run());
    const task = runs.at(-1) as TaskView;
    if (flags.json) sayJson(task);
    else sayChanged(runs);
    resumable.explainEnd(task);
    while (await runtimeOf(resumable.queue).store.run(deleteSomeDiscarded));
  });
}

function sayChanged(runs: TaskView[]): void {
  for (const { result, summary } of runs) {
    const { byTable = {} }: { byTable?: Record<string, Changed> } = Object(result);
    for (const [table, totals] of Object.entries(byTable)) say(`${table}: ${totalsInWords(totals)}.`);
    if (summary) say(summary);
  }
  const { result, rejectedCount } = runs.at(-1) as TaskView;
  const { asOf }: Partial<Synced> = Object(result);
  if (asOf && rejectedCount === 0) say(`The copy has all that the source had at ${asOf}.`);
}

function sayForecast(forecast: Awaited<ReturnType<typeof forecastSync>>, { json }: SyncFlags): void {
  if (json) {
    sayJson(forecast);
    return;
  }
  const { statements, notes, tables } = forecast;
  for (const line of [...statements.flatMap((sql) => `${sql};`.split("\n")), ...notes]) say(line);
  for (const each of tables) say(`${each.table}: ${wouldDo(each)}`);
  say("Nothing was changed.");
}

function wouldDo({ rows, changes, wouldFail }: TableForecast): string {
  if (!changes) return rows === undefined ? "would write its rows." : `would write about ${counted(rows, "row")}.`;
  const failure = wouldFail ? ` It would fail: ${withFlags({ message: wouldFail, options: ["maxDeleted"] })}` : "";
  return `would insert ${digits(changes.inserted)}, update ${digits(changes.updated)} and delete ${digits(changes.deleted)}.${failure}`;
}
