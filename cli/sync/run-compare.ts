import { lenientJson } from "../../shared/basics/json.js";
import { compareTables } from "../../shared/etl/sync/compare-tables.js";
import { type Comparison, sumOf } from "../../shared/etl/sync/run/cursor.js";
import { defineProcessor } from "../../shared/processor/define.js";
import type { TaskView } from "../../shared/queue/view.js";
import { EXIT } from "../exit.js";
import { remark, say, sayJson } from "../output.js";
import { ResumableCommand } from "../resumable.js";
import { type TwoDatabaseFlags, withTwoDatabases } from "./two-databases.js";

const DIFFERENCES_SHOWN = 5;

/** A task for each table. None is ever resumed, since half of its answer would be old. */
export function runCompare(names: string[], flags: TwoDatabaseFlags): Promise<void> {
  return withTwoDatabases(names, flags, async ({ settings, source, tables, digestOf }) => {
    const found: Record<string, Comparison> = {};
    for (const { changedBy, ...options } of tables) {
      const { table, where } = options;
      const processor = defineProcessor({
        recordType: `Compare:${digestOf([options])}`,
        steps: compareTables(options),
        ...{ maxRejected: Infinity, resetAttemptsOnProgress: true, maxRecordsPerSecond: flags.maxRecordsPerSecond },
      });
      const job = { command: "comparison", processor, parameters: { table, where }, startsAnew: true };
      const resumable = new ResumableCommand(job, settings, source);
      const task = (await resumable.run({})).task as TaskView;
      if (task.state !== "completed") return resumable.explainEnd(task);
      const result = task.result as Comparison;
      found[table] = result;
      if (sumOf(result) > 0) process.exitCode = EXIT.failed;
      if (flags.json) continue;
      say(`${table}: ${task.summary}`);
      const { items } = await resumable.queue.rejected(task.id, { limit: DIFFERENCES_SHOWN });
      for (const { record, error } of items) say(`  ${lenientJson(record)} ${error}`);
      if (sumOf(result) > items.length) remark(`To see more: spillway rejected ${task.id}`);
    }
    if (flags.json) sayJson(found);
  });
}
