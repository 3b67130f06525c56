import { z } from "zod";
import type { Steps } from "../../processor/steps.js";
import { checkOptions } from "../parts/options.js";
import { allOf, asCondition } from "../tables/relation.js";
import { requireColumn } from "../tables/table.js";
import { type FilteredRangeOptions, rangeOptions, rangeSteps, sqlOption } from "./range-steps.js";
import { RowCopy } from "./row-copy.js";

export interface CopyRowsOptions extends FilteredRangeOptions {
  /** Another table of the same database. Columns are matched by name. */
  into: string;
  /** By default, all of them. */
  columns?: readonly string[] | undefined;
}

const optionsSchema = z.strictObject({
  ...rangeOptions,
  into: z.string().min(1),
  where: sqlOption.optional(),
  columns: z.array(z.string()).min(1).optional(),
});

/** Copies rows into another table, a range of keys at a time. Each row is copied exactly once. */
export function copyRows(options: CopyRowsOptions): Steps {
  checkOptions("copyRows", optionsSchema, options);
  const where = asCondition(options.where);
  return rangeSteps(options, async ({ table }, context) => {
    const columns = options.columns && [...new Set(options.columns.map((name) => requireColumn(table, name)))];
    const copy = await RowCopy.plan(table, options.into, context, { columns });
    return {
      counted: "kept",
      alsoWrites: [copy.into],
      identity: { action: "copy", target: copy.into.identity },
      notes: { columns: columns?.map(({ name }) => name).join(", ") ?? "" },
      apply: ({ condition, values }, context) => copy.run(context, allOf(condition, where), values),
      resultOf: (before) => copy.project(before),
    };
  });
}
