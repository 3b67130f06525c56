import { z } from "zod";
import { runStatement } from "../../processor/carry-out.js";
import type { Context } from "../../processor/context.js";
import { RejectRecord } from "../../processor/signals.js";
import type { Steps } from "../../processor/steps.js";
import { OptionRules } from "../parts/options.js";
import { Catalog } from "../tables/catalog.js";
import { bytesARow, CannotKeepUndo, requireUndoable, Snapshot, valuesOf } from "../tables/kept/undo-log.js";
import { allOf, type Relation } from "../tables/relation.js";
import type { Table } from "../tables/table.js";
import { isIndexed, isNot, isSameSet, keyTermsOf, ownKeyOf, referencesTo, requireColumn } from "../tables/table.js";
import { countRows, Temporary } from "../tables/temporary.js";
import type { Column } from "../values/column.js";
import type { Applied, ChosenRows, Path, RangeAction } from "./action.js";
import { type FilteredRangeOptions, filteredRangeOptions, HARMLESS, rangeSteps } from "./range-steps.js";
import { nameBeside } from "./referring.js";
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
    ...filteredRangeOptions,
    into: z.string().min(1),
    columns: z.array(z.string()).min(1).optional(),
  }),
  HARMLESS,
);

/** Copies rows into another table, a range of keys at a time. Each row is copied exactly once. */
export function copyRows(options: CopyRowsOptions): Steps {
  return rangeSteps(
    copyRowsRules,
    options,
    `Copy ${options?.table} to ${options?.into}`,
    async (relation, context, undo) => {
      const { table } = relation;
      const columns = options.columns && [...new Set(options.columns.map((name) => requireColumn(table, name)))];
      const copy = await RowCopy.plan(table, options.into, context, { columns });
      const { into } = copy;
      const counts = { table: nameBeside(table, into), action: "insert" } as const;
      const undoKey = undo ? keyOfCopies(relation, copy) : undefined;
      const isPlain = !undoKey && into.onConflict !== "replace";
      return {
        counts,
        alsoWrites: [into],
        affects: [{ table: into }],
        order: await orderOfCopies(table, copy, context),
        statementFor: isPlain ? (condition) => copy.statementFor(condition) : undefined,
        apply: (rows, context) =>
          undoKey
            ? copyKeepingUndo(relation, copy, undoKey, rows, context)
            : copyCounting(copy, counts.table, rows, context),
        async counter(context) {
          let rows = 0;
          return {
            async add(condition, values) {
              rows += await relation.count(context, condition, values);
              return [{ ...counts, rows, exact: true }];
            },
            describeUndo: async ([copied]) => ({
              undoBytes: Math.round(
                Number(copied?.rows) * (await bytesARow(context, table, { a: columns ?? table.columns })),
              ),
            }),
          };
        },
        identity: { action: "copy", target: copy.into.identity },
        options: { into: undefined, columns: columns?.map(({ name }) => name).join(", ") },
        resultOf: (before) => copy.project(before),
      };
    },
  );
}

/** Where the target refers to itself, a row must wait for the one that its copy will refer to. */
async function orderOfCopies(table: Table, copy: RowCopy, context: Context): Promise<RangeAction["order"]> {
  const { into } = copy;
  const sourcesOf = (columns: Column[]) => columns.flatMap((column) => copy.sourceOf(column) ?? []);
  const paths = (await new Catalog(context, into).linksTo(into)).flatMap((link): Path[] => {
    const [on, refersTo] = [sourcesOf(link.on), sourcesOf(link.refersTo)];
    const isCopied = link.child === into && on.length === link.on.length && refersTo.length === on.length;
    return isCopied ? [[{ link: { ...link, child: table, parent: table, on, refersTo }, to: "parent" }]] : [];
  });
  return paths.length > 0 ? { paths, throughOthers: false } : undefined;
}

/** A row that takes the place of another, under ON CONFLICT REPLACE, adds none to the table. It counts as an update. */
async function copyCounting(
  copy: RowCopy,
  name: string,
  { condition, values }: ChosenRows,
  context: Context,
): Promise<Applied> {
  const size = () => countRows(context, copy.into.quoted);
  const before = copy.into.onConflict === "replace" ? await size() : undefined;
  const copied = await runStatement(context.database, { ...copy.statementFor(condition), values });
  const gained = before === undefined ? copied : Math.max(0, (await size()) - before);
  return { completedCount: gained, alsoChanged: [{ table: name, action: "update", rows: copied - gained }] };
}

/** The target's columns by which a copy is found again: its own key, or else those that hold the walked key. */
function keyOfCopies({ keyset }: Relation, copy: RowCopy): Column[] {
  const { into } = copy;
  requireUndoable(into, into.columns);
  const own = ownKeyOf(into);
  if (
    own?.every(
      (column) => copy.sourceOf(column)?.nullable === false || keyset.columns.includes(copy.sourceOf(column) as Column),
    )
  )
    return own;
  const walked = into.columns.filter((column) => keyset.columns.includes(copy.sourceOf(column) as Column));
  if (walked.length === keyset.columns.length) return walked;
  throw new CannotKeepUndo(`no key is copied by which to find the rows in '${into.name}' again`);
}

async function copyKeepingUndo(
  relation: Relation,
  copy: RowCopy,
  key: Column[],
  rows: ChosenRows,
  context: Context,
): Promise<Applied> {
  const { table, keyset, dialect } = relation;
  const { into } = copy;
  const sources = key.map((column) => copy.sourceOf(column) as Column);
  // In the target's types, which are those that the copies will have.
  const chosen = await Temporary.empty(context, "chosen", { k: keyset.columns, b: key });
  const selected = referencesTo(table.qualifier, [...keyset.columns, ...sources]);
  await chosen.fill(context, selected, relation.lockedFrom(rows.condition), rows.values);
  const isCopy = chosen.has(keyTermsOf(into, key), "b");
  const hint = isIndexed(into, key) ? dialect.lockRanges : "";
  const earlier = await (await Snapshot.empty(context, "earlier", into, { k: key })).add(isCopy, {}, hint);
  if (earlier.size > 0 && !isSameSet(key, ownKeyOf(into) ?? []))
    throw new RejectRecord(`'${into.name}' has a row with this key already, and an undo could not tell the two apart`);
  const statement = copy.statementFor(allOf(rows.range?.condition, chosen.hasKeyOf(table)));
  const completedCount = await runStatement(context.database, { ...statement, values: rows.values });
  const added = await Snapshot.empty(context, "added", into, { k: key, a: valuesOf(into, key) });
  await (await added.add(`${isCopy} AND ${isNot(earlier.has)}`, {}, hint)).keep({ action: "insert" });
  return { completedCount };
}
