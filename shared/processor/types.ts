import type { z } from "zod";
import type { Schedule } from "../settings/schedule.js";
import type { Awaitable, Context } from "./context.js";
import type { Sink, Source } from "./parts.js";
import type { Steps } from "./steps.js";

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
  /** That processor itself, so that `runProcessor` can run this one alone. */
  processor?: Processor | undefined;
  /** Gives what the queue runs in its place, with the same record type. */
  wrap(processor: Processor): Processor;
}

export interface ProcessorOptions {
  /** Up to 256 characters, matched without regard to case. */
  recordType: string;
  /** Raise it when new code must not carry on an old task unseen: a task that has begun then fails until it is retried. */
  version?: number;
  /**
   * A page's writes through `context.database` commit with its checkpoint, so each record lands exactly once. It is the
   * default with a `tableSink` in the queue's database. `false` accepts that a crash repeats a page.
   */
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

type TitleOf<Parameters> = { titleOf(parameters: Parameters): string }["titleOf"];

type FromContext<Made, Parameters, Scope> = Made | ((context: Context<Parameters, Scope>) => Awaitable<Made>);

export interface ProcessorDefinition<Parameters, Input, Scope, Item, Output> extends ProcessorOptions {
  /** Checked at enqueue. The parsed value is stored. */
  parameters?: z.ZodType<Parameters, Input>;
  /** What lists and alerts call a task. By default: its file, its key, or its table and what it does. */
  title?: string | TitleOf<NoInfer<Parameters>> | undefined;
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
