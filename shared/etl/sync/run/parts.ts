import { PageWeight } from "../../../basics/bytes.js";
import type { Context } from "../../../processor/context.js";
import type { OpenContext, Opened } from "../../../processor/lifecycle.js";
import type { Change, StepContext, Steps, StepTaken } from "../../../processor/steps.js";
import { tableSource } from "../../tables/source.js";
import type { TableSet } from "../mend/table-set.js";
import type { PairOptions } from "../table-pair.js";
import { hasBeenJudged } from "./backlog.js";
import { newRun, type Run, sumOf, totalOf } from "./cursor.js";
import { BY_ROWS, beginTable, findIn, goToNextTable } from "./finding.js";
import { settle } from "./settling.js";
import { Step } from "./step.js";

/* What the steps of a comparison and those of a sync have in common. */

export const LARGEST_STEP = 5000;

export async function openedFor(context: OpenContext): Promise<Pick<Opened, "mostRecords" | "startOver">> {
  const isOld = context.cursor !== null && (await hasBeenJudged(context));
  return { mostRecords: LARGEST_STEP, startOver: isOld ? "The tables may have changed since it failed." : undefined };
}

/** No total is known under a `where`, since counting the rows that match could be one long statement on the source. */
export function countRows(tables: readonly PairOptions[]): Pick<Steps, "count"> {
  const sources = tables.map(({ table, database, key }) => tableSource({ table, database, key }));
  async function count(context: Context): Promise<number> {
    let total = 0;
    for (const source of sources) total += await source.count(context);
    return total;
  }
  return tables.some(({ where }) => where?.trim()) ? {} : { count };
}

/** A step of a run that compares every row. */
export async function compareOn(step: Step): Promise<void> {
  const { run } = step;
  if (run.phase !== "find") return settle(step);
  const member = step.memberAt(run.table);
  if (!run.walk) await beginTable(step, member);
  run.walk = await findIn(step, member, run.walk ?? BY_ROWS);
  if (!run.walk) await goToNextTable(step);
  await step.store();
}

/** Each round has less to do than the last, but a source that is being written always leaves some. */
const MOST_ROUNDS = 3;

/**
 * Once a round has ended, begins another if that is due, and says so. The first tables of several are old by the time
 * that the last is done. And a copy that changes itself needs a second look even if a crash has lost the counts.
 */
export function goRoundAgain({ run, goal: { set }, context }: Step): boolean {
  const changed = sumOf(totalOf(run));
  const isDue = set.changesItself
    ? (run.round === 1 || changed > run.changedBefore) && run.unmended <= context.maxRejected
    : set.members.length > 1 && changed > run.changedBefore && run.unmended === 0;
  if (run.phase !== "verdict" || !isDue || run.round === MOST_ROUNDS) return false;
  const tallies = run.tallies.map(({ found }) => ({ found }));
  Object.assign(run, newRun(0), { tallies, round: run.round + 1, changedBefore: changed, listed: run.listed });
  return true;
}

/** Compares, and tells up to `wanted` of the changes that a mend would make. */
export async function previewOn(
  set: TableSet,
  context: StepContext,
  wanted: number,
): Promise<StepTaken & { changes: Change[] }> {
  const run: Run = context.cursor === null ? newRun(set.members.length) : JSON.parse(context.cursor);
  const changes: Change[] = [];
  const shown = new PageWeight();
  const step = new Step(
    {
      ...{ set, mender: undefined, isComparison: true },
      onDifference({ copy, original }) {
        if (changes.length === wanted || shown.isFull) return;
        changes.push({ before: copy ?? null, after: original ?? null });
        shown.add([copy, original]);
      },
    },
    run,
    context,
  );
  await compareOn(step);
  const { read, unequal } = step.counts;
  const nextCursor = run.phase === "verdict" ? null : JSON.stringify(run);
  return { nextCursor, readCount: read, completedCount: unequal, changes, findings: step.findings };
}
