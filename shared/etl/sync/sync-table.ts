import { z } from "zod";
import { describeProblems, problemsOf } from "../../basics/errors.js";
import type { Database } from "../../database/database.js";
import type { Context } from "../../processor/context.js";
import { defineProcessor, invalidProcessor } from "../../processor/define.js";
import type { Processor, ProcessorOptions } from "../../processor/types.js";
import { OptionRules } from "../parts/options.js";
import { databaseFacts } from "../tables/open.js";
import { copyOptions, pairOptions } from "./compare-tables.js";
import type { SyncPolicy } from "./sync-run.js";
import { syncSteps } from "./sync-steps.js";
import type { SyncedTable } from "./synced-tables.js";

export interface SyncTableOptions
  extends Omit<SyncedTable, "with" | "copyOption">,
    SyncPolicy,
    Pick<ProcessorOptions, "schedule" | "maxRejected" | "maxRecordsPerSecond"> {
  /** `Sync:` and the table by default. */
  recordType?: string | undefined;
  /** The copy. By default it has the source's name and `where`, and is in the queue's database. */
  to: { database?: Database | undefined; table?: string | undefined; where?: string | undefined };
}

const PROCESSOR_OPTIONS = ["recordType", "schedule", "maxRejected", "maxRecordsPerSecond"];

const optionsSchema = z.strictObject({
  ...pairOptions,
  to: copyOptions.partial(),
  changedBy: z.string().min(1).optional(),
  overlapMilliseconds: z.int().min(0).optional(),
  compareEveryMilliseconds: z.union([z.number().min(0), z.literal(Infinity)]).optional(),
  create: z.boolean().optional(),
  // The processor's own check covers these.
  ...Object.fromEntries(PROCESSOR_OPTIONS.map((name) => [name, z.unknown().optional()])),
});

export const syncTableRules = new OptionRules("syncTable", optionsSchema, [
  ...["values", "overlapMilliseconds", "compareEveryMilliseconds", "create", "maxDeleted"],
  ...PROCESSOR_OPTIONS,
]);

/** An exclusive processor, each of whose runs makes a copy equal to its table. The two may be on different engines. */
export function syncTable(options: SyncTableOptions): Processor {
  const recordType = options?.recordType ?? `Sync:${options?.table}`;
  const checked = optionsSchema.safeParse(options);
  if (!checked.success) throw invalidProcessor(recordType, `${describeProblems(problemsOf(checked.error))}.`);
  const { schedule, maxRejected, maxRecordsPerSecond, to, create, maxDeleted, compareEveryMilliseconds, ...source } =
    options;
  const table = { ...source, with: { ...to, table: to.table ?? options.table }, copyOption: "to" as const };
  const factsIn = (context: Context) =>
    syncTableRules.factsOf({
      ...options,
      database: databaseFacts(options, context).address,
      to: { ...to, database: databaseFacts(to, context).address },
    });
  return defineProcessor({
    ...{ recordType, schedule, maxRejected, maxRecordsPerSecond },
    exclusive: true,
    resetAttemptsOnProgress: true,
    steps: syncSteps([table], { create, maxDeleted, compareEveryMilliseconds }, factsIn),
  });
}
