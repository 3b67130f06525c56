import type { z } from "zod";
import type { Json } from "../basics/json.js";
import type { Database } from "../database/database.js";
import type { Logger } from "../reporting/logging.js";
import type { Failure } from "./failure.js";
import type { KeptRows } from "./kept-rows.js";
import type { GivenItsParameters, Naming } from "./required-parameters.js";

/** Of a cursor, and of a state or a result as JSON, in characters. */
export const LONGEST_CURSOR = 64 * 1024;
export const MOST_PARTITIONS = 1000;

export type Awaitable<Value> = Value | PromiseLike<Value>;

/** The options of `queue.enqueue`, but for a transaction of the caller's own. */
export interface FollowUpOptions<Input = unknown> {
  parameters?: Input;
  priority?: number | undefined;
  maxAttempts?: number | undefined;
  partitions?: number | undefined;
  idempotencyKey?: string | undefined;
  runAt?: Date | string | undefined;
  dependsOn?: readonly string[] | undefined;
}

/** Entries in the queue's database that outlive every task. Keys compare exactly, and a value holds up to 64 KB. */
export interface Ledger {
  /** The value of each of these keys that has one. */
  read(keys: readonly string[]): Promise<Map<string, Json>>;
  /** Writes the entry unless its key is taken. Of all who add one key, even at once, this is true for exactly one. */
  add(key: string, value: Json): Promise<boolean>;
  set(key: string, value: Json): Promise<void>;
  delete(key: string): Promise<void>;
}

/** What `enqueue` needs of a processor. */
export interface Enqueueable<Input = unknown> {
  readonly recordType: string;
  readonly parameters?: z.ZodType<unknown, Input> | undefined;
}

/** They join the transaction that is open: a `transactional` page's, or that of `database.transaction(fn)`. */
export interface QueueTools {
  /** Enqueues a task in this task's queue, and resolves to its id. */
  readonly enqueue: <Input, Fields extends keyof FollowUpOptions = never>(
    processor: (Enqueueable<Input> & GivenItsParameters<Input, Fields>) | string,
    options?: FollowUpOptions<NoInfer<Input>> & Naming<Fields>,
  ) => Promise<string>;
  /** The ledger of this name, which all processors of the queue share. It is never pruned. */
  readonly ledger: (name: string) => Ledger;
  /** Where ready parts keep what an undo needs, and what they have recorded to apply later. */
  readonly keptRows: () => KeptRows;
}

/** What a task gets from earlier runs and from the tasks that it depends on. */
export interface Inheritance {
  /** Undefined unless the processor is `exclusive`. */
  readonly exclusiveKey: string | undefined;
  /** What earlier runs of this record type and key saved. It is the same in all claims of a task. */
  readonly state: Json | undefined;
  /** The results of its dependencies, by name in a workflow, and otherwise by id. */
  readonly results: Readonly<Record<string, Json>>;
  /** For `onFailure`, and for a task with `when`. */
  readonly failures: readonly Failure[];
}

export interface Context<Parameters = unknown, Scope = unknown> extends QueueTools, Inheritance {
  /** For `run` and `steps`: the next run's `state`, saved with the next checkpoint. A page has `nextState` instead. */
  readonly setState: (value: Json) => void;
  /** Saved with the next checkpoint, for the task's view and its dependents. */
  readonly setResult: (value: Json) => void;
  /** The tick, if a schedule enqueued the task. */
  readonly scheduledFor: Date | undefined;
  readonly taskId: string;
  readonly parameters: Parameters;
  /** Aborts on a timeout, a shutdown, a pause or cancel, or a lost session. Pass it to whatever you await. */
  readonly signal: AbortSignal;
  /** Aborts when the claim should yield. Work that saves its own progress can then throw `RetryLater`. */
  readonly sliceOver: AbortSignal;
  readonly log: Logger;
  /** The queue's database, bound to `signal`. In a `transactional` page it is that page's transaction. */
  readonly database: Database;
  /** What `setup` returned. */
  readonly scope: Scope;
  /** This task's range from `source.split`, or undefined if the task is not a partition. */
  readonly partition: Json | undefined;
  /** Registers clean-up for the end of the claim, however it ends. The last registered runs first. */
  readonly defer: (cleanUp: () => unknown) => void;
}
