import { unrecoverable } from "../basics/errors.js";
import { type Json, keptJson } from "../basics/json.js";
import type { Processor } from "../processor/types.js";
import type { Kept } from "../store/claimed-task.js";

/** The state and the result that a processor has set, until a checkpoint takes them. */
export class Keepsakes {
  pending: Kept = {};

  constructor(
    private readonly processor: Processor,
    private readonly isPartition: boolean,
  ) {}

  readonly setResult = (value: Json): void => {
    this.pending = { ...this.pending, result: this.#checked("result", value) };
  };

  readonly setState = (value: Json): void => {
    // Pages are fetched ahead, so the next checkpoint may be an earlier page's.
    if (this.processor.source)
      throw unrecoverable("setState is for run and steps. Return nextState with a page instead.");
    this.pending = { ...this.pending, state: this.stateOf(value) };
  };

  stateOf(value: Json): string {
    if (!this.processor.exclusive)
      throw unrecoverable("State needs `exclusive` on the processor, or two runs could overwrite each other's.");
    return this.#checked("state", value);
  }

  #checked(name: keyof Kept, value: Json): string {
    if (this.isPartition)
      throw unrecoverable(`A partition cannot save a ${name}. Enqueue the task without partitions.`);
    return keptJson(value, (why) => unrecoverable(`The ${name} cannot be stored: ${why}.`));
  }
}
