import { unrecoverable } from "../../basics/errors.js";
import type { Database, DatabaseHandle } from "../../database/database.js";
import type { RequestOptions, Row, Values } from "../../database/driver.js";
import { firstRows } from "../../database/identifiers.js";
import type { Context } from "../../processor/context.js";
import type { Facts } from "../../processor/lifecycle.js";
import type { FetchContext } from "../../processor/parts.js";
import type { OptionRules } from "../parts/options.js";
import type { Column } from "../values/column.js";
import type { Ask, TableDialect } from "./dialect.js";
import type { KeptValues } from "./kept-values.js";
import type { Key } from "./keyset.js";
import { Keyset } from "./keyset.js";
import type { TableLocation } from "./open.js";
import { databaseFacts, databaseFor, dialectOf, limitsFor } from "./open.js";
import { shareOf } from "./share.js";
import type { Table } from "./table.js";
import { KEY, refuseMasked } from "./table.js";

export interface KeyedTableOptions extends TableLocation {
  /** The columns to walk by, which must be unique together and NOT NULL. By default, the primary key. */
  key?: string | readonly string[] | undefined;
  /** The `@name` parameters of the SQL in the other options. Pass anything that comes from a user this way. */
  values?: Values | undefined;
}

export type Condition = string | null | undefined;

export const allOf = (...conditions: Condition[]) => conditions.filter(Boolean).join(" AND ") || "1 = 1";

/** What a relation is made of, once its options have been checked against the database. */
export interface Described {
  table: Table;
  location: Pick<TableLocation, "database">;
  /** The rows that count, if not all: as a condition, and in the one spelling by which it is compared. */
  where?: { condition: string; spelling: string } | undefined;
  /** Set for a query: its bracketed text, and its one spelling. */
  query?: { text: string; spelling: string } | undefined;
  /** The words and names in all of its SQL, in lower case. */
  named: Set<string>;
  values: KeptValues;
}

/** A table or a query, walked in the order of a unique key, whether its rows are read or changed where they are. */
export class Relation {
  readonly table: Table;
  readonly dialect: TableDialect;
  readonly keyset: Keyset;
  /** A cursor that needs no check, since it was made from a row or has had one. */
  #soundCursor: string | undefined;

  constructor(
    readonly described: Described,
    key: Column[],
    database: Database,
  ) {
    this.table = described.table;
    this.dialect = dialectOf(database);
    this.keyset = new Keyset(this.table, key, this.dialect);
    refuseMasked(this.table, key);
  }

  get where(): Condition {
    return this.described.where?.condition;
  }

  get values(): Values {
    return this.described.values.current;
  }

  /** What the keys of a cursor are keys of. */
  get identity(): Facts {
    const { query } = this.described;
    return {
      ...(query ? { sql: query.spelling } : { table: this.table.identity }),
      key: this.keyset.names.toLowerCase(),
    };
  }

  /** For a part's `open`. `more` has its options, of which it has already resolved those that are its own. */
  facts(rules: OptionRules, more: object, context: Context): { identity: Facts; options: Facts } {
    const { location, where, values } = this.described;
    const { name, address } = databaseFacts(location, context);
    const resolved = { table: undefined, sql: undefined, key: undefined, database: address, where: where?.spelling };
    return {
      identity: { ...this.identity, database: name },
      options: rules.factsOf({
        ...more,
        ...resolved,
        "table id": this.table.objectId,
        "digest of values": values.digest,
      }),
    };
  }

  /** The same table in the order of this column, with ties broken by the key. */
  orderedBy(first: Column, context: Context): Relation {
    return new Relation(this.described, [...new Set([first, ...this.keyset.columns])], this.databaseIn(context));
  }

  databaseIn(context: Pick<Context, "database">): DatabaseHandle {
    return databaseFor(this.described.location, context);
  }

  from(...conditions: Condition[]): string {
    return `FROM ${this.table.quoted} WHERE ${allOf(...conditions)}`;
  }

  /** As `from`, and nobody else may change the rows that it finds until the transaction ends. For a table. */
  lockedFrom(...conditions: Condition[]): string {
    return `FROM ${this.table.quoted} ${this.dialect.lockRows(this.table)} WHERE ${allOf(...conditions)}`;
  }

  /** The clause that keeps the first rows in key order. */
  first(rows: number, context: Context, order = this.keyset.order): string {
    return `ORDER BY ${order} ${firstRows(this.databaseIn(context).engine, rows)}`;
  }

  query(
    context: Context,
    sql: string,
    values?: Values,
    options?: Pick<RequestOptions, "enough" | "mayPrecedeTransaction">,
  ): Promise<Row[]> {
    return this.databaseIn(context).use(
      (connection, limits) =>
        connection.query(sql, { ...this.values, ...values }, { ...limits, enough: options?.enough }),
      { ...limitsFor(context), mayPrecedeTransaction: options?.mayPrecedeTransaction },
    );
  }

  ask(context: Context): Ask {
    return (sql, values) => this.query(context, sql, values);
  }

  async count(context: Context, condition: Condition, values?: Values): Promise<number> {
    const [row] = await this.query(context, `SELECT ${this.dialect.countAll} AS Total ${this.from(condition)}`, values);
    return Number(row?.Total);
  }

  async highestKey(context: Context): Promise<Key | null> {
    const { selection, reverseOrder } = this.keyset;
    const [row] = await this.query(
      context,
      `SELECT ${selection} ${this.from()} ${this.first(1, context, reverseOrder)}`,
    );
    return row ? this.exactly(this.keyset.keyOf(row), context) : null;
  }

  /** The key of a row that was just read. Bytes that are not UTF-8 arrive as U+FFFD, and that sorts elsewhere. */
  async exactly(key: Key, context: Context): Promise<Key> {
    const cursor = JSON.stringify(key);
    if (
      cursor.includes("\ufffd") &&
      !(await this.#hasRow(context, this.keyset.at("row"), this.keyset.values("row", key)))
    ) {
      throw unrecoverable(
        `The key ${cursor} of '${this.table.name}' is not valid text, so a cursor cannot hold it. Walk by another \`key\`.`,
        KEY,
      );
    }
    this.#soundCursor = cursor;
    return key;
  }

  /** The key after which a step begins. Null is the beginning. */
  async startOf(context: FetchContext): Promise<Key | null> {
    const { cursor } = context;
    const { after } = shareOf(context);
    if (cursor === null) return after ?? null;
    if (cursor === this.#soundCursor) return JSON.parse(cursor);
    const key = await this.#keyIn(cursor, context);
    if (after && (await this.#hasRowBetween(key, after, context))) {
      throw unrecoverable(
        `The cursor ${cursor} lies before this partition's rows, which begin after ${JSON.stringify(after)}. Retry the task with another cursor.`,
      );
    }
    this.#soundCursor = cursor;
    return key;
  }

  async isAtOrPast(cursor: string, checkpoint: string, context: Context): Promise<boolean> {
    return !(await this.#hasRowBetween(
      await this.#keyIn(cursor, context),
      await this.#keyIn(checkpoint, context),
      context,
    ));
  }

  #hasRowBetween(after: Key, through: Key, context: Context): Promise<boolean> {
    const { keyset } = this;
    const values = { ...keyset.values("after", after), ...keyset.values("through", through) };
    return this.#hasRow(context, allOf(keyset.anywhereAfter("after"), keyset.through("through")), values);
  }

  async #hasRow(context: Context, condition: Condition, values: Values): Promise<boolean> {
    return (
      (await this.query(context, `SELECT 1 AS One ${this.from(condition)} ${this.first(1, context)}`, values)).length >
      0
    );
  }

  /** An operator may have typed the cursor, and a server would sort "7OO" after every number. */
  async #keyIn(cursor: string, context: Context): Promise<Key> {
    const key = this.keyset.parse(cursor);
    for (const { column, value } of this.keyset.misfits(key)) {
      if (await this.dialect.holdsSuch(this.ask(context), this.table, column, value)) continue;
      const holds = column.type ? `is ${column.declared}` : "has no such values";
      throw unrecoverable(
        `The cursor ${cursor} cannot be a key of '${this.table.name}': its column '${column.name}' ${holds}. Retry the task with another cursor.`,
      );
    }
    return key;
  }
}
