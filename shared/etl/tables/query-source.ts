import { z } from "zod";
import type { Database } from "../../database/database.js";
import type { Row, Values } from "../../database/driver.js";
import type { Source } from "../../processor/parts.js";
import { OptionRules } from "../parts/options.js";
import { keyedSource } from "./keyed-source.js";
import { tableOptions, valuesOption } from "./open.js";
import { openQueryRelation } from "./open-relation.js";
import type { LockOption } from "./walk.js";

export interface QuerySourceOptions extends LockOption {
  /** One SELECT that could stand in a FROM clause. Pass anything that comes from a user through `values`, as `@name`. */
  sql: string;
  /** Columns of the result that are unique together and never NULL. The task fails at a row that shows otherwise. */
  key: string | readonly string[];
  values?: Values | undefined;
  /** By default, the queue's. */
  database?: Database | undefined;
}

export const querySourceRules = new OptionRules(
  "querySource",
  z.strictObject({
    sql: z.string().trim().min(1),
    key: tableOptions.key.unwrap(),
    values: valuesOption,
    database: tableOptions.database,
    lock: z.boolean().optional(),
  }),
  ["values", "lock"],
);

/** Reads a query or a view in the order of a key that no index vouches for. No value loses a digit. */
export function querySource<Item = Row>(options: QuerySourceOptions): Source<NoInfer<Item>> {
  querySourceRules.check(options);
  const { source, relationIn } = keyedSource<Item>(querySourceRules, options, (context) =>
    openQueryRelation(options, context),
  );
  return { ...source, count: async (context) => (await relationIn(context)).count(context, undefined) };
}
