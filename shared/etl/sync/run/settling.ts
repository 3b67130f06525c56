import { bytesOf } from "../../../basics/bytes.js";
import { groupBy } from "../../../basics/collections.js";
import { RefusedDeletion } from "../copy-notes.js";
import { confirmed } from "../differences.js";
import { findAwaited, nameOf } from "../mend/awaited.js";
import { knotsOf, waitsIn } from "../mend/constraints.js";
import { mendTogether } from "../mend/knots.js";
import type { Mender } from "../mend/mender.js";
import type { Repair } from "../mend/table-set.js";
import { type Entry, popped, rowOf, type Waiting } from "./backlog.js";
import { EMPTY, type Run } from "./cursor.js";
import type { Step } from "./step.js";

/** What one `untangle` step takes from the backlog, and what it may hold once it has found all that those rows wait for. */
const TOGETHER = { keys: 20_000, rows: 50_000, bytes: 64 * 1024 * 1024 };
/** A `retry` that leaves more than this share is mostly rows that wait for each other. */
const SLOW_PROGRESS = 0.9;
const MOST_PASSES = 200;

/** Goes on to that phase, with the backlog that has been filled. */
function beginPass({ run }: Step, phase: Run["phase"]): void {
  Object.assign(run, {
    phase: run.waiting.count === 0 ? "verdict" : phase,
    taking: run.waiting,
    waiting: EMPTY,
    passes: run.passes + 1,
  });
  if (phase === "retry") run.hasMoved = false;
}

export async function countDeletions(step: Step): Promise<void> {
  const members = step.goal.mender ? step.goal.set.members : [];
  for (const member of members) await step.requireToDelete(member, step.roundOf(member).extras);
  for (const { pair } of members) await new RefusedDeletion(pair, step.context).forget();
  beginPass(step, "retry");
}

/** Takes one step through the backlog. */
export async function settle(step: Step): Promise<void> {
  const { run, context } = step;
  const { phase } = run;
  if (phase === "count") return countDeletions(step);
  const { entries, rest } = await popped(run.taking, phase === "untangle" ? TOGETHER.keys : context.limit, context);
  run.taking = rest;
  await (phase === "retry" ? retry : phase === "untangle" ? untangle : report)(step, entries);
  await step.store();
  if (rest.top !== null) return;
  if (phase === "retry") beginPass(step, run.waiting.count <= SLOW_PROGRESS * rest.count ? "retry" : "untangle");
  else beginPass(step, run.hasMoved && run.passes < MOST_PASSES ? "retry" : "report");
}

/** The rows of these entries that still differ, each with what the backlog has about it. */
async function* stillDiffering(step: Step, entries: Entry[]): AsyncGenerator<Map<Repair, Waiting>> {
  const seen = new Set<string>();
  for (const { table, rows } of entries) {
    const member = step.memberAt(table);
    const { pair } = member;
    const sides = [...groupBy(rows, ({ kind }) => kind === "extra")].sort(([areExtra]) => (areExtra ? -1 : 1));
    for (const [areExtra, own] of sides) {
      const waiting = new Map(own.map((each) => [rowOf(pair, each.key), each]));
      const unseen = [...waiting.keys()].filter(
        (met) => !seen.has(nameOf({ member, met })) && seen.add(nameOf({ member, met })),
      );
      for await (const differences of confirmed(
        pair,
        { rows: unseen, from: areExtra ? pair.copy : pair.original },
        "any",
        step.context,
      ))
        yield new Map(
          differences.map((difference) => [{ ...difference, member }, waiting.get(difference.met) as Waiting]),
        );
    }
  }
}

/** The source may have lost rows since they were counted. */
async function requireToDelete(step: Step, repairs: Repair[]): Promise<void> {
  for (const [member, extras] of groupBy(
    repairs.filter(({ kind }) => kind === "extra"),
    ({ member }) => member,
  )) {
    const { deleted, inserted } = step.roundOf(member);
    await step.requireToDelete(member, deleted + extras.length, inserted);
  }
}

const isCounted = ({ kind }: Repair, waiting: Waiting | undefined) => Boolean(waiting?.isBegun) && kind !== "extra";

async function retry(step: Step, entries: Entry[]): Promise<void> {
  for await (const batch of stillDiffering(step, entries)) {
    const repairs = [...batch.keys()];
    await requireToDelete(step, repairs);
    await step.mend(repairs, (repair) => isCounted(repair, batch.get(repair)));
  }
}

async function untangle(step: Step, entries: Entry[]): Promise<void> {
  const { goal, context } = step;
  const held = { rows: 0, bytes: 0 };
  function hasRoom({ original, copy }: Repair): boolean {
    held.bytes += bytesOf([original, copy]);
    return ++held.rows <= TOGETHER.rows && held.bytes <= TOGETHER.bytes;
  }
  const stuck = new Map<Repair, Waiting>();
  const leave = (repair: Repair, { why, isBegun }: Waiting) => step.postpone(repair, { why, isBegun });
  for await (const batch of stillDiffering(step, entries))
    for (const [repair, waiting] of batch) hasRoom(repair) ? stuck.set(repair, waiting) : leave(repair, waiting);

  const waits = await waitsIn(goal.set, context);
  const awaited = await findAwaited([...stuck.keys()], waits, hasRoom, context);
  const knots = knotsOf([...stuck.keys(), ...awaited], waits).filter((knot) => knot.length > 1);
  await requireToDelete(step, knots.flat());
  for (const repair of await mendTogether(knots, waits, goal.mender as Mender, context)) {
    step.noteMended(repair, isCounted(repair, stuck.get(repair)));
    stuck.delete(repair);
  }
  for (const [repair, waiting] of stuck) leave(repair, waiting);
}

function report(step: Step, entries: Entry[]): void {
  for (const { table, rows } of entries) {
    const member = step.memberAt(table);
    for (const waiting of rows) {
      step.noteLeft(member, rowOf(member.pair, waiting.key), waiting);
      step.goal.onLeft?.(table, waiting);
    }
  }
}
