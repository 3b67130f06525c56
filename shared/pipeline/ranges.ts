import type { Json } from "../basics/json.js";
import type { StepContext, Steps } from "../processor/steps.js";
import type { Context } from "../processor/types.js";
import { checkCursor } from "./cursor.js";
import type { WorkStart } from "./read-ahead.js";
import { PageRejections } from "./rejections.js";
import { AFTER_DEADLOCK, withRetries } from "./retry.js";
import type { Place, StepEnvironment, StepResult, Work } from "./step.js";
import { LockingSize } from "./step-size.js";

/** Nothing is known yet of what a row costs, and the application may be waiting behind the first step. */
const FIRST_STEP = 500;

/** Each step is a range of keys, which the server changes by itself. */
export function serverSteps(
  { registration, holder, pacer }: StepEnvironment,
  { steps, position, readAhead, mostRecords, pageLimit }: WorkStart & { steps: Steps; position: Json | undefined },
): Work {
  const { processor, settings } = registration;
  const { maxRejected = 0, transientRetry } = processor;
  const { transactional = true } = steps;
  const largest = Math.min(mostRecords, settings.producerBatchSize ?? Infinity);
  const size = new LockingSize(registration, largest, pageLimit ?? FIRST_STEP);

  /** The loop paces and retries only the steps whose transaction it owns. */
  async function take(context: StepContext) {
    if (transactional) return steps.step(context);
    await pacer.admit(context.limit);
    const attempt = () => withRetries(transientRetry, context.signal, () => steps.step(context));
    return withRetries(AFTER_DEADLOCK, context.signal, attempt);
  }

  async function run(context: Context, place: Place, limit: number): Promise<StepResult> {
    holder.activity.enter("write", limit);
    const taken = await take({ ...context, position, cursor: place.cursor, limit, maxRejected });
    if ("retryWith" in taken) return { kind: "smaller", limit: taken.retryWith };
    const { nextCursor, readCount, completedCount, rejected, findings = [] } = taken;
    checkCursor(nextCursor, place.cursor);
    const rejections = new PageRejections({}, place, maxRejected, context.partition !== undefined);
    if (rejected) rejections.reject(0, rejected.record, rejected.error, `The row ${JSON.stringify(rejected.record)}`);
    for (const [index, { record, error }] of findings.entries()) rejections.note(index, record, error);
    const last = nextCursor === null;
    return {
      kind: "done",
      cursor: nextCursor ?? place.cursor,
      last,
      readCount,
      completedCount,
      droppedCount: Math.max(0, readCount - completedCount - rejections.all.length),
      rejections: rejections.all,
      totalCount: readAhead.totalAfter(place, { last, readCount }),
    };
  }

  return {
    transactional,
    holdsLocks: transactional,
    size,
    async next(place) {
      const { limit } = size;
      return { records: limit, run: (context) => run(context, place, limit) };
    },
    close: () => readAhead.close(),
  };
}
