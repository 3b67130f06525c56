import { z } from "zod";
import { unrecoverable } from "../../basics/errors.js";
import type { Context } from "../../processor/context.js";
import type { Steps } from "../../processor/steps.js";
import { OptionRules } from "../parts/options.js";
import { requireToWrite } from "../tables/open.js";
import type { Relation } from "../tables/relation.js";
import { refuseSelfReading } from "../tables/self-reading.js";
import { namesInAssignments, spellingOf, tokensOf } from "../tables/sql-text.js";
import { refuseMasked } from "../tables/table.js";
import { type FilteredRangeOptions, rangeOptions, rangeSteps, sqlOption } from "./range-steps.js";
import type { RangeAction } from "./range-walk.js";
import { within } from "./range-walk.js";

export interface UpdateRowsOptions extends FilteredRangeOptions {
  /** What follows SET, such as `Total = Price * Quantity`. It may not change the key. */
  set: string;
}

export const updateRowsRules = new OptionRules(
  "updateRows",
  z.strictObject({ ...rangeOptions, set: sqlOption, where: sqlOption.optional() }),
  ["values"],
);

/** Runs an UPDATE over a table, a range of keys at a time. Each row is changed exactly once. */
export function updateRows(options: UpdateRowsOptions): Steps {
  const tokensIn = ({ database }: Context) => tokensOf("set", options.set, database.engine);
  async function prepare(relation: Relation, context: Context): Promise<RangeAction> {
    const { set, where } = options;
    const { table, values } = relation;
    const { written, read } = namesInAssignments(tokensIn(context));
    const columnsRead = table.columns.filter(({ name }) => read.has(name.toLowerCase()));
    refuseKeyChange(relation, written);
    for (const [option, sql] of Object.entries({ set, where })) {
      await refuseSelfReading(relation, option, sql, { table, columns: written }, context);
    }
    refuseMasked(table, columnsRead);
    const statementFor = (condition: string) => ({
      sql: `UPDATE ${table.quoted} SET ${set}\nWHERE ${within(relation, condition)}`,
    });
    await requireToWrite(context, { ...statementFor("1 = 0"), values }, "The SQL in `set`", "set");
    const readsItsResult = columnsRead.some(({ name, generated }) => generated || written.has(name.toLowerCase()));
    return {
      identity: { action: "update" },
      options: { set: spellingOf(tokensIn(context)) },
      // A subquery may read the same columns under other names.
      repeatable: !readsItsResult && !read.has("select"),
      statementFor,
      resultOf: async (_, readAgain) => (await readAgain()) ?? null,
    };
  }
  return rangeSteps(updateRowsRules, options, prepare, tokensIn);
}

/** A row whose key moved ahead of the walk would be changed again. */
function refuseKeyChange({ table, keyset }: Relation, written: Set<string>): void {
  const isColumn = (name: string) => table.columns.some((column) => column.name.toLowerCase() === name);
  // SQLite has three more names for an integer primary key.
  const rowIdWritten = ["rowid", "oid", "_rowid_"].some((name) => written.has(name) && !isColumn(name));
  for (const { name, identity, generated } of keyset.columns) {
    const changes = written.has(name.toLowerCase()) || (identity && rowIdWritten);
    if (!changes && !generated) continue;
    const how = changes ? "changes" : "may change";
    throw unrecoverable(
      `\`set\` ${how} the key column '${name}'${generated ? ", which the server computes" : ""}, so a row could be walked twice. Walk by another \`key\`.`,
      { options: ["set", "key"] },
    );
  }
}
