import { unrecoverable } from "../../../basics/errors.js";
import type { Json } from "../../../basics/json.js";
import type { Context } from "../../../processor/context.js";
import { decodeValue, encodeValue } from "../../values/encoding.js";
import { dialectOf } from "../open.js";
import { readAside, runAside } from "../temporary.js";
import type { TableRow } from "./rows.js";
import { listIn } from "./rows.js";
import type { Target } from "./target.js";

/*
 * The rows of an atomic load wait among the task's kept rows, so they need no table and no right of their own, and go
 * when the task is removed. Each batch is one entry with one row, which has the batch as JSON.
 */

const ABSENT = { absent: 1 };

function encoded(value: unknown): unknown {
  if (typeof value === "string" || value === null || Number.isFinite(value)) return value;
  if (value === undefined) return ABSENT;
  return Array.isArray(value) ? value.map(encoded) : encodeValue(value);
}

function decodeAll(values: unknown[]): unknown[] {
  for (let index = 0; index < values.length; index++) {
    const value = values[index];
    if (typeof value !== "object" || value === null) continue;
    values[index] = Array.isArray(value)
      ? decodeAll(value)
      : "absent" in value
        ? undefined
        : decodeValue(value as Json);
  }
  return values;
}

const slotIn = ({ database }: Context) => dialectOf(database).keeping.slotForBytes;

/** Call it in the page's transaction. */
export async function holdRows(rows: TableRow[], positions: number[], context: Context): Promise<void> {
  const kept = context.keptRows();
  const batch = Buffer.from(JSON.stringify([positions, encoded(rows)]));
  const entry = await kept.add("record", null);
  const sql = `INSERT INTO ${kept.table} (EntryId, Number, Part, ${slotIn(context)}) VALUES (@entry, 0, 0, @batch)`;
  await runAside(context, sql, { entry, batch });
}

/** Gives the batches in order, and deletes each. Call it in the transaction that writes them. */
export async function* takeHeldRows(context: Context): AsyncGenerator<{ rows: TableRow[]; positions: number[] }> {
  const kept = context.keptRows();
  let entry = await kept.find("record", null, "up");
  for (; entry; entry = await kept.find("record", entry.id + 1, "up")) {
    const its = `FROM ${kept.table} WHERE EntryId = @id`;
    const [row] = await readAside(context, `SELECT ${slotIn(context)} AS Batch ${its}`, { id: entry.id });
    if (!row) throw unrecoverable("Rows that this task had stored are gone. Retry it with `cursor: null`.");
    await runAside(context, `DELETE ${its}`, { id: entry.id });
    await kept.release(entry.id, 0);
    const [positions, rows] = JSON.parse(String(row.Batch));
    yield { positions, rows: decodeAll(rows) as TableRow[] };
  }
}

/** A row in the place of its record, which it shows as if it is rejected. */
export class HeldRow {
  readonly #target: Target;
  readonly #row: TableRow;

  constructor(target: Target, row: TableRow) {
    this.#target = target;
    this.#row = row;
  }

  get row(): TableRow {
    return this.#row;
  }

  toJSON(): object {
    const { table, children } = this.#target;
    const listOf = (child: Target, at: number) =>
      listIn(this.#row, this.#target, at)?.map((row) => new HeldRow(child, row));
    return Object.fromEntries([
      ...table.columns.map(({ name, index }) => [name, this.#row[index]]),
      ...children.map((child, at) => [child.field, listOf(child, at)]),
    ]);
  }
}
