import { unrecoverable } from "../basics/errors.js";
import { findJsonFault, type Json } from "../basics/json.js";
import { ignore, unlessAborted } from "../basics/waiting.js";
import { MOST_PARTITIONS, type Source } from "../processor/types.js";
import type { Bookkeeping } from "../store/bookkeeping.js";
import { NO_PROGRESS } from "../store/claimed-task.js";
import type { StoredTask } from "../store/task.js";
import { makePart } from "./context.js";
import { withRetries } from "./retry.js";
import type { StepEnvironment } from "./step.js";
import type { WorkEnd } from "./work.js";

/** Has the source survey its records, over as many claims as that takes, and then divide them. */
export async function split(
  environment: StepEnvironment,
  source: Pick<Source<unknown>, "split" | "lifecycle">,
  task: StoredTask,
  bookkeeping: Bookkeeping,
): Promise<WorkEnd> {
  const { registration, context, holder, pacer } = environment;
  holder.activity.enter("split");
  if (!source.split) throw unrecoverable("The task was enqueued with partitions, and its source has no split.");
  const retrying = <Result>(work: () => Result | PromiseLike<Result>) =>
    withRetries(registration.processor.transientRetry, context.signal, work);
  const partitions = Number(task.partitions);
  let position = task.positions.survey;
  for (;;) {
    const surveyed = await retrying(() => source.lifecycle?.survey?.({ ...context, partitions, position }));
    position = surveyed?.position;
    if (!surveyed || surveyed.done) break;
    await holder.checkpoint(
      { ...NO_PROGRESS, bookkeeping, positions: { survey: position }, pageLimit: null },
      undefined,
    );
    await pacer.breathe();
    if (holder.sliceOver.aborted) return { kind: "yielded" };
    holder.activity.enter("split");
  }
  const ranges = await retrying(() => source.split?.(partitions, { ...context, position }));
  if (!Array.isArray(ranges) || ranges.length > MOST_PARTITIONS) {
    throw unrecoverable(`split must return an array of at most ${MOST_PARTITIONS} ranges.`);
  }
  const fault = findJsonFault(ranges);
  if (fault) throw unrecoverable(`split returned a range that cannot be stored: ${fault.message}.`);
  // With no partition to complete, nothing would ever release the whole.
  if (ranges.length === 0) return { kind: "exhausted" };
  const counts = await countEach(environment, ranges);
  return { kind: "split", ranges: ranges.map((range, index) => ({ range, totalCount: counts[index] })), bookkeeping };
}

const LONGEST_COUNTING_MILLISECONDS = 2000;

/** So that the whole has a total from the start. A range that this has no time for is counted by its own claim. */
async function countEach(
  { registration: { processor, settings }, context, holder }: StepEnvironment,
  ranges: readonly Json[],
) {
  const time = Math.min(LONGEST_COUNTING_MILLISECONDS, Math.ceil(settings.dispatcherTimeoutMilliseconds / 8));
  const hurried = holder.narrow(context, AbortSignal.any([context.signal, AbortSignal.timeout(time)]));
  const counts: number[] = [];
  for (const partition of ranges) {
    const ofRange = { ...hurried, partition };
    const count = async () =>
      (await makePart(processor.steps ? "steps" : "source", processor, ofRange)).count?.(ofRange);
    const total = Number(await unlessAborted(hurried.signal, count).catch(ignore));
    if (!Number.isSafeInteger(total) || total < 0) break;
    counts.push(total);
  }
  return counts;
}
