import { isFinal } from "../basics/errors.js";
import { afterDeadlock, retrying } from "../basics/retry.js";
import { isDeadlock } from "../database/sqlserver/errors.js";
import { RejectRecord, RetryLater } from "../processor/signals.js";
import type { Processor } from "../processor/types.js";

const isDeliberate = (error: unknown) => error instanceof RetryLater || error instanceof RejectRecord || isFinal(error);

/** Calls `work` under the processor's `transientRetry`. */
export function despitePassingErrors<Result>(
  { transientRetry }: Pick<Processor, "transientRetry">,
  signal: AbortSignal,
  work: () => Result | PromiseLike<Result>,
): Promise<Result> {
  const when = (error: unknown) =>
    !signal.aborted && !isDeliberate(error) && (!transientRetry?.when || transientRetry.when(error));
  return retrying(transientRetry && { ...transientRetry, when }, signal, work);
}

/** As `despitePassingErrors`, for a whole step. Partitions that write to one table can deadlock. */
export function despiteDeadlocks<Result>(
  processor: Processor,
  signal: AbortSignal,
  step: () => Promise<Result>,
): Promise<Result> {
  return retrying(afterDeadlock(isDeadlock), signal, () => despitePassingErrors(processor, signal, step));
}
