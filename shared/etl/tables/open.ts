import { basename } from "node:path";
import { z } from "zod";
import { messageOf, unrecoverable } from "../../basics/errors.js";
import { type Database, DatabaseHandle, handleOf } from "../../database/database.js";
import { quoteName } from "../../database/identifiers.js";
import { areOneDatabase } from "../../database/open.js";
import { runStatement } from "../../processor/carry-out.js";
import type { Context } from "../../processor/context.js";
import type { Statement } from "../../processor/steps.js";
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

export const valuesOption = z
  .record(z.string(), z.unknown())
  .refine(
    (values) => !Object.keys(values).some((name) => /^spillway_/i.test(name)),
    "Names that start with spillway_ are reserved",
  )
  .optional();

/** The queue's own database is always reached through the context, which binds it to the claim and the page. */
export function databaseFor(
  { database }: Pick<TableLocation, "database">,
  context: Pick<Context, "database">,
): DatabaseHandle {
  const own = handleOf(context.database);
  return database && !areOneDatabase(handleOf(database), own) ? handleOf(database) : own;
}

export const dialectOf = ({ engine }: Database) => (engine === "sqlserver" ? sqlServerTables : sqliteTables);

/** A cursor depends on the database's name. Its server or its folder may change, with an operator's consent. */
export function databaseFacts(
  location: Pick<TableLocation, "database">,
  context: Pick<Context, "database">,
): { name: string; address: string | undefined } {
  const { driver } = databaseFor(location, context);
  if (driver === handleOf(context.database).driver) return { name: "the queue's", address: undefined };
  return { name: basename(driver.address), address: driver.address };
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
export function quoteNewTable(database: Database, name: string): string {
  const all = readings(name);
  const [schema, table] = ((dialectOf(database).hasSchemas && all.findLast(([schema]) => schema)) ||
    all.at(-1)) as (typeof all)[number];
  return [schema, table].flatMap((part) => (part ? quoteName(database.engine, part) : [])).join(".");
}

function elsewhereOf(location: TableLocation, context: Pick<Context, "database">): string | undefined {
  const { name, address } = databaseFacts(location, context);
  return address && name;
}

export async function findTable(
  location: TableLocation,
  context: Pick<Context, "database" | "signal">,
): Promise<Table | undefined> {
  const database = databaseFor(location, context);
  for (const [schema, name] of readings(location.table)) {
    const table = await dialectOf(database).describe(database, schema, name, limitsFor(context));
    if (table) return Object.assign(table, { elsewhere: elsewhereOf(location, context) });
  }
  return undefined;
}

export async function openTable(
  location: TableLocation,
  context: Pick<Context, "database" | "signal">,
): Promise<Table> {
  const table = await findTable(location, context);
  if (table) return table;
  const elsewhere = elsewhereOf(location, context);
  const where = elsewhere ? ` in database '${elsewhere}'` : "";
  throw unrecoverable(`Table '${location.table}' does not exist${where}, or this login may not see it.`);
}

/** Tries a statement that matches no row, so that wrong SQL fails the task before any row changes, and is named. */
export async function requireToRun<Result>(
  database: DatabaseHandle,
  probe: () => Promise<Result>,
  otherwise: string,
  option?: string,
): Promise<Result> {
  const { isRefusal, isTransient, isContention } = database.driver.errors;
  return probe().catch((cause) => {
    // The drivers themselves refuse a value that is missing or cannot be sent.
    const wrong = isRefusal(cause) || cause instanceof RangeError || cause instanceof TypeError;
    if (!wrong || isTransient(cause) || isContention(cause)) throw cause;
    throw unrecoverable(`${otherwise}: ${messageOf(cause)}`, { cause, options: option ? [option] : [] });
  });
}

/** As `requireToRun`, and rolled back, because a trigger on SQL Server runs even for no rows. */
export async function requireToWrite(
  context: Context,
  statement: Statement,
  what: string,
  option?: string,
): Promise<void> {
  const database = handleOf(context.database);
  await requireToRun(
    database,
    () => database.rehearse(() => runStatement(database, statement)),
    `${what} does not run`,
    option,
  );
}

/** Whether rows can be given their own values for the table's identity column, if it has one. */
export async function mayInsertIdentity(table: Table, { database }: Pick<Context, "database">): Promise<boolean> {
  const dialect = dialectOf(database);
  const around = dialect.aroundInsert(table, table.columns);
  try {
    if (around)
      await handleOf(database).use((connection, limits) =>
        connection.script(`${around.before}; ${around.after}`, limits),
      );
    return true;
  } catch (error) {
    if (dialect.explainInsert(error, table, { advice: "", option: "" }) === error) throw error;
    return false;
  }
}
