import { z } from "zod";
import type { Steps } from "../../processor/steps.js";
import { OptionRules } from "../parts/options.js";
import { type ChildOptions, type FamilyOptions, planFamily } from "./family.js";
import { checkFamily } from "./family-checks.js";
import { purge } from "./purge.js";
import { countPurge } from "./purge-counter.js";
import { orderOfPurge } from "./purge-order.js";
import {
  type FilteredRangeOptions,
  filteredRangeOptions,
  HARMLESS,
  rangeOptions,
  rangeSteps,
  sqlOption,
} from "./range-steps.js";

export interface DeleteRowsOptions extends FilteredRangeOptions, FamilyOptions {
  /** A SQL condition: the rows to delete. To delete them all, say so with `1 = 1`. */
  where: string;
}

const familyOptions = {
  archiveTo: z.string().min(1).optional(),
  children: z
    .union(
      [z.literal("all"), z.array(z.union([rangeOptions.table, z.lazy((): z.ZodType<ChildOptions> => childSchema)]))],
      'Expected "all", or a list of tables or of { table, on }',
    )
    .optional(),
};
const childSchema = z.strictObject({ table: rangeOptions.table, on: rangeOptions.key.unwrap(), ...familyOptions });

export const deleteRowsRules = new OptionRules(
  "deleteRows",
  z.strictObject({ ...filteredRangeOptions, where: sqlOption, ...familyOptions }),
  HARMLESS,
);

/** Deletes rows, a range of keys at a time, with their children. What is archived is exactly what is deleted. */
export function deleteRows(options: DeleteRowsOptions): Steps {
  return rangeSteps(deleteRowsRules, options, `Delete from ${options?.table}`, async (relation, context, undo) => {
    const { table } = relation;
    const family = await planFamily(relation, options, context);
    await checkFamily(family, undo, context);
    const { root, members, cleared } = family;
    const archives = members.flatMap(({ archive }) => archive?.into ?? []);
    const isPlain = !undo && archives.length + cleared.length + root.via.length === 0 && members.length === 1;
    const statementFor = (condition: string) => ({ sql: `DELETE ${relation.from(condition)}` });
    return {
      counts: { table: table.name, action: "delete" },
      repeatable: true,
      alsoWrites: root.archive ? [root.archive.into] : [],
      affects: [
        ...[...members.map((member) => member.table), ...archives].map((table) => ({ table })),
        ...[...cleared, ...[...family.passedOn.values()].flat(2)].map(({ child, on }) => ({
          table: child,
          columns: on.map(({ name }) => name),
        })),
      ],
      order: orderOfPurge(family),
      // Going on with no archive would lose the rest of the rows for good.
      identity: { action: "delete", archive: archives.map(({ identity }) => identity).join(", ") },
      options: { archiveTo: undefined },
      resultOf: async (_, readAgain) => (await readAgain()) ?? null,
      statementFor: isPlain ? statementFor : undefined,
      apply: async (rows, context) =>
        isPlain
          ? { completedCount: await context.database.execute(statementFor(rows.condition).sql, rows.values) }
          : purge(family, rows, undo, context),
      counter: (context) => countPurge(family, context),
    };
  });
}
