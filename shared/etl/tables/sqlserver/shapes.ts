import { getOrAdd } from "../../../basics/collections.js";
import type { Column } from "../../values/column.js";
import type { BulkWrite, RowGroup } from "../dialect.js";

/** A batch by its shapes. A shape is a set of columns that a record gives values for. */
export interface Shapes {
  /** Those that any record gives. */
  columns: Column[];
  /** One group of each shape, at that shape's number. */
  examples: RowGroup[];
  /** The batch in order, as groups of neighbours with one shape. */
  runs: (RowGroup & { shape: number })[];
  mixed: boolean;
}

export function shapesOf({ table, groups }: BulkWrite): Shapes {
  const byName = new Map<string, RowGroup[]>();
  for (const group of groups) getOrAdd(byName, group.columns.map(({ index }) => index).join(), () => []).push(group);
  // Numbered by name, so that pages with the same shapes in another order send the same SQL, and share a cached plan.
  const alike = [...byName.keys()].sort().map((name) => byName.get(name) as RowGroup[]);
  const examples = alike.map(([example]) => example as RowGroup);
  const given = new Set(examples.flatMap(({ columns }) => columns));
  return {
    columns: table.columns.filter((column) => given.has(column)),
    examples,
    runs: alike.flatMap((same, shape) => same.map((group) => ({ ...group, shape }))).sort((a, b) => a.first - b.first),
    mixed: examples.length > 1,
  };
}
