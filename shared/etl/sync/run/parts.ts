import { PageWeight } from "../../../basics/bytes.js";
import type { Context } from "../../../processor/context.js";
import type { OpenContext, Opened } from "../../../processor/lifecycle.js";
import type { Change, StepContext, Steps, StepTaken } from "../../../processor/steps.js";
import { tableSource } from "../../tables/source.js";
import type { TableSet } from "../mend/table-set.js";
import type { PairOptions } from "../table-pair.js";
import { hasBeenJudged } from "./backlog.js";
import { newRun, type Run } from "./cursor.js";
import { BY_ROWS, findIn, goToNextTable } from "./finding.js";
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
  const { run, goal } = step;
  if (run.phase !== "find") return settle(step);
  const member = step.memberAt(run.table);
  if (goal.mender) await step.rowsInCopy(member);
  run.walk = await findIn(step, member, run.walk ?? BY_ROWS);
  if (!run.walk) await goToNextTable(step);
  await step.store();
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
