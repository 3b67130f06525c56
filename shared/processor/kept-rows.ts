import type { Json } from "../basics/json.js";

/**
 * `undo` entries belong to the whole task, and last for as long as its undo. `record` entries are one task's own, for
 * its later steps. `marks` are an undo's own.
 */
export type Purpose = "undo" | "record" | "marks";

/** The rows of one table that one statement kept. */
export interface KeptEntry {
  id: number;
  shape: Json;
  rows: number;
}

/** Rows that a task keeps in the queue's database. Each call joins the transaction that is open. */
export interface KeptRows {
  /** The quoted name of the table that has the rows, so that SQL can fill it inside the server. */
  readonly table: string;
  /** Resolves to the id of a new entry, which is above that of every earlier one. */
  add(purpose: Purpose, shape: Json): Promise<number>;
  setSize(entry: number, size: { rows: number; bytes: number }): Promise<void>;
  /** The first entry from this id on, upward or downward. With null, the first of all. */
  find(purpose: Purpose, from: number | null, direction: "up" | "down"): Promise<KeptEntry | undefined>;
  /** Notes that this many of its rows have been deleted. It goes with its last. */
  release(entry: number, rows: number): Promise<void>;
  /** Gives up all the entries. Their rows are deleted later. */
  discard(purpose: Purpose): Promise<void>;
}
