import { z } from "zod";
import { unrecoverable } from "../../basics/errors.js";
import type { Steps } from "../../processor/steps.js";
import { checkOptions } from "../parts/options.js";
import { allOf, asCondition, type KeyedTable } from "../tables/relation.js";
import { namesInAssignments, refuseSelfReading, tokensOf } from "../tables/sql-text.js";
import { refuseMasked } from "../tables/table.js";
import { type FilteredRangeOptions, rangeOptions, rangeSteps, requireToRun, sqlOption } from "./range-steps.js";

export interface UpdateRowsOptions extends FilteredRangeOptions {
  /** What follows SET, such as `Total = Price * Quantity`. It may not change the key. */
  set: string;
}

const optionsSchema = z.strictObject({ ...rangeOptions, set: sqlOption, where: sqlOption.optional() });

/** Runs an UPDATE over a table, a range of keys at a time. Each row is changed exactly once. */
export function updateRows(options: UpdateRowsOptions): Steps {
  checkOptions("updateRows", optionsSchema, options);
  const { set, where, values } = options;
  return rangeSteps(options, async (walked, context) => {
    const { table } = walked;
    const { written, read } = namesInAssignments(tokensOf("set", set, context.database.engine));
    refuseKeyChange(walked, written);
    for (const [option, sql] of Object.entries({ set, where })) {
      if (sql) refuseSelfReading(option, sql, table, context.database.engine, written);
    }
    refuseMasked(
      table,
      table.columns.filter(({ name }) => read.has(name.toLowerCase())),
    );
    const update = (condition: string) =>
      `UPDATE ${table.quoted} SET ${set}\nWHERE ${allOf(condition, asCondition(where))}`;
    await requireToRun("The SQL in set", context, () => context.database.execute(update("1 = 0"), values));
    return {
      counted: "kept",
      identity: { action: "update" },
      notes: { set: set.trim() },
      apply: ({ condition, values }, { database }) => database.execute(update(condition), values),
      resultOf: async (_, readAgain) => (await readAgain()) ?? null,
    };
  });
}

/** A row whose key moved ahead of the walk would be changed again. */
function refuseKeyChange({ table, keyset }: KeyedTable, written: Set<string>): void {
  const isColumn = (name: string) => table.columns.some((column) => column.name.toLowerCase() === name);
  // SQLite has three more names for an integer primary key.
  const rowIdWritten = ["rowid", "oid", "_rowid_"].some((name) => written.has(name) && !isColumn(name));
  for (const { name, identity, generated } of keyset.columns) {
    const changes = written.has(name.toLowerCase()) || (identity && rowIdWritten);
    if (!changes && !generated) continue;
    const how = changes ? "changes" : "may change";
    throw unrecoverable(
      `set ${how} the key column '${name}'${generated ? ", which the server computes" : ""}, so a row could be walked twice. Walk by another \`key\`.`,
    );
  }
}
