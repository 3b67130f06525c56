import type { Context } from "../../processor/context.js";
import type { Opened } from "../../processor/lifecycle.js";
import type { Page, Source } from "../../processor/parts.js";
import type { OptionRules } from "../parts/options.js";
import { READY_BATCH_SIZE } from "../parts/options.js";
import { perClaim } from "../parts/per-claim.js";
import { fieldTypesOf } from "../values/field-types.js";
import type { OpenedRelation } from "./open-relation.js";
import { fieldsOf, Reader } from "./reader.js";
import { allOf } from "./relation.js";
import { shareOf } from "./share.js";
import type { LockOption, WalkedPage } from "./walk.js";
import { columnsFact, Walk } from "./walk.js";

interface KeyedClaim {
  walk: Walk;
  reader: Reader;
  columns: string[];
  types: Opened["types"];
}

/** A source that reads a table or a query once, in key order. Its cursor is the key of a page's last row. */
export function keyedSource<Item>(
  rules: OptionRules,
  options: LockOption & { table?: string; columns?: readonly string[] | undefined },
  openRelation: (context: Context) => Promise<OpenedRelation>,
) {
  const claimOf = perClaim(async (context): Promise<KeyedClaim> => {
    const walk = new Walk(rules.maker, await openRelation(context), options);
    const fields = fieldsOf(walk.relation.table, options.columns);
    const reader = new Reader(walk.relation, fields, context);
    await walk.avoidSorting(reader, context);
    return { walk, reader, columns: fields.map(({ name }) => name), types: fieldTypesOf(fields) };
  });
  const relationIn = async (context: Context) => (await claimOf(context)).walk.relation;

  const source = {
    batchSize: READY_BATCH_SIZE,
    digest: rules.digestOf(options),
    title: options.table ?? "A query",

    lifecycle: {
      async open(context) {
        const { walk, columns, types } = await claimOf(context);
        const { relation, kept } = walk;
        const opened = await walk.open(context);
        if (walk.mayBeBounded && kept.end === undefined) kept.end = await relation.highestKey(context);
        return {
          ...opened,
          ...relation.facts(rules, { ...options, columns: columnsFact(options, columns, context) }, context),
          columns,
          types,
          kept,
        };
      },
      flush: async (context) => (await claimOf(context)).walk.watch.flush(context),
    },

    async fetch(context): Promise<Page<Item> & WalkedPage> {
      const { walk, reader } = await claimOf(context);
      const { keyset } = walk.relation;
      const { through } = shareOf(context);
      const after = await walk.relation.startOf(context);
      const values = { ...keyset.values("after", after), ...keyset.values("through", through) };
      const ranges = keyset.rangesAfter(after).map((next) => allOf(next, through && keyset.through("through")));
      const { records, last, bound } = await walk.read(reader, context, { ranges, values }, walk.kept.end);
      const rest = last && { condition: keyset.anywhereAfter("after"), values: keyset.values("after", last) };
      // Another partition may be anywhere in its share.
      const further = context.partition === undefined ? rest : { condition: "", values: {} };
      const ahead = further && {
        condition: allOf(walk.where, further.condition, bound.condition),
        values: { ...further.values, ...bound.values },
      };
      return {
        records: records as Item[],
        nextCursor: last && JSON.stringify(last),
        key: keyset.columns.map(({ name }) => name),
        walk,
        ahead: ahead ?? undefined,
      };
    },

    isAtOrPast: async (cursor, checkpoint, context) =>
      (await relationIn(context)).isAtOrPast(cursor, checkpoint, context),
  } satisfies Source<Item>;
  return { source, claimOf, relationIn };
}
