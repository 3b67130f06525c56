import type { Json } from "../basics/json.js";
import type { Database } from "../database/database.js";
import type { Awaitable, Context } from "./context.js";
import type { MaxChanged } from "./max-changed.js";
import type { Page, Rejection, Sink } from "./parts.js";
import type { TableChange } from "./steps.js";

/** Named facts in words, such as `{ table: "dbo.orders", key: "id" }`. */
export type Facts = Readonly<Record<string, string>>;

export interface LifecycleContext<Parameters = unknown, Scope = unknown> extends Context<Parameters, Scope> {
  /** What this source or sink last saved. Undefined at the beginning of a task. */
  readonly position: Json | undefined;
}

/** Where a source's records go. */
export interface Destination {
  identity: Facts | undefined;
  database: Database;
  /** As the sink gave it, unless a transform stands in between. */
  fateOf?: Opened["fateOf"];
  appends?: Opened["appends"];
  /** The sink writes nothing until the source has ended. */
  holdsBack?: boolean | undefined;
}

export interface OpenContext<Parameters = unknown, Scope = unknown> extends LifecycleContext<Parameters, Scope> {
  /** A sink is told what the processor says, and a source what holds once the sink has had its say. */
  readonly transactional: boolean;
  /** How many batches of a page may be written at once. */
  readonly concurrency: number;
  /** For a source: where its records go. A sink is opened first. Undefined if they go to `handle`. */
  readonly destination?: Destination | undefined;
  /** Where the first step of this claim will start. Null at the beginning, and after the end. */
  readonly cursor: string | null;
  /** The source's last page has its checkpoint. */
  readonly hasEnded: boolean;
  /** An operator has retried the task with `repeatWrites`, and it has had no checkpoint since. */
  readonly mayRepeatWrites: boolean;
  /** What `open` gave as `kept` when the task began. */
  readonly kept: Json | undefined;
  /**
   * For getting back to the cursor: its time counts toward neither the slice nor the timeout. If it needs more than a
   * whole drain, the task fails with `tooLong`.
   */
  offTheClock(work: (signal: AbortSignal) => Promise<unknown>, tooLong: string): Promise<void>;
}

export interface FinishContext<Parameters = unknown, Scope = unknown> extends LifecycleContext<Parameters, Scope> {
  /** The `columns` that the source gave, unless a transform stands between it and the sink. */
  readonly columns?: readonly string[] | undefined;
  readonly types?: Opened["types"];
}

export interface FlushContext<Parameters = unknown, Scope = unknown> extends LifecycleContext<Parameters, Scope> {
  /** The checkpoint cannot be put off: the step is transactional, or it is the claim's last. */
  readonly required: boolean;
  /** No record follows. */
  readonly last: boolean;
  /** The latest page that has been written, and those of its records that were set aside. */
  readonly page?: { fetched: Page<unknown>; rejected: readonly Rejection[] } | undefined;
}

export interface SurveyContext<Parameters = unknown, Scope = unknown> extends LifecycleContext<Parameters, Scope> {
  readonly partitions: number;
}

export interface Surveyed {
  /** For the next call, in this claim or a later one. The last goes to `split`, as `context.position`. */
  position?: Json | undefined;
  done: boolean;
}

/** How a task's summary speaks of its counts. */
export interface CountWords {
  /** For `completedCount` and `droppedCount`, such as "deleted" and "kept". */
  completed?: string | undefined;
  dropped?: string | undefined;
  /** A heading for its rejected records, such as "Differences". */
  listed?: string | undefined;
  /** A sentence for a task that has completed with nothing to count. */
  nothing?: string | undefined;
}

export interface Opened {
  /** What the cursor or the position depends on. If a source's changes, a task that has begun cannot go on. */
  identity?: Facts | undefined;
  /** All else that decides what is read or written. A change stops a task, until it is retried with `acceptChange`. */
  options?: Facts | undefined;
  /** What may change while a task runs. The log says when it has. */
  notes?: Facts | undefined;
  /** A change that it has found by itself, in words. It stops a task as one of `options` does. */
  changed?: string | undefined;
  /** For all of the task's later claims, and for its partitions, as `context.kept`. */
  kept?: Json | undefined;
  /** Saved with the next checkpoint. */
  position?: Json | undefined;
  /** Why the saved position is of no use any more. The task begins again, unless that would repeat other writes. */
  startOver?: string | undefined;
  words?: CountWords | undefined;

  /** For a source: fetch each page with `lock`, and never ahead. "if-written": once a page may have written to it. */
  lock?: boolean | "if-written" | undefined;
  /** For a source: no step may have more records than this, whatever the settings say. */
  mostRecords?: number | undefined;
  /** For a source: the fields of its records, in order. A sink learns them even if there is no record. */
  columns?: readonly string[] | undefined;
  /** For a source: the SQL Server type of each field whose type it knows, such as `decimal(9, 2)`. */
  types?: Readonly<Record<string, string>> | undefined;
  /** For a source: it may give a record that this run or an earlier one has given. */
  repeatsRecords?: boolean | undefined;
  /** For a source: in its text, a dot may group thousands. */
  mayGroupByDots?: boolean | undefined;

  /** For a sink: what it does with a field of this name. Undefined means that the field would be an error. */
  fateOf?: ((field: string) => "stored" | "ignored" | undefined) | undefined;
  /** For a sink: it adds every record as a new one, though it may have had the same before. */
  appends?: boolean | undefined;
  /** For a sink: a sentence for the summary of a preview. */
  remark?: string | undefined;
  /**
   * For a sink whose `write` only stores records for later: gives them all back once the source has ended. They are
   * written in one transaction, which its time limit does not apply to. It is called anew if that rolls back.
   */
  publish?: ((context: LifecycleContext) => AsyncGenerator<HeldBatch, Pick<Flushed, "position">>) | undefined;
  /** For a sink: pages are transactional, unless the processor says otherwise or has `concurrency`. */
  transactional?: boolean | undefined;
  /** For a sink or steps: doing records again changes nothing more. "from-start": only if the task begins again. */
  repeatable?: boolean | "from-start" | undefined;
  /** For a sink or steps: what it changes is kept in `keptRows`, so that the task can be undone. */
  keepsUndo?: boolean | undefined;

  /** For steps: the change that their `completedCount` counts. The task's result then has `tables`. */
  counts?: Omit<TableChange, "rows"> | undefined;
  /** For steps: the most of those rows that the task may change, unless an operator has tuned it. */
  maxChanged?: MaxChanged | undefined;
}

/** Records that a sink has held back, with the place of each in its source, and how to write any of them. */
export interface HeldBatch extends Pick<Sink<unknown>, "write"> {
  records: readonly unknown[];
  positions: readonly number[];
}

export interface Flushed {
  /** Saved with this checkpoint. */
  position?: Json | undefined;
  /** Puts the checkpoint off, because what was written is not yet safe. Not allowed when it is `required`. */
  later?: boolean | undefined;
}

export interface Finished {
  /** There is more to do: `position` is saved, and `finish` is called again, in this claim or a later one. */
  again?: boolean | undefined;
  position?: Json | undefined;
  /** As in `Opened`. */
  startOver?: string | undefined;
}

// biome-ignore lint/suspicious/noConfusingVoidType: a hook with nothing to say returns nothing
type OrNothing<Value> = Awaitable<Value | void>;

/** The hooks of a source, a sink or steps. */
export interface Lifecycle<Parameters = unknown, Scope = unknown> {
  /** Once in each claim, before anything else is asked of it. */
  open?(context: OpenContext<Parameters, Scope>): OrNothing<Opened>;
  /** For a sink: as `open`, where nothing will be written, as in a preview. It must change nothing. */
  inspect?(context: OpenContext<Parameters, Scope>): OrNothing<Opened>;
  /** For a source that is too large to divide in one claim: before `split`, again and again until it is done. */
  survey?(context: SurveyContext<Parameters, Scope>): Awaitable<Surveyed>;
  /** Before each checkpoint, and inside the step's transaction if it has one. */
  flush?(context: FlushContext<Parameters, Scope>): OrNothing<Flushed>;
  /** After the last checkpoint, before the task completes. It runs again after a crash. It may give `Finished`. */
  finish?(context: FinishContext<Parameters, Scope>): unknown;
}
