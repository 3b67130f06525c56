import { z } from "zod";
import { unrecoverable } from "../../basics/errors.js";
import { type Database, DatabaseHandle, handleOf } from "../../database/database.js";
import type { Engine } from "../../database/driver.js";
import { quoteName } from "../../database/identifiers.js";
import type { Context } from "../../processor/types.js";
import type { TableEngine } from "./dialect.js";
import { sqliteTables } from "./sqlite/dialect.js";
import { sqlServerTables } from "./sqlserver/dialect.js";
import type { Table } from "./table.js";

export interface TableLocation {
  /** `Orders` or `sales.Orders`. A name with spaces, brackets or quotes needs no escaping. */
  table: string;
  /** By default, the queue's. */
  database?: Database | undefined;
}

export const tableOptions = {
  table: z.string().min(1),
  database: z.instanceof(DatabaseHandle, { error: "Expected the result of openDatabase()" }).optional(),
  key: z.union([z.string(), z.array(z.string()).min(1)]).optional(),
};

/** The queue's own database is always reached through the context, which binds it to the claim and the page. */
export function databaseFor({ database }: TableLocation, context: Pick<Context, "database">): DatabaseHandle {
  const own = handleOf(context.database);
  return database && handleOf(database).driver !== own.driver ? handleOf(database) : own;
}

/** The claim's signal ends a request on another database too, so that needs no time limit of its own. */
export function limitsFor({ signal }: Pick<Context, "signal">) {
  return { signal, timeoutMilliseconds: 0 };
}

/** The name as it stands comes first, so that a dot or a bracket in a real name stays part of it. */
function readings(name: string): [schema: string | undefined, table: string][] {
  const unquote = (part: string) => (/^\[.*\]$/s.test(part) ? part.slice(1, -1).replaceAll("]]", "]") : part);
  const [, schema, table] = /^(\[(?:[^\]]|\]\])+\]|[^.]+)\.(.+)$/s.exec(name) ?? [];
  const qualified: [string, string][] =
    schema && table
      ? [
          [schema, table],
          [unquote(schema), unquote(table)],
        ]
      : [];
  return [[undefined, name], ...qualified, [undefined, unquote(name)]];
}

/** How to name a table that does not exist yet. SQLite has no schemas, so there a dot is part of the name. */
export function quoteNewTable(engine: Engine, name: string): string {
  const all = readings(name);
  const [schema, table] = ((engine === "sqlserver" && all.findLast(([schema]) => schema)) ||
    all.at(-1)) as (typeof all)[number];
  return [schema, table].flatMap((part) => (part ? quoteName(engine, part) : [])).join(".");
}

export async function findTable(
  location: TableLocation,
  context: Pick<Context, "database" | "signal">,
): Promise<{ table: Table; engine: TableEngine } | undefined> {
  const database = databaseFor(location, context);
  const engine = database.engine === "sqlserver" ? sqlServerTables : sqliteTables;
  for (const [schema, name] of readings(location.table)) {
    const table = await engine.describe(database, schema, name, limitsFor(context));
    if (table) return { table, engine };
  }
  return undefined;
}

export async function openTable(
  location: TableLocation,
  context: Pick<Context, "database" | "signal">,
): Promise<{ table: Table; engine: TableEngine }> {
  const found = await findTable(location, context);
  if (found) return found;
  throw unrecoverable(`Table '${location.table}' does not exist, or this login may not see it.`);
}
