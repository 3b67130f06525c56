import { unrecoverable } from "../../basics/errors.js";
import type { Row } from "../../database/driver.js";
import { areOneDatabase } from "../../database/open.js";
import type { Context } from "../../processor/context.js";
import type { TableLocation } from "../tables/open.js";
import { openTableRelation } from "../tables/open-relation.js";
import type { KeyedTableOptions, Relation } from "../tables/relation.js";
import { findColumn, isRowVersion, requireColumn, type Table } from "../tables/table.js";
import type { Column } from "../values/column.js";
import { ComparedTable } from "./compared-table.js";
import { keyValuesFor } from "./key-values.js";
import { asStored, isExact, NUMBERS, type Spelling, spellingFor } from "./same-value.js";

export interface PairOptions extends Omit<KeyedTableOptions, "values"> {
  /** The copy. Its `database` is the queue's by default. */
  with: TableLocation;
  /** The columns to compare, beside the key. By default, all those of the first table. */
  columns?: readonly string[] | undefined;
}

interface Field {
  name: string;
  original: Column;
  copy: Column;
  spelling: Spelling;
}

/** A table and its copy, and what it means for their rows to be the same. */
export class TablePair {
  readonly original: ComparedTable;
  readonly copy: ComparedTable;
  /** One of the tables can hold one key in several spellings, so matching rows in passing proves too little. */
  readonly keysHaveSpellings: boolean;
  readonly #fields: Field[];
  readonly #key: Field[];

  static async open({ with: location, columns, ...first }: PairOptions, context: Context): Promise<TablePair> {
    const { relation: original } = await openTableRelation(first, context);
    const key = original.keyset.columns.map(({ name }) => name);
    const { relation: copy } = await openTableRelation({ ...location, key }, context);
    const sameDatabase = areOneDatabase(original.databaseIn(context), copy.databaseIn(context));
    if (sameDatabase && original.table.identity === copy.table.identity)
      throw unrecoverable(
        `compareTables: '${first.table}' would be compared with itself. Give \`with\` its \`database\`.`,
      );
    const named = columns?.map((name) => requireColumn(original.table, name));
    return new TablePair(original, copy, named ?? usualColumns(original.table, copy.table), context);
  }

  private constructor(original: Relation, copy: Relation, compared: Column[], context: Context) {
    const key = original.keyset.columns;
    this.#fields = [...new Set([...key, ...compared])].map((column) => {
      const columns = { original: column, copy: requireColumn(copy.table, column.name) };
      const padded = SIDES.some((side) => columns[side].storage.padded);
      const spelling = spellingFor(columns.original, columns.copy, padded);
      // To SQLite, two spellings of one time or GUID are two keys.
      const isSqliteKey = key.includes(column) && SIDES.every((side) => columns[side].storage.asWritten);
      const asItIs = isSqliteKey && /date|time|guid/.test(columns.original.kind + columns.copy.kind);
      return { name: column.name, ...columns, spelling: asItIs ? asStored : spelling };
    });
    this.#key = this.#fields.slice(0, key.length);
    const keepsSpelling = ({ kind, storage }: Column) =>
      storage.asWritten ? !NUMBERS.includes(kind) : kind === "text";
    this.keysHaveSpellings = this.#key.some(
      (field) =>
        !isExact(field.spelling) &&
        (original.dialect !== copy.dialect || field.original.kind !== field.copy.kind) &&
        SIDES.some((side) => keepsSpelling(field[side])),
    );
    const layout = (side: Side, other: Side) => ({
      fields: this.#fields.map((field) => ({ name: field.name, column: field[side] })),
      keyValues: this.#key.map((field) => keyValuesFor(field[other], field[side])),
      textOfKey: (row: Row) => this.textOfKey(row),
    });
    this.original = new ComparedTable(original, layout("original", "copy"), context);
    this.copy = new ComparedTable(copy, layout("copy", "original"), context);
  }

  get names(): string[] {
    return this.#fields.map(({ name }) => name);
  }

  /** Equal for two rows exactly if their keys are, letter case included. */
  textOfKey(row: Row): string {
    let text = "";
    for (const { name, spelling } of this.#key) {
      const part = spelling(row[name]);
      text += `${part.length}${part}`;
    }
    return text;
  }

  keyOf(row: Row): Row {
    return Object.fromEntries(this.#key.map(({ name }) => [name, row[name]]));
  }

  /** No row is the same as no row. */
  areSame(one: Row | undefined, other: Row | undefined): boolean {
    if (!one || !other) return one === other;
    for (const field of this.#fields) if (differs(field, one, other)) return false;
    return true;
  }

  differingColumns(one: Row, other: Row): string[] {
    return this.#fields.filter((field) => differs(field, one, other)).map(({ name }) => name);
  }
}

const SIDES = ["original", "copy"] as const;
type Side = (typeof SIDES)[number];

function differs({ name, spelling }: Field, one: Row, other: Row): boolean {
  return one[name] !== other[name] && spelling(one[name]) !== spelling(other[name]);
}

/** A row version is left out unless the copy stores it as plain bytes, since each server makes up its own. */
function usualColumns(original: Table, copy: Table): Column[] {
  return original.columns.filter((column) => {
    const twin = findColumn(copy, column.name);
    return !column.hidden && !isRowVersion(twin ?? column);
  });
}
