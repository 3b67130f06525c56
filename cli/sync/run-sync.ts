import { invalid } from "../../shared/basics/errors.js";
import { counted } from "../../shared/basics/text.js";
import { forecastSync, type TableForecast } from "../../shared/etl/sync/sync-forecast.js";
import type { Synced } from "../../shared/etl/sync/sync-run.js";
import { MOST_SYNCED_TABLES, syncSteps } from "../../shared/etl/sync/sync-steps.js";
import { openSyncedTables } from "../../shared/etl/sync/synced-tables.js";
import { defineProcessor } from "../../shared/processor/define.js";
import type { MaxChanged } from "../../shared/processor/max-changed.js";
import { runtimeOf } from "../../shared/queue/queue.js";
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

const inWords = ({ inserted, updated, deleted }: Changed) =>
  `${digits(inserted)} inserted, ${digits(updated)} updated, ${digits(deleted)} deleted`;

function sayChanged(runs: TaskView[]): void {
  const results: (Partial<Synced> & { byTable?: Record<string, Changed> })[] = runs.map(({ result }) => Object(result));
  const sumOf = (parts: (Partial<Changed> | undefined)[]): Changed => {
    const sum = (name: keyof Changed) => parts.reduce((total, part) => total + (part?.[name] ?? 0), 0);
    return { inserted: sum("inserted"), updated: sum("updated"), deleted: sum("deleted") };
  };
  for (const table of new Set(results.flatMap(({ byTable = {} }) => Object.keys(byTable))))
    say(`${table}: ${inWords(sumOf(results.map(({ byTable }) => byTable?.[table])))}.`);
  const { asOf } = results.at(-1) ?? {};
  const refused = runs.at(-1)?.rejectedCount ? `, ${digits(runs.at(-1)?.rejectedCount ?? 0)} refused` : "";
  say(
    `${inWords(sumOf(results))}${refused}.${asOf && !refused ? ` The copy has all that the source had at ${asOf}.` : ""}`,
  );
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
