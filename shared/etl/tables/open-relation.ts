import { digestOf } from "../../basics/digest.js";
import { unrecoverable } from "../../basics/errors.js";
import type { Json } from "../../basics/json.js";
import type { Values } from "../../database/driver.js";
import { quoteName } from "../../database/identifiers.js";
import type { Context } from "../../processor/context.js";
import type { Column } from "../values/column.js";
import { KeptValues } from "./kept-values.js";
import type { Key } from "./keyset.js";
import { nullableKey } from "./keyset.js";
import { databaseFor, dialectOf, limitsFor, openTable, requireToRun } from "./open.js";
import type { KeyedTableOptions } from "./relation.js";
import { Relation } from "./relation.js";
import { isShare } from "./share.js";
import type { Token } from "./sql-text.js";
import { namesIn, spellingOf, tokensOf } from "./sql-text.js";
import type { Table } from "./table.js";
import { findColumn, keyColumns } from "./table.js";

/** What a relation keeps for a task. `of` says which relation, since a source that wraps others may have several. */
export type Kept = { of: string; values: KeptValues["kept"]; end?: Key | null | undefined };

/** The partitions of a split by keys go by what their whole kept. Those of another split may each have other values. */
function tagOf(name: string, { partition }: Context): string {
  return digestOf(JSON.stringify([name, isShare(partition) ? undefined : partition]), 8);
}

function keptFor(name: string, context: Context & { kept?: Json }): Partial<Kept> & Pick<Kept, "of"> {
  const of = tagOf(name, context);
  return Object(context.kept).of === of ? (context.kept as Kept) : { of };
}

export interface OpenedRelation {
  relation: Relation;
  /** For a part's `open`. */
  kept: Kept;
}

/** @param otherSql any further SQL that uses `values`, or "unknown". */
export async function openTableRelation(
  options: KeyedTableOptions & { where?: string | undefined },
  context: Context,
  otherSql: Token[] | "unknown" = [],
): Promise<OpenedRelation> {
  const database = databaseFor(options, context);
  const table = await openTable(options, context);
  const key = keyColumns(table, options.key);
  const tokens = options.where?.trim() ? tokensOf("where", options.where, database.engine) : [];
  const named = namesIn(otherSql === "unknown" ? tokens : [...tokens, ...otherSql]);
  const kept = keptFor(`${table.identity} ${key.map(({ index }) => index)}`, context);
  const values = new KeptValues(options.values, kept.values, otherSql === "unknown" ? undefined : named);
  // The line break ends any comment in the user's condition.
  const where = tokens.length > 0 ? { condition: `(${options.where}\n)`, spelling: spellingOf(tokens) } : undefined;
  const relation = new Relation({ table, location: options, where, named, values }, key, database);
  const probe = () => relation.query(context, `SELECT 1 AS One ${relation.from("1 = 0", relation.where)}`);
  if (where) await requireToRun(database, probe, "The SQL in `where` does not run", "where");
  for (const column of key.filter(({ nullable }) => nullable)) {
    // SQLite lets a primary key hold NULL unless told otherwise, though hardly any does.
    const nulls = `SELECT 1 ${relation.from(`${column.quoted} IS NULL`, relation.where)} LIMIT 1`;
    if (!table.primaryKey.includes(column) || (await relation.query(context, nulls)).length > 0)
      throw nullableKey(column);
  }
  return { relation, kept: { ...kept, values: values.kept } };
}

export interface QueryOptionsToWalk extends Pick<KeyedTableOptions, "database" | "values"> {
  sql: string;
  key: string | readonly string[];
}

const ALIAS = "spillway_query";

const bracketed = (sql: string) => `(${sql.trim().replace(/;$/, "")}\n)`;

/** A query is taken for a table with a unique key. Each page checks that it is one. */
export async function openQueryRelation(options: QueryOptionsToWalk, context: Context): Promise<OpenedRelation> {
  const database = databaseFor(options, context);
  const text = bracketed(options.sql);
  const tokens = tokensOf("sql", text, database.engine);
  const query = { text, spelling: spellingOf(tokens.slice(1, -1)) };
  const named = namesIn(tokens);
  const kept = keptFor(query.spelling + options.key, context);
  const values = new KeptValues(options.values, kept.values, named);
  const table = await describeSelect(options, values.current, context);
  const { columns } = table;
  const key = [...new Set([options.key].flat().map((name) => findColumn(table, name) ?? noSuchKey(name, columns)))];
  table.uniqueKeys.push(key.map((column) => ({ column })));
  const relation = new Relation({ table, location: options, query, named, values }, key, database);
  return { relation, kept: { ...kept, values: values.kept } };
}

/** A query as a table with no key. It is compiled, and not run. */
export async function describeSelect(
  options: Pick<QueryOptionsToWalk, "sql" | "database">,
  values: Values,
  context: Pick<Context, "database" | "signal">,
): Promise<Table> {
  const database = databaseFor(options, context);
  const text = bracketed(options.sql);
  const named = namesIn(tokensOf("sql", text, database.engine));
  const quoted = `${text} ${ALIAS}`;
  const described = await requireToRun(
    database,
    () =>
      dialectOf(database).describeQuery(
        database,
        { select: `SELECT * FROM ${quoted}`, values, named },
        limitsFor(context),
      ),
    "`sql` must be one SELECT that could stand in a FROM clause. The database said",
    "sql",
  );
  const plain = { nullable: true, hasDefault: false, identity: false, generated: false };
  const columns = described.map((column, index) => ({
    ...column,
    ...plain,
    index,
    quoted: quoteName(database.engine, column.name),
  }));
  return {
    ...{ name: "the query", identity: "", path: "", quoted, qualifier: ALIAS, columns },
    ...{ primaryKey: [], uniqueKeys: [], indexedFirst: [], hasTriggers: false },
  };
}

function noSuchKey(name: string, columns: Column[]): never {
  const names = columns.map((column) => column.name).join(", ");
  throw unrecoverable(`The query has no column '${name}' for its key. Its columns are: ${names}.`);
}
