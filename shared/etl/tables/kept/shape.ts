import type { Column } from "../../values/column.js";
import type { Groups } from "../temporary.js";

/** A column as an entry names it: enough to tell whether it is still the same one. */
export type ColumnFacts = { name: string; declared: string; id?: number | undefined };

/**
 * What an undo's entry holds. The groups are `k` for the key, `b` for values before, and `a` for values after.
 * An `archive` entry has the keys of rows that were put into `archive`. A `delete` entry with an archive has only keys too.
 */
export type UndoShape = {
  action: "update" | "insert" | "delete" | "archive";
  table: string;
  /** As `Witnessing` gave it, unless nothing could tell the table from a new one. */
  generation?: number | undefined;
  groups: { [group: string]: ColumnFacts[] };
  archive?: string | undefined;
  /** Columns that were set to NULL after the row was archived, to break a circle of foreign keys. */
  cleared?: string[] | undefined;
};

export const factsOf = (groups: Groups): UndoShape["groups"] =>
  Object.fromEntries(
    Object.entries(groups).map(([group, columns]) => [
      group,
      columns.map(({ name, declared, id }: Column) => ({ name, declared, id })),
    ]),
  );
