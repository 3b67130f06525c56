import { SpillwayError } from "../../basics/errors.js";
import type { Json } from "../../basics/json.js";
import type { Row } from "../../database/driver.js";
import type { Context } from "../../processor/context.js";
import type { FlushContext, Flushed, OpenContext } from "../../processor/lifecycle.js";
import { AFTER_A_CHANGE } from "../../processor/signals.js";
import type { Ask } from "./dialect.js";
import type { TableLocation } from "./open.js";
import { databaseFor, dialectOf, limitsFor } from "./open.js";
import type { Table } from "./table.js";

const remade = ({ name }: Table) =>
  `The table '${name}' is not as this task left it, so it may have been dropped and made again.`;

/** Notices that one of a part's tables has been dropped and made again. What it knows travels in the part's position. */
export class TableWatch {
  #witnesses: Record<string, Json | undefined> | undefined;
  readonly #lastWritten = new Map<Table, Row>();

  readonly #filled: readonly Table[];
  readonly #written: readonly Table[];
  readonly #all: readonly Table[];

  /** @param tables those that gain rows, those whose rows only change, and the rest. */
  constructor(
    private readonly location: Pick<TableLocation, "database">,
    { filled = [], updated = [], read = [] }: { filled?: Table[] | undefined; updated?: Table[]; read?: Table[] },
  ) {
    this.#filled = filled;
    this.#written = [...filled, ...updated];
    this.#all = [...this.#written, ...read];
  }

  /**
   * For `open`: what has changed, in words, and what to keep.
   * @param kept a partition with no checkpoint has only this, from its whole, to tell whether the others' rows are gone.
   */
  async open(context: OpenContext, kept?: Json): Promise<{ changed: string | undefined; kept: Json }> {
    const { witnessing } = dialectOf(databaseFor(this.location, context));
    const generations: Record<string, number> = {};
    let changed = await this.#findRemade(context, Object(context.position).tables ?? {}, false);
    for (const table of this.#filled) {
      const earlier =
        context.partition !== undefined && context.cursor === null ? Object(kept)[table.identity] : undefined;
      if (earlier !== undefined && (await witnessing.isRemadeSince(this.#ask(context), table, earlier)))
        changed ??= remade(table);
      generations[table.identity] = await witnessing.generation(this.#ask(context), table);
    }
    this.#witnesses = {};
    return { changed, kept: generations };
  }

  /** @param row values that find it. */
  wrote(table: Table, row: Row | undefined): void {
    if (row) this.#lastWritten.set(table, row);
  }

  async flush(context: FlushContext): Promise<Flushed> {
    const { position = {}, last } = context;
    if (!this.#witnesses) return {};
    const changed = await this.#findRemade(context, this.#witnesses, last);
    if (changed) throw new SpillwayError("changed", `${changed} ${AFTER_A_CHANGE.wayOn}`, AFTER_A_CHANGE);
    const { witnessing } = dialectOf(databaseFor(this.location, context));
    const tables: Record<string, Json | undefined> = {};
    for (const table of this.#written)
      tables[table.identity] = await witnessing.take(this.#ask(context), table, this.#lastWritten.get(table));
    this.#witnesses = tables;
    // A part that wraps this one may keep a position of its own.
    const hasRoom = typeof position === "object" && position !== null && !Array.isArray(position);
    return hasRoom && Object.values(tables).some(Boolean) ? { position: { ...position, tables } } : {};
  }

  async #findRemade(
    context: Context,
    witnesses: Record<string, Json | undefined>,
    isLast: boolean,
  ): Promise<string | undefined> {
    const { witnessing } = dialectOf(databaseFor(this.location, context));
    for (const table of this.#all) {
      if (await witnessing.holds(this.#ask(context), table, witnesses[table.identity], isLast)) continue;
      return remade(table);
    }
    return undefined;
  }

  #ask(context: Context): Ask {
    const database = databaseFor(this.location, context);
    return (sql, values) =>
      database.use((connection, limits) => connection.query(sql, values, limits), limitsFor(context));
  }
}
