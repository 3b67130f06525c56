import type { DatabaseHandle } from "../../../database/database.js";
import { quoteName } from "../../../database/identifiers.js";
import type { Context } from "../../../processor/context.js";
import type { Catalog, Link } from "../../tables/catalog.js";
import type { Counter, Index } from "../../tables/copying.js";
import { quoteNewTable } from "../../tables/open.js";
import type { Relation } from "../../tables/relation.js";
import { isRowVersion, isSameSet, type Table } from "../../tables/table.js";
import type { Column } from "../../values/column.js";
import { needsTextOnSqlite, typeFor } from "./column-types.js";

/** A table of a sync, and what its copy is to be. */
export interface Wanted {
  original: Relation;
  /** The copy's. */
  name: string;
  columns: Column[];
}

/** A foreign key that a copy gets. */
export interface Reference {
  link: Link;
  parent: Blueprint;
}

interface Read {
  collations: Map<Column, string | undefined>;
  indexes: Index[];
  counter: Counter | undefined;
  hasChecks: boolean;
  links: Link[];
}

/** What the source's catalogue has about one table, and how each part of that is said in the copy's database. */
export class Blueprint {
  readonly table: Table;
  readonly quoted: string;
  readonly columns: Column[];
  /** Those that the copy gets. */
  readonly indexes: Index[];
  readonly references: Reference[] = [];
  /** In words. */
  readonly leftOut: string[] = [];

  static async of(wanted: Wanted, copy: DatabaseHandle, catalog: Catalog, context: Context): Promise<Blueprint> {
    const { original } = wanted;
    const { table, dialect } = original;
    const ask = original.ask(context);
    const collations = new Map<Column, string | undefined>();
    for (const column of wanted.columns) collations.set(column, await dialect.copying.collationOf(ask, table, column));
    const read = {
      collations,
      indexes: await dialect.copying.indexesOf(ask, table),
      counter: await dialect.copying.counterOf(ask, table),
      hasChecks: await dialect.copying.hasChecks(ask, table),
      links: await catalog.linksFrom(table),
    };
    return new Blueprint(wanted, read, original.databaseIn(context), copy);
  }

  private constructor(
    readonly wanted: Wanted,
    readonly read: Read,
    readonly source: DatabaseHandle,
    readonly copy: DatabaseHandle,
  ) {
    const { table } = wanted.original;
    const isOneEngine = source.engine === copy.engine;
    this.table = table;
    this.quoted = quoteNewTable(copy, wanted.name);
    this.columns = wanted.columns.filter((column) => isOneEngine || !isRowVersion(column));
    const isWhole = ({ parts, included }: Index) => this.has([...parts.map(({ column }) => column), ...included]);
    const canBeSaid = ({ definition }: Index) =>
      definition === undefined || (definition !== "" && isOneEngine && this.has(table.columns));
    this.indexes = read.indexes.filter((index) => isWhole(index) && canBeSaid(index));
    const named = (what: string, columns: Column[]) =>
      columns.length > 0 ? [`${what} ${columns.map(({ name }) => name).join(", ")}`] : [];
    this.leftOut.push(
      ...read.indexes.filter((index) => !this.indexes.includes(index)).map(({ name }) => `the index ${name}`),
      ...named(
        "the row version",
        wanted.columns.filter((column) => !this.columns.includes(column)),
      ),
      ...named(
        "the default of",
        this.columns.filter(({ hasDefault }) => hasDefault),
      ),
      ...named(
        "the formula of",
        this.columns.filter((column) => column.generated && !isRowVersion(column)),
      ),
      ...named(
        "the numbering of",
        this.columns.filter((column) => column.identity && !this.isNumbered(column)),
      ),
      ...named(
        "the numeric type, since only text keeps every digit, of",
        isOneEngine || copy.engine !== "sqlite" ? [] : this.columns.filter(needsTextOnSqlite),
      ),
      ...(read.hasChecks ? ["its check constraints"] : []),
      ...(table.hasTriggers ? ["its triggers"] : []),
    );
  }

  has(columns: readonly Column[]): boolean {
    return columns.every((column) => this.columns.includes(column));
  }

  /** A foreign key can refer to these columns of the copy. */
  hasKeyOn(columns: readonly Column[]): boolean {
    const isKey = (index: Index) =>
      index.isUnique &&
      index.definition === undefined &&
      !this.skipsNulls(index) &&
      isSameSet(
        index.parts.map(({ column }) => column),
        columns,
      );
    return this.has(columns) && (isSameSet(this.table.primaryKey, columns) || this.indexes.some(isKey));
  }

  /** SQLite lets any number of rows have NULL in a unique index, and SQL Server only one. */
  skipsNulls({ isUnique, parts, skipsNulls }: Index): boolean {
    const hasNulls = isUnique && parts.some(({ column }) => column.nullable);
    return this.copy.engine === "sqlserver" && (this.source.engine === "sqlite" ? hasNulls : Boolean(skipsNulls));
  }

  isNumbered(column: Column): boolean {
    const isRowId =
      column.kind === "integer" && isSameSet(this.table.primaryKey, [column]) && this.read.counter?.step === 1n;
    return column.identity && this.read.counter !== undefined && (this.copy.engine === "sqlserver" || isRowId);
  }

  list(columns: readonly Column[]): string {
    return columns.map(({ name }) => quoteName(this.copy.engine, name)).join(", ");
  }

  /** SQL Server wants a foreign key to have its parent's very type, and SQLite does not. */
  typeOf(column: Column, followed: Reference[] = []): string {
    const reference = this.references.find((each) => each.link.on.includes(column) && !followed.includes(each));
    const referred = reference?.link.refersTo[reference.link.on.indexOf(column)];
    if (reference && referred && this.source.engine === "sqlite" && this.copy.engine === "sqlserver")
      return reference.parent.typeOf(referred, [...followed, reference]);
    const byUniqueness = this.indexes
      .filter(({ definition }) => definition === undefined)
      .toSorted((a, b) => Number(b.isUnique) - Number(a.isUnique));
    const part = byUniqueness.flatMap(({ parts }) => parts).find((each) => each.column === column);
    return typeFor(
      column,
      { isIndexed: Boolean(part ?? reference), collation: this.read.collations.get(column) ?? part?.collation },
      this.source.engine,
      this.copy.engine,
    );
  }
}
