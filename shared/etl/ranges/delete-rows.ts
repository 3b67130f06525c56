import { z } from "zod";
import type { Steps } from "../../processor/steps.js";
import { OptionRules } from "../parts/options.js";
import { refuseSelfReading } from "../tables/self-reading.js";
import { type ChildOptions, type FamilyOptions, membersOf, planFamily } from "./family.js";
import { Purge } from "./purge.js";
import { type FilteredRangeOptions, rangeOptions, rangeSteps, sqlOption } from "./range-steps.js";
import { within } from "./range-walk.js";

export interface DeleteRowsOptions extends FilteredRangeOptions, FamilyOptions {
  /** A SQL condition: the rows to delete. To delete them all, say so with `1 = 1`. */
  where: string;
}

const familyOptions = {
  archiveTo: z.string().min(1).optional(),
  children: z.array(z.lazy((): z.ZodType<ChildOptions> => childSchema)).optional(),
};
const childSchema = z.strictObject({ table: rangeOptions.table, on: rangeOptions.key.unwrap(), ...familyOptions });

export const deleteRowsRules = new OptionRules(
  "deleteRows",
  z.strictObject({ ...rangeOptions, where: sqlOption, ...familyOptions }),
  ["values"],
);

/** Deletes rows, a range of keys at a time, with their children. What is archived is exactly what is deleted. */
export function deleteRows(options: DeleteRowsOptions): Steps {
  return rangeSteps(deleteRowsRules, options, async (relation, context) => {
    const { table, keyset } = relation;
    await refuseSelfReading(relation, "where", options.where, { table }, context);
    const family = await planFamily({ table, key: keyset.columns }, options, context);
    const archives = membersOf(family).flatMap(({ archive }) => archive?.into ?? []);
    for (const other of [
      ...archives,
      ...membersOf(family)
        .slice(1)
        .map(({ table }) => table),
    ])
      await refuseSelfReading(relation, "where", options.where, { table: other }, context);
    const purge = new Purge(relation, family);
    return {
      removes: true,
      repeatable: true,
      alsoWrites: family.archive ? [family.archive.into] : [],
      // Going on with no archive would lose the rest of the rows for good.
      identity: { action: "delete", archive: archives.map(({ identity }) => identity).join(", ") },
      options: { archiveTo: undefined },
      resultOf: async (_, readAgain) => (await readAgain()) ?? null,
      ...(family.archive || family.children.length > 0
        ? { apply: (range, context) => purge.apply(range, context) }
        : { statementFor: (condition) => ({ sql: `DELETE ${relation.from(within(relation, condition))}` }) }),
    };
  });
}
