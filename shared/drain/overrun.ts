import type { Processor } from "../processor/types.js";
import type { Settings } from "../settings/settings.js";

export const OVERRUN =
  "A task was told to stop and ignores its signal, so this drain cannot end and no other starts here.";

type Timed = Pick<Processor, "dispatcherTimeoutMilliseconds">;

/** A queue, as far as its timeouts go. */
export interface Timeouts {
  settings: Settings;
  processors: readonly Timed[];
  migrations?: readonly Timed[] | undefined;
}

export function longestTimeout({ settings, processors, migrations = [] }: Timeouts): number {
  const overrides = [...processors, ...migrations].map((each) => each.dispatcherTimeoutMilliseconds ?? 0);
  return Math.max(settings.dispatcherTimeoutMilliseconds, ...overrides);
}

/** True once a drain that began at `start` should have ended: its budget is spent, and its last claim has timed out. */
export function hasOverrun(start: number, queue: Timeouts): boolean {
  return performance.now() - start > queue.settings.drainBudgetMilliseconds + longestTimeout(queue);
}
