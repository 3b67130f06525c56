import { isDeepStrictEqual } from "node:util";
import type { Page, Sink, Source } from "../processor/types.js";
import { DEFAULT_BATCH_SIZES } from "../settings/settings.js";
import { checkPage } from "./cursor.js";
import { type PageTools, PageWriter, type RecordTarget } from "./page-writer.js";
import { Prefetcher } from "./prefetcher.js";
import type { ReadAhead, WorkStart } from "./read-ahead.js";
import { PageRejections } from "./rejections.js";
import { withRetries } from "./retry.js";
import type { Place, Step, StepEnvironment, Work } from "./step.js";
import { LockingSize, PageSize } from "./step-size.js";

export interface PageParts extends WorkStart {
  source: Source<unknown>;
  sink: Sink<unknown> | undefined;
}

function batchSize(
  { registration: { settings } }: StepEnvironment,
  name: keyof typeof DEFAULT_BATCH_SIZES,
  preferred: number | undefined,
): number {
  return Math.min(settings.queueSize, settings[name] ?? preferred ?? DEFAULT_BATCH_SIZES[name]);
}

function toolsFor(environment: StepEnvironment, sink: Sink<unknown> | undefined): PageTools {
  const { processor } = environment.registration;
  const destination: RecordTarget = sink
    ? {
        phase: "write",
        batchSize: batchSize(environment, "consumerBatchSize", sink.batchSize),
        write: sink.write.bind(sink),
      }
    : { phase: "handle", batchSize: 1, write: ([record], context) => processor.handle?.(record, context) };
  return { processor, destination, pacer: environment.pacer, activity: environment.holder.activity };
}

/** Transforms and writes the page that follows `place`. It remembers what it learns from one run to the next. */
function preparePage(
  { keepsakes }: StepEnvironment,
  tools: PageTools,
  readAhead: ReadAhead,
  page: Page<unknown>,
  place: Place,
) {
  const rejections = new PageRejections(
    page,
    place,
    tools.processor.maxRejected ?? 0,
    readAhead.context.partition !== undefined,
  );
  const state = page.nextState === undefined ? undefined : keepsakes.stateOf(page.nextState);
  const writer = new PageWriter(tools, page, rejections);
  const read = { last: page.nextCursor === null, readCount: page.records.length + (page.rejected?.length ?? 0) };
  const run: Step["run"] = async (context, transaction) => {
    const whole = await writer.pass({ context: { ...context, textFormat: page.textFormat }, transaction });
    if (!whole) return { kind: "again" };
    return {
      kind: "done",
      ...read,
      state,
      cursor: page.nextCursor ?? place.cursor,
      completedCount: writer.written,
      droppedCount: writer.dropped,
      rejections: rejections.all,
      totalCount: readAhead.totalAfter(place, read),
    };
  };
  const isSameAs = (other: Page<unknown>) => {
    writer.rewind();
    return isDeepStrictEqual(page, other);
  };
  return { run, isSameAs };
}

function largestPage(environment: StepEnvironment, { source, mostRecords }: PageParts): number {
  return Math.min(mostRecords, batchSize(environment, "producerBatchSize", source.batchSize));
}

/** One crash is usually a deployment. More may mean that a page does not fit in memory, so each quarters it. */
function firstPage(environment: StepEnvironment, parts: PageParts): number | null {
  const { pageLimit, crashes } = parts;
  const usual = pageLimit ?? largestPage(environment, parts);
  return crashes > 1 ? Math.ceil(usual / 4 ** Math.min(crashes - 1, 10)) : pageLimit;
}

/** Each step is a page, which was fetched while the ones before it were being written. */
export function prefetchedPages(environment: StepEnvironment, parts: PageParts): Work {
  const { source, sink, readAhead } = parts;
  const { processor, settings } = environment.registration;
  const { context } = readAhead;
  const tools = toolsFor(environment, sink);
  const size = new PageSize(environment.registration, largestPage(environment, parts), firstPage(environment, parts));
  let pages: Prefetcher | undefined;

  function startFetching(cursor: string | null): Prefetcher {
    const started = new Prefetcher({
      cursor,
      queueSize: settings.queueSize,
      limit: () => size.limit,
      fetch: (cursor, limit) =>
        withRetries(processor.transientRetry, context.signal, () => source.fetch({ ...context, cursor, limit })),
      signal: context.signal,
    });
    readAhead.include(started.stopped);
    return started;
  }

  return {
    transactional: processor.transactional ?? false,
    size,
    async next(place, giveUp) {
      tools.activity.enter("fetch");
      pages ??= startFetching(place.cursor);
      const fetched = await pages.next(giveUp);
      if (!fetched) return undefined;
      const { page, fetchMilliseconds } = fetched;
      return {
        records: page.records.length,
        fetchMilliseconds,
        run: preparePage(environment, tools, readAhead, page, place).run,
      };
    },
    close: () => readAhead.close(),
  };
}

/** Each step fetches its page inside its own transaction, so that the rows stay as they were read until it commits. */
export function lockedPages(environment: StepEnvironment, parts: PageParts): Work {
  const { source, sink, readAhead } = parts;
  const tools = toolsFor(environment, sink);
  const size = new LockingSize(
    environment.registration,
    largestPage(environment, parts),
    firstPage(environment, parts),
  );

  function stepAfter(place: Place): Step {
    const { cursor } = place;
    const { limit } = size;
    let prepared: ReturnType<typeof preparePage> | undefined;
    return {
      records: limit,
      async run(context, transaction) {
        tools.activity.enter("fetch");
        // Every run reads again, because a rollback lets go of the locks.
        const page = await source.fetch({ ...context, cursor, limit });
        context.signal.throwIfAborted();
        checkPage(page, cursor);
        // What was learnt about the old rows says nothing about these. Fewer rows are likelier to hold still.
        if (prepared && !prepared.isSameAs(page)) return { kind: "smaller", limit: limit / 2 };
        prepared ??= preparePage(environment, tools, readAhead, page, place);
        return prepared.run(context, transaction);
      },
    };
  }

  return {
    transactional: true,
    holdsLocks: true,
    size,
    next: async (place) => stepAfter(place),
    close: () => readAhead.close(),
  };
}
