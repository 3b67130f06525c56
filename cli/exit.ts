import { type ErrorCode, SpillwayError } from "../shared/basics/errors.js";

export const EXIT = { ok: 0, failed: 1, usage: 2, notFound: 3, conflict: 4, database: 5, interrupted: 130 } as const;

export const EXIT_HELP = `Exit codes:
  0  done                             3  no such task, workflow or migration
  1  a task or a check failed         4  the task's state or an earlier run does not allow it
  2  bad arguments or settings        5  the database or its schema is not available
  130  interrupted`;

const BY_CODE: Partial<Record<ErrorCode, number>> = {
  "invalid-settings": EXIT.usage,
  "invalid-processor": EXIT.usage,
  "invalid-request": EXIT.usage,
  "unknown-record-type": EXIT.usage,
  "not-found": EXIT.notFound,
  conflict: EXIT.conflict,
  changed: EXIT.conflict,
  "repeats-writes": EXIT.conflict,
  "database-unavailable": EXIT.database,
  "schema-missing": EXIT.database,
};

export function exitCodeFor(error: unknown): number {
  return (error instanceof SpillwayError && BY_CODE[error.code]) || EXIT.failed;
}

/** Aborts at the first Ctrl-C or SIGTERM, so that work can stop cleanly. A second one ends the process as usual. */
export function interruption(until?: AbortSignal): AbortSignal {
  const controller = new AbortController();
  const signals = ["SIGINT", "SIGTERM"] as const;
  const stopListening = () => {
    for (const signal of signals) process.off(signal, onSignal);
  };
  const onSignal = () => {
    stopListening();
    controller.abort();
  };
  until?.addEventListener("abort", stopListening);
  for (const signal of signals) process.on(signal, onSignal);
  return controller.signal;
}
