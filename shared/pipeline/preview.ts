import { PageWeight } from "../basics/bytes.js";
import { counted } from "../basics/text.js";
import type { Context } from "../processor/context.js";
import type { Rejection, Source, Walked } from "../processor/parts.js";
import { RejectRecord } from "../processor/signals.js";
import type { Change, StepContext, Steps } from "../processor/steps.js";
import type { Processor } from "../processor/types.js";
import { checkPage } from "./cursor.js";
import { copyOf, Originals } from "./originals.js";
import { outputsOf, returnedNothing } from "./page-writer.js";
import { openPlan } from "./plan.js";

export interface Preview {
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
  count(walked: Walked): Promise<number | null>;
}

/** One step of a preview. */
interface Look {
  nextCursor: string | null;
  readCount: number;
  changes: Change[];
  rejected: Rejection[];
  /** It has more changes or records than it shows. */
  partial: boolean;
}

type Looker = (context: Context, cursor: string | null, found: Preview) => Promise<Look | "again" | "opaque">;

const MOST_RECORDS_WALKED = 100_000;
const MOST_STEPS = 1000;
const LONGEST_WALK_MILLISECONDS = 10_000;
const LARGEST_STEP = 1000;

/** Walks the first records as a task would, and tells what would become of them. */
export async function previewWork(rehearsal: Rehearsal): Promise<Preview> {
  const { processor, context, limit, undone } = rehearsal;
  const found: Preview = {
    totalCount: null,
    readCount: 0,
    changes: [],
    rejected: [],
    stoppedEarly: false,
    reason: null,
  };
  if (processor.handle) found.reason = "These are the records that handle would get. A preview never calls it.";
  if (processor.sink) found.reason = "These are the records that the sink would get. It may still reject some.";
  const stop = (why: string) => ({ ...found, stoppedEarly: true, reason: [found.reason, why].join(" ").trim() });
  if (processor.run) return stop("This processor has only run, which a preview never calls.");

  const plan = await undone(() => openPlan(processor, context, { isRun: false }));
  found.totalCount = await rehearsal.count(plan.walked);
  const look = plan.steps
    ? lookAtRanges(plan.steps, limit, { position: plan.positions.source, maxRejected: processor.maxRejected ?? 0 })
    : lookAtPages(plan.source as Source<unknown>, limit, processor);

  const shown = new PageWeight();
  const deadline = performance.now() + LONGEST_WALK_MILLISECONDS;
  let cursor: string | null = null;
  for (
    let steps = 0;
    steps < MOST_STEPS && found.readCount < MOST_RECORDS_WALKED && performance.now() < deadline;
    steps++
  ) {
    const seen: Awaited<ReturnType<Looker>> = await undone(() => look(context, cursor, found));
    if (seen === "opaque") return stop("These steps run a function of your own, which a preview never calls.");
    if (seen === "again") continue;
    found.changes.push(...seen.changes);
    found.rejected.push(...seen.rejected);
    found.readCount += seen.readCount;
    shown.add([...seen.changes, ...seen.rejected]);
    const cut = [found.changes, found.rejected].map((list) => list.splice(limit).length);
    if (seen.nextCursor === null && !seen.partial && !cut.some(Boolean)) return found;
    if (found.changes.length === limit) return stop(`It stopped at the first ${counted(limit, "change")}.`);
    if (found.rejected.length === limit) return stop(`It stopped at the first ${counted(limit, "rejected record")}.`);
    if (shown.isFull)
      return stop(`The records are large, so it stopped at the first ${counted(found.changes.length, "change")}.`);
    if (seen.nextCursor === null) break;
    cursor = seen.nextCursor;
  }
  return stop(`It stopped after the first ${counted(found.readCount, "record")}. Later ones may change too.`);
}

function lookAtRanges(steps: Steps, wanted: number, given: Pick<StepContext, "position" | "maxRejected">): Looker {
  let limit = wanted;
  return async (context, cursor, found) => {
    const taken = await steps.preview?.({ ...context, ...given, cursor, limit }, wanted - found.changes.length);
    if (!taken) return "opaque";
    limit = Math.max(1, Math.floor("retryWith" in taken ? taken.retryWith : Math.min(LARGEST_STEP, limit * 2)));
    if ("retryWith" in taken) return "again";
    const rejected = [...(taken.rejected ? [taken.rejected] : []), ...(taken.findings ?? [])].map((each, index) => ({
      position: found.readCount + index + 1,
      ...each,
    }));
    return { ...taken, rejected, partial: taken.completedCount > taken.changes.length };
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
