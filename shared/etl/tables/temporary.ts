import { unrecoverable } from "../../basics/errors.js";
import { handleOf } from "../../database/database.js";
import type { Row, Values } from "../../database/driver.js";
import type { Context } from "../../processor/context.js";
import type { Column } from "../values/column.js";
import type { TableDialect } from "./dialect.js";
import { dialectOf } from "./open.js";
import type { Table } from "./table.js";
import { keyTermsOf, referencesTo } from "./table.js";

/** Columns in groups. A group's name and a column's place in its table make the name of a temporary column. */
export type Groups = Readonly<Record<string, readonly Column[]>>;

/** Runs SQL that changes only a temporary table or the queue's kept rows, and so is none of the task's writes. */
export function runAside({ database }: Pick<Context, "database">, sql: string, values?: Values): Promise<number> {
  return handleOf(database).use((connection, limits) => connection.execute(sql, values, limits));
}

export function readAside({ database }: Pick<Context, "database">, sql: string, values?: Values): Promise<Row[]> {
  return handleOf(database).use((connection, limits) => connection.query(sql, values, limits));
}

export async function countRows(context: Pick<Context, "database">, from: string, values?: Values): Promise<number> {
  const [row] = await readAside(
    context,
    `SELECT ${dialectOf(context.database).countAll} AS Total FROM ${from}`,
    values,
  );
  return Number(row?.Total);
}

/** A table on the step's own connection, which holds some columns of the rows that the step is about. */
export class Temporary {
  private constructor(
    readonly name: string,
    readonly groups: Groups,
    readonly dialect: TableDialect,
  ) {}

  /**
   * @param label tells it from others of the same columns that are in use at once.
   * @param numbers the names of further columns, for whole numbers.
   */
  static async empty(
    context: Pick<Context, "database">,
    label: string,
    groups: Groups,
    numbers: string[] = [],
  ): Promise<Temporary> {
    const dialect = dialectOf(context.database);
    const columns = [
      ...Object.entries(groups).flatMap(([group, some]) => some.map((like) => ({ name: group + like.index, like }))),
      ...numbers.map((name) => ({ name })),
    ];
    const name = await handleOf(context.database).use((connection, limits) =>
      dialect.emptyTemporary(connection, label, columns, limits),
    );
    return new Temporary(name, groups, dialect);
  }

  /** References to the columns of a group, where the table has the alias `kept`. */
  of(group: string, columns = this.groups[group] ?? [], alias = "kept"): string[] {
    return columns.map(({ index }) => `${alias}.${group}${index}`);
  }

  /** Adds rows, with `values` for all its groups in order. Gives how many. */
  fill(context: Pick<Context, "database">, selected: string[], from: string, values?: Values): Promise<number> {
    const names = Object.entries(this.groups).flatMap(([group, columns]) => columns.map(({ index }) => group + index));
    return runAside(
      context,
      `INSERT INTO ${this.name} (${names.join(", ")}) SELECT ${selected.join(", ")} ${from}`,
      values,
    );
  }

  /** As `fill`, with the table's own columns. */
  async fillFrom(context: Pick<Context, "database">, table: Table, from: string, values?: Values): Promise<number> {
    const added = await this.fill(
      context,
      referencesTo(table.qualifier, Object.values(this.groups).flat()),
      from,
      values,
    );
    // SQLite lets a primary key hold NULL unless told otherwise.
    for (const column of this.groups.k?.filter(({ nullable }) => nullable) ?? []) {
      if (added > 0 && (await countRows(context, `${this.name} kept WHERE ${this.of("k", [column])} IS NULL`)) > 0)
        throw unrecoverable(
          `A row of '${table.name}' has NULL in its key column '${column.name}', so it could not be found again. Give it a value.`,
        );
    }
    return added;
  }

  /** A condition: the terms equal these columns of one of its rows. */
  has(terms: string[], group: string, columns?: readonly Column[], where = "1 = 1"): string {
    return this.dialect.isAmong(terms, { columns: this.of(group, columns), from: `${this.name} kept`, where });
  }

  /** A condition: the row's key is one of those in the group `k`. */
  hasKeyOf(table: Table, where?: string, qualifier?: string): string {
    return this.has(keyTermsOf(table, this.groups.k ?? [], qualifier), "k", undefined, where);
  }
}
