import { PageWeight } from "../basics/bytes.js";
import { lenientJson } from "../basics/json.js";
import { counted } from "../basics/text.js";
import type { Context } from "../processor/context.js";
import type { Rejection, Source, Walked } from "../processor/parts.js";
import { RejectRecord } from "../processor/signals.js";
import type { Change, CountedChange, StepContext, Steps } from "../processor/steps.js";
import type { Processor } from "../processor/types.js";
import { ChangeLimit } from "./change-limit.js";
import { checkPage } from "./cursor.js";
import { copyOf, Originals } from "./originals.js";
import { outputsOf, returnedNothing } from "./page-writer.js";
import { openPlan } from "./plan.js";
import { tooManyRejected } from "./rejections.js";
import { summaryOf } from "./summary.js";
import { touched } from "./tally.js";

export interface Preview {
  /** What the task would do, in a sentence or two. */
  summary: string;
  /** Every table that its steps would touch. Empty for other work. */
  tables: CountedChange[];
  /** The error that would end the task, as far as the preview can tell. */
  wouldFail: string | null;
  /** About how much its undo would keep. Null if it would keep none, or if that cannot be told. */
  undoBytes: number | null;
  /** What the task's own total would be: the records that it would walk. It may be an estimate. */
  totalCount: number | null;
  /** The records that the preview walked. */
  readCount: number;
  changes: Change[];
  rejected: Rejection[];
  /** There are records that it did not look at, or changes that it does not show. */
  stoppedEarly: boolean;
  /** In words, what it does not show. */
  reason: string | null;
}

export interface Rehearsal {
  processor: Processor;
  context: Context;
  /** The most changes, and the most rejected records, to show. */
  limit: number;
  /** Runs `work` in a transaction that is rolled back. */
  undone<Result>(work: () => Promise<Result>): Promise<Result>;
  /** Runs `work` on the same session, in no transaction. */
  unlocked<Result>(work: () => Promise<Result>): Promise<Result>;
  count(walked: Walked): Promise<number | null>;
}

/** One step of a preview. */
interface Look {
  nextCursor: string | null;
  readCount: number;
  changes: Change[];
  rejected: Rejection[];
  /** Of those, the ones that `maxRejected` does not count. They come last. */
  findings?: number;
  /** It has more changes or records than it shows. */
  partial: boolean;
}

type Looker = (
  context: Context,
  cursor: string | null,
  found: Preview,
  hasRoom: boolean,
) => Promise<Look | "again" | "opaque">;

const MOST_RECORDS_WALKED = 100_000;
const MOST_STEPS = 1000;
const LONGEST_WALK_MILLISECONDS = 10_000;
const LONGEST_FORECAST_MILLISECONDS = 5000;
const STEP_SIZES = { first: 500, largest: 4000 };

/** Counts what a task would change, and walks its first records as it would, to tell what would become of them. */
export async function previewWork(rehearsal: Rehearsal): Promise<Preview> {
  const { processor, context, limit, undone, unlocked } = rehearsal;
  const { maxRejected = 0 } = processor;
  const found: Preview = {
    ...{ summary: "Would run a function of your own.", tables: [], wouldFail: null, undoBytes: null },
    ...{ totalCount: null, readCount: 0, changes: [], rejected: [], stoppedEarly: false, reason: null },
  };
  if (processor.run)
    return { ...found, stoppedEarly: true, reason: "This processor has only run, which a preview never calls." };

  const plan = await undone(() => openPlan(processor, context, { isRun: false }));
  const { steps, source } = plan;
  const given = { position: plan.positions.source, maxRejected };
  found.totalCount = await rehearsal.count(plan.walked);
  const forecast = await unlocked(async () =>
    steps?.forecast?.({ ...context, ...given }, LONGEST_FORECAST_MILLISECONDS),
  );
  const overLimit = await unlocked(async () => ChangeLimit.of(plan)?.refusalOf(forecast, context));
  found.wouldFail = overLimit?.message ?? forecast?.wouldFail ?? null;
  const largest = Math.min(STEP_SIZES.largest, plan.opened.source.mostRecords ?? Infinity);
  const look = steps
    ? lookAtRanges(steps, limit, largest, given)
    : lookAtPages(source as Source<unknown>, limit, processor);
  const { stopped, badRecords } = await walk(rehearsal, look, found, forecast !== undefined);

  // A row that is set aside is not changed, and the counts do not know which those are.
  const areFinal = badRecords === 0 || found.wouldFail !== null;
  const tables = touched(forecast?.tables ?? []).map((each) => ({ ...each, exact: each.exact && areFinal }));
  const shows =
    (processor.handle && "These are the records that handle would get. A preview never calls it.") ??
    (processor.sink && "These are the records that the sink would get. It may still reject some.");
  return {
    ...found,
    summary: [summaryOf(forecast && { ...forecast, tables }, { ...found, badRecords }), plan.opened.sink.remark]
      .filter(Boolean)
      .join(" "),
    tables,
    undoBytes: forecast?.undoBytes ?? null,
    stoppedEarly: stopped !== undefined,
    reason: [shows, stopped].filter(Boolean).join(" ") || null,
  };
}

/**
 * Fills `found`, and says why if it does not show everything.
 * @param seeksFailure whether to go on past the changes that it shows, for a record that would fail the task.
 */
async function walk(
  { processor, context, limit, undone }: Rehearsal,
  look: Looker,
  found: Preview,
  seeksFailure: boolean,
) {
  const { maxRejected = 0 } = processor;
  const shown = new PageWeight();
  const deadline = performance.now() + LONGEST_WALK_MILLISECONDS;
  const end: { stopped?: string; badRecords: number } = { badRecords: 0 };
  let cursor: string | null = null;
  for (
    let steps = 0;
    steps < MOST_STEPS && found.readCount < MOST_RECORDS_WALKED && performance.now() < deadline;
    steps++
  ) {
    const seen: Awaited<ReturnType<Looker>> = await undone(() => look(context, cursor, found, !shown.isFull));
    if (seen === "opaque")
      return { ...end, stopped: "These steps run a function of your own, which a preview never calls." };
    if (seen === "again") continue;
    const bad = seen.rejected.slice(0, seen.rejected.length - (seen.findings ?? 0));
    const oneTooMany = bad[maxRejected - end.badRecords];
    if (oneTooMany) found.wouldFail ??= failureAt(oneTooMany, maxRejected, processor);
    end.badRecords += bad.length;
    found.changes.push(...seen.changes);
    found.rejected.push(...seen.rejected);
    found.readCount += seen.readCount;
    shown.add([...seen.changes, ...seen.rejected]);
    const cut = [found.changes, found.rejected].map((list) => list.splice(limit).length);
    if (seen.nextCursor === null && !seen.partial && !cut.some(Boolean)) return end;
    if (found.changes.length === limit) end.stopped ??= `It shows the first ${counted(limit, "change")}.`;
    if (found.rejected.length === limit) end.stopped ??= `It shows the first ${counted(limit, "rejected record")}.`;
    if (shown.isFull)
      end.stopped ??= `The records are large, so it shows the first ${counted(found.changes.length, "change")}.`;
    if (end.stopped && (!seeksFailure || found.wouldFail || seen.nextCursor === null)) return end;
    if (seen.nextCursor === null) break;
    cursor = seen.nextCursor;
  }
  return {
    ...end,
    stopped: `It stopped after the first ${counted(found.readCount, "record")}. Later ones may change or fail too.`,
  };
}

function failureAt({ position, record, error }: Rejection, maxRejected: number, { steps }: Processor): string {
  return tooManyRejected(steps ? `The row ${lenientJson(record)}` : `Record ${position}`, error, maxRejected);
}

function lookAtRanges(
  steps: Steps,
  wanted: number,
  largest: number,
  given: Pick<StepContext, "position" | "maxRejected">,
): Looker {
  let limit = Math.min(STEP_SIZES.first, largest);
  return async (context, cursor, found, hasRoom) => {
    const taken = await steps.preview?.(
      { ...context, ...given, cursor, limit },
      hasRoom ? wanted - found.changes.length : 0,
    );
    if (!taken) return "opaque";
    limit = Math.max(1, Math.floor("retryWith" in taken ? taken.retryWith : Math.min(largest, limit * 2)));
    if ("retryWith" in taken) return "again";
    const { rejected: bad, findings = [] } = taken;
    const rejected = [...(bad ? [bad] : []), ...findings].map((each, index) => ({
      position: found.readCount + index + 1,
      ...each,
    }));
    return { ...taken, rejected, findings: findings.length, partial: taken.completedCount > taken.changes.length };
  };
}

function lookAtPages(source: Source<unknown>, wanted: number, processor: Processor): Looker {
  return async (context, cursor, found) => {
    const page = await source.fetch({ ...context, cursor, limit: wanted });
    checkPage(page, cursor);
    const rejected = [...(page.rejected ?? [])];
    const shown = new PageWeight();
    const look: Look = {
      nextCursor: page.nextCursor,
      readCount: rejected.length,
      changes: [],
      rejected,
      partial: false,
    };
    for (const [index, record] of page.records.entries()) {
      // A source may give more than it was asked for.
      look.partial =
        shown.isFull ||
        found.changes.length + look.changes.length >= wanted ||
        found.rejected.length + rejected.length >= wanted;
      if (look.partial) break;
      look.readCount++;
      const position = page.positions?.[index] ?? found.readCount + index + 1;
      // The transform may change the record that it is given.
      const [before, given] = [copyOf(record), new Originals([record])];
      try {
        const result = processor.transform ? await processor.transform(record, context) : [record];
        if (result === undefined) throw returnedNothing(`Record ${position}`);
        const outputs = outputsOf(result);
        for (const after of outputs.length > 0 ? outputs : [null]) look.changes.push({ before, after: copyOf(after) });
        shown.add([before, ...outputs]);
      } catch (error) {
        if (!(error instanceof RejectRecord)) throw error;
        rejected.push({ position, record: before, error: error.message });
      } finally {
        given.restoreAll();
      }
    }
    return look;
  };
}
