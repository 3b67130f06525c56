import { chunks, getOrAdd } from "../../../basics/collections.js";
import { messageOf } from "../../../basics/errors.js";
import { bindable, type SqliteConnection } from "../../../database/sqlite/connection.js";
import { sqliteErrors } from "../../../database/sqlite/errors.js";
import { RejectRecord } from "../../../processor/signals.js";
import type { Column } from "../../values/column.js";
import { BadRows, type BulkWrite, matchesByKey, type RowGroup, type TableDialect, updatedColumns } from "../dialect.js";

/** Enough to spread the cost of a call to the driver. More gains nothing. */
const VALUES_A_STATEMENT = 500;

export const write: TableDialect["write"] = async (anyConnection, bulk) => {
  const connection = anyConnection as SqliteConnection;
  if (bulk.mode === "insert" && (await insertAll(connection, bulk))) return 0;
  return writeRowByRow(connection, bulk);
};

/** False, with nothing written, if any row is bad. */
async function insertAll(connection: SqliteConnection, bulk: BulkWrite): Promise<boolean> {
  try {
    await connection.write(() => {
      for (const { columns, rows } of bulk.groups) {
        const bySize = new Map<number, ReturnType<typeof insertion>>();
        for (const some of chunks(rows, Math.ceil(VALUES_A_STATEMENT / columns.length))) {
          const statement = getOrAdd(bySize, some.length, () => insertion(connection, bulk, columns, some.length));
          statement.run(...valuesOf(some, columns));
        }
      }
    });
    return true;
  } catch (error) {
    if (!sqliteErrors.isBadData(error)) throw error;
    // ON CONFLICT ROLLBACK has ended the transaction, so the search for the row needs a new one.
    if (!connection.openTransaction) throw new RejectRecord(messageOf(error), { cause: error });
    return false;
  }
}

/** Also tells which rows are bad, all in one pass. */
function writeRowByRow(connection: SqliteConnection, bulk: BulkWrite): number {
  const reasons = new Map<number, string>();
  let missed = 0;
  for (const group of bulk.groups) {
    const writeRow = rowWriter(connection, bulk, group);
    group.rows.forEach((row, index) => {
      try {
        if (!writeRow(row)) missed++;
      } catch (error) {
        if (!sqliteErrors.isBadData(error)) throw error;
        reasons.set(group.first + index, messageOf(error));
        // Further rows would commit alone.
        if (!connection.openTransaction) throw new BadRows(reasons);
      }
    });
  }
  if (reasons.size > 0) throw new BadRows(reasons);
  return missed;
}

export const insertGiving: TableDialect["insertGiving"] = async (anyConnection, bulk, wanted) => {
  const connection = anyConnection as SqliteConnection;
  return bulk.groups.flatMap(({ columns, rows, first }) => {
    const statement = insertion(connection, bulk, columns, 1, ` RETURNING ${namesOf(wanted)}`)
      .raw()
      .safeIntegers();
    return rows.map((row, index) => {
      const refuse = (reason: string) => new BadRows(new Map([[first + index, reason]]));
      try {
        const stored = statement.get(...valuesOf([row], columns));
        if (!stored) throw refuse("A constraint or a trigger of the table leaves the row out");
        return stored as unknown[];
      } catch (error) {
        throw sqliteErrors.isBadData(error) ? refuse(messageOf(error)) : error;
      }
    });
  });
};

export const findByKey: TableDialect["findByKey"] = async (connection, { table, key, groups }, wanted) => {
  const sql = `SELECT ${namesOf(wanted)} FROM ${table.quoted} WHERE ${assignments(key, " AND ")}`;
  const statement = (connection as SqliteConnection).prepare(sql).raw().safeIntegers();
  return groups.flatMap(({ rows }) =>
    rows.map((row) => statement.get(...valuesOf([row], key)) as unknown[] | undefined),
  );
};

const namesOf = (columns: Column[]) => columns.map(({ quoted }) => quoted).join(", ");
const assignments = (columns: Column[], separator: string) =>
  columns.map(({ quoted }) => `${quoted} = ?`).join(separator);

const orAbort = ({ table, failsAtConflict }: BulkWrite) => (failsAtConflict && table.onConflict ? " OR ABORT" : "");

function insertion(connection: SqliteConnection, bulk: BulkWrite, columns: Column[], rows: number, more = "") {
  const row = `(${columns.map(() => "?").join(", ")})`;
  return connection.prepare(
    `INSERT${orAbort(bulk)} INTO ${bulk.table.quoted} (${namesOf(columns)}) VALUES ${row}${`, ${row}`.repeat(rows - 1)}${more}`,
  );
}

function valuesOf(rows: unknown[][], columns: Column[]): unknown[] {
  const values = [];
  // Only a column with no type would keep 5 as 5.0. The others are spared a bigint for every value.
  for (const row of rows)
    for (const { index, kind } of columns) values.push(kind === "any" ? bindable(row[index]) : row[index]);
  return values;
}

/** The function gives false for a row that `update` found no match for. */
function rowWriter(connection: SqliteConnection, bulk: BulkWrite, group: RowGroup): (row: unknown[]) => boolean {
  const { table, mode, key } = bulk;
  const insertOne = insertion(connection, bulk, group.columns, 1);
  const insert = (row: unknown[]) => Boolean(insertOne.run(...valuesOf([row], group.columns)));
  if (!matchesByKey(bulk, group)) return insert;

  const updated = updatedColumns(bulk, group);
  const bound = [...updated, ...key];
  const match = connection.prepare(
    updated.length > 0
      ? `UPDATE${orAbort(bulk)} ${table.quoted} SET ${assignments(updated, ", ")} WHERE ${assignments(key, " AND ")}`
      : `SELECT 1 FROM ${table.quoted} WHERE ${assignments(key, " AND ")}`,
  );
  const update = (row: unknown[]) =>
    match.reader
      ? match.get(...valuesOf([row], bound)) !== undefined
      : match.run(...valuesOf([row], bound)).changes > 0;
  return mode === "update" ? update : (row) => update(row) || insert(row);
}
