import type { Values } from "../database/driver.js";
import type { Context } from "./context.js";
import type { LifecycleContext } from "./lifecycle.js";
import type { FetchContext, Rejection, Walked } from "./parts.js";

/** `context.database` is the step's transaction, if it has one, and `limit` is the most rows that it may walk. */
export interface StepContext extends FetchContext, LifecycleContext {
  /** The processor's, or what an operator has tuned it to. */
  readonly maxRejected: number;
}

/** What is done to how many rows of one table. For `archive`, the table is the archive. */
export type TableChange = {
  table: string;
  action: "update" | "delete" | "insert" | "archive";
  rows: number;
};

/** `exact` is false for an estimate. */
export type CountedChange = TableChange & { exact: boolean };

/** What all of a task's steps would come to. */
export interface Forecast {
  /** The change that `completedCount` counts comes first. */
  tables: CountedChange[];
  /** The table that is walked, and about how many rows it has. */
  walked?: { table: string; rows: number } | undefined;
  /** An error that would end the task, and that no step alone would show. */
  wouldFail?: string | undefined;
  /** About how much an undo would keep, if there is to be one. */
  undoBytes?: number | undefined;
  /** Sentences for the summary. */
  notes?: string[] | undefined;
}

export interface StepTaken {
  /** Null after the last step. */
  nextCursor: string | null;
  /** The rows walked, and the rows changed. */
  readCount: number;
  completedCount: number;
  /** What it has changed beside the rows of `completedCount`. */
  alsoChanged?: readonly TableChange[] | undefined;
  /** The step's one row, which could not be changed. */
  rejected?: Omit<Rejection, "position"> | undefined;
  /** Stored as rejected records, but not held to `maxRejected`: the steps judge them themselves, when they choose. */
  findings?: readonly Omit<Rejection, "position">[] | undefined;
  /** The whole task's counts so far, by their words, such as `{ missing: 3 }`. Its summary shows only these. */
  totals?: Readonly<Record<string, number>> | undefined;
  /** How many findings the task has so far left out, as too many to list. */
  unlisted?: number | undefined;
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
  /** The same steps for a migration: they keep an undo unless they cannot, or it would be very large. */
  withUndo?: (() => Steps) | undefined;
  step(context: StepContext): Promise<StepTaken | StepToTake | StepTooLarge>;
  /** Counts for about this long, and estimates the rest. It may write only to temporary tables, and has no transaction. */
  forecast?(context: Omit<StepContext, "cursor" | "limit">, milliseconds: number): Promise<Forecast | undefined>;
  /** The rows of the table that is walked, for a `maxChanged` that is a share of them. */
  countTable?(context: Context): Promise<number>;
  /** As `step`, and tells up to `wanted` of its changes. The caller rolls it back. Undefined if it cannot tell. */
  preview?(
    context: StepContext,
    wanted: number,
  ): Promise<(StepTaken & { changes: Change[] }) | StepTooLarge | undefined>;
}
