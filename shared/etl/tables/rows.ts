import { unrecoverable } from "../../basics/errors.js";
import { AmbiguousValue, RejectRecords } from "../../processor/signals.js";
import { type Converter, converterFor } from "../values/convert.js";
import { BadValue, quoteValue, type Reading } from "../values/reading.js";
import type { RowGroup, WriteMode } from "./dialect.js";
import { type Column, findColumn, loosely, noSuchColumn, type Table } from "./table.js";

interface Field {
  name: string;
  column: Column;
  convert: Converter;
}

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
    private readonly reading: Reading,
  ) {
    this.#blankRow = table.columns.map(() => undefined);
  }

  /** Throws `RejectRecords` with every bad record of the batch. */
  group(records: readonly unknown[]): RowGroup[] {
    const rows: unknown[][] = [];
    const reasons = new Map<number, string>();
    for (let index = 0; index < records.length; index++) {
      try {
        rows.push(this.#toRow(records[index]));
      } catch (error) {
        if (error instanceof AmbiguousValue) error.index = index;
        if (!(error instanceof BadValue)) throw error;
        reasons.set(index, error.message);
      }
    }
    if (reasons.size > 0) throw new RejectRecords(reasons);
    return this.#groupByColumns(rows);
  }

  /** Undefined in a row leaves that column to its default, or as it is. */
  #toRow(record: unknown): unknown[] {
    if (typeof record !== "object" || record === null || Array.isArray(record)) {
      throw new BadValue(`Expected an object with a property for each column, and got ${quoteValue(record)}`);
    }
    const row = this.#blankRow.slice();
    let empty = true;
    for (const { name, column, convert } of this.#fieldsOf(record)) {
      const value = (record as Record<string, unknown>)[name];
      try {
        row[column.index] = convert(value);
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
    if (absent && (this.reading.fromText || this.#isIgnored(absent.name))) {
      throw unrecoverable(
        `The records have no field for the key column '${absent.name}', so none could match a row. Name another key (--key).`,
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
      throw this.#badField(`${noSuchColumn(this.table, name)}. To leave the field out, name it in ignore (--ignore)`);
    return column.generated
      ? undefined
      : { name, column, convert: converterFor(column, { ...this.reading, shown: this.reading.shownIn?.(name) }) };
  }

  /** In a file with a header, every record would be wrong in the same way. */
  #badField(problem: string): Error {
    return this.reading.fromText ? unrecoverable(`${problem}.`) : new BadValue(problem);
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
