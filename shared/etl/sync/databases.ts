import { isDeepStrictEqual } from "node:util";
import { isFinal, SpillwayError } from "../../basics/errors.js";
import type { DatabaseHandle } from "../../database/database.js";
import { areOneDatabase } from "../../database/open.js";
import type { Awaitable, Context } from "../../processor/context.js";
import type { Ask } from "../tables/dialect.js";
import { databaseFor, dialectOf, limitsFor, type TableLocation } from "../tables/open.js";

type Looking = Pick<Context, "database" | "signal">;

export const askOf =
  (database: DatabaseHandle, context: Looking): Ask =>
  (sql, values) =>
    database.use((connection, limits) => connection.query(sql, values, limits), limitsFor(context));

export const instanceOf = (database: DatabaseHandle, context: Looking) =>
  askOf(database, context)(dialectOf(database).copying.nameInstance);

/** One database has many connection strings, so two that differ are asked what they lead to. */
export async function areOneInstance(one: DatabaseHandle, other: DatabaseHandle, context: Looking): Promise<boolean> {
  if (areOneDatabase(one, other) || one.engine !== other.engine) return one.engine === other.engine;
  return isDeepStrictEqual(await instanceOf(one, context), await instanceOf(other, context));
}

export const placeOf = (side: "source" | "copy", location: Pick<TableLocation, "database">, context: Looking) =>
  `In the ${side}'s database, ${databaseFor(location, context).driver.address}`;

/** Both sides have tables of the same names, so a refusal has to say which it is about. */
export async function namingDatabase<Result>(
  side: "source" | "copy",
  location: Pick<TableLocation, "database">,
  context: Looking,
  work: () => Awaitable<Result>,
): Promise<Result> {
  try {
    return await work();
  } catch (error) {
    if (!isFinal(error)) throw error;
    throw new SpillwayError(error.code, `${placeOf(side, location, context)}: ${error.message}`, {
      cause: error,
      options: error.options,
    });
  }
}
