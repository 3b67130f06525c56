import { z } from "zod";
import type { Steps } from "../../processor/steps.js";
import { OptionRules } from "../parts/options.js";
import { refuseSelfReading } from "../tables/self-reading.js";
import { requireColumn } from "../tables/table.js";
import { type FilteredRangeOptions, rangeOptions, rangeSteps, sqlOption } from "./range-steps.js";
import { within } from "./range-walk.js";
import { RowCopy } from "./row-copy.js";

export interface CopyRowsOptions extends FilteredRangeOptions {
  /** Another table of the same database. Columns are matched by name. */
  into: string;
  /** By default, all of them. */
  columns?: readonly string[] | undefined;
}

export const copyRowsRules = new OptionRules(
  "copyRows",
  z.strictObject({
    ...rangeOptions,
    into: z.string().min(1),
    where: sqlOption.optional(),
    columns: z.array(z.string()).min(1).optional(),
  }),
  ["values"],
);

/** Copies rows into another table, a range of keys at a time. Each row is copied exactly once. */
export function copyRows(options: CopyRowsOptions): Steps {
  return rangeSteps(copyRowsRules, options, async (relation, context) => {
    const { table } = relation;
    const columns = options.columns && [...new Set(options.columns.map((name) => requireColumn(table, name)))];
    const copy = await RowCopy.plan(table, options.into, context, { columns });
    await refuseSelfReading(relation, "where", options.where, { table: copy.into }, context);
    return {
      alsoWrites: [copy.into],
      identity: { action: "copy", target: copy.into.identity },
      options: { into: undefined, columns: columns?.map(({ name }) => name).join(", ") },
      statementFor: (condition) => copy.statementFor(within(relation, condition)),
      resultOf: (before) => copy.project(before),
    };
  });
}
