import type { TableChange } from "./steps.js";

/** One entry for each table and action, in the order in which they first come. */
export function summed<Change extends TableChange>(changes: readonly Change[]): Change[] {
  const sums = new Map<string, Change>();
  for (const change of changes) {
    const name = `${change.action} ${change.table}`;
    sums.set(name, { ...change, rows: change.rows + (sums.get(name)?.rows ?? 0) });
  }
  return [...sums.values()];
}
