import { chunks, groupBy } from "../../../basics/collections.js";
import type { Row } from "../../../database/driver.js";
import { firstRows } from "../../../database/identifiers.js";
import type { Context } from "../../../processor/context.js";
import type { Column } from "../../values/column.js";
import { allOf } from "../relation.js";
import type { Table } from "../table.js";
import { equating, keyTermsOf, referencesTo } from "../table.js";
import { readAside, runAside, Temporary } from "../temporary.js";
import type { Layout } from "./layout.js";

/** Of a long text or of bytes, a conflict and a preview show this much. */
const LONGEST_SHOWN = 500;
/** A row is put off by this mark. Every other mark is a conflict's. */
const PUT_OFF = 0;

export const IS_CLEAR = "kept.mark IS NULL";
export const IS_CONFLICT = `kept.mark > ${PUT_OFF}`;

/** One row of a batch, for people: its groups as records, and what its table holds now. */
export interface Shown {
  groups: Record<string, Row>;
  found: Row | null;
  error: string;
}

/** Kept rows of one table, loaded into a temporary table for one step. Those that the step must leave alone get a mark. */
export class Batch {
  size = 0;
  readonly #reasons = [""];

  private constructor(
    readonly context: Context,
    readonly table: Table,
    private readonly layout: Layout,
    readonly rows: Temporary,
  ) {}

  /** @param more groups that the caller fills by itself. */
  static async empty(context: Context, table: Table, layout: Layout, more?: Layout["groups"]): Promise<Batch> {
    const rows = await Temporary.empty(context, "batch", { ...layout.groups, ...more }, ["entry", "place", "mark"]);
    return new Batch(context, table, layout, rows);
  }

  get key(): readonly Column[] {
    return this.layout.groups.k ?? [];
  }

  /** Its rows, as `kept`. */
  get from(): string {
    return `${this.rows.name} kept`;
  }

  /** Joins each to the table's row of its key, as `present`, and locks that. */
  get toPresent(): string {
    const { table, rows } = this;
    return `JOIN ${table.quoted} present ${rows.dialect.lockRows(table)} ON ${equating(keyTermsOf(table, this.key, "present"), rows.of("k"))}`;
  }

  /** Adds an entry's next rows, after or before a place in it. Gives the place of the last. */
  async loadNext(
    entry: number,
    place: number | null,
    direction: "up" | "down",
    limit: number,
  ): Promise<number | undefined> {
    const [beyond, order, last] = direction === "up" ? [">", "ASC", "MAX"] : ["<", "DESC", "MIN"];
    const { context, layout, rows } = this;
    const [first = []] = layout.parts;
    const slots = first.map(({ name }) => name).join(", ");
    const next = `SELECT EntryId, Number, Part, ${slots} FROM ${context.keptRows().table}
      WHERE Part = 0 AND EntryId = @entry ${place === null ? "" : `AND Number ${beyond} @place`}
      ORDER BY Number ${order} ${firstRows(context.database.engine, limit)}`;
    const values = this.#valuesIn(first, "r.EntryId = @entry AND r.Part = 0");
    const added = await runAside(
      context,
      `INSERT INTO ${rows.name} (entry, place, ${[...values.keys()].join(", ")})
       SELECT r.EntryId, r.Number, ${[...values.values()].join(", ")} FROM (${next}) r`,
      { entry, place },
    );
    await this.#fillParts(added, 1, `r.EntryId = ${entry}`);
    const [row] = await readAside(this.context, `SELECT ${last}(place) AS Place FROM ${this.rows.name}`);
    return this.size > 0 ? Number(row?.Place) : undefined;
  }

  /** Adds the kept rows, as `r`, that meet a condition. */
  async load(condition: string): Promise<void> {
    const { context, rows } = this;
    const picking = `INSERT INTO ${rows.name} (entry, place)
      SELECT EntryId, Number FROM ${context.keptRows().table} r WHERE Part = 0 AND ${condition}`;
    await this.#fillParts(await runAside(context, picking), 0);
  }

  async #fillParts(added: number, firstPart: number, among?: string): Promise<void> {
    const { context, layout } = this;
    const { name } = this.rows;
    for (const [part, slots] of added > 0 ? [...layout.parts.entries()].slice(firstPart) : []) {
      const isIts = allOf(among, `r.EntryId = ${name}.entry AND r.Number = ${name}.place AND r.Part = ${part}`);
      const assignments = [...this.#valuesIn(slots, isIts)].map(([column, value]) => `${column} = ${value}`);
      await runAside(
        context,
        `UPDATE ${name} SET ${assignments.join(", ")} FROM ${context.keptRows().table} r WHERE ${isIts}`,
      );
    }
    this.size += added;
  }

  /** A server may convert a value before it has picked the row, and another entry has another type in that slot. */
  #valuesIn(slots: Layout["parts"][number], isIts: string): Map<string, string> {
    const { outOfSlot } = this.layout.dialect.keeping;
    return new Map(
      slots.map(({ group, column, name }) => [
        group + column.index,
        outOfSlot(column, `CASE WHEN ${isIts} THEN r.${name} END`),
      ]),
    );
  }

  /** A condition: the table's row, as `present`, has the very values of a group. */
  isAsIn(group: string, columns = this.rows.groups[group] ?? []): string {
    const { isSame } = this.rows.dialect.keeping;
    const kept = this.rows.of(group, columns);
    const alike = columns.map((column, index) => isSame(column, `present.${column.quoted}`, kept[index] as string));
    // In brackets, since SQLite limits the depth of an expression.
    return (
      chunks(alike, 50)
        .map((some) => `(${some.join(" AND ")})`)
        .join(" AND ") || "1 = 1"
    );
  }

  /** Marks the rows that `SELECT kept.n FROM <the batch> <rest>` finds. With no reason, they are put off. Gives how many. */
  markIf(reason: string | null, rest: string): Promise<number> {
    return this.#mark(reason, `n IN (SELECT kept.n FROM ${this.from} ${rest})`);
  }

  markUnless(reason: string, rest: string): Promise<number> {
    return this.#mark(reason, `n NOT IN (SELECT kept.n FROM ${this.from} ${rest})`);
  }

  /**
   * Marks each row that depends on a marked one, however long the chain.
   * @param joins each joins a row, as `kept`, to the rows of the batch that it depends on, as `other`.
   */
  async markDependents(reason: string | null, joins: string[]): Promise<void> {
    const selects = joins.map(
      (join) => `SELECT kept.n AS Own, other.n AS Other, other.mark AS Mark FROM ${this.from} ${join}`,
    );
    const pairs = await readAside(this.context, selects.join(" UNION ALL "));
    const dependents = groupBy(pairs, ({ Other }) => Other);
    const isCause = ({ Mark }: Row) => Mark !== null && (reason !== null || Number(Mark) === PUT_OFF);
    const reached = new Set(pairs.filter(isCause).map(({ Own }) => Own));
    for (const row of reached) for (const { Own } of dependents.get(row) ?? []) reached.add(Own);
    for (const some of chunks([...reached].map(Number), 500)) await this.#mark(reason, `n IN (${some.join(", ")})`);
  }

  /** The rows that meet a condition, in order, with what the table has now in the columns of a group. */
  async show(condition: string, foundOf: string, limit = this.size): Promise<Shown[]> {
    const { rows, table, context } = this;
    const { dialect } = rows;
    if (limit === 0) return [];
    const isFindable = this.key.length > 0;
    const present = isFindable ? [...this.key, ...(rows.groups[foundOf] ?? [])] : [];
    const groups = Object.entries({ ...rows.groups, present });
    const selected = groups.flatMap(([group, columns]) => {
      const references = group === "present" ? referencesTo(group, columns) : rows.of(group);
      return columns.map(
        (column, at) =>
          `${dialect.keeping.excerpt(column, references[at] as string, LONGEST_SHOWN)} AS ${group}${column.index}`,
      );
    });
    const join = isFindable
      ? `LEFT JOIN ${table.quoted} present ON ${equating(keyTermsOf(table, this.key, "present"), rows.of("k"))}`
      : "";
    const found = await readAside(
      context,
      `SELECT kept.n, kept.mark, ${selected.join(", ")} FROM ${this.from} ${join} WHERE ${condition}
       ORDER BY kept.entry, kept.place ${firstRows(context.database.engine, limit)}`,
    );
    return [...new Map(found.map((row) => [row.n, row])).values()].map((row) => {
      const valueFor = (group: string, column: Column) => {
        const value = row[group + column.index];
        return typeof value === "string" ? (dialect.tidy(column)?.(value) ?? value) : value;
      };
      const { present, ...own } = Object.fromEntries(
        groups.map(([group, columns]) => [
          group,
          Object.fromEntries(columns.map((column) => [column.name, valueFor(group, column)])),
        ]),
      );
      const isThere = isFindable && row[`present${this.key[0]?.index}`] !== null;
      return {
        groups: own,
        found: isThere ? (present as Row) : null,
        error: this.#reasons[Number(row.mark)] as string,
      };
    });
  }

  /** Deletes its rows from those that are kept, but for the ones that were put off. Gives how many. */
  async forget(): Promise<number> {
    const { context, rows } = this;
    const kept = context.keptRows();
    const isDone = `(${IS_CLEAR} OR ${IS_CONFLICT})`;
    let forgotten = 0;
    for (const row of await readAside(
      context,
      `SELECT entry, COUNT(*) AS Total, MIN(place) AS Lowest, MAX(place) AS Highest
       FROM ${this.from} WHERE ${isDone} GROUP BY entry`,
    )) {
      const entry = Number(row.entry);
      const [first, last] = [Number(row.Lowest), Number(row.Highest)];
      const places = `Number IN (SELECT place FROM ${rows.name} kept WHERE entry = @entry AND ${isDone})`;
      const isRun = Number(row.Total) === last - first + 1;
      await runAside(
        context,
        `DELETE FROM ${kept.table} WHERE EntryId = @entry AND ${isRun ? "Number BETWEEN @first AND @last" : places}`,
        { entry, first, last },
      );
      await kept.release(entry, Number(row.Total));
      forgotten += Number(row.Total);
    }
    return forgotten;
  }

  /** Gives another reason to the rows that have one, and that `rest` does not find. */
  async reword(from: string, to: string, rest: string): Promise<void> {
    const unfound = `mark = ${this.#markFor(from)} AND n NOT IN (SELECT kept.n FROM ${this.from} ${rest})`;
    await runAside(this.context, `UPDATE ${this.rows.name} SET mark = ${this.#markFor(to)} WHERE ${unfound}`);
  }

  #mark(reason: string | null, condition: string): Promise<number> {
    return runAside(
      this.context,
      `UPDATE ${this.rows.name} SET mark = ${this.#markFor(reason)} WHERE mark IS NULL AND ${condition}`,
    );
  }

  #markFor(reason: string | null): number {
    if (reason === null) return PUT_OFF;
    if (!this.#reasons.includes(reason)) this.#reasons.push(reason);
    return this.#reasons.indexOf(reason);
  }
}
