import { unrecoverable } from "../../basics/errors.js";
import { RejectRecords, TaskFault } from "../../processor/signals.js";
import type { Column } from "../values/column.js";
import { converterFor } from "../values/convert.js";
import { converterByProvenance } from "../values/provenance.js";
import type { Cells } from "../values/reading.js";
import { BadValue, quoteValue, type Reading } from "../values/reading.js";
import type { RowGroup, WriteMode } from "./dialect.js";
import { findColumn, KEY, loosely, noSuchColumn, type Table } from "./table.js";

interface Field {
  name: string;
  column: Column;
  convert: (value: unknown, cells: readonly Cells[]) => unknown;
}

/** How to read text. */
export interface Readings {
  other: Reading;
  /** For a page of a file in which everything is text, with the file's rows that a record may come from. */
  file?: { reading: Reading; nearby: readonly Cells[]; cellsOf(record: unknown): readonly Cells[] } | undefined;
}

const NO_CELLS: Cells[] = [];

export const isAmong = (names: readonly string[], name: string) =>
  names.some((each) => loosely(each) === loosely(name));

/** Turns records into rows whose values are known to fit their columns. */
export class RowMaker {
  #names: string[] = [];
  #fields: Field[] = [];
  /** Finding a column and making its converter cost far more than using them, and shapes can change at each record. */
  readonly #fieldsByName = new Map<string, Field | undefined>();
  readonly #blankRow: unknown[];

  constructor(
    private readonly table: Table,
    private readonly mode: WriteMode,
    private readonly key: Column[],
    private readonly ignored: readonly string[],
    private readonly readings: Readings,
  ) {
    this.#blankRow = table.columns.map(() => undefined);
  }

  /** Throws `RejectRecords` with every bad record of the batch. */
  group(records: readonly unknown[]): RowGroup[] {
    const rows: unknown[][] = [];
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
    return this.#groupByColumns(rows);
  }

  /** Undefined in a row leaves that column to its default, or as it is. */
  #toRow(record: unknown): unknown[] {
    if (typeof record !== "object" || record === null || Array.isArray(record)) {
      throw new BadValue(`Expected an object with a property for each column, and got ${quoteValue(record)}`);
    }
    const row = this.#blankRow.slice();
    const cells = this.readings.file?.cellsOf(record) ?? NO_CELLS;
    let empty = true;
    for (const { name, column, convert } of this.#fieldsOf(record)) {
      const value = (record as Record<string, unknown>)[name];
      try {
        row[column.index] = convert(value, cells);
      } catch (error) {
        if (error instanceof Error)
          error.message = `Column '${column.name}' (${column.declared}): ${quoteValue(value)} ${error.message}`;
        throw error;
      }
      empty &&= row[column.index] === undefined;
    }
    if (empty) throw new BadValue("The record has no value for any column");
    for (const { index, name, identity } of this.key) {
      if ((row[index] ?? null) === null && !(identity && this.mode === "upsert"))
        throw new BadValue(`The key column '${name}' has no value`);
    }
    return row;
  }

  /** Records nearly always have the shape of the one before, so the last is remembered. */
  #fieldsOf(record: object): Field[] {
    const names = Object.keys(record);
    if (names.length === this.#names.length && names.every((name, index) => name === this.#names[index]))
      return this.#fields;
    const fields: Field[] = [];
    for (const name of names) {
      if (!this.#fieldsByName.has(name)) this.#fieldsByName.set(name, this.#fieldNamed(name));
      const field = this.#fieldsByName.get(name);
      if (!field) continue;
      const rival = fields.find(({ column }) => column === field.column);
      if (rival) throw this.#badField(`Both '${rival.name}' and '${name}' mean the column '${rival.column.name}'`);
      fields.push(field);
    }
    const absent = this.key.find((column) => !fields.some((field) => field.column === column));
    if (absent && (this.readings.file || this.#isIgnored(absent.name))) {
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
    const column = findColumn(this.table, name);
    if (!column)
      throw unrecoverable(`${noSuchColumn(this.table, name)}. To leave the field out, name it in \`ignore\`.`, {
        options: ["ignore"],
      });
    if (column.generated) return undefined;
    const { file, other } = this.readings;
    return {
      name,
      column,
      convert: file
        ? converterByProvenance(column, name, { ofFile: file.reading, other, nearby: file.nearby })
        : converterFor(column, other),
    };
  }

  /** In a file with a header, every record would be wrong in the same way. */
  #badField(problem: string): Error {
    return this.readings.file ? unrecoverable(`${problem}.`) : new BadValue(problem);
  }

  #isIgnored(name: string): boolean {
    return isAmong(this.ignored, name);
  }

  #groupByColumns(rows: unknown[][]): RowGroup[] {
    const given = this.table.columns.filter(({ index }) => rows.some((row) => row[index] !== undefined));
    // Where leaving a column out means NULL anyway, saying so keeps the rows in one statement.
    const nullByDefault = given.filter(
      (column) => this.mode === "insert" && column.nullable && !column.hasDefault && !column.identity,
    );
    const groups: RowGroup[] = [];
    let previous: unknown[] = [];
    rows.forEach((row, first) => {
      for (const { index } of nullByDefault) row[index] ??= null;
      if (first === 0 || given.some(({ index }) => (row[index] === undefined) !== (previous[index] === undefined))) {
        groups.push({ columns: given.filter(({ index }) => row[index] !== undefined), rows: [], first });
      }
      groups[groups.length - 1]?.rows.push(row);
      previous = row;
    });
    return groups;
  }
}
