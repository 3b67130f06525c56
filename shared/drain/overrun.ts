import type { Processor } from "../processor/types.js";
import type { Settings } from "../settings/settings.js";

export const OVERRUN =
  "A task was told to stop and ignores its signal, so this drain cannot end and no other starts here.";

export function longestTimeout(settings: Settings, processors: readonly Processor[]): number {
  const overrides = processors.map((processor) => processor.dispatcherTimeoutMilliseconds ?? 0);
  return Math.max(settings.dispatcherTimeoutMilliseconds, ...overrides);
}

/** True once a drain that began at `start` should have ended: its budget is spent, and its last claim has timed out. */
export function hasOverrun(start: number, settings: Settings, processors: readonly Processor[]): boolean {
  return performance.now() - start > settings.drainBudgetMilliseconds + longestTimeout(settings, processors);
}
