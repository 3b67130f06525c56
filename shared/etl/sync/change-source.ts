import { isDeepStrictEqual } from "node:util";
import { z } from "zod";
import { unrecoverable } from "../../basics/errors.js";
import type { Row } from "../../database/driver.js";
import type { Context } from "../../processor/context.js";
import type { Page, Source } from "../../processor/parts.js";
import { OptionRules, READY_BATCH_SIZE } from "../parts/options.js";
import { perClaim } from "../parts/per-claim.js";
import type { Key } from "../tables/keyset.js";
import { openTableRelation } from "../tables/open-relation.js";
import { fieldsOf, Reader } from "../tables/reader.js";
import { allOf, type Relation } from "../tables/relation.js";
import type { TableSourceOptions } from "../tables/source.js";
import { readingOptions } from "../tables/source.js";
import { isIndexed, isRowVersion, requireColumn } from "../tables/table.js";
import type { WalkedPage } from "../tables/walk.js";
import { columnsFact, Walk } from "../tables/walk.js";
import type { Column } from "../values/column.js";
import { fieldTypesOf } from "../values/field-types.js";
import type { ChangeColumn, Window } from "./change-column.js";
import { timeColumn } from "./change-time.js";
import { keySchema, parseCursor } from "./cursor.js";
import { rowVersionColumn } from "./row-version.js";
import { copyOf, copySchema, savedMark, subjectOf, subjectSchema } from "./saved-mark.js";

export interface ChangeSourceOptions extends TableSourceOptions {
  /** A NOT NULL column that every insert and update sets: a `rowversion`, or a time. */
  changedBy: string;
  /** For a time: how long after it stamps a row a writer may commit. A minute by default. */
  overlapMilliseconds?: number | undefined;
}

const DEFAULT_OVERLAP_MILLISECONDS = 60_000;
const MOST_TIES_SORTED = 100;
/** The field in which `changedBy` is read when the records do not have it. */
const STAMP = "spillway_stamp";

export const changeSourceRules = new OptionRules(
  "changeSource",
  z.strictObject({ ...readingOptions, changedBy: z.string().min(1), overlapMilliseconds: z.int().min(0).optional() }),
  // A run keeps the window that it began with.
  ["values", "lock", "overlapMilliseconds"],
);

/** A run carries its own window, so that all its claims read the same one. */
const runSchema = z.strictObject({
  subject: subjectSchema,
  window: z.strictObject({ since: z.string().nullable(), until: z.string().nullable(), mark: z.string().nullable() }),
  order: z.enum(["key", "change"]),
  after: keySchema,
  /** The highest key once the window was fixed. A row above it has changed since. */
  end: keySchema.optional(),
  copy: copySchema.optional(),
});
type SyncRun = z.output<typeof runSchema>;

/** Gives every row at first, and in each later run those that have changed since. It needs `exclusive`. */
export function changeSource<Item = Row>(options: ChangeSourceOptions): Source<NoInfer<Item>> {
  changeSourceRules.check(options);
  const claimOf = perClaim((context) => openChanges(options, context));

  async function begin(context: Context): Promise<SyncRun> {
    const claim = await claimOf(context);
    const { subject, column, walk } = claim;
    const { copy, isNew } = claim.target;
    if (isNew)
      context.log.warn(
        `Task ${context.taskId} reads all of '${subject.table}', because its copy is not the one that the last run wrote to.`,
      );
    const window = await column.windowAfter(isNew ? null : savedMark(subject, column, context), context);
    const end = walk.mayBeBounded ? await walk.relation.highestKey(context) : undefined;
    return {
      subject,
      window,
      order: (await pagesByChange(claim, window, context)) ? "change" : "key",
      after: null,
      end,
      copy,
    };
  }

  return {
    batchSize: READY_BATCH_SIZE,
    digest: changeSourceRules.digestOf(options),

    lifecycle: {
      async open(context) {
        const { walk, subject, changedBy, columns, types, indexed, target } = await claimOf(context);
        Object.assign(target, await copyOf(context));
        if (!indexed) {
          context.log.warn(
            `Task ${context.taskId} has to read all of '${walk.relation.table.name}' to find what has changed. Create an index on '${changedBy.name}'.`,
          );
        }
        const facts = walk.relation.facts(
          changeSourceRules,
          { ...options, changedBy: undefined, columns: columnsFact(options, columns, context) },
          context,
        );
        const identity = { ...facts.identity, changedBy: subject.changedBy };
        return {
          ...(await walk.open(context)),
          ...facts,
          identity,
          columns,
          types,
          kept: walk.kept,
          repeatsRecords: true,
        };
      },
      flush: async (context) => (await claimOf(context)).walk.watch.flush(context),
    },

    async fetch(context): Promise<Page<Item> & WalkedPage> {
      const { walk, readers, column, stamp, subject } = await claimOf(context);
      const run =
        context.cursor === null ? await begin(context) : parseCursor("changeSource", runSchema, context.cursor);
      // A run that a deployment has changed halfway vouches for neither selection, so the next reads every row.
      if (!isDeepStrictEqual(run.subject, subject)) run.window.mark = null;
      const reader = readers[run.order];
      const { keyset } = reader.relation;
      const { starts, since, until, values } = column.sqlFor(run.window);
      const rangesAfter = (after: Key | null) =>
        (run.order === "change" && !after ? starts : keyset.rangesAfter(after).map((next) => allOf(next, since))).map(
          (range) => allOf(range, until),
        );
      const query = { ranges: rangesAfter(run.after), values: { ...values, ...keyset.values("after", run.after) } };
      const { records, last, bound } = await walk.read(reader, context, query, run.end);
      for (const record of column.check ? records : []) {
        column.check?.(record[stamp]);
        if (stamp === STAMP) delete record[stamp];
      }
      const page = { records: records as Item[], walk };
      // Only now: a run that never ends must leave the next one all of its window.
      if (!last)
        return {
          ...page,
          ahead: undefined,
          nextCursor: null,
          nextState: { ...run.subject, mark: run.window.mark, ...(run.copy && { copy: run.copy }) },
        };
      const ahead = {
        condition: allOf(walk.where, `(${rangesAfter(last).join(" OR ")})`, bound.condition),
        values: { ...values, ...bound.values, ...keyset.values("after", last) },
      };
      return { ...page, ahead, nextCursor: JSON.stringify({ ...run, after: last }) };
    },
  };
}

async function openChanges(options: ChangeSourceOptions, context: Context) {
  if (context.exclusiveKey === undefined)
    throw unrecoverable(
      "changeSource keeps its mark in the state, which needs `exclusive`. Set exclusive: true on the processor.",
    );
  const walk = new Walk("changeSource", await openTableRelation(options, context), options);
  const { relation } = walk;
  const changedBy = requireColumn(relation.table, options.changedBy);
  const column = changeColumn(relation, changedBy, options);
  const fields = fieldsOf(relation.table, options.columns);
  const columns = fields.map(({ name }) => name);
  const stamp = fields.find((field) => field.column === changedBy)?.name ?? STAMP;
  if (column.check && stamp === STAMP) fields.push({ name: stamp, column: changedBy });
  const readers = {
    key: new Reader(relation, fields, context),
    change: new Reader(relation.orderedBy(changedBy, context), fields, context),
  };
  walk.where &&= relation.dialect.unindexed(walk.where);
  const subject = await subjectOf(
    relation,
    { changedBy, columns, where: options.where, values: relation.values },
    context,
  );
  const target: Awaited<ReturnType<typeof copyOf>> = {};
  return {
    target,
    walk,
    changedBy,
    column,
    columns,
    types: fieldTypesOf(fields),
    stamp,
    readers,
    subject,
    indexed: isIndexed(relation.table, [changedBy]),
  };
}

/** The order of change reads least, unless each page would sort the table or many rows with one stamp. By key, a run reads it once. */
async function pagesByChange(
  { readers, column, changedBy, indexed }: Awaited<ReturnType<typeof openChanges>>,
  window: Window,
  context: Context,
): Promise<boolean> {
  if (!indexed || window.since === null) return false;
  const { relation } = readers.change;
  const { starts, values } = column.sqlFor(window);
  if (!(await readers.change.sorts(context, starts.at(-1), values))) return true;
  for (const start of starts) {
    const ties = `SELECT 1 AS One ${relation.from(start)} GROUP BY ${changedBy.quoted} HAVING COUNT(*) > ${MOST_TIES_SORTED}`;
    if ((await relation.query(context, ties, values, { enough: () => true })).length > 0) return false;
  }
  return true;
}

function changeColumn(walked: Relation, column: Column, options: ChangeSourceOptions): ChangeColumn {
  const refused = (why: string) =>
    unrecoverable(`changeSource: the changedBy column '${column.name}' of '${walked.table.name}' ${why}.`);
  if (!isRowVersion(column) && !column.kind.startsWith("datetime"))
    throw refused(`is ${column.declared}. Use a rowversion on SQL Server, or a date with a time, such as datetime2`);
  if (column.nullable) throw refused("allows NULL, and a change to such a row would never be seen. Make it NOT NULL");
  if (isRowVersion(column)) return rowVersionColumn(walked, column);
  const { overlapMilliseconds = DEFAULT_OVERLAP_MILLISECONDS } = options;
  return timeColumn(walked, column, overlapMilliseconds);
}
