import { chunks } from "../basics/collections.js";
import { unrecoverable } from "../basics/errors.js";
import type { Transaction } from "../database/transaction.js";
import { AmbiguousValue, RejectRecord, RejectRecords } from "../processor/signals.js";
import type { Page, Processor, WriteContext } from "../processor/types.js";
import { allWhileTrue } from "./concurrently.js";
import { Originals } from "./originals.js";
import type { Pacer } from "./pacer.js";
import type { PageRejections } from "./rejections.js";
import { withRetries } from "./retry.js";
import type { Activity } from "./step.js";

/** A handler or a sink: a handler is a sink of one record at a time. */
export interface RecordTarget {
  phase: "handle" | "write";
  batchSize: number;
  write(records: unknown[], context: WriteContext): unknown;
}

export interface PageTools {
  processor: Processor;
  destination: RecordTarget;
  pacer: Pacer;
  activity: Activity;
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
  #useSavepoints = false;
  readonly #badInputs = new Set<number>();
  /** By `nameOf`, because a transform that runs again may give more or fewer records before a bad one. */
  readonly #badOutputs = new Set<string>();
  /** Batches that were rejected with no record named, so each half is tried on its own. */
  readonly #suspectBatches = new Set<string>();

  constructor(
    private readonly tools: PageTools,
    private readonly page: Page<unknown>,
    private readonly rejections: PageRejections,
  ) {}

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
    this.written = 0;
    this.dropped = transformed.dropped;
    const batches = chunks([...transformed.records.keys()], destination.batchSize);
    return allWhileTrue(batches, processor.concurrency ?? 1, (batch) => this.#writeBatch(pass, transformed, batch));
  }

  /** Puts the page's records back as they were fetched. */
  rewind(): void {
    this.#outputs?.restoreAll();
    this.#inputs?.restoreAll();
    this.#outputs = undefined;
    this.#transformed = undefined;
  }

  async #transform(pass: Pass): Promise<Transformed | undefined> {
    const { context, transaction } = pass;
    const { processor, activity, pacer } = this.tools;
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
      const pause = pacer.breathe();
      if (pause) await pause;
      return true;
    };
    const intact = await allWhileTrue([...inputs.keys()], processor.concurrency ?? 1, transformOne);
    return intact ? flatten(results) : undefined;
  }

  async #writeBatch(pass: Pass, transformed: Transformed, batch: number[]): Promise<boolean> {
    const indexes =
      this.#badOutputs.size === 0 ? batch : batch.filter((index) => !this.#badOutputs.has(nameOf(transformed, index)));
    if (indexes.length === 0) return true;
    const name = `${batch[0]}+${batch.length}`;
    if (!this.#suspectBatches.has(name)) {
      const rejection = await this.#write(pass, transformed, indexes);
      if (!rejection) return true;
      if (!this.#blame(rejection, transformed, indexes, pass)) this.#suspectBatches.add(name);
      return (await this.#undo(pass)) && this.#writeBatch(pass, transformed, batch);
    }
    const halves = chunks(batch, Math.ceil(batch.length / 2));
    return allWhileTrue(halves, 1, (half) => this.#writeBatch(pass, transformed, half));
  }

  async #write(
    { context, transaction }: Pass,
    transformed: Transformed,
    indexes: number[],
  ): Promise<RejectRecord | undefined> {
    const { destination, pacer, activity, processor } = this.tools;
    // A transactional page has waited for its rate before it began, and is retried as a whole.
    const pause = (transaction ? undefined : pacer.admit(indexes.length)) ?? pacer.breathe();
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
      const retry = transaction ? undefined : processor.transientRetry;
      const result = await (retry ? withRetries(retry, context.signal, write) : write());
      const dropped = destination.phase === "write" ? droppedBy(result, indexes.length) : 0;
      this.dropped += dropped;
      this.written += indexes.length - dropped;
      activity.done += indexes.length;
      return undefined;
    } catch (error) {
      if (error instanceof RejectRecord && !context.signal.aborted) return error;
      if (!(error instanceof AmbiguousValue)) throw error;
      throw unrecoverable(`${this.rejections.describe(originOf(transformed, indexes[error.index]))}: ${error.message}`);
    }
  }

  /** Sets aside the records that the rejection points to. False if it points to none in particular. */
  #blame(rejection: RejectRecord, transformed: Transformed, indexes: number[], { transaction }: Pass): boolean {
    const named = rejection instanceof RejectRecords ? [...rejection.reasons] : [];
    if (indexes.length === 1 && named.length === 0) named.push([0, rejection.message]);
    if (named.length === 0 && !transaction && !this.rejections.anyAllowed) {
      // Searching would write the good records, only for them to be written again when the task is retried.
      const first = this.rejections.describe(originOf(transformed, indexes[0]));
      throw this.rejections.tooMany(`${first} or one of the next ${indexes.length - 1}`, rejection.message);
    }
    for (const [place, reason] of named) {
      const index = indexes[place] as number;
      this.#badOutputs.add(nameOf(transformed, index));
      this.rejections.reject(originOf(transformed, index), transformed.records[index], reason);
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

function originOf({ origins }: Transformed, index = 0): number {
  return origins?.[index] ?? index;
}

/** The fetched record that an output came from, and its place among that record's outputs. */
function nameOf(transformed: Transformed, index: number): string {
  const origin = originOf(transformed, index);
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
