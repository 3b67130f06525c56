import { z } from "zod";
import { unrecoverable } from "../../basics/errors.js";
import type { Context } from "../../processor/context.js";
import type { Steps } from "../../processor/steps.js";
import { OptionRules } from "../parts/options.js";
import { requireToWrite } from "../tables/open.js";
import type { Relation } from "../tables/relation.js";
import { namesInAssignments, spellingOf, tokensOf } from "../tables/sql-text.js";
import { refuseMasked } from "../tables/table.js";
import type { RangeAction } from "./action.js";
import { assignmentsIn } from "./assignments.js";
import { type FilteredRangeOptions, filteredRangeOptions, HARMLESS, rangeSteps, sqlOption } from "./range-steps.js";
import { within } from "./range-walk.js";
import { Update } from "./update.js";

export interface UpdateRowsOptions extends FilteredRangeOptions {
  /** What follows SET, such as `Total = Price * Quantity`. It may not change the key. */
  set: string;
}

export const updateRowsRules = new OptionRules(
  "updateRows",
  z.strictObject({ ...filteredRangeOptions, set: sqlOption }),
  HARMLESS,
);

/** Runs an UPDATE over a table, a range of keys at a time. Each row is changed exactly once. */
export function updateRows(options: UpdateRowsOptions): Steps {
  const tokensIn = ({ database }: Context) => tokensOf("set", options.set, database.engine);
  async function prepare(relation: Relation, context: Context, undo: boolean): Promise<RangeAction> {
    const { set } = options;
    const { table, values } = relation;
    const tokens = tokensIn(context);
    const { written, read } = namesInAssignments(tokens);
    const columnsIn = (names: Set<string>) => table.columns.filter(({ name }) => names.has(name.toLowerCase()));
    // SQLite has three more names for an integer primary key.
    if (["rowid", "oid", "_rowid_"].some((name) => written.has(name) && columnsIn(new Set([name])).length === 0))
      for (const { name } of table.columns.filter(({ identity }) => identity)) written.add(name.toLowerCase());
    refuseKeyChange(relation, written);
    refuseMasked(table, columnsIn(read));
    const update = await Update.plan(relation, { set, columns: columnsIn(written), undo }, context);
    await requireToWrite(
      context,
      { ...update.statementFor(within(relation, "1 = 0")), values },
      "The SQL in `set`",
      "set",
    );
    const readsItsResult = columnsIn(read).some(({ name, generated }) => generated || written.has(name.toLowerCase()));
    return {
      ...update.action,
      sql: { option: "set", text: set, tokens, assignments: () => assignmentsIn(set, tokens, table) },
      identity: { action: "update" },
      options: { set: spellingOf(tokens) },
      // A subquery may read the same columns under other names.
      repeatable: !readsItsResult && !read.has("select") && !columnsIn(written).some(({ identity }) => identity),
      resultOf: async (_, readAgain) => (await readAgain()) ?? null,
    };
  }
  const steps = (prefersUndo: boolean) =>
    rangeSteps(updateRowsRules, options, `Update ${options?.table}`, prepare, tokensIn, prefersUndo);
  return { ...steps(false), withUndo: options.undo === undefined ? () => steps(true) : undefined };
}

/** A row whose key moved ahead of the walk would be changed again. */
function refuseKeyChange({ keyset }: Relation, written: Set<string>): void {
  for (const { name, generated } of keyset.columns) {
    const changes = written.has(name.toLowerCase());
    if (!changes && !generated) continue;
    const how = changes ? "changes" : "may change";
    throw unrecoverable(
      `\`set\` ${how} the key column '${name}'${generated ? ", which the server computes" : ""}, so a row could be walked twice. Walk by another \`key\`.`,
      { options: ["set", "key"] },
    );
  }
}
