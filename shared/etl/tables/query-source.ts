import { z } from "zod";
import { PageWeight } from "../../basics/bytes.js";
import { messageOf, unrecoverable } from "../../basics/errors.js";
import { lenientJson } from "../../basics/json.js";
import { shorten } from "../../basics/text.js";
import type { Database } from "../../database/database.js";
import type { RequestOptions, Row, Values } from "../../database/driver.js";
import { firstRows } from "../../database/identifiers.js";
import type { Context, Source } from "../../processor/types.js";
import { checkOptions, READY_BATCH_SIZE } from "../parts/options.js";
import { perClaim } from "../parts/per-claim.js";
import type { TableEngine } from "./dialect.js";
import { type Key, Keyset } from "./keyset.js";
import { databaseFor, limitsFor, tableOptions } from "./open.js";
import { columnsOfQuery } from "./query-columns.js";
import { allOf } from "./relation.js";
import { tokensOf } from "./sql-text.js";
import { sqliteTables } from "./sqlite/dialect.js";
import { sqlServerTables } from "./sqlserver/dialect.js";
import { type Column, findColumn, type Table } from "./table.js";

export interface QuerySourceOptions {
  /** One SELECT that could stand in a FROM clause. Pass anything that comes from a user through `values`, as `@name`. */
  sql: string;
  /** Columns of the result that are unique together and never NULL. The task fails at a row that shows otherwise. */
  key: string | readonly string[];
  values?: Values | undefined;
  /** By default, the queue's. */
  database?: Database | undefined;
}

const optionsSchema = z.strictObject({
  sql: z.string().trim().min(1),
  key: tableOptions.key.unwrap(),
  values: z.record(z.string(), z.unknown()).optional(),
  database: tableOptions.database,
});

const ALIAS = "spillway_query";

const databaseOf = ({ database }: QuerySourceOptions, context: Context) =>
  databaseFor({ table: ALIAS, database }, context);

/** Reads a query or a view in the order of a key that no index vouches for. No value loses a digit. */
export function querySource<Item = Row>(options: QuerySourceOptions): Source<NoInfer<Item>> {
  checkOptions("querySource", optionsSchema, options);
  const open = perClaim((context) => KeyedQuery.open(options, context));
  return {
    batchSize: READY_BATCH_SIZE,
    lifecycle: {
      async open(context) {
        const { keyset, columns } = await open(context);
        return {
          identity: { key: keyset.names.toLowerCase() },
          notes: { sql: options.sql.trim() },
          columns: columns.map(({ name }) => name),
        };
      },
    },
    async fetch(context) {
      const query = await open(context);
      const after = context.cursor === null ? null : query.keyset.parse(context.cursor);
      const { rows, more } = await query.rowsAfter(after, context.limit, context);
      const last = more ? rows.at(-1) : undefined;
      return {
        records: query.toRecords(rows) as Item[],
        nextCursor: last ? await query.cursorAt(last, context) : null,
      };
    },
    count: async (context) => (await open(context)).count(context),
  };
}

/** A query, walked as if it were a table with a unique key. Each page checks that it is. */
class KeyedQuery {
  readonly keyset: Keyset;
  readonly #keyNames: string[];
  readonly #selection: string;

  private constructor(
    private readonly options: QuerySourceOptions,
    private readonly from: string,
    readonly columns: Column[],
    private readonly engine: TableEngine,
  ) {
    const table: Table = {
      name: "the query",
      identity: "",
      quoted: from,
      qualifier: ALIAS,
      columns,
      primaryKey: [],
      uniqueKeys: [],
      indexedFirst: [],
      hasTriggers: false,
    };
    const key = [...new Set([options.key].flat().map((name) => findColumn(table, name) ?? noSuchKey(name, columns)))];
    this.keyset = new Keyset({ ...table, uniqueKeys: [key.map((column) => ({ column }))] }, key, engine);
    this.#keyNames = key.map(({ name }) => name);
    this.#selection = columns
      .map((column) => `${engine.select(column, `${ALIAS}.${column.quoted}`)} AS ${column.quoted}`)
      .join(", ");
  }

  static async open(options: QuerySourceOptions, context: Context): Promise<KeyedQuery> {
    const database = databaseOf(options, context);
    // The line break ends any comment in the user's SQL.
    const bracketed = `(${options.sql.trim().replace(/;$/, "")}\n)`;
    tokensOf("sql", bracketed, database.engine);
    const from = `${bracketed} ${ALIAS}`;
    const columns = await columnsOfQuery(
      database,
      `SELECT * FROM ${from}`,
      options.values ?? {},
      limitsFor(context),
    ).catch((error) => {
      const { isRefusal, isTransient, isContention } = database.driver.errors;
      if (!isRefusal(error) || isTransient(error) || isContention(error)) throw error;
      throw unrecoverable(
        `querySource: sql must be one SELECT that could stand in a FROM clause. The database said: ${messageOf(error)}`,
        error,
      );
    });
    return new KeyedQuery(options, from, columns, database.engine === "sqlite" ? sqliteTables : sqlServerTables);
  }

  async rowsAfter(after: Key | null, limit: number, context: Context): Promise<{ rows: Row[]; more: boolean }> {
    const { keyset } = this;
    let rows: Row[] = [];
    const weight = new PageWeight();
    const isFull = () => rows.length > limit || weight.isFull;
    for (const next of after ? keyset.after("after") : [undefined]) {
      // One row more than the page, because a tie across its end is the one that would lose a row.
      const first = firstRows(databaseOf(this.options, context).engine, limit + 1 - rows.length);
      // The server finds the ties: only it knows that 'a' and 'A' are one key in this collation.
      const sql = `
        SELECT ${this.#selection}, COUNT(*) OVER (PARTITION BY ${keyset.order}) AS spillway_alike
        FROM (SELECT * FROM ${this.from} WHERE ${allOf(next)} ORDER BY ${keyset.order} ${first}) ${ALIAS}
        ORDER BY ${keyset.order}`;
      rows = rows.concat(await this.#query(context, sql, keyset.values("after", after), weight.add));
      if (isFull()) break;
    }
    const page = rows.slice(0, limit);
    for (const row of page) this.#checkKey(row);
    return { rows: page, more: isFull() };
  }

  toRecords(rows: Row[]): Row[] {
    const tidiers = this.columns.map((column) => ({ name: column.name, tidy: this.engine.tidy(column) }));
    return rows.map((row) => {
      const record: Row = {};
      for (const { name, tidy } of tidiers)
        record[name] = tidy && row[name] !== null ? tidy(row[name] as string) : row[name];
      return record;
    });
  }

  /** Bytes that are not UTF-8 arrive as U+FFFD, and that sorts elsewhere. */
  async cursorAt(row: Row, context: Context): Promise<string> {
    const { keyset } = this;
    const key = keyset.keyOf(row, this.#keyNames);
    const cursor = JSON.stringify(key);
    if (!cursor.includes("\ufffd")) return cursor;
    const findAgain = `SELECT 1 AS One FROM ${this.from} WHERE ${keyset.at("row")}`;
    if ((await this.#query(context, findAgain, keyset.values("row", key))).length > 0) return cursor;
    throw unrecoverable(
      `The query's key ${cursor} is not valid text, so a cursor cannot hold it. Walk by another \`key\`.`,
    );
  }

  async count(context: Context): Promise<number> {
    const [row] = await this.#query(context, `SELECT ${this.engine.countAll} AS Total FROM ${this.from}`, {});
    return Number(row?.Total);
  }

  /** NULL sorts first on both engines, so such a row is met before any cursor has passed it. */
  #checkKey(row: Row): void {
    const absent = this.#keyNames.find((name) => row[name] === null);
    if (absent !== undefined) {
      throw unrecoverable(
        `The query gave a NULL in the key column '${absent}', and paging would lose such rows. Leave them out, or choose another \`key\`.`,
      );
    }
    if (Number(row.spillway_alike) === 1) return;
    const key = lenientJson(Object.fromEntries(this.#keyNames.map((name) => [name, row[name]])));
    throw unrecoverable(
      `The query gave more than one row with the key ${shorten(key, 200)}, and a page that ended between them would ` +
        "lose rows. Add columns to `key` until it is unique.",
    );
  }

  #query(context: Context, sql: string, values: Values, enough?: RequestOptions["enough"]): Promise<Row[]> {
    return databaseOf(this.options, context).use(
      (connection, limits) => connection.query(sql, { ...this.options.values, ...values }, { ...limits, enough }),
      limitsFor(context),
    );
  }
}

function noSuchKey(name: string, columns: Column[]): never {
  const names = columns.map((column) => column.name).join(", ");
  throw unrecoverable(`The query has no column '${name}' for its key. Its columns are: ${names}.`);
}
