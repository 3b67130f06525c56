import type { Values } from "../../../database/driver.js";
import type { Context } from "../../../processor/context.js";
import type { Column } from "../../values/column.js";
import type { SlotKind, TableDialect } from "../dialect.js";
import type { Groups } from "../temporary.js";
import { readAside, runAside } from "../temporary.js";

/** The slots of each kind in one part of a kept row. Entries are read by this, so it can never change. */
const SLOTS = { I: 3, V: 12, T: 2, B: 2 };
/** About what a part takes before its values, and what a value of a fixed size takes. */
const BYTES = { part: 16, fixed: 8 };

interface Slot {
  group: string;
  column: Column;
  kind: SlotKind;
  name: string;
}

/** Where the values of one shape stand in the queue's table of kept rows: each in the next free slot of its kind. */
export class Layout {
  readonly parts: Slot[][] = [];

  constructor(
    readonly groups: Groups,
    readonly dialect: TableDialect,
  ) {
    const used = { I: 0, V: 0, T: 0, B: 0 };
    for (const [group, columns] of Object.entries(groups)) {
      for (const column of columns) {
        const kind = dialect.keeping.slotFor(column, used.I < SLOTS.I);
        const place = used[kind]++;
        const part = Math.floor(place / SLOTS[kind]);
        this.parts[part] = [
          ...(this.parts[part] ?? []),
          { group, column, kind, name: `${kind}${(place % SLOTS[kind]) + 1}` },
        ];
      }
    }
  }

  /**
   * Fills an entry, inside the server. Gives the number of rows.
   * @param from has a temporary table as `kept`, whose `n` orders the rows.
   * @param valueFor by default, that table's own column.
   */
  async store(
    context: Context,
    entry: number,
    from: string,
    {
      valueFor,
      fingerprint = "NULL",
      values: given,
    }: {
      valueFor?(group: string, column: Column): string | undefined;
      fingerprint?: string | undefined;
      values?: Values | undefined;
    } = {},
  ): Promise<number> {
    const { keeping } = this.dialect;
    const kept = context.keptRows();
    let rows = 0;
    for (const [part, slots] of this.parts.entries()) {
      const values = slots.map(({ group, column, kind }) =>
        keeping.intoSlot(column, kind, valueFor?.(group, column) ?? `kept.${group}${column.index}`),
      );
      rows = await runAside(
        context,
        `INSERT INTO ${kept.table} (EntryId, Number, Part, Fingerprint, ${slots.map(({ name }) => name).join(", ")})
         SELECT @spillway_entry, kept.n, ${part}, ${part === 0 ? fingerprint : "NULL"}, ${values.join(", ")} FROM ${from}`,
        { ...given, spillway_entry: entry },
      );
    }
    await kept.setSize(entry, { rows, bytes: await this.#bytesOf(context, entry, rows) });
    return rows;
  }

  /** The bytes of one row: those that its types fix, and SQL for the rest. */
  sizeOf(reference: (slot: Slot) => string, slots = this.parts.flat()): { fixed: number; varying: string } {
    const sizes = slots.map((slot) => this.dialect.keeping.bytesIn(slot.column, reference(slot)));
    return {
      fixed:
        this.parts.filter((part) => slots.includes(part[0] as Slot)).length * BYTES.part +
        sizes.filter((size) => !size).length * BYTES.fixed,
      varying: sizes.flatMap((size) => (size ? `COALESCE(${size}, 0)` : [])).join(" + "),
    };
  }

  async #bytesOf(context: Context, entry: number, rows: number): Promise<number> {
    let bytes = 0;
    for (const [part, slots] of this.parts.entries()) {
      const { fixed, varying } = this.sizeOf(({ name }) => name, slots);
      const sum = `SELECT SUM(${varying}) AS Total FROM ${context.keptRows().table} WHERE EntryId = @entry AND Part = ${part}`;
      bytes += rows * fixed + (varying ? Number((await readAside(context, sum, { entry }))[0]?.Total) : 0);
    }
    return bytes;
  }
}
