import { isFinal, unrecoverable } from "../../basics/errors.js";
import { lenientJson } from "../../basics/json.js";
import type { Row } from "../../database/driver.js";
import type { Context } from "../../processor/context.js";
import type { TableLocation } from "../tables/open.js";
import type { OpenedRelation } from "../tables/open-relation.js";
import { openTableRelation } from "../tables/open-relation.js";
import type { KeyedTableOptions, Relation } from "../tables/relation.js";
import { findColumn, isRowVersion, requireColumn, type Table } from "../tables/table.js";
import type { Column } from "../values/column.js";
import { ComparedTable } from "./compared-table.js";
import { areOneInstance, namingDatabase } from "./databases.js";
import { keyValuesFor } from "./key-values.js";
import { asStored, isExact, NUMBERS, type Spelling, spellingFor } from "./same-value.js";

export interface PairOptions extends KeyedTableOptions {
  /** The copy. Its `database` is the queue's by default, and its `where` that of the first table. */
  with: TableLocation & { where?: string | undefined };
  /** The columns to compare, beside the key. By default, all those of the first table. */
  columns?: readonly string[] | undefined;
  /** A SQL condition: the rows that the copy is to have. */
  where?: string | undefined;
}

/** The option that names the copy, for messages. */
export type CopyOption = { copyOption?: "with" | "to" };

export interface Field {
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
  /** The key's come first. */
  readonly fields: Field[];
  readonly key: Field[];
  #sharing: PairOptions | undefined;

  static async open(options: PairOptions, context: Context): Promise<TablePair> {
    const opened = await openOriginal(options, context);
    const original = opened.relation;
    const named = await namingDatabase("source", options, context, () =>
      options.columns?.map((name) => requireColumn(original.table, name)),
    );
    return namingDatabase("copy", options.with, context, async () => {
      const copy = await openCopy(original, options, context);
      const pair = new TablePair(opened, copy, named ?? usualColumns(original.table, copy.table), context);
      if (options.with.where === undefined && copy.where) pair.#shareWhere(options);
      return pair;
    });
  }

  private constructor(
    readonly opened: OpenedRelation,
    copy: Relation,
    compared: Column[],
    context: Context,
  ) {
    const original = opened.relation;
    const key = original.keyset.columns;
    this.fields = [...new Set([...key, ...compared])].map((column) => {
      const columns = { original: column, copy: requireColumn(copy.table, column.name) };
      const padded = SIDES.some((side) => columns[side].storage.padded);
      const spelling = spellingFor(columns.original, columns.copy, padded);
      // To SQLite, two spellings of one time or GUID are two keys.
      const isSqliteKey = key.includes(column) && SIDES.every((side) => columns[side].storage.asWritten);
      const asItIs = isSqliteKey && /date|time|guid/.test(columns.original.kind + columns.copy.kind);
      return { name: column.name, ...columns, spelling: asItIs ? asStored : spelling };
    });
    this.key = this.fields.slice(0, key.length);
    const keepsSpelling = ({ kind, storage }: Column) =>
      storage.asWritten ? !NUMBERS.includes(kind) : kind === "text";
    this.keysHaveSpellings = this.key.some(
      (field) =>
        !isExact(field.spelling) &&
        (original.dialect !== copy.dialect || field.original.kind !== field.copy.kind) &&
        SIDES.some((side) => keepsSpelling(field[side])),
    );
    const layout = (side: Side, other: Side) => ({
      fields: this.fields.map((field) => ({ name: field.name, column: field[side] })),
      keyValues: this.key.map((field) => keyValuesFor(field[other], field[side])),
      textOfKey: (row: Row) => this.textOfKey(row),
    });
    this.original = new ComparedTable(original, layout("original", "copy"), context);
    this.copy = new ComparedTable(copy, layout("copy", "original"), context);
  }

  /** The same tables, with only their keys to compare. */
  keysOnly(context: Context): TablePair {
    return new TablePair(this.opened, this.copy.walked, [], context);
  }

  /** The copy's own values would otherwise decide which of its rows may be deleted. */
  #shareWhere(options: PairOptions): void {
    this.#sharing = options;
    const { table, described } = this.copy.walked;
    const isLeftOut = (column: Column) => !this.fields.some(({ copy }) => copy === column);
    const column = table.columns.find((each) => described.named.has(each.name.toLowerCase()) && isLeftOut(each));
    if (column) throw needsOwnWhere(`\`where\` names '${column.name}', which is not among the columns`, options);
  }

  /** The copy's `where` is the first table's, so it must mean the same on both. */
  get sharesWhere(): boolean {
    return this.#sharing !== undefined;
  }

  /** For a row that matches a shared `where` only in the first table. It could never be deleted from the copy. */
  whereDiffersFor(row: Row): Error {
    const why = `The row ${lenientJson(this.keyOf(row))} of '${this.name}' matches \`where\` in the source, and not in the copy`;
    return needsOwnWhere(why, this.#sharing as PairOptions);
  }

  /** The first table's, as it was given. */
  get name(): string {
    return (this.original.walked.described.location as TableLocation).table;
  }

  get names(): string[] {
    return this.fields.map(({ name }) => name);
  }

  /** Equal for two rows exactly if their keys are, letter case included. */
  textOfKey(row: Row): string {
    let text = "";
    for (const { name, spelling } of this.key) {
      const part = spelling(row[name]);
      text += `${part.length}${part}`;
    }
    return text;
  }

  keyOf(row: Row): Row {
    return Object.fromEntries(this.key.map(({ name }) => [name, row[name]]));
  }

  /** No row is the same as no row. */
  areSame(one: Row | undefined, other: Row | undefined): boolean {
    if (!one || !other) return one === other;
    for (const field of this.fields) if (differs(field, one, other)) return false;
    return true;
  }

  differingColumns(one: Row, other: Row): string[] {
    return this.fields.filter((field) => differs(field, one, other)).map(({ name }) => name);
  }
}

/** @param options of a sync, whose copy is its `to`, or of a comparison. */
function needsOwnWhere(why: string, { copyOption = "with" }: PairOptions & CopyOption): Error {
  return unrecoverable(`${why.replace(/\.?$/, ".")} Say which of the copy's rows count with \`${copyOption}.where\`.`, {
    options: ["where", `${copyOption}.where`],
  });
}

export const openOriginal = (options: Omit<PairOptions, "with">, context: Context) =>
  namingDatabase("source", options, context, () => openTableRelation(options, context));

async function openCopy(original: Relation, options: PairOptions, context: Context): Promise<Relation> {
  const key = original.keyset.columns.map(({ name }) => name);
  const where = options.with.where ?? options.where;
  const { relation: copy } = await openTableRelation({ ...options.with, key, where, values: original.values }, {
    ...context,
    kept: undefined,
  } as Context).catch((error) => {
    if (!isFinal(error) || !error.options.includes("where") || options.with.where !== undefined) throw error;
    throw needsOwnWhere(error.message, options);
  });
  if (
    original.table.identity === copy.table.identity &&
    (await areOneInstance(original.databaseIn(context), copy.databaseIn(context), context))
  )
    throw unrecoverable(
      `'${options.table}' would be compared with itself. Name another database or table for the copy.`,
    );
  return copy;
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
