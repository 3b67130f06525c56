import { SpillwayError } from "../basics/errors.js";
import { RecordsAtFault, RejectRecord, TaskFault } from "./signals.js";

export const FAILURE_KINDS = ["processor", "timeout", "crash", "database", "record", "check"] as const;

/**
 * Where an error came from: the processor's own code, a timeout, crashes, a database, a bad record, or one of
 * Spillway's checks. The messages of the last three can quote a row.
 */
export type FailureKind = (typeof FAILURE_KINDS)[number];

/** A task that has failed for good. */
export interface Failure {
  id: string;
  /** Its name in its workflow, or else its id. */
  name: string;
  recordType: string;
  title: string;
  /** `skipped` is for a handler's dependency that could not run, since a task before it was cancelled or removed. */
  state: "failed" | "skipped";
  kind: FailureKind;
  /** Its last error. */
  message: string;
}

const MOST_CAUSES = 10;

/** By shape, since a processor may use any database through a client of its own. */
function isOfADatabase(error: object): boolean {
  const { name, code } = error as { name?: unknown; code?: unknown };
  return (
    /^(Sqlite|Request|Connection|Transaction|PreparedStatement|MSSQL|Database|QueryFailed|Prisma|Sequelize|Mongo)\w*Error$/.test(
      `${name}`,
    ) ||
    /^(ERR_)?SQLITE_/.test(`${code}`) ||
    ["sqlState", "severity", "lineNumber"].some((field) => field in error)
  );
}

/** A parser's message quotes what it was given, and so does the runtime's own where code has a record in hand. */
function isOfARecord(error: object, phase: string): boolean {
  const ofTheRuntime = ["transform", "handle", "write"].includes(phase) ? [TypeError, RangeError] : [];
  const kinds = [RejectRecord, RecordsAtFault, TaskFault, SyntaxError, ...ofTheRuntime];
  return kinds.some((kind) => error instanceof kind) || "issues" in error;
}

export function kindOf(error: unknown, phase: string): FailureKind {
  if (phase === "timeout" || phase === "crash") return phase;
  const chain: object[] = [];
  try {
    const next = [error];
    for (const each of next) {
      if (typeof each !== "object" || each === null || chain.push(each) > MOST_CAUSES) continue;
      next.push((each as Error).cause, ...(each instanceof AggregateError ? each.errors : []));
    }
    if (chain.some((each) => isOfARecord(each, phase))) return "record";
    if (chain.some(isOfADatabase)) return "database";
    return chain.some((each) => each instanceof SpillwayError) ? "check" : "processor";
  } catch {
    // It refuses to be read, so its message is one of ours.
    return "processor";
  }
}
