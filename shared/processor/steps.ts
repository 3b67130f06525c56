import type { Values } from "../database/driver.js";
import type { LifecycleContext } from "./lifecycle.js";
import type { FetchContext, Rejection, Walked } from "./parts.js";

/** `context.database` is the step's transaction, if it has one, and `limit` is the most rows that it may walk. */
export interface StepContext extends FetchContext, LifecycleContext {
  /** The processor's, or what an operator has tuned it to. */
  readonly maxRejected: number;
}

export interface StepTaken {
  /** Null after the last step. */
  nextCursor: string | null;
  /** The rows walked, and the rows changed. */
  readCount: number;
  completedCount: number;
  /** The step's one row, which could not be changed. */
  rejected?: Omit<Rejection, "position"> | undefined;
  /** Stored as rejected records, but not held to `maxRejected`: the steps judge them themselves, when they choose. */
  findings?: readonly Omit<Rejection, "position">[] | undefined;
}

/** The step must roll back, and run again with this limit. */
export interface StepTooLarge {
  retryWith: number;
}

/** One statement that changes rows. */
export interface Statement {
  sql: string;
  /** No name may start with `spillway_claim`. */
  values: Values;
  /** For a server: settings to make before it, and to take back after it, whether or not it fails. */
  around?: { before: string; after: string } | undefined;
  /** The rows walked, if the number of rows changed is not `readCount`. `removes`: those changed are gone by then. */
  recount?: { sql: string; removes: boolean } | undefined;
}

/** A step that is one statement, which is left to the caller so that a server gets it and its checkpoint in one request. */
export interface StepToTake extends Pick<StepTaken, "nextCursor" | "readCount"> {
  statement: Statement;
  /** Is told what the statement came to. */
  done(counts: Pick<StepTaken, "readCount" | "completedCount">): void;
  /** Is told why it failed. It throws, unless smaller steps can find a row that is at fault. */
  failed(error: unknown): StepTooLarge;
}

/** A record as it is, and as it would be. `after` is null for one that would be deleted or dropped. */
export interface Change {
  before: unknown;
  after: unknown;
}

/** Work that the server does by itself, a step at a time. `updateRows` and its siblings make one. */
export interface Steps extends Walked {
  /** With false, a step has no transaction and holds no lock. It is repeated after a crash, so that must be safe. */
  transactional?: boolean | undefined;
  step(context: StepContext): Promise<StepTaken | StepToTake | StepTooLarge>;
  /** As `step`, and tells up to `wanted` of its changes. The caller rolls it back. Undefined if it cannot tell. */
  preview?(
    context: StepContext,
    wanted: number,
  ): Promise<(StepTaken & { changes: Change[] }) | StepTooLarge | undefined>;
}
