import { unrecoverable } from "../../../basics/errors.js";
import { RejectRecords, TaskFault } from "../../../processor/signals.js";
import { converterFor } from "../../values/convert.js";
import { converterByProvenance } from "../../values/provenance.js";
import type { Cells } from "../../values/reading.js";
import { BadValue, quoteValue, type Reading } from "../../values/reading.js";
import type { BulkWrite, RowGroup } from "../dialect.js";
import { findColumn, isAmong, KEY, noSuchColumn, type Table } from "../table.js";
import type { Child, Target } from "./target.js";

interface Field {
  name: string;
  /** For people, and where its value stands in a row. */
  label: string;
  index: number;
  convert: (value: unknown, cells: readonly Cells[]) => unknown;
}

/**
 * A value for each column of its table, in which undefined leaves that column to its default, or as it is. After those
 * come the rows of each of its lists, or undefined for a list that the record lacks.
 */
export type TableRow = unknown[];

export const listIn = (row: TableRow, { table }: Target, place: number) =>
  row[table.columns.length + place] as TableRow[] | undefined;

/** How to read text. */
export interface Readings {
  other: Reading;
  /** For a field inside a list. */
  nested(field: string): Reading;
  /** For a page of a file in which everything is text, with the file's rows that a record may come from. */
  file?: { reading: Reading; nearby(): readonly Cells[]; cellsOf(record: unknown): readonly Cells[] } | undefined;
}

const NO_CELLS: Cells[] = [];

/** Turns records into rows whose values are known to fit their columns. */
export class RowMaker {
  #names: string[] = [];
  #fields: Field[] = [];
  /** Finding a column and making its converter cost far more than using them, and shapes can change at each record. */
  readonly #fieldsByName = new Map<string, Field | undefined>();
  readonly #blankRow: unknown[];

  private readonly table: Table;

  constructor(
    private readonly target: Target,
    private readonly readings: Readings,
  ) {
    this.table = target.table;
    this.#blankRow = [...target.table.columns, ...target.children].map(() => undefined);
  }

  /** Throws `RejectRecords` with every bad record of the batch. */
  rowsOf(records: readonly unknown[]): TableRow[] {
    const rows: TableRow[] = [];
    const bad: { record: unknown; reason: string }[] = [];
    for (const record of records) {
      try {
        rows.push(this.#toRow(record));
      } catch (error) {
        if (error instanceof TaskFault) error.record = record;
        if (!(error instanceof BadValue)) throw error;
        bad.push({ record, reason: error.message });
      }
    }
    if (bad.length > 0) throw new RejectRecords(bad);
    return rows;
  }

  #toRow(record: unknown): TableRow {
    if (typeof record !== "object" || record === null || Array.isArray(record)) {
      throw new BadValue(`Expected an object with a property for each column, and got ${quoteValue(record)}`);
    }
    const { key, mode } = this.target;
    const columns = this.table.columns.length;
    const row = this.#blankRow.slice();
    const cells = this.readings.file?.cellsOf(record) ?? NO_CELLS;
    let empty = true;
    for (const { name, label, index, convert } of this.#fieldsOf(record)) {
      const value = (record as Record<string, unknown>)[name];
      try {
        row[index] = convert(value, cells);
      } catch (error) {
        if (error instanceof Error && index < columns)
          error.message = `${label}: ${quoteValue(value)} ${error.message}`;
        throw error;
      }
      empty &&= row[index] === undefined || index >= columns;
    }
    if (empty) throw new BadValue("The record has no value for any column");
    for (const { index, name, identity } of key) {
      if ((row[index] ?? null) === null && !(identity && mode === "upsert"))
        throw new BadValue(`The key column '${name}' has no value`);
    }
    return row;
  }

  /** Null is a list with nothing in it, as many APIs write one. */
  #listConverter(child: Child): Field["convert"] {
    const maker = new RowMaker(child, { ...this.readings, file: undefined });
    return (list) => {
      if (list === undefined || list === null) return list === null ? [] : undefined;
      if (!Array.isArray(list)) throw new BadValue(`Field '${child.field}': ${quoteValue(list)} is not a list`);
      return Array.from(list, (item, index) => {
        try {
          return maker.#toRow(item);
        } catch (error) {
          if (error instanceof Error) error.message = `Item ${index + 1} of '${child.field}': ${error.message}`;
          throw error;
        }
      });
    };
  }

  /** Records nearly always have the shape of the one before, so the last is remembered. */
  #fieldsOf(record: object): Field[] {
    const names = Object.keys(record);
    let isSame = names.length === this.#names.length;
    for (let index = 0; isSame && index < names.length; index++) isSame = names[index] === this.#names[index];
    if (isSame) return this.#fields;
    const fields: Field[] = [];
    for (const name of names) {
      if (!this.#fieldsByName.has(name)) this.#fieldsByName.set(name, this.#fieldNamed(name));
      const field = this.#fieldsByName.get(name);
      if (!field) continue;
      const rival = fields.find(({ index }) => index === field.index);
      const meant = this.table.columns[field.index];
      if (rival)
        throw this.#badField(
          `Both '${rival.name}' and '${name}' mean ${meant ? `the column '${meant.name}'` : "one list"}`,
        );
      fields.push(field);
    }
    const absent = this.target.key.find((column) => !fields.some(({ index }) => index === column.index));
    if (absent && (this.#hasHeader || this.#isIgnored(absent.name))) {
      throw unrecoverable(
        `The records have no field for the key column '${absent.name}', so none could match a row. Name another \`key\`.`,
        KEY,
      );
    }
    this.#names = names;
    this.#fields = fields;
    return fields;
  }

  /** Undefined for a field that is left out. */
  #fieldNamed(name: string): Field | undefined {
    if (this.#isIgnored(name)) return undefined;
    const { table, children, link } = this.target;
    const child = children.find(({ field }) => isAmong([field], name));
    if (child) {
      const index = table.columns.length + children.indexOf(child);
      return { name, label: name, index, convert: this.#listConverter(child) };
    }
    const column = findColumn(this.table, name);
    if (!column)
      throw unrecoverable(`${noSuchColumn(this.table, name)}. To leave the field out, name it in \`ignore\`.`, {
        options: ["ignore"],
      });
    if (column.generated || link?.on.includes(column)) return undefined;
    const { file, other, nested } = this.readings;
    return {
      name,
      label: `Column '${column.name}' (${column.declared})`,
      index: column.index,
      convert: file
        ? converterByProvenance(column, name, { ofFile: file.reading, other, nearby: file.nearby })
        : converterFor(column, link ? nested(name) : other),
    };
  }

  /** In a file with a header, every record would be wrong in the same way. */
  #badField(problem: string): Error {
    return this.#hasHeader ? unrecoverable(`${problem}.`) : new BadValue(problem);
  }

  get #hasHeader(): boolean {
    return this.readings.file?.reading.fromText ?? false;
  }

  #isIgnored(name: string): boolean {
    return isAmong(this.target.ignore, name);
  }
}

export function bulkOf({ table, mode, key }: Target, rows: TableRow[]): BulkWrite {
  const given = table.columns.filter(({ index }) => rows.some((row) => row[index] !== undefined));
  // Where leaving a column out means NULL anyway, saying so keeps the rows in one statement.
  const nullByDefault = given.filter(
    (column) => mode === "insert" && column.nullable && !column.hasDefault && !column.identity,
  );
  const groups: RowGroup[] = [];
  let previous: TableRow = [];
  rows.forEach((row, first) => {
    for (const { index } of nullByDefault) row[index] ??= null;
    let isAlike = first > 0;
    for (const { index } of given) isAlike &&= (row[index] === undefined) === (previous[index] === undefined);
    if (!isAlike) groups.push({ columns: given.filter(({ index }) => row[index] !== undefined), rows: [], first });
    groups[groups.length - 1]?.rows.push(row);
    previous = row;
  });
  return { table, mode, key, groups };
}
