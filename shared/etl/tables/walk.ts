import { isDeepStrictEqual } from "node:util";
import { unrecoverable } from "../../basics/errors.js";
import type { Database, DatabaseHandle } from "../../database/database.js";
import { handleOf } from "../../database/database.js";
import type { Driver, Row } from "../../database/driver.js";
import { areOneDatabase } from "../../database/open.js";
import type { Context } from "../../processor/context.js";
import type { OpenContext, Opened } from "../../processor/lifecycle.js";
import type { FetchContext } from "../../processor/parts.js";
import type { Column } from "../values/column.js";
import type { Key, KeyRange } from "./keyset.js";
import { limitsFor } from "./open.js";
import type { Kept, OpenedRelation } from "./open-relation.js";
import type { PageQuery, Reader, RowPage } from "./reader.js";
import type { Condition, Relation } from "./relation.js";
import { allOf } from "./relation.js";
import { refuseSelfReading, refuseSelfReadingQuery } from "./self-reading.js";
import type { Table } from "./table.js";
import { TableWatch } from "./table-watch.js";

export interface LockOption {
  /**
   * Reads each page under lock, inside its own transaction, so that what is computed from a row cannot overwrite a
   * newer write. It is the default wherever that transaction may write to the table.
   */
  lock?: boolean | undefined;
}

/** What a page of a relation has beside its records, for a sink that may be writing to what is being read. */
export interface WalkedPage {
  walk: Walk;
  /** The rows that the task, or any of its partitions, may still read. Undefined if there are none. */
  ahead: KeyRange | undefined;
}

/** What every source of a table or a query does in one claim: its locks, its end, and its pages. */
export class Walk {
  readonly relation: Relation;
  readonly kept: Kept;
  readonly watch: TableWatch;
  /** The relation's condition, in a form for which a page is no sort of all the rows. */
  where: Condition;
  /** Whether to find the highest key at the beginning. */
  mayBeBounded = false;
  /** What is written may end up among what is read, so rows past the highest key of the beginning are left out. */
  #isBounded = false;
  readonly #foundSafe = new Set<string>();
  #namesView: boolean | undefined;
  readonly #sameDatabase = new Map<Driver, boolean>();

  constructor(
    private readonly maker: string,
    { relation, kept }: OpenedRelation,
    private readonly options: LockOption,
  ) {
    [this.relation, this.kept, this.where] = [relation, kept, relation.where];
    this.watch = new TableWatch(relation.described.location, {
      read: relation.described.query ? [] : [relation.table],
    });
  }

  async avoidSorting(reader: Reader, context: Context): Promise<void> {
    if (this.where && (await reader.sorts(context, this.where)))
      this.where = this.relation.dialect.unindexed(this.where);
  }

  async open(context: OpenContext): Promise<Pick<Opened, "lock" | "mostRecords">> {
    const { relation } = this;
    const { destination, transactional } = context;
    const written = destination?.identity?.table;
    const writesBack =
      destination !== undefined &&
      written !== undefined &&
      this.#names(written) &&
      (await this.#isIn(handleOf(destination.database), context));
    const lock = this.#chooseLock(writesBack, context);
    this.#isBounded = !destination || writesBack;
    const mostRecords = lock
      ? relation.dialect.mostRowsLocked(relation.table, relation.where ? undefined : relation.keyset.columns)
      : undefined;
    this.mayBeBounded = this.#isBounded || transactional;
    await this.watch.open(context);
    return { lock, mostRecords };
  }

  /** It is this table, or its query names it. */
  #names(table: string): boolean {
    const { query, named } = this.relation.described;
    return query
      ? named.has(table) || named.has(table.slice(table.indexOf(".") + 1))
      : table === this.relation.table.identity;
  }

  /** One database has many connection strings, so two that differ are asked what they lead to. */
  async #isIn(database: DatabaseHandle, context: Context): Promise<boolean> {
    const { relation } = this;
    const own = relation.databaseIn(context);
    if (areOneDatabase(database, own) || database.engine !== own.engine) return database.engine === own.engine;
    const nameOf = (each: Database) => each.query(relation.dialect.nameDatabase, {}, limitsFor(context));
    const known =
      this.#sameDatabase.get(database.driver) ?? isDeepStrictEqual(await nameOf(own), await nameOf(database));
    this.#sameDatabase.set(database.driver, known);
    return known;
  }

  /** It may read this table in some way, such as in a subquery or through a view. */
  async mayRead(table: Table, database: DatabaseHandle, context: Context): Promise<boolean> {
    const { relation } = this;
    const { named } = relation.described;
    const isView = ({ name }: Row) => named.has(String(name).toLowerCase());
    this.#namesView ??= named.size > 0 && (await relation.query(context, relation.dialect.listViews)).some(isView);
    const isNamed = table.identity === relation.table.identity || named.has(table.name.toLowerCase());
    return (isNamed || this.#namesView) && this.#isIn(database, context);
  }

  /** Throws if its rows would depend on what earlier pages have written. With no `columns`, rows are added. */
  async refuseReading(table: Table, columns: Column[] | undefined, context: Context): Promise<void> {
    const { relation } = this;
    const changed = { table, columns: columns?.map(({ name }) => name) };
    const asked = JSON.stringify([table.identity, changed.columns]);
    if (this.#foundSafe.has(asked)) return;
    if (relation.described.query) refuseSelfReadingQuery(relation, changed, context);
    else await refuseSelfReading(relation, "where", relation.where?.slice(1, -1), changed, context);
    this.#foundSafe.add(asked);
  }

  /** @param end the highest key at the beginning, if it was looked for. */
  async read(
    reader: Reader,
    context: FetchContext,
    { ranges, values }: Pick<PageQuery, "ranges" | "values">,
    end: Key | null | undefined,
  ): Promise<RowPage & { bound: KeyRange }> {
    const { relation, options } = this;
    if (options.lock && !relation.databaseIn(context).currentTransaction)
      throw unrecoverable(
        `${this.maker}: lock needs the page's transaction. A source that wraps this one must pass on its lifecycle.`,
      );
    const lock = options.lock ?? context.lock;
    const bound = this.#boundAt(this.#isBounded || lock ? end : undefined);
    const query = {
      ranges: ranges.map((range) => allOf(this.where, range, bound.condition)),
      values: { ...values, ...bound.values },
    };
    return { ...(await reader.page(context, { ...query, limit: context.limit, lock })), bound };
  }

  #boundAt(end: Key | null | undefined): KeyRange {
    const { keyset, described } = this.relation;
    if (!end) return { condition: end === null ? "1 = 0" : "", values: {} };
    // A query's rows with a NULL in their key must still be met, to be refused.
    const nulls = described.query ? keyset.terms.map((term) => ` OR ${term} IS NULL`).join("") : "";
    return { condition: `(${keyset.through("end")}${nulls})`, values: keyset.values("end", end) };
  }

  #chooseLock(writesBack: boolean, context: OpenContext): Opened["lock"] {
    const { lock } = this.options;
    const isOwn = this.relation.databaseIn(context).driver === handleOf(context.database).driver;
    if (lock && !isOwn)
      throw unrecoverable(
        `${this.maker}: lock needs the table to be in the queue's database, where the page's transaction is.`,
      );
    if (lock !== undefined) return lock;
    if (isOwn && context.transactional) return writesBack || !context.destination || "if-written";
    if (!writesBack) return false;
    throw unrecoverable(
      `${this.maker}: the task writes back to what it reads, and its pages are not transactional, so it could overwrite a newer ` +
        "write. Make it transactional, or set `lock` to false if nothing else writes to the table and a page may be repeated.",
      { options: ["lock"] },
    );
  }
}

/** With a sink, a column that the table gains would be written for the later rows only. */
export function columnsFact(
  options: { columns?: readonly string[] | undefined },
  columns: string[],
  { destination }: OpenContext,
): string | undefined {
  return options.columns || destination ? columns.join(", ") : undefined;
}
