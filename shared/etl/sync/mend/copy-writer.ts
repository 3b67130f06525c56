import { messageOf } from "../../../basics/errors.js";
import type { DatabaseHandle } from "../../../database/database.js";
import type { Row } from "../../../database/driver.js";
import type { Context } from "../../../processor/context.js";
import { RejectRecord, TaskFault } from "../../../processor/signals.js";
import type { Copying } from "../../tables/copying.js";
import { BadRows } from "../../tables/dialect.js";
import type { KeyRange } from "../../tables/keyset.js";
import { limitsFor } from "../../tables/open.js";
import { allOf } from "../../tables/relation.js";
import type { Table } from "../../tables/table.js";
import type { Column } from "../../values/column.js";
import { type Converter, converterFor } from "../../values/convert.js";
import { BadValue, quoteValue } from "../../values/reading.js";
import type { Field, TablePair } from "../table-pair.js";

/** A row of the copy, and what it is to have. */
type Change = Record<"copy" | "values", Row>;

/** The copy will not have these rows as they are. Anything else is no fault of theirs. */
export const isRefusal = (error: unknown, { driver }: DatabaseHandle) =>
  error instanceof RejectRecord || error instanceof BadRows || driver.errors.isBadData(error);

/** Whatever the first column has, the second holds unchanged. */
const isAlike = ({ original, copy }: Field) =>
  original.declared === copy.declared &&
  original.storage.asWritten === copy.storage.asWritten &&
  original.collation === copy.collation &&
  (copy.nullable || !original.nullable);

/** Writes rows of the first table to its copy. It refuses a value that would not read back as it is. */
export class CopyWriter {
  readonly table: Table;
  /** The fields whose types do not vouch for every value. */
  readonly doubtful: Field[];
  /** What is written is sure to be stored just so. */
  readonly isExact: boolean;
  readonly #written: Field[];
  readonly #converters = new Map<Field, Converter>();

  constructor(private readonly pair: TablePair) {
    this.table = pair.copy.walked.table;
    this.#written = pair.fields.filter(({ copy }) => !copy.generated);
    this.doubtful = this.#written.filter((field) => !isAlike(field));
    this.isExact = this.doubtful.length === 0 && !this.table.hasTriggers && this.#written.length === pair.fields.length;
    for (const field of this.#written) this.#converters.set(field, explained(field.copy, converterOf(field)));
  }

  /** Why the copy's type cannot hold one of the row's values, if it cannot. */
  misfitIn(row: Row): string | undefined {
    try {
      this.#cellsOf([row], this.doubtful);
      return undefined;
    } catch (error) {
      if (error instanceof RejectRecord) return error.message;
      throw error;
    }
  }

  async insert(rows: readonly Row[], context: Context): Promise<void> {
    await this.#requireRealText(rows, context);
    return this.#write("insert", this.#written, this.#cellsOf(rows, this.#written), context);
  }

  /** Gives each of the copy's rows these fields of its `values`. */
  async update(changes: readonly Change[], context: Context, fields = this.#written): Promise<void> {
    if (fields === this.#written)
      await this.#requireRealText(
        changes.map(({ values }) => values),
        context,
      );
    const changed = fields.filter((field) => !this.pair.key.includes(field) && !field.copy.generated);
    const cells = this.#cellsOf(
      changes.map(({ values }) => values),
      changed,
    );
    return this.#write(
      "update",
      [...this.pair.key, ...changed],
      this.#withOwn(cells, changes, "copy", this.pair.key),
      context,
    );
  }

  /** As `update`, with values that stand only for a moment, and so need not pass the table's checks. */
  park(changes: readonly Change[], field: Field, context: Context): Promise<void> {
    const { key, copy } = this.pair;
    const cells = this.#withOwn(
      this.#withOwn(
        changes.map(() => []),
        changes,
        "values",
        [field],
      ),
      changes,
      "copy",
      key,
    );
    return this.#write("update", [...key, field], cells, context, copy.walked.dialect.copying.withoutChecks);
  }

  /** Spells a row's key as the first table does. False if the copy takes that for another key. */
  async respell(copy: Row, original: Row, context: Context): Promise<boolean> {
    const { walked } = this.pair.copy;
    const { keyset, dialect } = walked;
    const keyIn = (row: Row) => keyset.encoded(this.pair.key.map(({ name }) => row[name]));
    const assignments = keyset.columns.flatMap((column, index) =>
      column.kind === "text" ? `${column.quoted} = ${dialect.restore(column, `@spillway_new${index}`)}` : [],
    );
    const sql = `UPDATE ${this.table.quoted} SET ${assignments.join(", ")} WHERE ${allOf(keyset.at("old"), keyset.at("new"))}`;
    const values = { ...keyset.values("old", keyIn(copy)), ...keyset.values("new", keyIn(original)) };
    return assignments.length > 0 && (await walked.databaseIn(context).execute(sql, values, limitsFor(context))) > 0;
  }

  /** Bytes in SQLite's text that are not UTF-8 arrive as U+FFFD, and would be written as that. */
  async #requireRealText(rows: readonly Row[], context: Context): Promise<void> {
    const { original } = this.pair;
    for (const { name, original: column } of this.#written.filter((field) => field.original.storage.asWritten)) {
      for (const row of rows) {
        const text = row[name];
        if (typeof text !== "string" || !text.includes("\ufffd")) continue;
        const [{ condition, values }] = original.rangesOf({ rows: [row], from: original }) as [KeyRange];
        const isSame = `${column.quoted} = @spillway_text`;
        if (
          (
            await original.keysWhere(
              { condition: allOf(condition, isSame), values: { ...values, spillway_text: text } },
              context,
            )
          ).length === 0
        )
          throw new RejectRecord(`Column '${column.name}' has bytes that are not UTF-8.`);
      }
    }
  }

  #cellsOf(rows: readonly Row[], fields: Field[]): unknown[][] {
    const cells = rows.map(() => new Array(this.table.columns.length));
    for (const field of fields) {
      const { name, copy } = field;
      const convert = this.#converters.get(field) as Converter;
      for (let at = 0; at < rows.length; at++) (cells[at] as unknown[])[copy.index] = convert((rows[at] as Row)[name]);
    }
    return cells;
  }

  /** Adds values that are of the copy's own types already. */
  #withOwn(cells: unknown[][], changes: readonly Change[], part: keyof Change, fields: Field[]): unknown[][] {
    for (const { name, copy: column } of fields) {
      const convert = explained(column, ownConverterOf(column));
      for (const [at, change] of changes.entries())
        (cells[at] as unknown[])[column.index] = convert(change[part][name]);
    }
    return cells;
  }

  async #write(
    mode: "insert" | "update",
    fields: Field[],
    rows: unknown[][],
    context: Context,
    around?: Copying["withoutChecks"],
  ): Promise<void> {
    if (rows.length === 0) return;
    const { walked } = this.pair.copy;
    const database = walked.databaseIn(context);
    const groups = [{ columns: fields.map(({ copy }) => copy), rows, first: 0 }];
    const bulk = { table: this.table, mode, key: walked.keyset.columns, groups, failsAtConflict: true };
    database.noteWrite({ repeatable: true });
    await database.use(async (connection, limits) => {
      if (around) await connection.script(around.before, limits);
      await walked.dialect.write(connection, bulk, limits).finally(() => around && connection.script(around.after));
    }, limitsFor(context));
  }
}

/** SQLite takes back whatever it has given, even where that is not of the column's declared type. */
const ownConverterOf = (column: Column): Converter =>
  column.storage.asWritten ? (value) => value : converterFor(column, { fromText: false });

function converterOf(field: Field): Converter {
  const { copy, spelling } = field;
  if (isAlike(field)) return ownConverterOf(copy);
  const convert = converterFor(copy, { fromText: false });
  return (value) => {
    const converted = convert(value);
    const stored = copy.storage.singlePrecision && typeof converted === "number" ? Math.fround(converted) : converted;
    if (stored !== value && spelling(stored) !== spelling(value)) throw new BadValue("would not be kept as it is");
    return converted;
  };
}

function explained({ name, declared }: Column, convert: Converter): Converter {
  return (value) => {
    try {
      return convert(value);
    } catch (error) {
      if (!(error instanceof BadValue || error instanceof TaskFault)) throw error;
      throw new RejectRecord(`Column '${name}' (${declared}): ${quoteValue(value)} ${messageOf(error)}`);
    }
  };
}
