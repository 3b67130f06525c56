import { unrecoverable } from "../basics/errors.js";
import { handleOf } from "../database/database.js";
import type { Context, Processor, Sink, Source } from "../processor/types.js";
import type { Bookkeeping } from "../store/bookkeeping.js";
import { NO_PROGRESS, type Range } from "../store/claimed-task.js";
import type { StoredTask } from "../store/task.js";
import { makePart } from "./context.js";
import { askThrottle, mostRecordsAtTunedRate } from "./gate.js";
import { Hooks } from "./hooks.js";
import { StepLoop } from "./loop.js";
import { hasBegun, objectionTo, remarksOn } from "./new-code.js";
import { lockedPages, prefetchedPages } from "./pages.js";
import { serverSteps } from "./ranges.js";
import { ReadAhead } from "./read-ahead.js";
import { withRetries } from "./retry.js";
import { split } from "./split.js";
import type { StepEnvironment, Work } from "./step.js";

export type WorkEnd =
  | { kind: "exhausted" | "yielded" }
  | { kind: "split"; ranges: readonly Range[]; bookkeeping: Bookkeeping }
  /** A hook has found that what the task saved is of no use. */
  | { kind: "start-over"; reason: string; bookkeeping: Bookkeeping }
  /** The task began with other code. `bookkeeping` records what it was offered. */
  | { kind: "outdated"; error: Error; bookkeeping: Bookkeeping };

/** A count that two claims did not outlast would only scan the table again in every slice. */
const MOST_COUNTS = 2;

/** Turns a processor into steps for this task, and takes as many as the claim has time for. */
export async function doWork(environment: StepEnvironment, task: StoredTask): Promise<WorkEnd> {
  const { context, holder } = environment;
  const { processor } = environment.registration;
  // Only clean-up and completion are left from an earlier claim.
  if (task.sourceExhausted && !task.bookkeeping.finishes) return { kind: "exhausted" };
  await askThrottle(environment);
  holder.activity.enter("setup");
  if (processor.run) {
    const loop = new StepLoop(
      environment,
      singleStep(environment),
      { hooks: new Hooks({}, {}), bookkeeping: task.bookkeeping },
      task,
    );
    return { kind: await loop.run() };
  }

  const source = processor.steps
    ? await makePart("steps", processor, context)
    : await makePart("source", processor, context);
  const sink = task.partitions === null ? await makeSink(processor, context) : undefined;
  const begun = hasBegun(task);
  const hooks = new Hooks({ source, sink }, begun ? task.positions : {});
  const opened = await hooks.open(context, processor, {
    cursor: task.sourceExhausted ? null : task.cursor,
    offTheClock: (work, tooLong) => holder.offTheClock(work, tooLong),
  });

  const notes = { ...opened.source.notes, ...opened.sink.notes };
  const origin = { version: processor.version, source: opened.source.identity, sink: opened.sink.identity, notes };
  const objection = objectionTo(origin, task);
  if (objection)
    return { kind: "outdated", error: unrecoverable(objection), bookkeeping: { ...task.bookkeeping, offered: origin } };
  for (const remark of remarksOn(origin, task)) {
    context.log.warn(
      `Task ${task.id} goes on from its checkpoint, though ${remark}. Earlier records stay as they are.`,
    );
  }
  const bookkeeping = {
    transformedAway: task.bookkeeping.transformedAway,
    startsOver: task.bookkeeping.startsOver,
    origin,
  };
  const reason = opened.sink.startOver ?? opened.source.startOver;
  if (reason) return { kind: "start-over", reason, bookkeeping };
  if (task.partitions !== null) return split(environment, source, task, bookkeeping);

  // What a transform makes of the source's fields cannot be known beforehand.
  const columns = processor.transform ? undefined : opened.source.columns;
  const informed = { ...context, columns };
  const writing = { ...environment, context: informed };
  let { cursor } = task;
  if (!task.sourceExhausted) {
    const { lock } = opened.source;
    const mostRecords = Math.min(opened.source.mostRecords ?? Infinity, mostRecordsAtTunedRate(environment));
    if (lock && !processor.transactional) throw unrecoverable("A source that reads under lock needs transactional.");
    const readAhead = new ReadAhead(environment, source);
    holder.activity.enter("fetch");
    const { countsBegun = 0 } = task.bookkeeping;
    const counts = "count" in source && task.totalCount === null && countsBegun < MOST_COUNTS;
    if (counts) await readAhead.startCount();
    const shared = { readAhead, mostRecords, pageLimit: task.pageLimit, crashes: task.crashes };
    const work =
      "step" in source && processor.steps
        ? serverSteps(environment, { ...shared, steps: source, position: hooks.positions.source })
        : (lock ? lockedPages : prefetchedPages)(environment, { ...shared, source: source as Source<unknown>, sink });
    const saved = {
      hooks,
      bookkeeping: {
        ...bookkeeping,
        finishes: hooks.finishes || undefined,
        countsBegun: counts ? countsBegun + 1 : task.bookkeeping.countsBegun,
      },
    };
    const loop = new StepLoop(writing, work, saved, task);
    if ((await loop.run()) === "yielded") return { kind: "yielded" };
    cursor = loop.cursor;
  }
  return finish(writing, hooks, cursor, bookkeeping);
}

/** Runs the `finish` hooks, with a checkpoint each time that one of them has more to do. */
async function finish(
  { context, holder, pacer, keepsakes }: StepEnvironment,
  hooks: Hooks,
  cursor: string | null,
  bookkeeping: Bookkeeping,
): Promise<WorkEnd> {
  const atTheEnd = {
    ...NO_PROGRESS,
    cursor,
    last: true,
    pageLimit: null,
    bookkeeping: { ...bookkeeping, finishes: true },
  };
  async function save(): Promise<void> {
    await holder.checkpoint({ ...atTheEnd, ...keepsakes.pending, positions: hooks.positions }, undefined);
    keepsakes.pending = {};
  }
  holder.activity.enter("finish");
  const end = await hooks.finish(context, async () => {
    await save();
    holder.activity.enter("finish");
    await pacer.breathe();
    return !holder.sliceOver.aborted;
  });
  if (end === "exhausted") {
    const { heldState } = hooks.positions;
    if (heldState !== undefined) keepsakes.pending = { state: heldState, ...keepsakes.pending };
    if (Object.keys(keepsakes.pending).length > 0) await save();
  }
  return typeof end === "string" ? { kind: end } : { kind: "start-over", reason: end.startOver, bookkeeping };
}

/** A processor's `run`. */
function singleStep({ registration: { processor }, holder }: StepEnvironment): Work {
  const { transactional = false, transientRetry } = processor;
  async function run(context: Context, cursor: string | null) {
    holder.activity.enter("run");
    // The loop retries a transactional step, once it has rolled back.
    await withRetries(transactional ? undefined : transientRetry, context.signal, () => processor.run?.(context));
    return { kind: "done", ...NO_PROGRESS, cursor, last: true } as const;
  }
  return { transactional, next: async ({ cursor }) => ({ records: 0, run: (context) => run(context, cursor) }) };
}

async function makeSink(processor: Processor, context: Context): Promise<Sink<unknown> | undefined> {
  if (!processor.sink) return undefined;
  const sink = await makePart("sink", processor, context);
  if (
    processor.transactional &&
    sink.database &&
    handleOf(sink.database).driver !== handleOf(context.database).driver
  ) {
    throw unrecoverable("The sink writes to another database, so it cannot be transactional with the checkpoint.");
  }
  return sink;
}
