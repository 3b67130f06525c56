import { z } from "zod";
import type { Json } from "../../basics/json.js";
import { handleOf } from "../../database/database.js";
import type { Context } from "../../processor/context.js";
import type { Steps } from "../../processor/steps.js";
import type { OptionRules } from "../parts/options.js";
import { perClaim } from "../parts/per-claim.js";
import { tableOptions, valuesOption } from "../tables/open.js";
import { openTableRelation } from "../tables/open-relation.js";
import type { KeyedTableOptions, Relation } from "../tables/relation.js";
import { shareOf } from "../tables/share.js";
import type { Token } from "../tables/sql-text.js";
import { divide, survey } from "../tables/survey.js";
import { TableWatch } from "../tables/table-watch.js";
import type { RangeAction } from "./range-walk.js";
import { RangeWalk } from "./range-walk.js";

/** The table is always in the queue's database, because each step commits with its checkpoint. */
export type RangeOptions = Omit<KeyedTableOptions, "database">;

export interface FilteredRangeOptions extends RangeOptions {
  /** A SQL condition: the rows to act on. By default, all of them. */
  where?: string | undefined;
}

export const sqlOption = z.string().regex(/\S/, "Expected SQL, and got nothing");

export const rangeOptions = { table: tableOptions.table, key: tableOptions.key, values: valuesOption };

/** Up to this many rows are counted. A larger table is estimated, so that no step waits for a scan of it. */
const MOST_COUNTED = 10_000;

/**
 * Walks a table's keys in ranges, up to the highest key that it had when the task began.
 * @param otherSql as for `openTableRelation`.
 */
export function rangeSteps(
  rules: OptionRules,
  options: FilteredRangeOptions,
  prepare: (relation: Relation, context: Context) => Promise<RangeAction>,
  otherSql?: (context: Context) => Token[] | "unknown",
): Steps {
  rules.check(options);
  const claimOf = perClaim(async (context) => {
    const { relation, kept } = await openTableRelation(options, context, otherSql?.(context));
    const action = await prepare(relation, context);
    const tables = [relation.table, ...(action.alsoWrites ?? [])];
    const watch = new TableWatch(
      {},
      { filled: action.alsoWrites, [action.removes ? "read" : "updated"]: [relation.table] },
    );
    return { relation, kept, action, tables, watch, walk: new RangeWalk(relation, action, watch) };
  });

  return {
    lifecycle: {
      async open(context) {
        const { relation, kept, action, tables, watch } = await claimOf(context);
        const watched = await watch.open(context, Object(context.kept).tables);
        const ids = action.alsoWrites?.flatMap(({ objectId }) => objectId ?? []).join(", ") || undefined;
        const facts = relation.facts(rules, { ...options, ...action.options, "id of the table written": ids }, context);
        return {
          ...facts,
          identity: { ...facts.identity, ...action.identity },
          kept: { ...kept, tables: watched.kept },
          changed: watched.changed,
          position: isEndOf(relation, context.position) ? undefined : await endOf(relation, context),
          mostRecords: Math.min(...tables.map(relation.dialect.mostRowsLocked)),
          repeatable: Boolean(action.repeatable) && !tables.some(({ hasTriggers }) => hasTriggers),
        };
      },
      survey: async (context) => survey((await claimOf(context)).relation, context),
      flush: async (context) => (await claimOf(context)).watch.flush(context),
    },

    step: async (context) => (await claimOf(context)).walk.step(context),
    preview: async (context, wanted) => (await claimOf(context)).walk.preview(context, wanted),
    isAtOrPast: async (cursor, checkpoint, context) =>
      (await claimOf(context)).relation.isAtOrPast(cursor, checkpoint, context),

    async count(context) {
      const { rows } = shareOf(context);
      if (rows !== undefined) return rows;
      const { relation } = await claimOf(context);
      const first = `SELECT 1 AS One ${relation.from()} ${relation.first(MOST_COUNTED, context)}`;
      const [row] = await relation.query(context, `SELECT COUNT(*) AS Total FROM (${first}) counted`);
      if (Number(row?.Total) < MOST_COUNTED) return Number(row?.Total);
      const estimate = await relation.dialect.estimateRows(handleOf(context.database), relation.table, MOST_COUNTED);
      if (!(estimate >= MOST_COUNTED))
        throw new Error(`The database has no estimate of the size of '${relation.table.name}'.`);
      return estimate;
    },

    async split(partitions, context) {
      const { relation } = await claimOf(context);
      const end = await relation.highestKey(context);
      if (!end) return [];
      const { keyset } = relation;
      const shares = await divide(relation, context, partitions, keyset.through("end"), keyset.values("end", end));
      return shares.map((share) => ({ ...share, through: share.through ?? end }));
    },
  };
}

/** Where the walk ends. It names its table and key, since an operator may carry a task over to others. */
async function endOf(relation: Relation, context: Context): Promise<Json> {
  return { ...relation.identity, end: shareOf(context).through ?? (await relation.highestKey(context)) };
}

function isEndOf({ identity }: Relation, position: Json | undefined): boolean {
  return Object.entries(identity).every(([name, fact]) => Object(position)[name] === fact);
}
