import { isDeepStrictEqual } from "node:util";
import { z } from "zod";
import { unrecoverable } from "../../basics/errors.js";
import type { Row } from "../../database/driver.js";
import type { Context, Source } from "../../processor/types.js";
import { checkOptions, READY_BATCH_SIZE } from "../parts/options.js";
import { perClaim } from "../parts/per-claim.js";
import { rangeOptions } from "../ranges/range-steps.js";
import { tableOptions } from "../tables/open.js";
import { readPage } from "../tables/page.js";
import { allOf, asCondition, KeyedTable, type KeyedTableOptions } from "../tables/relation.js";
import { type Column, isIndexed, isRowVersion, requireColumn } from "../tables/table.js";
import type { ChangeColumn } from "./change-column.js";
import { timeColumn } from "./change-time.js";
import { keySchema, parseCursor } from "./cursor.js";
import { rowVersionColumn } from "./row-version.js";
import { savedMark, subjectOf, subjectSchema } from "./saved-mark.js";

export interface ChangeSourceOptions extends KeyedTableOptions {
  /** A NOT NULL column that every insert and update sets: a `rowversion`, or a time. */
  changedBy: string;
  /** For a time: how long after it stamps a row a writer may commit. A minute by default. */
  overlapMilliseconds?: number | undefined;
  /** By default, all of them. */
  columns?: readonly string[] | undefined;
  /** A SQL condition. Pass anything that comes from a user through `values`, as `@name`. */
  where?: string | undefined;
}

const DEFAULT_OVERLAP_MILLISECONDS = 60_000;
/** The field in which `changedBy` is read when the records do not have it. */
const STAMP = "spillway_stamp";

const optionsSchema = z.strictObject({
  ...tableOptions,
  changedBy: z.string().min(1),
  overlapMilliseconds: z.int().min(0).optional(),
  columns: z.array(z.string()).min(1).optional(),
  where: z.string().optional(),
  values: rangeOptions.values,
});

/** A run carries its own window, so that all its claims read the same one. */
const runSchema = z.strictObject({
  subject: subjectSchema,
  window: z.strictObject({ since: z.string().nullable(), until: z.string().nullable(), mark: z.string().nullable() }),
  order: z.enum(["key", "change"]),
  after: keySchema,
});
type SyncRun = z.output<typeof runSchema>;

/** Gives every row at first, and in each later run those that have changed since. It needs `exclusive`. */
export function changeSource<Item = Row>(options: ChangeSourceOptions): Source<NoInfer<Item>> {
  checkOptions("changeSource", optionsSchema, options);
  const where = asCondition(options.where);
  const open = perClaim((context) => openChanges(options, context));

  async function begin(context: Context): Promise<SyncRun> {
    const { subject, column, indexed } = await open(context);
    const window = await column.windowAfter(savedMark(subject, column, context), context);
    // With no index, the order of change would sort the table for every page. By key, a run reads it once.
    return { subject, window, order: indexed && window.since !== null ? "change" : "key", after: null };
  }

  return {
    batchSize: READY_BATCH_SIZE,

    lifecycle: {
      async open(context) {
        const { walks, subject, changedBy, columns, indexed } = await open(context);
        const { identity, table } = walks.key.walked;
        if (!indexed) {
          context.log.warn(
            `Task ${context.taskId} has to read all of '${table.name}' to find what has changed. Create an index on '${changedBy.name}'.`,
          );
        }
        const notes = { where: options.where?.trim() ?? "" };
        return { identity: { ...identity, changedBy: subject.changedBy }, notes, columns };
      },
    },

    async fetch(context) {
      const { walks, column, stamp, subject } = await open(context);
      const run =
        context.cursor === null ? await begin(context) : parseCursor("changeSource", runSchema, context.cursor);
      // A run that a deployment has changed halfway vouches for neither selection, so the next reads every row.
      if (!isDeepStrictEqual(run.subject, subject)) run.window.mark = null;
      const { walked, reader } = walks[run.order];
      const { keyset } = walked;
      const { starts, since, until, values } = column.sqlFor(run.window);
      const ranges =
        run.order === "change" && !run.after ? starts : keyset.rangesAfter(run.after).map((next) => allOf(next, since));
      const { records, last } = await readPage(walked, reader, context, {
        ranges: ranges.map((range) => allOf(range, until, where)),
        values: { ...values, ...keyset.values("after", run.after) },
      });
      for (const record of column.check ? records : []) {
        column.check?.(record[stamp]);
        if (stamp === STAMP) delete record[stamp];
      }
      if (last) return { records: records as Item[], nextCursor: JSON.stringify({ ...run, after: last }) };
      // Only now: a run that never ends must leave the next one all of its window.
      return { records: records as Item[], nextCursor: null, nextState: { ...run.subject, mark: run.window.mark } };
    },
  };
}

async function openChanges(options: ChangeSourceOptions, context: Context) {
  if (context.exclusiveKey === undefined) {
    throw unrecoverable(
      "changeSource keeps its mark in the state, which needs `exclusive`. Set exclusive: true on the processor.",
    );
  }
  const byKey = await KeyedTable.open(options, context, asCondition(options.where));
  const { table } = byKey;
  const changedBy = requireColumn(table, options.changedBy);
  const column = changeColumn(byKey, changedBy, options, context);
  const columns = options.columns ?? table.columns.filter(({ hidden }) => !hidden).map(({ name }) => name);
  const fields = columns.map((name) => ({ name, column: requireColumn(table, name) }));
  const stamp = fields.find((field) => field.column === changedBy)?.name ?? STAMP;
  if (column.check && stamp === STAMP) fields.push({ name: stamp, column: changedBy });
  const walk = (walked: KeyedTable) => ({ walked, reader: walked.reader(context, fields) });
  return {
    changedBy,
    column,
    columns,
    stamp,
    indexed: isIndexed(table, [changedBy]),
    walks: { key: walk(byKey), change: walk(byKey.orderedBy(changedBy)) },
    subject: await subjectOf(byKey, { changedBy, columns, where: options.where, values: options.values }, context),
  };
}

function changeColumn(
  walked: KeyedTable,
  column: Column,
  options: ChangeSourceOptions,
  context: Context,
): ChangeColumn {
  const refused = (why: string) =>
    unrecoverable(`changeSource: the changedBy column '${column.name}' of '${walked.table.name}' ${why}.`);
  if (!isRowVersion(column) && !column.kind.startsWith("datetime"))
    throw refused(`is ${column.declared}. Use a rowversion on SQL Server, or a date with a time, such as datetime2`);
  if (column.nullable) throw refused("allows NULL, and a change to such a row would never be seen. Make it NOT NULL");
  if (isRowVersion(column)) return rowVersionColumn(walked, column);
  const { overlapMilliseconds = DEFAULT_OVERLAP_MILLISECONDS } = options;
  return timeColumn(walked, column, walked.databaseIn(context).engine, overlapMilliseconds);
}
