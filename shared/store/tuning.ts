import type { MaxChanged } from "../processor/max-changed.js";
import type { Registration } from "../processor/registry.js";

/** The `Tuning` column: what an operator has put in place of the processor's values. */
export interface Tuning {
  maxTotalRecordsPerSecond?: number | undefined;
  batchSize?: number | undefined;
  maxRejected?: number | undefined;
  maxChanged?: MaxChanged | undefined;
  /** Set while the `Priority` column holds a tuned value. */
  priorityAsEnqueued?: number | undefined;
}

/** The processor and its settings, as one task runs them. */
export function tuned(registration: Registration, tuning: Tuning): Registration {
  const { processor, settings } = registration;
  const { maxTotalRecordsPerSecond, batchSize, maxRejected = processor.maxRejected } = tuning;
  if (Object.keys(tuning).length === 0) return registration;
  const maxRecordsPerSecond = maxTotalRecordsPerSecond ? undefined : processor.maxRecordsPerSecond;
  return {
    ...registration,
    processor: { ...processor, maxRejected, maxRecordsPerSecond },
    settings: { ...settings, producerBatchSize: batchSize ?? settings.producerBatchSize },
  };
}
