import { SpillwayError } from "../../../basics/errors.js";
import type { Values } from "../../../database/driver.js";
import { firstRows } from "../../../database/identifiers.js";
import type { Context } from "../../../processor/context.js";
import type { OpenContext } from "../../../processor/lifecycle.js";
import type { Column } from "../../values/column.js";
import type { Link } from "../catalog.js";
import type { KeyRange } from "../keyset.js";
import { dialectOf } from "../open.js";
import { allOf } from "../relation.js";
import type { Table } from "../table.js";
import { equating, keyTermsOf, ownKeyOf } from "../table.js";
import type { Groups } from "../temporary.js";
import { readAside, Temporary } from "../temporary.js";
import { Layout } from "./layout.js";
import type { UndoShape } from "./shape.js";
import { factsOf } from "./shape.js";

export interface UndoOption {
  /** Keeps what each step changes, so that `queue.undo` can put it back. */
  undo?: boolean | undefined;
}

/** An undo that is larger than this is kept only when it is asked for. */
export const LARGEST_UNASKED_UNDO_BYTES = 1e9;

export const isFirstClaim = ({ kept, cursor, position }: Partial<OpenContext>) =>
  kept === undefined && position === undefined && typeof cursor !== "string";

/** A task goes by its first claim, since an undo of only some of its steps would pass for all. */
export function keepsUndo({ undo }: UndoOption, context: Partial<OpenContext>): boolean {
  return (isFirstClaim(context) ? undo : Object(context.kept).undo) === true;
}

export class CannotKeepUndo extends SpillwayError {
  constructor(readonly why: string) {
    super("unrecoverable", `No undo can be kept: ${why}. Leave \`undo\` out to go on without one.`, {
      options: ["undo"],
    });
  }
}

/** Throws unless what happens to these columns of the table can be kept, and put back. */
export function requireUndoable(table: Table, columns: readonly Column[]): void {
  if (table.onConflict === "replace") throw new CannotKeepUndo(`a constraint of '${table.name}' replaces rows unseen`);
  if (table.unreadable) throw new CannotKeepUndo(`this login may not read '${table.name}'`);
  if (columns.some(({ masked }) => masked)) throw new CannotKeepUndo(`this login sees masks in '${table.name}'`);
}

export function requireOwnKey(table: Table): Column[] {
  const key = ownKeyOf(table);
  if (!key) throw new CannotKeepUndo(`'${table.name}' has no key by which to find its rows again`);
  return key;
}

/** All that a row is made of, beside its key. */
export const valuesOf = (table: Table, key: readonly Column[]) =>
  table.columns.filter((column) => !column.generated && !key.includes(column));

/** Some rows of a table as they are now, which a step is about to change. It becomes entries of the task's undo. */
export class Snapshot {
  size = 0;

  private constructor(
    private readonly context: Context,
    readonly table: Table,
    readonly rows: Temporary,
  ) {}

  /** @param groups `k`, and the values to keep: as `b`, or as `a` for rows that have just been inserted. */
  static async empty(context: Context, label: string, table: Table, groups: Groups): Promise<Snapshot> {
    return new Snapshot(context, table, await Temporary.empty(context, `snapshot ${label} ${table.identity}`, groups));
  }

  /** Adds the rows that meet a condition, and locks them. */
  async add(condition: string, values?: Values, hint = this.rows.dialect.lockRows(this.table)): Promise<this> {
    const { context, table, rows } = this;
    this.size += await rows.fillFrom(context, table, `FROM ${table.quoted} ${hint} WHERE ${condition}`, values);
    return this;
  }

  /** A condition: the row is one of these. */
  get has(): string {
    return this.rows.hasKeyOf(this.table);
  }

  /** Keeps them as they are. */
  async keep(shape: Omit<UndoShape, "table" | "generation" | "groups">, leavesRows = true): Promise<void> {
    if (this.size === 0) return;
    const layout = new Layout(this.rows.groups, this.rows.dialect);
    await layout.store(this.context, await this.#addEntry(shape, layout, leavesRows), `${this.rows.name} kept`);
  }

  /**
   * Takes its place in the undo now. Gives the function that keeps the values before and after, to be called once the
   * rows have been changed and their triggers have run.
   * @param range has all the rows. It keeps the planner from reading the whole table to find them again.
   */
  async beforeUpdate(range?: KeyRange): Promise<() => Promise<unknown>> {
    const { context, table, rows } = this;
    const { k = [], b = [] } = rows.groups;
    if (this.size === 0 || b.length === 0) return async () => undefined;
    const layout = new Layout({ k, b, a: b }, rows.dialect);
    const entry = await this.#addEntry({ action: "update" }, layout, true);
    const from = `${rows.name} kept JOIN ${table.quoted} ON ${allOf(equating(keyTermsOf(table, k), rows.of("k")), range?.condition)}`;
    const valueFor = (group: string, { quoted }: Column) =>
      group === "a" ? `${table.qualifier}.${quoted}` : undefined;
    return () => layout.store(context, entry, from, { valueFor, values: range?.values });
  }

  async #addEntry(shape: Pick<UndoShape, "action">, { groups }: Layout, leavesRows: boolean): Promise<number> {
    const { context, table, rows } = this;
    const ask = (sql: string, values?: Values) => readAside(context, sql, values);
    const isTelling = leavesRows || table.objectId !== undefined;
    const generation = isTelling ? await rows.dialect.witnessing.generation(ask, table) : undefined;
    return context
      .keptRows()
      .add("undo", { ...shape, table: table.path, generation, groups: factsOf(groups) } satisfies UndoShape);
  }
}

const ROWS_WEIGHED = 1000;

/** About what an undo keeps for each row, by the table's first rows. */
export async function bytesARow(context: Context, table: Table, groups: Groups): Promise<number> {
  const { engine } = context.database;
  const layout = new Layout(groups, dialectOf(context.database));
  const { fixed, varying } = layout.sizeOf(({ column }) => `${table.qualifier}.${column.quoted}`);
  if (!varying) return fixed;
  const sizes = `SELECT ${varying} AS Size FROM ${table.quoted} ORDER BY (SELECT 1) ${firstRows(engine, ROWS_WEIGHED)}`;
  return fixed + Number((await readAside(context, `SELECT AVG(Size) AS Average FROM (${sizes}) sizes`))[0]?.Average);
}

/** Putting a parent's value back would not restore what a foreign key has passed on: a NULL stays, and a spelling is lost. */
export function refusePassingOn(links: readonly Link[]): void {
  const link = links.find(({ onUpdate }) => onUpdate !== "restrict");
  if (link)
    throw new CannotKeepUndo(`a foreign key passes a change to '${link.parent.name}' on to '${link.child.name}'`);
}
