import { unrecoverable } from "../basics/errors.js";
import { ignore, sleep, unlessAborted } from "../basics/waiting.js";
import { RetryLater } from "../processor/signals.js";
import type { StepEnvironment } from "./step.js";

/** Under a tuned rate a step has this long's worth of records, so that the rate is even and can change soon. */
const TUNED_STEP_SECONDS = 0.25;
/** Tuning again ends the wait that an earlier rate began. */
const LONGEST_PACE_WAIT_MILLISECONDS = 1000;

/** Ends the claim if the processor's throttle holds it back, so that its lane is free meanwhile. */
export async function askThrottle({
  registration: { processor, settings },
  context,
  holder,
}: StepEnvironment): Promise<void> {
  if (!processor.throttle) return;
  holder.activity.enter("throttle");
  // A throttle writes nothing, so one that hangs can be left behind.
  const reason: unknown = await unlessAborted(context.signal, async () => processor.throttle?.(context));
  if (!reason) return;
  if (typeof reason !== "string") throw unrecoverable("throttle must return a reason as text, or undefined.");
  throw new RetryLater({ at: Date.now() + settings.pollingIntervalMilliseconds, reason });
}

export function mostRecordsAtTunedRate({ tuning }: StepEnvironment): number {
  return Math.ceil((tuning.maxTotalRecordsPerSecond ?? Infinity) * TUNED_STEP_SECONDS);
}

/** Waits until the tuned rate, which all partitions share, allows these records. False if the slice ends first. */
export async function waitForTunedRate(
  { tuning, holder, context }: StepEnvironment,
  records: number,
): Promise<boolean> {
  const rate = tuning.maxTotalRecordsPerSecond;
  if (!rate || records === 0) return true;
  for (;;) {
    const wait = await holder.takePace((1000 * records) / rate);
    if (wait === 0) return true;
    const either = AbortSignal.any([context.signal, holder.sliceOver]);
    await sleep(Math.min(wait, LONGEST_PACE_WAIT_MILLISECONDS), either).catch(ignore);
    context.signal.throwIfAborted();
    if (holder.sliceOver.aborted) return false;
  }
}
