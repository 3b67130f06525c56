import { isDeepStrictEqual } from "node:util";
import type { FlushContext } from "../processor/lifecycle.js";
import type { Page, Source } from "../processor/parts.js";
import { DEFAULT_BATCH_SIZES } from "../settings/settings.js";
import { beside } from "./beside.js";
import { checkPage } from "./cursor.js";
import { flushing } from "./lifecycle.js";
import type { RecordTarget } from "./page-writer.js";
import { PageWriter } from "./page-writer.js";
import type { Plan } from "./plan.js";
import { Prefetcher } from "./prefetcher.js";
import type { Place } from "./progress.js";
import { PageRejections } from "./rejections.js";
import { despitePassingErrors } from "./retry.js";
import type { Step, StepEnvironment, StepResult, Work } from "./step.js";
import { StepSize } from "./step-size.js";
import type { Total } from "./total.js";

function batchSize(
  { registration: { settings } }: StepEnvironment,
  name: keyof typeof DEFAULT_BATCH_SIZES,
  preferred: number | undefined,
): number {
  return Math.min(settings.queueSize, settings[name] ?? preferred ?? DEFAULT_BATCH_SIZES[name]);
}

function sizeOfPages(environment: StepEnvironment, { source, opened }: Plan, holdsLocks: boolean): StepSize {
  const { registration, rate, task } = environment;
  const { lock, mostRecords = Infinity } = opened.source;
  const allowed = lock === "if-written" && !holdsLocks ? Infinity : mostRecords;
  const largest = Math.min(allowed, batchSize(environment, "producerBatchSize", source?.batchSize));
  return new StepSize({ ...registration, rate, largest, first: task.pageLimit, crashes: task.crashes, holdsLocks });
}

/** What the pages of one claim share. */
interface Paging {
  plan: Plan;
  total: Total;
  /** For the `flush` hooks. */
  latest: { page?: FlushContext["page"] };
}

/** Transforms and writes the page that follows `place`. It remembers what it learns from one run to the next. */
function preparePage(environment: StepEnvironment, { plan, total, latest }: Paging, page: Page<unknown>, place: Place) {
  const {
    registration: { processor },
    task,
    unsaved,
    rate,
    session,
  } = environment;
  const { sink, columns, types, transactional } = plan;
  const destination: RecordTarget = sink
    ? {
        phase: "write",
        batchSize: batchSize(environment, "consumerBatchSize", sink.batchSize),
        write: sink.write.bind(sink),
      }
    : { phase: "handle", batchSize: 1, write: ([record], context) => processor.handle?.(record, context) };
  const rejections = new PageRejections(
    page,
    place,
    processor.maxRejected ?? 0,
    task.partitionOf !== null,
    unsaved.earlierRejections,
  );
  const state = page.nextState === undefined ? undefined : unsaved.stateOf(page.nextState);
  const tools = {
    processor,
    destination,
    rate,
    activity: session.activity,
    isRepeatable: plan.writes === "repeatable",
  };
  const writer = new PageWriter(tools, page, rejections);
  const read = { last: page.nextCursor === null, readCount: page.records.length + (page.rejected?.length ?? 0) };
  const inHand = {
    fetched: page,
    originOf: writer.originOf,
    positionOf: writer.positionOf,
    transactional,
    ...plan.opened,
  };
  const run: Step["run"] = async (context, transaction) => {
    if (!(await writer.pass({ context: { ...context, columns, types, page: inHand }, transaction })))
      return { kind: "again" };
    const progress = {
      ...read,
      state,
      cursor: page.nextCursor ?? place.cursor,
      // Records that are held back count once they have been published.
      completedCount: plan.opened.sink.publish ? 0 : writer.written,
      droppedCount: writer.dropped,
      rejections: rejections.all,
      totalCount: total.after(place, read),
    };
    latest.page = { fetched: page, rejected: progress.rejections };
    return { kind: "done", progress };
  };
  const isSameAs = ({ records, nextCursor }: Page<unknown>) => {
    writer.rewind();
    return nextCursor === page.nextCursor && isDeepStrictEqual(records, page.records);
  };
  return { run, isSameAs };
}

/** Each step is a page, which was fetched while the ones before it were being written. */
export function prefetchedPages(environment: StepEnvironment, plan: Plan, total: Total): Work {
  const {
    registration: { processor, settings },
    session,
    unsaved,
  } = environment;
  const source = plan.source as Source<unknown>;
  const size = sizeOfPages(environment, plan, false);
  const latest = {};
  const { context, stop } = beside(environment);
  const pages = new Prefetcher({
    cursor: unsaved.place.cursor,
    queueSize: settings.queueSize,
    size,
    fetch: (cursor, limit) =>
      despitePassingErrors(processor, context.signal, () => source.fetch({ ...context, cursor, limit })),
    signal: context.signal,
  });

  /** What was written may have been computed from a row that has changed since, so the page is read again under lock. */
  const unlessWrittenBack = (result: StepResult): StepResult => {
    if (!unsaved.mayHaveWrittenSource || plan.opened.source.lock !== "if-written") return result;
    unsaved.bookkeeping = { ...unsaved.bookkeeping, locks: true };
    return { kind: "ended" };
  };

  return {
    transactional: plan.transactional ?? false,
    size,
    async next(place, giveUp) {
      session.activity.enter("fetch");
      const fetched = await pages.next(giveUp);
      if (!fetched) return undefined;
      const { page, fetchMilliseconds } = fetched;
      const { run } = preparePage(environment, { plan, total, latest }, page, place);
      return {
        records: page.records.length,
        fetchMilliseconds,
        run: (...given) => run(...given).then(unlessWrittenBack),
      };
    },
    flush: flushing(environment, plan, latest),
    async close() {
      stop();
      await pages.stopped;
    },
  };
}

/** Each step fetches its page inside its own transaction, so that the rows stay as they were read until it commits. */
export function lockedPages(environment: StepEnvironment, plan: Plan, total: Total): Work {
  const source = plan.source as Source<unknown>;
  const size = sizeOfPages(environment, plan, true);
  const latest = {};

  async function next(place: Place): Promise<Step> {
    const { cursor } = place;
    const { limit } = size;
    let prepared: ReturnType<typeof preparePage> | undefined;
    return {
      records: limit,
      async run(context, transaction) {
        environment.session.activity.enter("fetch");
        // Every run reads again, because a rollback lets go of the locks.
        const page = await source.fetch({ ...context, cursor, limit, lock: true });
        context.signal.throwIfAborted();
        checkPage(page, cursor);
        size.weigh(page.records);
        // What was learnt about the old rows says nothing about these. Fewer rows are likelier to hold still.
        if (prepared && !prepared.isSameAs(page)) return { kind: "smaller", limit: limit / 2 };
        prepared ??= preparePage(environment, { plan, total, latest }, page, place);
        return prepared.run(context, transaction);
      },
    };
  }

  return { transactional: true, holdsLocks: true, size, next, flush: flushing(environment, plan, latest) };
}
