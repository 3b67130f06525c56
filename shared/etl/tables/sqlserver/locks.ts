import type { Column } from "../../values/column.js";
import type { TableDialect } from "../dialect.js";

/** A page of 8 KB holds eight such rows, or still four after it has been split. */
const NARROW_ROW_BYTES = 1000;

const mostBytesIn = ({ kind, type, length = Infinity }: Column) =>
  kind === "text" || kind === "binary" ? length * (type.startsWith("n") ? 2 : 1) : 16;

/** ROWLOCK is error 651 on a table that cannot have it. */
export const lockRows: TableDialect["lockRows"] = (table) =>
  table && !table.refusesRowLocks ? "WITH (UPDLOCK, ROWLOCK)" : "WITH (UPDLOCK)";

/** The limit is 5,000 locks on one index, and the intent lock on each page counts. */
export const mostRowsLocked: TableDialect["mostRowsLocked"] = ({ indexedFirst, storedBy, columns }, run) => {
  // In a second index, a row can take two keys and their two pages.
  if (indexedFirst.length > 1) return 1200;
  const areNeighbours = run !== undefined && storedBy?.every((column, index) => column === run[index]);
  const areNarrow = columns.reduce((sum, column) => sum + mostBytesIn(column), 0) <= NARROW_ROW_BYTES;
  return areNeighbours && areNarrow ? 3900 : 2400;
};
