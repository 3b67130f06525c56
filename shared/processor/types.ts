import type { z } from "zod";
import type { Json } from "../basics/json.js";
import type { Database } from "../database/database.js";
import type { Logger } from "../reporting/logging.js";
import type { Schedule } from "../settings/schedule.js";
import type { Lifecycle } from "./lifecycle.js";
import type { GivenItsParameters, Naming } from "./required-parameters.js";
import type { Steps } from "./steps.js";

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

/** Both join the transaction that is open: a `transactional` page's, or that of `database.transaction(fn)`. */
export interface QueueTools {
  /** Enqueues a task in this task's queue, and resolves to its id. */
  readonly enqueue: <Input, Fields extends keyof FollowUpOptions = never>(
    processor: (Processor<Input> & GivenItsParameters<Input, Fields>) | string,
    options?: FollowUpOptions<NoInfer<Input>> & Naming<Fields>,
  ) => Promise<string>;
  /** The ledger of this name, which all processors of the queue share. It is never pruned. */
  readonly ledger: (name: string) => Ledger;
}

/** A dependency that failed or was skipped. */
export interface Failure {
  id: string;
  name: string;
  state: "failed" | "skipped";
  /** Its last error, or that of the task that it was skipped for. */
  message: string;
}

/** What a task gets from earlier runs and from the tasks that it depends on. */
export interface Inheritance {
  /** Undefined unless the processor is `exclusive`. */
  readonly exclusiveKey: string | undefined;
  /** What earlier runs of this record type and key saved. It is the same in all claims of a task. */
  readonly state: Json | undefined;
  /** The results of its dependencies, by name in a workflow, and otherwise by id. */
  readonly results: Readonly<Record<string, Json>>;
  /** For a task with `when`. */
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

export interface FetchContext<Parameters = unknown, Scope = unknown> extends Context<Parameters, Scope> {
  /** Null for the first page. */
  readonly cursor: string | null;
  /** May differ from call to call, so a cursor must never depend on it. */
  readonly limit: number;
}

export interface WriteContext<Parameters = unknown, Scope = unknown> extends Context<Parameters, Scope> {
  /** Set when the page came from a text file with no types of its own. */
  readonly textFormat?: TextFormat | undefined;
  /** The `columns` that the source's `open` gave, unless a transform stands between it and the sink. */
  readonly columns?: readonly string[] | undefined;
}

/** How dates and numbers are spelt in text. */
export interface TextFormat {
  /** Settles 03/04/2026. */
  dateOrder?: "dmy" | "mdy" | undefined;
  /** Settles 1,234. */
  decimalSeparator?: "." | "," | undefined;
  /** A Unicode date pattern, such as `dd.MM.yy`. */
  dateFormat?: string | undefined;
  /** NULL arrives as null, so empty text is empty text. */
  marksNull?: boolean | undefined;
  /** What the whole file shows of a field, where the above do not say. */
  shownIn?: ((field: string) => Shown) | undefined;
}

export interface Shown {
  dateOrder?: "dmy" | "mdy" | "both" | undefined;
  decimalSeparator?: "." | "," | "both" | undefined;
  /** The one sign that its amounts have. */
  currency?: string | undefined;
}

export interface Rejection {
  /** The line, for a file. Otherwise the record's place in the source, from 1. */
  position: number;
  record: unknown;
  error: string;
}

export interface Page<Item> {
  records: readonly Item[];
  /** Where the next page starts, in at most 64 KB. Null: there are no more pages. */
  nextCursor: string | null;
  /** The next run's `state`. It commits with this page, so it must be safe even if this run never ends. */
  nextState?: Json | undefined;
  /** The line of each record, if the source has lines. */
  positions?: readonly number[];
  /** What the source read but could not make into records. */
  rejected?: readonly Rejection[];
  textFormat?: TextFormat;
}

export interface Source<Item, Parameters = unknown, Scope = unknown> {
  fetch(context: FetchContext<Parameters, Scope>): Awaitable<Page<Item>>;
  /** How many records there are, for progress only. */
  count?(context: Context<Parameters, Scope>): Awaitable<number>;
  /** Ranges that hold every record exactly once. Each runs as its own task, with `context.partition`. */
  split?(
    partitions: number,
    context: Context<Parameters, Scope> & { readonly position?: Json | undefined },
  ): Awaitable<readonly Json[]>;
  /** The records at these positions in the source's own form, to be mended and read again. `cursor` is the task's. */
  excerpt?(
    positions: readonly number[],
    context: Omit<FetchContext<Parameters, Scope>, "limit">,
  ): AsyncIterable<Uint8Array>;
  /** The records a fetch that suit this source, unless `producerBatchSize` is set. */
  batchSize?: number;
  lifecycle?: Lifecycle<Parameters, Scope>;
}

export interface Sink<Item, Parameters = unknown, Scope = unknown> {
  /** May resolve to `{ dropped }`: how many of the records it rightly had no use for. */
  write(records: Item[], context: WriteContext<Parameters, Scope>): unknown;
  /** The records a write that suit this sink, unless `consumerBatchSize` is set. */
  batchSize?: number;
  /** Where it writes, if not through `context.database`. */
  database?: Database | undefined;
  lifecycle?: Lifecycle<Parameters, Scope>;
}

export interface TransientRetry {
  times: number;
  delayMilliseconds: number;
  when?: (error: unknown) => boolean;
}

export interface Pool {
  name: string;
  limit: number;
}

export interface Wrapping {
  /** The other processor, which the queue must have too. */
  recordType: string;
  /** Gives what the queue runs in its place, with the same record type. */
  wrap(processor: Processor): Processor;
}

export interface ProcessorOptions {
  /** Up to 256 characters, matched without regard to case. */
  recordType: string;
  /** Raise it when new code must not carry on an old task unseen: a task that has begun then fails until it is retried. */
  version?: number;
  /** A page's writes through `context.database` commit with its checkpoint, so each record lands exactly once. */
  transactional?: boolean;
  /** Records of a page handled at once. 1, the default, keeps their order. */
  concurrency?: number;
  /** Retries a failed fetch or write at once, without using an attempt. */
  transientRetry?: TransientRetry;
  /** For tasks that run for days: each checkpoint clears `attempts`. */
  resetAttemptsOnProgress?: boolean;
  /** How many bad records one task may set aside. 0 by default. */
  maxRejected?: number;
  /** At most `limit` claims of this name run at once, across all instances. */
  pool?: Pool;
  maxRecordsPerSecond?: number | undefined;
  /** Enqueues one task at each tick. */
  schedule?: Schedule;
  /** For a processor that enqueues another, and must add to what that one does. */
  wraps?: Wrapping;
  queueSize?: number;
  producerBatchSize?: number;
  consumerBatchSize?: number;
  maxAttempts?: number;
  maxCrashes?: number;
  retryDelayMilliseconds?: number;
  dispatcherTimeoutMilliseconds?: number;
  sliceMilliseconds?: number;
}

/** Declared as a method, so that a processor with typed parameters is still a `Processor`. */
type KeyOf<Parameters> = { keyOf(parameters: Parameters): string | number }["keyOf"];

type FromContext<Made, Parameters, Scope> = Made | ((context: Context<Parameters, Scope>) => Awaitable<Made>);

export interface ProcessorDefinition<Parameters, Input, Scope, Item, Output> extends ProcessorOptions {
  /** Checked at enqueue. The parsed value is stored. */
  parameters?: z.ZodType<Parameters, Input>;
  /** Tasks of one key run one after another, each whole. `true` is one key for the record type. */
  exclusive?: boolean | KeyOf<NoInfer<Parameters>>;
  /** Asked first in each claim, until the task has a checkpoint. On false the task completes, and nothing else runs. */
  needed?(context: Context<NoInfer<Parameters>, undefined>): Awaitable<boolean>;
  /** Runs once for each claim. Its result is `context.scope`. */
  setup?(context: Context<NoInfer<Parameters>, undefined>): Awaitable<Scope>;
  /** Asked before each step. Text holds the task back, which is no failure, and is shown as its reason. */
  throttle?(context: Context<NoInfer<Parameters>, NoInfer<Scope>>): Awaitable<string | undefined>;
  source?: FromContext<Source<Item, NoInfer<Parameters>, NoInfer<Scope>>, NoInfer<Parameters>, NoInfer<Scope>>;
  /** Returns a record, an array of records, or null to drop it. */
  transform?(
    record: NoInfer<Item>,
    context: Context<NoInfer<Parameters>, NoInfer<Scope>>,
  ): Awaitable<Output | readonly Output[] | null>;
  handle?(record: NoInfer<Output>, context: Context<NoInfer<Parameters>, NoInfer<Scope>>): unknown;
  sink?: FromContext<Sink<NoInfer<Output>, NoInfer<Parameters>, NoInfer<Scope>>, NoInfer<Parameters>, NoInfer<Scope>>;
  /** Instead of a source and a handler, for a step with no records. */
  run?(context: Context<NoInfer<Parameters>, NoInfer<Scope>>): unknown;
  /** Instead of a source and a handler, for work inside the server, such as `updateRows`. */
  steps?: FromContext<Steps, NoInfer<Parameters>, NoInfer<Scope>>;
}

type Kind = "source" | "run" | "steps";
type OnlyOne<Given, Each = Given> = Each extends unknown ? ([Given] extends [Each] ? true : false) : never;

/**
 * Refuses a definition unless its `Fields` have exactly one of `source`, `run` and `steps`. A value whose type names
 * all three, such as a spread `Processor`, is left to the check at run time.
 */
export type OneKindOfWork<Fields> = Kind extends Fields
  ? unknown
  : true extends OnlyOne<Fields & Kind>
    ? "source" extends Fields
      ? unknown
      : { transform?: undefined; handle?: undefined; sink?: undefined }
    : { error: "A processor has exactly one of source, run and steps" };

/** The code for one record type. `Input` is what `enqueue` takes as its parameters. */
export type Processor<Input = unknown> = Readonly<ProcessorDefinition<unknown, Input, unknown, unknown, unknown>>;
