import { unrecoverable } from "../basics/errors.js";
import type { Json } from "../basics/json.js";
import { keptJson } from "../basics/json.js";
import type { NotedWrite } from "../database/database.js";
import type { Processor } from "../processor/types.js";
import type { Bookkeeping, Positions } from "../store/bookkeeping.js";
import type { Checkpoint, Progress } from "../store/claimed-task.js";
import type { Counted } from "../store/counted.js";
import type { Outputs } from "../store/statements/claim.js";
import { newAmong } from "../store/statements/rejections.js";
import type { StoredTask } from "../store/task.js";
import type { Writes } from "../store/writes.js";
import { worseOf } from "../store/writes.js";
import type { Phase } from "./activity.js";
import { EarlierRejections } from "./earlier-rejections.js";
import type { Plan } from "./plan.js";

/** Where a task stands between two steps. */
export type Place = Pick<StoredTask, "cursor" | "sourceExhausted" | "readCount" | "completedCount" | "rejectedCount">;

/**
 * All that one claim has done and not yet saved: steps whose checkpoint was put off or is left to the completion, the
 * state, the result, and what has been written. Every checkpoint is built here, and every end of a claim asks here.
 */
export class UnsavedProgress {
  /** After the last step that was taken, saved or not. */
  place: Place;
  positions: Positions;
  /** For the next checkpoint, and as the task's row has it. */
  bookkeeping: Bookkeeping;
  savedBookkeeping: Bookkeeping;
  /** A step's transaction has written something that the source may read. */
  mayHaveWrittenSource = false;
  readonly earlierRejections = new EarlierRejections();
  #savedCursor: string | null;
  #steps: { sum: Progress; count: number } | undefined;
  #lastStep: Checkpoint | undefined;
  #outputs: Omit<Outputs, "writes"> = {};
  /** Undefined for a task from before script 008, until its plan gives an estimate. */
  #writesBefore: Writes | undefined;
  #writes: Writes = "none";
  #declaredWrites: Writes = "none";
  #words: Plan["words"] | undefined;
  #soFar: Progress["soFar"];
  /** A transform has asked a database, so it may be adding to what the sink wrote before. */
  #transformReads = false;

  constructor(
    private readonly processor: Processor,
    private readonly task: Pick<
      StoredTask,
      keyof Place | "partitionOf" | "positions" | "bookkeeping" | "writes" | "counted"
    >,
  ) {
    this.#soFar = { totals: task.counted.totals, unlisted: task.counted.unlisted };
    this.place = task;
    this.positions = task.positions;
    this.bookkeeping = this.savedBookkeeping = task.bookkeeping;
    this.#savedCursor = task.cursor;
    this.#writesBefore = task.writes ?? (task.cursor === null && !task.sourceExhausted ? "none" : undefined);
  }

  /** Takes over what the parts of the claim's plan have said. */
  begin(
    { positions, writes, transactional, words }: Pick<Plan, "positions" | "writes" | "transactional" | "words">,
    bookkeeping: Bookkeeping,
  ): void {
    const { transform, handle } = this.processor;
    this.positions = positions;
    this.bookkeeping = bookkeeping;
    this.#declaredWrites = writes;
    this.#words = words;
    this.#writesBefore ??= transactional && (transform || handle) ? "once" : worseOf(writes, "repeatable");
  }

  get writes(): Writes | undefined {
    return this.#writesBefore && worseOf(this.#writesBefore, this.#writes);
  }

  get stepsPutOff(): number {
    return this.#steps?.count ?? 0;
  }

  readonly setResult = (value: Json): void => {
    this.#outputs = { ...this.#outputs, result: this.#checked("result", value) };
  };

  /** For a task that takes no step of its own. */
  setCounted(counted: Counted): void {
    this.#outputs = { ...this.#outputs, counted: JSON.stringify(counted) };
  }

  readonly setState = (value: Json): void => {
    // Pages are fetched ahead, so the next checkpoint may be an earlier page's.
    if (this.processor.source)
      throw unrecoverable("setState is for run and steps. Return nextState with a page instead.");
    this.#outputs = { ...this.#outputs, state: this.stateOf(value) };
  };

  stateOf(value: Json): string {
    if (!this.processor.exclusive)
      throw unrecoverable("State needs `exclusive` on the processor, or two runs could overwrite each other's.");
    return this.#checked("state", value);
  }

  /** Outside a step's transaction, any crash repeats a write, so the processor's own code must bear that already. */
  noteWrite(
    { repeatable, sparesSource, onlyReads }: NotedWrite,
    { inTransaction, phase }: { inTransaction: boolean; phase: Phase },
  ): void {
    this.#transformReads ||= phase === "transform";
    if (onlyReads) return;
    const bySink = phase === "write";
    if (bySink && this.#transformReads) this.#writes = "once";
    const unsaid = bySink ? this.#declaredWrites : "once";
    const writes = repeatable || !(inTransaction || bySink) ? "repeatable" : repeatable === false ? "once" : unsaid;
    this.#writes = worseOf(this.#writes, writes);
    this.mayHaveWrittenSource ||= inTransaction && !sparesSource;
  }

  /** Gives the function that takes back the state and the result that are set from now on. */
  beforeStep(): () => void {
    const outputs = this.#outputs;
    return () => {
      this.#outputs = outputs;
    };
  }

  /** A step whose checkpoint a sink has put off. */
  putOff(step: Progress, positions: Positions): void {
    this.#steps = { sum: this.#sumWith(step), count: this.stepsPutOff + 1 };
    this.#passed(step, positions);
  }

  /** The steps that were put off are not in the sink any more, so the next claim takes them again. */
  forgetSteps(): void {
    this.bookkeeping = { ...this.bookkeeping, mostPutOff: this.stepsPutOff };
    this.place = { ...this.place, cursor: this.#savedCursor };
    this.#steps = undefined;
  }

  /**
   * Has `save` write the checkpoint of `step` and of those that were put off. They count as saved once it resolves.
   * @param save may resolve to the step's true counts. Without it, the checkpoint is left to go with the completion.
   */
  async checkpoint(
    step: Progress,
    { positions: flushed, pageLimit }: Pick<Checkpoint, "positions" | "pageLimit">,
    save: ((checkpoint: Checkpoint) => Promise<Partial<Progress> | undefined>) | undefined,
  ): Promise<void> {
    const outputs = this.#outputs;
    const sum = this.#sumWith(step);
    if (sum.completedCount > 0) this.#writes = worseOf(this.#writes, this.#declaredWrites);
    const { bookkeeping, writes } = this;
    const positions = { ...flushed, tally: step.tally ?? flushed.tally };
    const soFar = step.soFar ?? this.#soFar;
    const { alsoChanged, findings } = positions.tally ?? {};
    const counted =
      this.#words && JSON.stringify({ words: this.#words, alsoChanged, findings, ...soFar } satisfies Counted);
    const checkpoint: Checkpoint = { ...sum, counted, ...outputs, writes, bookkeeping, positions, pageLimit };
    if (bookkeeping.finishes && checkpoint.state !== undefined) {
      // Until the `finish` hooks have delivered the records that it speaks for.
      checkpoint.positions = { ...positions, heldState: checkpoint.state };
      checkpoint.state = undefined;
    }
    const counts = save && (await save(checkpoint));
    this.#soFar = soFar;
    this.#lastStep = save ? undefined : checkpoint;
    this.#steps = undefined;
    if (this.#outputs === outputs) this.#outputs = {};
    [this.#savedCursor, this.savedBookkeeping] = [step.cursor, bookkeeping];
    this.#passed({ ...step, ...counts }, checkpoint.positions);
  }

  /** The task has been put back at its beginning. */
  forgetAll(): void {
    [this.#outputs, this.#writesBefore, this.#writes] = [{}, "none", "none"];
  }

  /** The `finish` hooks are done, so the state that waited for them goes with the completion. */
  releaseState(): void {
    this.#outputs = { state: this.positions.heldState, ...this.#outputs };
  }

  /** What the end of the claim has to save. */
  get rest(): Outputs & { lastStep: Checkpoint | undefined } {
    const lastStep = this.#lastStep;
    const { state = lastStep?.state, result = lastStep?.result, counted = lastStep?.counted } = this.#outputs;
    return { lastStep, state, result, counted, writes: this.writes };
  }

  #sumWith(step: Progress): Progress {
    const earlier = this.#steps?.sum;
    if (!earlier) return step;
    return {
      ...step,
      readCount: earlier.readCount + step.readCount,
      completedCount: earlier.completedCount + step.completedCount,
      droppedCount: earlier.droppedCount + step.droppedCount,
      rejections: [...earlier.rejections, ...step.rejections],
      state: step.state ?? earlier.state,
      totalCount: step.totalCount ?? earlier.totalCount,
    };
  }

  #passed({ cursor, last, readCount, completedCount, rejections }: Progress, positions: Positions): void {
    const { place } = this;
    this.positions = positions;
    this.earlierRejections.passed(rejections);
    this.place = {
      cursor,
      sourceExhausted: last,
      readCount: place.readCount + readCount,
      completedCount: place.completedCount + completedCount,
      rejectedCount: place.rejectedCount + newAmong(rejections),
    };
  }

  #checked(name: "state" | "result", value: Json): string {
    if (this.task.partitionOf !== null)
      throw unrecoverable(`A partition cannot save a ${name}. Enqueue the task without partitions.`);
    return keptJson(value, (why) => unrecoverable(`The ${name} cannot be stored: ${why}.`));
  }
}
