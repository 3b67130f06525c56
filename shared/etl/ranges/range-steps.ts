import { randomUUID } from "node:crypto";
import { z } from "zod";
import { handleOf } from "../../database/database.js";
import type { Context } from "../../processor/context.js";
import type { OpenContext } from "../../processor/lifecycle.js";
import type { MaxChanged } from "../../processor/max-changed.js";
import { maxChangedSchema } from "../../processor/max-changed.js";
import type { Steps } from "../../processor/steps.js";
import type { OptionRules } from "../parts/options.js";
import { perClaim } from "../parts/per-claim.js";
import type { UndoOption } from "../tables/kept/undo-log.js";
import { isFirstClaim, keepsUndo } from "../tables/kept/undo-log.js";
import { tableOptions, valuesOption } from "../tables/open.js";
import { openTableRelation } from "../tables/open-relation.js";
import type { KeyedTableOptions, Relation } from "../tables/relation.js";
import { refuseSelfReading } from "../tables/self-reading.js";
import { shareOf } from "../tables/share.js";
import type { Token } from "../tables/sql-text.js";
import { tokensOf } from "../tables/sql-text.js";
import { divide, survey } from "../tables/survey.js";
import type { Table } from "../tables/table.js";
import { findColumn } from "../tables/table.js";
import { TableWatch } from "../tables/table-watch.js";
import type { RangeAction } from "./action.js";
import { removesRows } from "./action.js";
import { forecastOf, sizeOf } from "./forecast.js";
import { KeyConditions } from "./key-bounds.js";
import { RangeWalk } from "./range-walk.js";
import { mayReadItsChanges } from "./reach.js";
import { isRecordedCursor, RecordedWalk } from "./recorded-walk.js";
import { Recording } from "./recording.js";
import { writtenAcrossRows } from "./triggers.js";
import { withUnaskedUndo } from "./unasked-undo.js";

/** The table is always in the queue's database, because each step commits with its checkpoint. */
export type RangeOptions = Omit<KeyedTableOptions, "database">;

export interface FilteredRangeOptions extends RangeOptions, UndoOption {
  /** A SQL condition: the rows to act on. By default, all of them. */
  where?: string | undefined;
  /** The most of the table's rows to act on: a count, or a share such as "5%". */
  maxChanged?: MaxChanged | undefined;
}

export const sqlOption = z.string().regex(/\S/, "Expected SQL, and got nothing");

export const rangeOptions = { table: tableOptions.table, key: tableOptions.key, values: valuesOption };

export const filteredRangeOptions = {
  ...rangeOptions,
  where: sqlOption.optional(),
  undo: z.boolean().optional(),
  maxChanged: maxChangedSchema.optional(),
};

/** A task keeps the `values` and the `undo` of its first claim. */
export const HARMLESS = ["values", "undo", "maxChanged"];

const WORDS = {
  update: { completed: "updated" },
  delete: { completed: "deleted", dropped: "kept" },
  insert: { completed: "copied", dropped: "left out" },
  archive: { completed: "archived" },
};

/** Up to this many rows are counted. A larger table is estimated, so that no step waits for a scan of it. */
const MOST_COUNTED = 10_000;

/**
 * Walks a table's keys in ranges, up to the highest key that it had when the task began.
 * @param otherSql as for `openTableRelation`.
 * @param prefersUndo as for `withUndo`.
 */
export function rangeSteps(
  rules: OptionRules,
  options: FilteredRangeOptions,
  title: string,
  prepare: (relation: Relation, context: Context, undo: boolean) => Promise<RangeAction>,
  otherSql?: (context: Context) => Token[] | "unknown",
  prefersUndo = false,
): Steps {
  rules.check(options);
  const claimOf = perClaim(async (context) => {
    const { relation, kept } = await openTableRelation(options, context, otherSql?.(context));
    const keys = new KeyConditions(relation, options.where, context);
    const unasked =
      prefersUndo && isFirstClaim(context)
        ? await withUnaskedUndo(relation, keys, () => prepare(relation, context, true), context)
        : undefined;
    const undo = unasked !== undefined || keepsUndo(options, context);
    const action = unasked ?? (await prepare(relation, context, undo));
    const watch = new TableWatch(
      {},
      { filled: action.alsoWrites, [removesRows(action) ? "read" : "updated"]: [relation.table] },
    );
    const { beginning = randomUUID() } = Object((context as Partial<OpenContext>).position);
    const record = async () =>
      new Recording(relation, action, beginning, await writtenAcrossRows(relation, action.affects ?? [], context));
    const walk = (await mustRecord(relation, action, options.where, context))
      ? new RecordedWalk(relation, action, await record(), keys.lists)
      : new RangeWalk(relation, action, keys.lists, watch);
    return { relation, kept, undo, action, keys, watch, walk, beginning };
  });

  return {
    digest: rules.digestOf(options),
    title,
    lifecycle: {
      async open(context) {
        const { relation, kept, undo, action, keys, watch, walk, beginning } = await claimOf(context);
        const { table, dialect, keyset } = relation;
        const { alsoWrites = [] } = action;
        const watched = await watch.open(context, Object(context.kept).tables);
        const ids = alsoWrites.flatMap(({ objectId }) => objectId ?? []).join(", ") || undefined;
        const facts = relation.facts(rules, { ...options, ...action.options, "id of the table written": ids }, context);
        // The bounds name what they are of, since an operator may carry a task over to another table, key or `where`.
        const boundsOf = { ...relation.identity, where: keys.spelling };
        const hasBounds = Object.entries(boundsOf).every(([name, fact]) => Object(context.position)[name] === fact);
        const position = hasBounds
          ? Object(context.position)
          : { cursor: Object(context.position).cursor, ...boundsOf, ...(await keys.findBounds(context)) };
        const runIn = (other: Table) => keyset.columns.flatMap(({ name }) => findColumn(other, name) ?? []);
        return {
          ...facts,
          identity: { ...facts.identity, ...action.identity },
          kept: { ...kept, tables: watched.kept, undo: undo || undefined },
          changed: watched.changed,
          position: walk instanceof RecordedWalk ? { ...position, beginning } : position,
          mostRecords: Math.min(
            ...[table, ...alsoWrites].map((each) => dialect.mostRowsLocked(each, keys.lists ? undefined : runIn(each))),
          ),
          repeatable:
            Boolean(action.repeatable) &&
            walk instanceof RangeWalk &&
            ![table, ...alsoWrites].some(({ hasTriggers }) => hasTriggers),
          keepsUndo: undo,
          counts: action.counts,
          words: { ...(action.counts && WORDS[action.counts.action]), nothing: "No row matched." },
          maxChanged: options.maxChanged,
        };
      },
      async survey(context) {
        const { relation, walk } = await claimOf(context);
        return walk instanceof RecordedWalk ? { done: true } : survey(relation, context);
      },
      async flush(context) {
        const { watch, walk } = await claimOf(context);
        const { position = context.position } = await watch.flush(context);
        return { position: walk instanceof RecordedWalk ? { ...Object(position), cursor: walk.lastCursor } : position };
      },
    },

    step: async (context) => (await claimOf(context)).walk.step(context),
    preview: async (context, wanted) => (await claimOf(context)).walk.preview(context, wanted),
    forecast: async (context, milliseconds) => forecastOf(await claimOf(context), context, milliseconds),
    countTable: async (context) => sizeOf((await claimOf(context)).relation, context),

    async isAtOrPast(cursor, checkpoint, context) {
      const { relation, walk } = await claimOf(context);
      return walk instanceof RecordedWalk ? cursor === checkpoint : relation.isAtOrPast(cursor, checkpoint, context);
    },

    async count(context) {
      const { rows } = shareOf(context);
      if (rows !== undefined) return rows;
      const { relation, keys } = await claimOf(context);
      if (keys.all) return relation.count(context, keys.all);
      const first = `SELECT 1 AS One ${relation.from()} ${relation.first(MOST_COUNTED, context)}`;
      const [row] = await relation.query(context, `SELECT COUNT(*) AS Total FROM (${first}) counted`);
      if (Number(row?.Total) < MOST_COUNTED) return Number(row?.Total);
      const estimate = await relation.dialect.estimateRows(handleOf(context.database), relation.table, MOST_COUNTED);
      if (!(estimate >= MOST_COUNTED))
        throw new Error(`The database has no estimate of the size of '${relation.table.name}'.`);
      return estimate;
    },

    async split(partitions, context) {
      const { relation, walk } = await claimOf(context);
      const end = await relation.highestKey(context);
      if (!end) return [];
      // No row may change before all have been recorded.
      if (walk instanceof RecordedWalk) return [{ after: null, through: end }];
      const { keyset } = relation;
      const shares = await divide(relation, context, partitions, keyset.through("end"), keyset.values("end", end));
      return shares.map((share) => ({ ...share, through: share.through ?? end }));
    },
  };
}

/** Whether range by range would give another result than the one statement. A task that has begun stays with its way. */
async function mustRecord(
  relation: Relation,
  action: RangeAction,
  where: string | undefined,
  context: Context,
): Promise<boolean> {
  const { cursor = null, position } = context as Partial<OpenContext>;
  const { affects, sql, order } = action;
  if (isRecordedCursor(cursor) || Object(position).cursor) return true;
  const tokens = [...(where ? tokensOf("where", where, context.database.engine) : []), ...(sql?.tokens ?? [])];
  if (!affects || !(await mayReadItsChanges(relation, tokens, affects, context))) return order !== undefined;
  // Once some range has been changed, or another partition may change one, it is too late to record.
  const { after } = shareOf(context);
  const isOnlyShare =
    context.partition === undefined || (after === null && Object(context.partition).rows === undefined);
  if (cursor === null && isOnlyShare) return true;
  for (const changed of affects) {
    await refuseSelfReading(relation, "where", where, changed, context);
    if (sql) await refuseSelfReading(relation, sql.option, sql.text, changed, context);
  }
  return order !== undefined;
}
