import type { Column } from "../../values/column.js";
import type { Groups } from "../temporary.js";

/** A column as an entry names it: enough to tell whether it is still the same one. */
export type ColumnFacts = { name: string; declared: string; id?: number | undefined };

/**
 * What an undo's entry holds. The groups are `k` for the key, `b` for values before, and `a` for values after.
 * An `archive` entry has the keys of rows that were put into `archive`. A `delete` entry with an archive has
 * keys, and only those values that the archive may not hold as they were.
 */
export type UndoShape = {
  action: "update" | "insert" | "delete" | "archive";
  table: string;
  /** As `Witnessing` gave it, unless nothing could tell the table from a new one. */
  generation?: number | undefined;
  groups: { [group: string]: ColumnFacts[] };
  archive?: string | undefined;
  /** The columns whose values are to come back from the archive: as the table has them, and as the archive does. */
  archived?: { [side: string]: ColumnFacts[] } | undefined;
  /** The table's references that no foreign key declares. */
  parents?: { table: string; on: ColumnFacts[]; refersTo: ColumnFacts[] }[] | undefined;
  /** Columns that were set to NULL after the row was archived, to break a circle of foreign keys. */
  cleared?: string[] | undefined;
};

export const factsOfColumns = (columns: readonly Column[]): ColumnFacts[] =>
  columns.map(({ name, declared, id }) => ({ name, declared, id }));

export const factsOf = (groups: Groups): UndoShape["groups"] =>
  Object.fromEntries(Object.entries(groups).map(([group, columns]) => [group, factsOfColumns(columns)]));
