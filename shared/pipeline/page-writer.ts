import { chunks, groupBy, halving } from "../basics/collections.js";
import { unrecoverable } from "../basics/errors.js";
import { yieldToEventLoop } from "../basics/event-loop.js";
import type { Transaction } from "../database/transaction.js";
import type { Page, WriteContext } from "../processor/parts.js";
import { RejectRecord, RejectRecords, TaskFault } from "../processor/signals.js";
import type { Processor } from "../processor/types.js";
import type { Activity } from "./activity.js";
import { allWhileTrue } from "./concurrently.js";
import { Originals } from "./originals.js";
import type { RateLimiter } from "./rate.js";
import type { PageRejections } from "./rejections.js";
import { despitePassingErrors } from "./retry.js";

/** A handler or a sink: a handler is a sink of one record at a time. */
export interface RecordTarget {
  phase: "handle" | "write";
  batchSize: number;
  write(records: unknown[], context: WriteContext): unknown;
}

export interface PageTools {
  processor: Processor;
  destination: RecordTarget;
  rate: RateLimiter;
  activity: Activity;
  /** Whether the first pass takes savepoints too, because rolling back would cost more than this page. */
  isCareful?: boolean;
  /** Writing a record a second time changes nothing more. */
  isRepeatable?: boolean;
}

/** One try at the page. A transactional page has a new transaction for each. */
interface Pass {
  context: WriteContext;
  transaction: Transaction | undefined;
}

interface Transformed {
  records: readonly unknown[];
  /** For each record, the index of the fetched record that it came from. Absent with no transform. */
  origins?: number[];
  dropped: number;
}

/**
 * Transforms and writes one page, and sets its bad records aside.
 *
 * A transactional page must keep nothing of a write that was rejected. The first pass is optimistic, and a rejection
 * rolls all of it back. Later passes remember what is bad and take a savepoint before each transform and each write,
 * so that most further rejections undo only that. Whatever is handed over again is first put back as it was.
 */
export class PageWriter {
  written = 0;
  dropped = 0;
  #transformed: Transformed | undefined;
  #inputs: Originals | undefined;
  #outputs: Originals | undefined;
  #useSavepoints: boolean;
  /** What the sink is being given now, and the index of each record in it. */
  #current: { transformed: Transformed; next: number; indexes?: Map<unknown, number> } | undefined;
  readonly #badInputs = new Set<number>();
  /** By `nameOf`, because a transform that runs again may give more or fewer records before a bad one. */
  readonly #badOutputs = new Set<string>();
  /** Batches that were rejected with no record named, so each half is tried on its own. */
  readonly #suspectBatches = new Set<string>();

  constructor(
    private readonly tools: PageTools,
    private readonly page: Page<unknown>,
    private readonly rejections: PageRejections,
  ) {
    this.#useSavepoints = tools.isCareful ?? false;
  }

  /** False if the transaction must be rolled back and the page given another pass. */
  async pass(pass: Pass): Promise<boolean> {
    const { destination, activity, processor } = this.tools;
    if (this.#transformed) this.#outputs?.restoreAll();
    else this.rewind();
    const transformed = this.#transformed ?? (await this.#transform(pass));
    if (!transformed) return false;
    const mayRepeat = pass.transaction || processor.transientRetry || this.rejections.anyAllowed;
    if (mayRepeat) this.#outputs ??= new Originals(transformed.records);
    // A transform that has not touched the transaction has nothing to redo after a rollback.
    if (!pass.transaction?.begun) this.#transformed = transformed;
    activity.enter(destination.phase, transformed.records.length);
    this.#current = { transformed, next: 0 };
    this.written = 0;
    this.dropped = transformed.dropped;
    const batches = chunks([...transformed.records.keys()], destination.batchSize);
    return allWhileTrue(batches, processor.concurrency ?? 1, (batch) => this.#writeBatch(pass, transformed, batch));
  }

  readonly originOf = (record: unknown): unknown => {
    const index = this.#indexOf(record);
    return index === undefined ? undefined : this.page.records[originAt(this.#current?.transformed, index)];
  };

  readonly positionOf = (record: unknown): number =>
    this.rejections.positionOf(originAt(this.#current?.transformed, this.#indexOf(record)));

  /** Puts the page's records back as they were fetched. */
  rewind(): void {
    this.#outputs?.restoreAll();
    this.#inputs?.restoreAll();
    this.#outputs = undefined;
    this.#transformed = undefined;
  }

  async #transform(pass: Pass): Promise<Transformed | undefined> {
    const { context, transaction } = pass;
    const { processor, activity } = this.tools;
    const inputs = this.page.records;
    if (!processor.transform) return { records: inputs, dropped: 0 };
    activity.enter("transform", inputs.length);
    if (transaction || this.rejections.anyAllowed) this.#inputs ??= new Originals(inputs);
    const results: unknown[] = new Array(inputs.length);
    const transformOne = async (index: number) => {
      if (this.#badInputs.has(index)) return true;
      context.signal.throwIfAborted();
      if (this.#useSavepoints) await transaction?.setSavepoint();
      try {
        const result = processor.transform?.(inputs[index], context);
        results[index] = isThenable(result) ? await result : result;
      } catch (error) {
        if (!(error instanceof RejectRecord) || context.signal.aborted) throw error;
        this.#badInputs.add(index);
        this.#inputs?.restore(index);
        this.rejections.reject(index, inputs[index], error.message);
        return this.#undo(pass);
      }
      if (results[index] === undefined) throw returnedNothing(this.rejections.describe(index));
      activity.done++;
      const pause = yieldToEventLoop();
      if (pause) await pause;
      return true;
    };
    const intact = await allWhileTrue([...inputs.keys()], processor.concurrency ?? 1, transformOne);
    return intact ? flatten(results) : undefined;
  }

  #indexOf(record: unknown): number | undefined {
    const current = this.#current;
    if (!current) return undefined;
    const { records } = current.transformed;
    // A sink mostly asks for each record in turn.
    if (current.next < records.length && records[current.next] === record) return current.next++;
    current.indexes ??= new Map(records.map((each, index) => [each, index]));
    return current.indexes.get(record);
  }

  #writeBatch(pass: Pass, transformed: Transformed, whole: number[]): Promise<boolean> {
    return halving(whole, async (batch) => {
      const name = `${batch[0]}+${batch.length}`;
      for (;;) {
        const indexes = batch.filter(
          (index) => this.#badOutputs.size === 0 || !this.#badOutputs.has(nameOf(transformed, index)),
        );
        if (indexes.length === 0) return true;
        if (this.#suspectBatches.has(name)) return "halve";
        const rejection = await this.#write(pass, transformed, indexes);
        if (!rejection) return true;
        if (!this.#blame(rejection, transformed, indexes, pass)) this.#suspectBatches.add(name);
        if (!(await this.#undo(pass))) return false;
      }
    });
  }

  async #write(
    { context, transaction }: Pass,
    transformed: Transformed,
    indexes: number[],
  ): Promise<RejectRecord | undefined> {
    const { destination, rate, activity, processor } = this.tools;
    // A transactional page has waited for its rate before it began, and is retried as a whole.
    const pause = (transaction ? undefined : rate.admit(indexes.length)) ?? yieldToEventLoop();
    if (pause) await pause;
    context.signal.throwIfAborted();
    if (this.#useSavepoints) await transaction?.setSavepoint();
    const write = async () => {
      try {
        const records = indexes.map((index) => transformed.records[index]);
        return await destination.write(records, context);
      } catch (error) {
        for (const index of indexes) this.#outputs?.restore(index);
        throw error;
      }
    };
    try {
      const retries = !transaction && processor.transientRetry;
      const result = await (retries ? despitePassingErrors(processor, context.signal, write) : write());
      const dropped = destination.phase === "write" ? droppedBy(result, indexes.length) : 0;
      this.dropped += dropped;
      this.written += indexes.length - dropped;
      activity.done += indexes.length;
      return undefined;
    } catch (error) {
      if (error instanceof RejectRecord && !context.signal.aborted) return error;
      const index = error instanceof TaskFault ? this.#indexOf(error.record) : undefined;
      if (index === undefined) throw error;
      const { message, options } = error as TaskFault;
      throw unrecoverable(`${this.rejections.describe(originAt(transformed, index))}: ${message}`, { options });
    }
  }

  /** Sets aside the records that the rejection points to. False if it points to none in particular. */
  #blame(rejection: RejectRecord, transformed: Transformed, indexes: number[], { transaction }: Pass): boolean {
    const named =
      indexes.length === 1
        ? [{ index: indexes[0] as number, reason: rejection.message }]
        : namedBy(rejection, transformed, indexes);
    if (named.length === 0 && !transaction && !this.rejections.anyAllowed && !this.tools.isRepeatable) {
      // Searching would write the good records, only for them to be written again when the task is retried.
      const first = this.rejections.describe(originAt(transformed, indexes[0]));
      throw this.rejections.tooMany(`${first} or one of the next ${indexes.length - 1}`, rejection.message);
    }
    for (const { index, reason } of named) {
      this.#badOutputs.add(nameOf(transformed, index));
      this.rejections.reject(originAt(transformed, index), transformed.records[index], reason);
    }
    return named.length > 0;
  }

  /** Undoes the transform or the write that was rejected. False if only rolling the whole page back can. */
  async #undo({ transaction }: Pass): Promise<boolean> {
    if (!transaction) return true;
    if (this.#useSavepoints) return transaction.rollbackToSavepoint();
    if (transaction.pristine) return true;
    this.#useSavepoints = true;
    return false;
  }
}

export function returnedNothing(where: string): Error {
  return unrecoverable(`${where}: transform returned nothing. Return null to drop a record.`);
}

export function outputsOf(result: unknown): readonly unknown[] {
  if (Array.isArray(result)) return result;
  return result === null ? [] : [result];
}

function isThenable(value: unknown): value is PromiseLike<unknown> {
  return typeof (value as PromiseLike<unknown> | null)?.then === "function";
}

function originAt(transformed: Transformed | undefined, index = 0): number {
  return transformed?.origins?.[index] ?? index;
}

/** A sink that wraps another may have given it records of its own making, and those tell nothing of the batch. */
function namedBy(
  rejection: RejectRecord,
  { records }: Transformed,
  indexes: number[],
): { index: number; reason: string }[] {
  if (!(rejection instanceof RejectRecords)) return [];
  const indexesOf = groupBy(indexes, (index) => records[index]);
  const named = rejection.bad.map(({ record, reason }) => ({ found: indexesOf.get(record) ?? [], reason }));
  if (named.some(({ found }) => found.length !== 1)) return [];
  return [...new Map(named.map(({ found, reason }) => [found[0] as number, reason]))].map(([index, reason]) => ({
    index,
    reason,
  }));
}

/** The fetched record that an output came from, and its place among that record's outputs. */
function nameOf(transformed: Transformed, index: number): string {
  const origin = originAt(transformed, index);
  let first = index;
  while (transformed.origins?.[first - 1] === origin) first--;
  return `${origin}.${index - first}`;
}

function droppedBy(result: unknown, records: number): number {
  const dropped = (result as { dropped?: unknown } | null)?.dropped;
  return Number.isInteger(dropped) ? Math.max(0, Math.min(records, dropped as number)) : 0;
}

/** A hole in `results` is a record that was rejected. */
function flatten(results: unknown[]): Transformed {
  const flat = { records: [] as unknown[], origins: [] as number[], dropped: 0 };
  results.forEach((result, origin) => {
    const outputs = outputsOf(result);
    if (outputs.length === 0) flat.dropped++;
    for (const record of outputs) {
      flat.records.push(record);
      flat.origins.push(origin);
    }
  });
  return flat;
}
