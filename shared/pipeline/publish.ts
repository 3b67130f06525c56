import type { Transaction } from "../database/transaction.js";
import type { Context } from "../processor/context.js";
import type { Flushed, HeldBatch, Opened } from "../processor/lifecycle.js";
import type { Rejection } from "../processor/parts.js";
import { NO_PROGRESS } from "../store/claimed-task.js";
import { PageWriter } from "./page-writer.js";
import type { Plan } from "./plan.js";
import { moved } from "./plan.js";
import { PageRejections } from "./rejections.js";
import type { StepEnvironment, StepResult, Work } from "./step.js";

const TOO_LONG =
  "Writing all the records in one transaction takes longer than a drain lasts. Raise DrainBudgetMilliseconds, or load fewer at once";

/** One step, which writes all that a sink has held back. Each batch is written as a page is, and has its bad records set aside. */
export function publishing(environment: StepEnvironment, plan: Plan, publish: NonNullable<Opened["publish"]>): Work {
  const { registration, session, unsaved, rate } = environment;
  const processor = { ...registration.processor, transform: undefined };
  const before = { readCount: 0, rejectedCount: 0 };
  /** By their place, the batches that have had the transaction rolled back. Their writers know more now. */
  const troubled = new Map<number, { writer: PageWriter; rejections: PageRejections }>();
  const positionsBefore = unsaved.positions;

  function prepare({ records, positions, write }: HeldBatch) {
    const page = { records, positions, nextCursor: null };
    const rejections = new PageRejections(page, before, processor.maxRejected ?? 0, false);
    const destination = { phase: "write", batchSize: records.length, write } as const;
    const tools = { processor, destination, rate, activity: session.activity, isCareful: troubled.size > 0 };
    return { rejections, writer: new PageWriter(tools, page, rejections) };
  }

  /** It may have taken these records for written when their pages were held. */
  async function tellSource(rejected: Rejection[], context: Context): Promise<Flushed> {
    if (rejected.length === 0) return {};
    const page = { fetched: { records: [], nextCursor: null }, rejected };
    const given = { ...context, position: unsaved.positions.source, required: true, last: true, page };
    return Object(await plan.walked.lifecycle?.flush?.(given));
  }

  async function writeAll(
    context: Context,
    transaction: Transaction | undefined,
    stop: AbortSignal,
  ): Promise<StepResult> {
    const progress = { ...NO_PROGRESS, cursor: unsaved.place.cursor, last: true, rejections: [] as Rejection[] };
    const batches = publish({ ...context, position: unsaved.positions.sink });
    for (let place = 0; ; place++) {
      stop.throwIfAborted();
      const { done, value } = await batches.next();
      if (done) {
        const ofSource = await tellSource(progress.rejections, context);
        return {
          kind: "done",
          progress,
          positions: moved(moved(unsaved.positions, "sink", value), "source", ofSource),
        };
      }
      before.rejectedCount = unsaved.place.rejectedCount + progress.rejections.length;
      const { writer, rejections } = troubled.get(place) ?? prepare(value);
      if (!(await writer.pass({ context, transaction }))) {
        troubled.set(place, { writer, rejections });
        return { kind: "again" };
      }
      progress.completedCount += writer.written;
      progress.droppedCount += writer.dropped;
      progress.rejections.push(...rejections.all);
    }
  }

  async function run(context: Context, transaction: Transaction | undefined): Promise<StepResult> {
    session.activity.enter("write");
    let result: StepResult = { kind: "ended" };
    // They have moved once the step has its checkpoint.
    if (unsaved.positions === positionsBefore)
      await session.offTheClock(async (stop) => {
        result = await writeAll(context, transaction, stop);
      }, TOO_LONG);
    return result;
  }

  return { transactional: true, next: async () => ({ records: 0, run }) };
}
