import type { Json } from "../basics/json.js";
import type { Database } from "../database/database.js";
import type { Awaitable, Context } from "./context.js";
import type { Lifecycle, Opened } from "./lifecycle.js";

export interface FetchContext<Parameters = unknown, Scope = unknown> extends Context<Parameters, Scope> {
  /** Null for the first page. */
  readonly cursor: string | null;
  /** May differ from call to call, so a cursor must never depend on it. */
  readonly limit: number;
  /** `database` is the page's transaction, and the records must stay as they are read until that ends. */
  readonly lock?: boolean | undefined;
}

export interface Rejection {
  /** The line, for a file. Otherwise the record's place in the source, from 1. */
  position: number;
  record: unknown;
  error: string;
}

/** A source may add fields of its own. They reach the sink, in `context.page.fetched`. */
export interface Page<Item> {
  records: readonly Item[];
  /** Where the next page starts, in at most 64 KB. Null: there are no more pages. */
  nextCursor: string | null;
  /** The next run's `state`. It commits with this page, so it must be safe even if this run never ends. */
  nextState?: Json | undefined;
  /** The line of each record, if the source has lines. */
  positions?: readonly number[];
  /** The fields that identify a record, for an error that speaks of one. */
  key?: readonly string[];
  /** What the source read but could not make into records. */
  rejected?: readonly Rejection[];
}

/** The page that a batch belongs to. */
export interface PageInHand {
  readonly fetched: Page<unknown>;
  /** The fetched record that this one is, or that `transform` made it from. Undefined for any other. */
  originOf(record: unknown): unknown;
  /** What a rejection of this record would have as its `position`. That of the page's first, for any other. */
  positionOf(record: unknown): number;
  /** The processor's `transactional`, or true where that is its sink's default. */
  readonly transactional: boolean | undefined;
  /** What the `open` of each gave. */
  readonly source: Opened;
  readonly sink: Opened;
}

export interface WriteContext<Parameters = unknown, Scope = unknown> extends Context<Parameters, Scope> {
  readonly page?: PageInHand | undefined;
  /** The `columns` that the source's `open` gave, unless a transform stands between it and the sink. */
  readonly columns?: readonly string[] | undefined;
  /** Its `types`, likewise. */
  readonly types?: Opened["types"];
}

/** What a source and steps have in common: records that are walked by a cursor. */
export interface Walked<Parameters = unknown, Scope = unknown> {
  /** How many records there are, for progress only. */
  count?(context: Context<Parameters, Scope>): Awaitable<number>;
  /** Ranges that hold every record exactly once. Each runs as its own task, with `context.partition`. */
  split?(
    partitions: number,
    context: Context<Parameters, Scope> & { readonly position?: Json | undefined },
  ): Awaitable<readonly Json[]>;
  /** True only if going on from `cursor` gives no record that came before `checkpoint`. It lets a retry skip ahead. */
  isAtOrPast?(cursor: string, checkpoint: string, context: Context<Parameters, Scope>): Awaitable<boolean>;
  lifecycle?: Lifecycle<Parameters, Scope> | undefined;
  /** Stands for the options that it was made with, so that a migration can tell that they have been edited. */
  digest?: string;
  /** For its task's title. A source gives what it reads, such as a table, and steps what they do. */
  title?: string;
}

export interface Source<Item, Parameters = unknown, Scope = unknown> extends Walked<Parameters, Scope> {
  fetch(context: FetchContext<Parameters, Scope>): Awaitable<Page<Item>>;
  /** The records at these positions in the source's own form, to be mended and read again. `cursor` is the task's. */
  excerpt?(
    positions: readonly number[],
    context: Omit<FetchContext<Parameters, Scope>, "limit">,
  ): AsyncIterable<Uint8Array>;
  /** The records a fetch that suit this source, unless `producerBatchSize` is set. */
  batchSize?: number;
}

export interface Sink<Item, Parameters = unknown, Scope = unknown> {
  /** May resolve to `{ dropped }`: how many of the records it rightly had no use for. */
  write(records: Item[], context: WriteContext<Parameters, Scope>): unknown;
  /** The records a write that suit this sink, unless `consumerBatchSize` is set. */
  batchSize?: number;
  /** Where it writes, if not through `context.database`. */
  database?: Database | undefined;
  lifecycle?: Lifecycle<Parameters, Scope>;
  /** As those of a source. */
  digest?: string;
  title?: string;
}
