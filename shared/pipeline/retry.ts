import { hasCode } from "../basics/errors.js";
import { sleep } from "../basics/waiting.js";
import { isDeadlock } from "../database/sqlserver/errors.js";
import { AmbiguousValue, RejectRecord, RetryLater } from "../processor/signals.js";
import type { TransientRetry } from "../processor/types.js";

/** Partitions that write to one table can deadlock. The server has rolled the loser's page back, so it can run again. */
export const AFTER_DEADLOCK: TransientRetry = { times: 5, delayMilliseconds: 100, when: isDeadlock };

function isDeliberate(error: unknown): boolean {
  return (
    [RetryLater, RejectRecord, AmbiguousValue].some((kind) => error instanceof kind) || hasCode(error, "unrecoverable")
  );
}

/** A processor's `transientRetry`. */
export async function withRetries<Result>(
  policy: TransientRetry | undefined,
  signal: AbortSignal,
  work: () => Result | PromiseLike<Result>,
): Promise<Result> {
  for (let retries = 0; ; retries++) {
    try {
      return await work();
    } catch (error) {
      if (!policy || retries >= policy.times || signal.aborted || isDeliberate(error)) throw error;
      if (policy.when && !policy.when(error)) throw error;
      await sleep(policy.delayMilliseconds, signal);
    }
  }
}
