import { z } from "zod";
import { counted } from "../../basics/text.js";
import { type MaxChanged, maxChangedSchema } from "../../processor/max-changed.js";
import type { StepContext, Steps, StepTaken } from "../../processor/steps.js";
import { OptionRules } from "../parts/options.js";
import { perClaim } from "../parts/per-claim.js";
import { databaseFacts, tableOptions, valuesOption } from "../tables/open.js";
import { TableWatch } from "../tables/table-watch.js";
import { parseCursor } from "./cursor.js";
import { Mender } from "./mend/mender.js";
import { TableSet } from "./mend/table-set.js";
import { discardBacklogs, judged } from "./run/backlog.js";
import { earlierRunSchema, newRun, type Run, runSchema, sumOf, totalOf } from "./run/cursor.js";
import { compareOn, countRows, goRoundAgain, openedFor, previewOn } from "./run/parts.js";
import { Step } from "./run/step.js";
import { type PairOptions, TablePair } from "./table-pair.js";

export interface CompareTablesOptions extends PairOptions {
  /** Makes the copy equal to the first table, by deleting, updating and inserting its rows. */
  mend?: boolean | undefined;
  /** The most rows that `mend` may delete: a count, or a share such as "5%". By default half, and never every row. */
  maxDeleted?: MaxChanged | undefined;
}

export const pairOptions = {
  ...tableOptions,
  columns: z.array(z.string()).optional(),
  where: z.string().optional(),
  values: valuesOption,
  maxDeleted: maxChangedSchema.optional(),
};
export const copyOptions = z.strictObject({
  table: tableOptions.table,
  database: tableOptions.database,
  where: pairOptions.where,
});

export const compareTablesRules = new OptionRules(
  "compareTables",
  z.strictObject({ ...pairOptions, with: copyOptions, mend: z.boolean().optional() }),
  ["values", "maxDeleted"],
);

const cursorSchema = z.union([runSchema, earlierRunSchema]);

/** Proves that a copy is whole, or tells where it is not. The two tables may be on different servers and engines. */
export function compareTables(options: CompareTablesOptions): Steps {
  compareTablesRules.check(options);
  const { mend = false, maxDeleted } = options;
  const open = perClaim(async (context) => {
    const pair = await TablePair.open(options, context);
    const set = await TableSet.open([pair], mend, context);
    const watch = new TableWatch(options.with, { updated: mend ? [pair.copy.walked.table] : [] });
    return { pair, watch, goal: { set, mender: mend ? new Mender(set) : undefined, isComparison: true, maxDeleted } };
  });

  return {
    digest: compareTablesRules.digestOf(options),
    title: `${mend ? "Mend" : "Compare"} ${options.with.table} ${mend ? "from" : "with"} ${options.table}`,
    // The copy may be in another database, and a step that only reads should keep no writer waiting.
    transactional: false,
    ...countRows([options]),

    lifecycle: {
      async open(context) {
        const { pair, watch } = await open(context);
        const { table, described } = pair.copy.walked;
        const { name, address } = databaseFacts(options.with, context);
        const resolved = {
          ...{ with: address, columns: undefined, mend: undefined },
          ...{ "id of the copy": table.objectId, "copy's where": described.where?.spelling },
        };
        const facts = pair.original.walked.facts(compareTablesRules, { ...options, ...resolved }, context);
        const own = {
          copy: table.identity,
          "copy's database": name,
          columns: pair.names.join(", ").toLowerCase(),
          mend: String(mend),
        };
        return {
          ...facts,
          ...(await openedFor(context)),
          identity: { ...facts.identity, ...own },
          kept: pair.opened.kept,
          words: { listed: "Differences", nothing: "The tables are equal." },
          changed: (await watch.open(context)).changed,
        };
      },
      flush: async (context) => (await open(context)).watch.flush(context),
    },

    async step(context) {
      const { cursor } = context;
      if (cursor === null) await discardBacklogs(context);
      const run: Run = cursor === null ? newRun(1) : parseCursor("compareTables", cursorSchema, cursor);
      if (run.phase === "verdict") return { ...(await verdictOn(run, context)), ...totalsOf(run, mend) };
      const step = new Step((await open(context)).goal, run, context);
      await compareOn(step);
      goRoundAgain(step);
      if (step.run.phase === "verdict") context.setResult(totalOf(run));
      const { read, unequal } = step.counts;
      return {
        nextCursor: JSON.stringify(run),
        readCount: read,
        completedCount: read - unequal,
        findings: step.findings,
        ...totalsOf(run, mend),
      };
    },

    async preview(context, wanted) {
      const taken = await previewOn((await open(context)).goal.set, context, wanted);
      return mend ? { ...taken, findings: [] } : { ...taken, completedCount: 0, changes: [] };
    },
  };
}

function totalsOf(run: Run, mend: boolean): Pick<StepTaken, "totals" | "unlisted"> {
  const found = totalOf(run);
  const totals = mend ? { mended: sumOf(found) - run.unmended, "could not be mended": run.unmended } : found;
  return { totals, unlisted: sumOf(found) - run.listed };
}

async function verdictOn(run: Run, context: StepContext): Promise<StepTaken> {
  const found = totalOf(run);
  if (run.unmended > context.maxRejected) {
    throw await judged(
      `The comparison found ${found.missing} missing, ${found.extra} extra and ${found.different} different. ` +
        `That leaves ${counted(run.unmended, "difference")}, and \`maxRejected\` allows ${context.maxRejected}. The first is at ${run.example}`,
      "maxRejected",
      context,
    );
  }
  await discardBacklogs(context);
  context.setResult(found);
  return { nextCursor: null, readCount: 0, completedCount: 0 };
}
