import { z } from "zod";
import { unrecoverable } from "../../basics/errors.js";
import type { Awaitable, Context } from "../../processor/context.js";
import type { Steps } from "../../processor/steps.js";
import { OptionRules } from "../parts/options.js";
import type { KeyRange } from "../tables/keyset.js";
import { type RangeOptions, rangeOptions, rangeSteps } from "./range-steps.js";

export interface EachRangeOptions extends RangeOptions {
  /** Runs any SQL for the range through `context.database`, and resolves to the number of rows that it changed. */
  run(range: KeyRange, context: Context): Awaitable<number>;
}

export const eachRangeRules = new OptionRules(
  "eachRange",
  z.strictObject({ ...rangeOptions, run: z.custom((run) => typeof run === "function", "Expected a function") }),
  // A function cannot be compared, so a change to what it does needs a new `version`.
  ["values", "run"],
);

/** Calls `run` for each range of a table's keys. What it writes commits with that range's checkpoint. */
export function eachRange(options: EachRangeOptions): Steps {
  async function apply({ condition, values }: KeyRange, context: Context) {
    const changed = await options.run({ condition, values }, context);
    if (Number.isSafeInteger(changed) && changed >= 0) return { completedCount: changed };
    throw unrecoverable("eachRange: run must resolve to the number of rows that it changed, as database.execute does.");
  }
  return rangeSteps(
    eachRangeRules,
    options,
    `Walk ${options?.table}`,
    async () => ({ apply }),
    () => "unknown",
  );
}
