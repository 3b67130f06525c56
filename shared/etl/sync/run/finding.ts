import type { Changes } from "../changes.js";
import type { Sought } from "../compared-table.js";
import { BEGINNING, walkOn } from "../comparison-walk.js";
import { selectionsOf } from "../copy-notes.js";
import { confirmed, describe } from "../differences.js";
import { digestOn, hasIntegerKey } from "../key-digests.js";
import type { Member } from "../mend/table-set.js";
import type { TableWalk } from "./cursor.js";
import { countDeletions } from "./settling.js";
import type { Step } from "./step.js";

export const BY_ROWS: TableWalk = { by: "rows", place: BEGINNING };

/** Takes one stretch of a table's walk, and gives the walk that follows. Undefined once the table is done. */
export async function findIn(
  step: Step,
  member: Member,
  walk: TableWalk,
  changes?: Changes,
): Promise<TableWalk | undefined> {
  const { context, counts, goal } = step;
  const { pair } = member;
  if (walk.by === "changes") {
    const { records, last } = await (changes as Changes).page(walk.changes, context);
    await examine(step, member, [{ rows: records, from: pair.original }], "mend");
    if (last) return { by: "changes", changes: { ...walk.changes, after: last } };
    return hasIntegerKey(pair) ? { by: "digests", after: null } : { by: "keys", place: BEGINNING };
  }
  if (!("place" in walk)) {
    const { last, readCount, suspects } = await digestOn(pair, walk.after, context);
    counts.read += readCount;
    await examine(step, member, suspects, "postpone");
    return last ? { by: "digests", after: last } : undefined;
  }
  const isWhole = walk.by === "rows";
  const walked = isWhole ? pair : pair.keysOnly(context);
  const { next, readCount, suspects, isAllMissing } = await walkOn(walked, walk.place, context);
  const rows = suspects[0]?.rows ?? [];
  counts.read += readCount;
  if (isWhole && isAllMissing && rows.length > 0 && (await goal.mender?.insertAll(member, rows, context))) {
    counts.unequal += rows.length;
    step.noteInserted(member, rows);
  } else {
    const inPair = suspects.map(({ rows, from }) => ({ rows, from: from === walked.copy ? pair.copy : pair.original }));
    await examine(step, member, inPair, isWhole ? "mend" : "postpone");
  }
  return next.pass === "done" ? undefined : { ...walk, place: next };
}

/**
 * @param then a walk over keys alone only postpones. If its step ran again after a crash, it would not see that a row is
 * there but only begun.
 */
async function examine(step: Step, member: Member, suspects: Sought[], then: "mend" | "postpone"): Promise<void> {
  const { context, counts, goal } = step;
  for (const sought of suspects) {
    for await (const differences of confirmed(member.pair, sought, "of its walk", context)) {
      const repairs = differences.map((difference) => ({ ...difference, member }));
      const areExtra = sought.from === member.pair.copy;
      counts.unequal += repairs.length;
      if (areExtra) counts.read += repairs.length;
      if (goal.mender && !areExtra && then === "mend") await step.mend(repairs);
      else if (goal.mender) for (const repair of repairs) step.postpone(repair);
      if (goal.mender && areExtra) step.roundOf(member).extras += repairs.length;
      for (const repair of goal.mender ? [] : repairs) {
        goal.onDifference?.(repair);
        step.noteLeft(member, repair.met, { kind: repair.kind, why: describe(member.pair, repair) });
      }
    }
  }
}

/** Before a table's walk. */
export async function beginTable(step: Step, member: Member): Promise<void> {
  if (!step.goal.mender) return;
  await step.rowsInCopy(member);
  await (await selectionsOf(member.pair, step.context)).noteOwn();
}

/** After a table's walk. */
export async function goToNextTable(step: Step): Promise<void> {
  const { run, goal } = step;
  if (++run.table < goal.set.members.length) return;
  await step.store();
  if (goal.mender && run.waiting.count > 0) run.phase = "count";
  else await countDeletions(step);
}
