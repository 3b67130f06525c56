import { getOrAdd } from "../../basics/collections.js";
import { handleOf } from "../../database/database.js";
import type { Context } from "../../processor/context.js";
import type { Column } from "../values/column.js";
import type { ForeignKey, ForeignKeyRule } from "./dialect.js";
import { dialectOf, limitsFor, openTable } from "./open.js";
import type { Table } from "./table.js";
import { referencesTo, requireColumn, termsFor } from "./table.js";

/** A foreign key, with its tables opened. */
export interface Link {
  child: Table;
  parent: Table;
  /** The child's columns, and the parent's that they refer to. */
  on: Column[];
  refersTo: Column[];
  onDelete: ForeignKeyRule;
  onUpdate: ForeignKeyRule;
  /** Only a task's options say so. The database has no such foreign key. */
  isUndeclared?: boolean | undefined;
}

/** A foreign key compares by the parent's collation, so these must too, or a cascade would take what they missed. */
export const referringTerms = ({ child, parent, on, refersTo }: Link, qualifier = child.qualifier) =>
  termsFor(referencesTo(qualifier, on), parent, refersTo);

/** The tables of the queue's database, each opened once, so that they and their columns can be compared as objects. */
export class Catalog {
  readonly #tables = new Map<string, Table>();
  readonly #links = new Map<Table, Promise<Link[]>>();

  constructor(
    private readonly context: Pick<Context, "database" | "signal">,
    ...known: Table[]
  ) {
    for (const table of known) this.#tables.set(table.identity, table);
  }

  async open(name: string): Promise<Table> {
    return this.#only(await openTable({ table: name }, this.context));
  }

  async linksTo(table: Table): Promise<Link[]> {
    return (await this.#linksOf(table)).filter(({ parent }) => parent === table);
  }

  async linksFrom(table: Table): Promise<Link[]> {
    return (await this.#linksOf(table)).filter(({ child }) => child === table);
  }

  #only(table: Table): Table {
    return getOrAdd(this.#tables, table.identity, () => table);
  }

  #linksOf(table: Table): Promise<Link[]> {
    return getOrAdd(this.#links, table, async () => {
      const database = handleOf(this.context.database);
      const links: Link[] = [];
      for (const key of await dialectOf(database).foreignKeysOf(database, table, limitsFor(this.context))) {
        const [child, parent] = [await this.#describe(key.child), await this.#describe(key.parent)];
        // SQLite lets a foreign key name a table that does not exist.
        if (!child || !parent) continue;
        const on = key.columns.map((name) => requireColumn(child, name));
        const refersTo = key.references?.map((name) => requireColumn(parent, name)) ?? parent.primaryKey;
        links.push({ child, parent, on, refersTo, onDelete: key.onDelete, onUpdate: key.onUpdate });
      }
      return links;
    });
  }

  async #describe({ schema, name }: ForeignKey["child"]): Promise<Table | undefined> {
    const identity = [schema, name].filter(Boolean).join(".").toLowerCase();
    if (this.#tables.has(identity)) return this.#tables.get(identity);
    const database = handleOf(this.context.database);
    const table = await dialectOf(database).describe(database, schema, name, limitsFor(this.context));
    return table && this.#only(table);
  }
}
