import { SpillwayError } from "../../basics/errors.js";
import type { Json } from "../../basics/json.js";
import type { Row } from "../../database/driver.js";
import type { Context } from "../../processor/context.js";
import type { FlushContext, Flushed, LifecycleContext } from "../../processor/lifecycle.js";
import { AFTER_A_CHANGE } from "../../processor/signals.js";
import type { Ask } from "./dialect.js";
import type { TableLocation } from "./open.js";
import { databaseFor, dialectOf, limitsFor } from "./open.js";
import type { Table } from "./table.js";

/** Notices that one of a part's tables has been dropped and made again. What it knows travels in the part's position. */
export class TableWatch {
  #witnesses: Record<string, Json | undefined> | undefined;
  readonly #lastWritten = new Map<Table, Row>();

  constructor(
    private readonly location: Pick<TableLocation, "database">,
    private readonly tables: readonly Table[],
  ) {}

  /** For `open`: what has changed, in words. */
  async open(context: LifecycleContext): Promise<string | undefined> {
    const remade = await this.#findRemade(context, Object(context.position).tables ?? {}, false);
    this.#witnesses = {};
    return remade;
  }

  /** @param row values that find it. */
  wrote(table: Table, row: Row | undefined): void {
    if (row) this.#lastWritten.set(table, row);
  }

  async flush(context: FlushContext): Promise<Flushed> {
    const { position = {}, last } = context;
    if (!this.#witnesses) return {};
    const remade = await this.#findRemade(context, this.#witnesses, last);
    if (remade) throw new SpillwayError("changed", `${remade} ${AFTER_A_CHANGE.wayOn}`, AFTER_A_CHANGE);
    const { witnessing } = dialectOf(databaseFor(this.location, context));
    const tables: Record<string, Json | undefined> = {};
    for (const table of this.tables)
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
    for (const table of this.tables) {
      if (await witnessing.holds(this.#ask(context), table, witnesses[table.identity], isLast)) continue;
      return `The table '${table.name}' is not as this task left it, so it may have been dropped and made again.`;
    }
    return undefined;
  }

  #ask(context: Context): Ask {
    const database = databaseFor(this.location, context);
    return (sql, values) =>
      database.use((connection, limits) => connection.query(sql, values, limits), limitsFor(context));
  }
}
