import type { Values } from "../../database/driver.js";
import type { Column } from "../values/column.js";
import type { TableDialect } from "./dialect.js";

/** Far below the 2,100 parameters of a request, and the depth of a SQLite expression. */
export const VALUES_A_REQUEST = 250;

/** Up to `VALUES_A_REQUEST` values of a column, as the SQL inside an `IN (...)` and its parameters. */
export function valueList(
  dialect: TableDialect,
  column: Column,
  values: readonly unknown[],
): { list: string; values: Values } {
  const named = values.map((value, index) => [`spillway_listed${index}`, value] as const);
  return {
    list: named.map(([name]) => dialect.restore(column, `@${name}`)).join(", "),
    values: Object.fromEntries(named),
  };
}
