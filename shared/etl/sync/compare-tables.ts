import { z } from "zod";
import { PageWeight } from "../../basics/bytes.js";
import { chunks, halving } from "../../basics/collections.js";
import { unrecoverable } from "../../basics/errors.js";
import { lenientJson } from "../../basics/json.js";
import { counted, shorten } from "../../basics/text.js";
import type { Row } from "../../database/driver.js";
import type { Rejection } from "../../processor/parts.js";
import type { Change, StepContext, Steps, StepTaken } from "../../processor/steps.js";
import { OptionRules } from "../parts/options.js";
import { perClaim } from "../parts/per-claim.js";
import { databaseFacts, tableOptions } from "../tables/open.js";
import { tableSource } from "../tables/source.js";
import { TableWatch } from "../tables/table-watch.js";
import type { ComparedTable } from "./compared-table.js";
import { BEGINNING, placeSchema, walkOn } from "./comparison-walk.js";
import { parseCursor } from "./cursor.js";
import { confirm, type Difference, describe } from "./differences.js";
import { Mender } from "./mend.js";
import { type PairOptions, TablePair } from "./table-pair.js";

export interface CompareTablesOptions extends PairOptions {
  /** Makes the copy equal to the first table, by deleting, updating and inserting its rows. */
  mend?: boolean | undefined;
}

/** A comparison's result: the rows that only the first table has, that only the copy has, and that differ. */
export type Comparison = { missing: number; extra: number; different: number };

const MOST_LISTED = 1000;
const LARGEST_STEP = 5000;
/** The rows that are read again, and mended in one transaction. */
const CONFIRMED_AT_ONCE = 250;

export const compareTablesRules = new OptionRules(
  "compareTables",
  z.strictObject({
    ...tableOptions,
    with: z.strictObject({ table: tableOptions.table, database: tableOptions.database }),
    columns: z.array(z.string()).optional(),
    mend: z.boolean().optional(),
  }),
);

/** The counts travel in the cursor, so a step that runs twice counts once. */
const cursorSchema = z.strictObject({
  place: placeSchema,
  found: z.strictObject({ missing: z.int(), extra: z.int(), different: z.int() }),
  unmended: z.int(),
  example: z.string().optional(),
});
type ComparisonSoFar = z.output<typeof cursorSchema>;

const tallyIn = ({ cursor }: StepContext): ComparisonSoFar =>
  cursor === null
    ? { place: BEGINNING, found: { missing: 0, extra: 0, different: 0 }, unmended: 0 }
    : parseCursor("compareTables", cursorSchema, cursor);

const isDone = ({ place }: ComparisonSoFar) => place.pass === "done";

const sumOf = ({ missing, extra, different }: Comparison) => missing + extra + different;

/** Proves that a copy is whole, or tells where it is not. The two tables may be on different servers and engines. */
export function compareTables(options: CompareTablesOptions): Steps {
  compareTablesRules.check(options);
  const { mend = false, ...tables } = options;
  const open = perClaim(async (context) => {
    const pair = await TablePair.open(tables, context);
    const watch = new TableWatch(options.with, { updated: mend ? [pair.copy.walked.table] : [] });
    return { pair, watch, mender: mend ? new Mender(pair, options.with) : undefined };
  });

  return {
    digest: compareTablesRules.digestOf(options),
    // The copy may be in another database, and a step that only reads should keep no writer waiting.
    transactional: false,
    count: tableSource({ table: options.table, database: options.database, key: options.key }).count,

    lifecycle: {
      async open(context) {
        const { pair, watch } = await open(context);
        const { table } = pair.copy.walked;
        const { name, address } = databaseFacts(options.with, context);
        const resolved = { with: address, columns: undefined, mend: undefined, "id of the copy": table.objectId };
        const facts = pair.original.walked.facts(compareTablesRules, { ...options, ...resolved }, context);
        const own = {
          copy: table.identity,
          "copy's database": name,
          columns: pair.names.join(", ").toLowerCase(),
          mend: String(mend),
        };
        return {
          ...facts,
          identity: { ...facts.identity, ...own },
          changed: (await watch.open(context)).changed,
          mostRecords: LARGEST_STEP,
        };
      },
      flush: async (context) => (await open(context)).watch.flush(context),
    },

    async step(context) {
      const { pair, mender } = await open(context);
      const tally = tallyIn(context);
      // A step of its own, so that the result and the last differences are stored before the task can fail.
      if (isDone(tally)) return verdictOn(tally, context);
      const taken = await takeStep(pair, tally, { ...context, extrasFirst: mend }, mender);
      if (isDone(tally)) context.setResult(tally.found);
      return taken;
    },

    async preview(context, wanted) {
      const { pair } = await open(context);
      const changes: Change[] = [];
      const tally = tallyIn(context);
      const before = sumOf(tally.found);
      const shown = new PageWeight();
      const show = ({ copy, original }: Difference) => {
        if (changes.length === wanted || shown.isFull) return;
        changes.push({ before: copy ?? null, after: original ?? null });
        shown.add([copy, original]);
      };
      const taken = await takeStep(pair, tally, { ...context, extrasFirst: mend }, undefined, show);
      const nextCursor = isDone(tally) ? null : taken.nextCursor;
      return mend
        ? { nextCursor, readCount: taken.readCount, completedCount: sumOf(tally.found) - before, changes }
        : { ...taken, nextCursor, completedCount: 0, changes: [] };
    },
  };
}

/** Moves `tally` on by one stretch of the walk. */
async function takeStep(
  pair: TablePair,
  tally: ComparisonSoFar,
  context: StepContext & { extrasFirst: boolean },
  mender: Mender | undefined,
  onDifference?: (difference: Difference) => void,
): Promise<StepTaken> {
  const { next, readCount, suspects } = await walkOn(pair, tally.place, context);
  const before = { ...tally.found };
  const findings: Omit<Rejection, "position">[] = [];
  const batches = suspects.flatMap(({ rows, from }) => chunks(rows, CONFIRMED_AT_ONCE).map((rows) => ({ rows, from })));
  async function settle(rows: readonly Row[], from: ComparedTable): Promise<true | "halve"> {
    const weight = rows.length > 1 ? new PageWeight() : undefined;
    const differences = await confirm(pair, { rows, from }, context, weight);
    if (weight?.isFull) return "halve";
    const failures = await mender?.mend(differences, from, context);
    for (const difference of differences) {
      onDifference?.(difference);
      const failure = failures?.get(difference.met);
      const outcome = failure === undefined ? " It was mended." : ` It could not be mended: ${failure}`;
      const finding = {
        record: pair.keyOf(difference.met),
        error: describe(pair, difference) + (mender ? outcome : ""),
      };
      if (sumOf(tally.found) < MOST_LISTED) findings.push(finding);
      tally.found[difference.kind]++;
      if (mender && failure === undefined) continue;
      tally.unmended++;
      tally.example ??= shorten(`${lenientJson(finding.record)}: ${finding.error}`, 500);
    }
    return true;
  }
  for (const { rows, from } of batches) await halving(rows, (some) => settle(some, from));
  tally.place = next;
  const walked = readCount + tally.found.extra - before.extra;
  const equal = walked - (sumOf(tally.found) - sumOf(before));
  return { nextCursor: JSON.stringify(tally), readCount: walked, completedCount: equal, findings };
}

function verdictOn({ found, unmended, example }: ComparisonSoFar, context: StepContext): StepTaken {
  if (unmended > context.maxRejected) {
    throw unrecoverable(
      `The comparison found ${found.missing} missing, ${found.extra} extra and ${found.different} different. ` +
        `That leaves ${counted(unmended, "difference")}, and \`maxRejected\` allows ${context.maxRejected}. The first is at ${example} ` +
        "To compare again, retry the task with `cursor: null`.",
      { options: ["maxRejected", "cursor: null"] },
    );
  }
  context.setResult(found);
  return { nextCursor: null, readCount: 0, completedCount: 0 };
}
