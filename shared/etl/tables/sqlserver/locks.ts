import type { Connection, RequestOptions } from "../../../database/driver.js";
import type { Column } from "../../values/column.js";
import type { TableDialect } from "../dialect.js";
import type { Table } from "../table.js";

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

const TAKE_TURN = `
  DECLARE @result int;
  EXEC @result = sp_getapplock @Resource = @name, @LockMode = 'Exclusive', @LockOwner = 'Transaction', @DbPrincipal = 'public';
  SELECT @result AS Result;`;

/** Waits for every other transaction of Spillway's that has taken a turn at this table. */
export async function takeTurn(connection: Connection, table: Table, options: RequestOptions): Promise<void> {
  const [row] = await connection.query(TAKE_TURN, { name: `Spillway.Upsert.${table.identity}` }, options);
  if (Number(row?.Result) >= 0) return;
  // The procedure reports by return code what a statement would raise.
  const number = { "-1": 1222, "-3": 1205 }[String(row?.Result)];
  throw Object.assign(new Error(`Waiting for a turn to write to '${table.name}' ended with ${row?.Result}.`), {
    number,
  });
}

/**
 * A reader that takes locks, and is halfway through the table, would otherwise see old rows before that place and new
 * ones after it. The hint is on a query that reads a row, since one that reads none may take no lock.
 */
export const lockTable: TableDialect["lockTable"] = async (connection, table, options) => {
  await takeTurn(connection, table, options);
  await connection.query(`SELECT TOP 1 1 AS One FROM ${table.quoted} WITH (TABLOCKX, HOLDLOCK)`, {}, options);
};
