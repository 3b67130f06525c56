import { z } from "zod";
import type { Row } from "../../database/driver.js";
import type { Source } from "../../processor/parts.js";
import { OptionRules } from "../parts/options.js";
import { keyedSource } from "./keyed-source.js";
import { tableOptions, valuesOption } from "./open.js";
import { openTableRelation } from "./open-relation.js";
import { allOf, type KeyedTableOptions } from "./relation.js";
import { shareOf } from "./share.js";
import { divide, survey } from "./survey.js";
import type { LockOption } from "./walk.js";

export interface TableSourceOptions extends KeyedTableOptions, LockOption {
  /** By default, all of them. */
  columns?: readonly string[] | undefined;
  /** A SQL condition. Pass anything that comes from a user through `values`, as `@name`. */
  where?: string | undefined;
}

/** To count a larger table could take longer than a claim lasts, so the total is an estimate until the end. */
const MOST_COUNTED = 1_000_000;

export const readingOptions = {
  ...tableOptions,
  columns: z.array(z.string()).min(1).optional(),
  where: z.string().optional(),
  values: valuesOption,
  lock: z.boolean().optional(),
};

export const tableSourceRules = new OptionRules("tableSource", z.strictObject(readingOptions), ["values", "lock"]);

/** Reads a table in key order. Every page costs the same, and no value loses a digit. */
export function tableSource<Item = Row>(options: TableSourceOptions): Required<Omit<Source<NoInfer<Item>>, "excerpt">> {
  tableSourceRules.check(options);
  const { source, claimOf, relationIn } = keyedSource<Item>(tableSourceRules, options, (context) =>
    openTableRelation(options, context),
  );

  return {
    ...source,
    lifecycle: {
      ...source.lifecycle,
      async survey(context) {
        const { relation, where } = (await claimOf(context)).walk;
        return survey(relation, context, where);
      },
    },

    async count(context) {
      const { after, through, rows } = shareOf(context);
      if (rows !== undefined) return rows;
      const relation = await relationIn(context);
      const { keyset, dialect, table, where } = relation;
      const isWholeTable = !where && !after && !through;
      const estimate = isWholeTable && (await dialect.estimateRows(relation.databaseIn(context), table, MOST_COUNTED));
      if (estimate && estimate > MOST_COUNTED) return estimate;
      const condition = allOf(where, after && keyset.anywhereAfter("after"), through && keyset.through("through"));
      return relation.count(context, condition, {
        ...keyset.values("after", after),
        ...keyset.values("through", through),
      });
    },

    /** The last share is open at its end, so that rows added after the split still belong to a partition. */
    async split(partitions, context) {
      const relation = await relationIn(context);
      return divide(relation, context, partitions, relation.where);
    },
  };
}
