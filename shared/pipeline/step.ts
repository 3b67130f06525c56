import type { Transaction } from "../database/transaction.js";
import type { Context } from "../processor/context.js";
import type { FlushContext, OpenContext } from "../processor/lifecycle.js";
import type { Rejection } from "../processor/parts.js";
import type { Registration } from "../processor/registry.js";
import type { Statement, StepToTake } from "../processor/steps.js";
import type { Positions } from "../store/bookkeeping.js";
import type { Checkpoint, Progress } from "../store/claimed-task.js";
import type { StoredTask } from "../store/task.js";
import type { Activity } from "./activity.js";
import type { Place, UnsavedProgress } from "./progress.js";
import type { RateLimiter } from "./rate.js";
import type { StepSize } from "./step-size.js";

export type StepResult =
  /** `statement` is still to run, with the checkpoint. `positions` replace those that the work's `flush` would give. */
  | { kind: "done"; progress: Progress; statement?: StepToTake; positions?: Positions }
  /** Roll back, and run the same step again. It has learnt something, such as which record is bad. */
  | { kind: "again" }
  /** Roll back, and take a step of at most this many records instead. */
  | { kind: "smaller"; limit: number }
  /** Roll back, and go on to the claim's next work. */
  | { kind: "ended" };

/** What commits with one checkpoint: a page of records, a key range, a `run`, or a stretch of surveying or finishing. */
export interface Step {
  /** How many records it has, or may have at most. */
  readonly records: number;
  /** The time that went into making it ready, before the loop got it. */
  readonly fetchMilliseconds?: number;
  run(context: Context, transaction: Transaction | undefined): Promise<StepResult>;
}

/** A run of steps of one kind. It ends with the source's last step, or when a step says so. */
export interface Work {
  /** Each step runs in a transaction, which its checkpoint commits. */
  readonly transactional: boolean;
  /** Its steps lock rows that an application may be using, so they are short, and give way to it. */
  readonly holdsLocks?: boolean;
  /** Only steps with records have a size, and only they are throttled. */
  readonly size?: StepSize;
  /** The step that follows `place`, or undefined if `giveUp` aborts first. No transaction is open. */
  next(place: Place, giveUp: AbortSignal | undefined): Promise<Step | undefined>;
  /** Before each checkpoint: the positions to save, or undefined to put it off. */
  flush?(context: Omit<FlushContext, "position">): Promise<Positions | undefined>;
  /** Stops whatever it has started ahead of the loop, and waits for that to end. */
  close?(): Promise<void>;
}

/** What steps need from the session that holds their task. */
export interface ClaimSession {
  readonly activity: Activity;
  /** Aborts when the claim should stop at its next checkpoint. */
  readonly sliceOver: AbortSignal;
  /** Whether to leave a step's statement to `checkpoint`. */
  readonly takesStatements: boolean;
  /** No clean-up has been registered, and completion has no condition. */
  readonly endsWithItsSteps: boolean;
  /** The claim's time so far, in milliseconds, as its timeout counts it. */
  elapsed(): number;
  offTheClock: OpenContext["offTheClock"];
  /** The context, with its signal and its database bound to `signal`. */
  narrow(context: Context, signal: AbortSignal): Context;
  /** Takes this much of the tuned rate's time, and gives 0. Or gives how long to wait before asking again. */
  takePace(milliseconds: number): Promise<number>;
  /** For the rest of the claim, its transactions lose every deadlock and wait only briefly for a lock. */
  giveWay(): Promise<void>;
  /** The context, with its requests on the claim's own session, where temporary tables last, and in no transaction. */
  onSession(context: Context): Context;
  /** For a partition: what the others have changed. They take turns at this, until `transaction` ends. */
  changedByOthers(transaction: Transaction | undefined): Promise<number>;
  readPartitions(): Promise<StoredTask[]>;
  readRejections(after: number, limit: number): Promise<{ place: number; rejection: Rejection }[]>;
  saveTitle(title: string): Promise<void>;
  /** Puts it on record that the task keeps an undo. Throws if that undo has begun. */
  keepUndo(): Promise<void>;
  dropUndo(): Promise<void>;
  /** Runs `work` in a new transaction. Whatever is not checkpointed rolls back. */
  inTransaction<Result>(
    context: Context,
    work: (context: Context, transaction: Transaction) => Promise<Result>,
  ): Promise<Result>;
  /** Commits `transaction` with it. Throws if the claim cannot go on. With a statement, it gives that one's counts. */
  checkpoint(
    checkpoint: Checkpoint,
    transaction: Transaction | undefined,
    statement?: Statement,
  ): Promise<Pick<Progress, "readCount" | "completedCount"> | undefined>;
}

/** What one claim's steps have in common. */
export interface StepEnvironment {
  /** With the tuning applied. */
  registration: Registration;
  /** As it was claimed. */
  task: StoredTask;
  context: Context;
  session: ClaimSession;
  rate: RateLimiter;
  unsaved: UnsavedProgress;
}
