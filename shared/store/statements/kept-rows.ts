import { NIL } from "uuid";
import type { Json } from "../../basics/json.js";
import type { KeptEntry, Purpose } from "../../processor/kept-rows.js";
import type { Sql } from "../sql.js";

/** Whose entries. */
export interface Keeper {
  id: string;
  purpose: Purpose;
}

/** Far below the locks at which the server would lock the table. */
const DELETED_A_STATEMENT = 2000;

const nobody = ({ dialect }: Sql) => dialect.id(`'${NIL}'`);
const keptBy = ({ dialect }: Sql) => `DataTaskId = ${dialect.id("@id")} AND Purpose = @purpose`;

/** A task may go on after its undo has expired. What it keeps then is of no use, so it is discarded at once. */
export async function insertKeptEntry(sql: Sql, keeper: Keeper, shape: Json): Promise<number> {
  const { dialect, tables } = sql;
  const id = dialect.id("@id");
  const hasExpired = `EXISTS (SELECT 1 FROM ${tables.undos} ${dialect.noWait} WHERE DataTaskId = ${id} AND Expired = 1)`;
  const [row] = await sql.batch(
    [
      `INSERT INTO ${tables.keptEntries} (DataTaskId, Purpose, Shape)
       SELECT CASE WHEN @purpose = 'undo' AND ${hasExpired} THEN ${nobody(sql)} ELSE ${id} END, @purpose, @shape`,
      `SELECT ${dialect.numberGiven} AS EntryId`,
    ],
    { ...keeper, shape: JSON.stringify(shape) },
  );
  return Number(row?.EntryId);
}

export async function saveKeptSize(sql: Sql, entry: number, size: { rows: number; bytes: number }): Promise<void> {
  const update = sql.dialect.updateBySeek(sql.tables.keptEntries, "KeptRows = @rows, Bytes = @bytes");
  await sql.query(`${update} WHERE EntryId = @entry`, { entry, ...size });
}

export async function findKeptEntry(
  sql: Sql,
  keeper: Keeper,
  from: number | null,
  direction: "up" | "down",
): Promise<KeptEntry | undefined> {
  const { dialect, tables } = sql;
  const [beyond, order] = direction === "up" ? [">=", "ASC"] : ["<=", "DESC"];
  const [row] = await sql.query(
    `SELECT EntryId, Shape, KeptRows FROM ${tables.keptEntries} ${dialect.seek}
     WHERE ${keptBy(sql)} ${from === null ? "" : `AND EntryId ${beyond} @from`}
     ORDER BY EntryId ${order} ${dialect.firstRows(1)}`,
    { ...keeper, from },
  );
  return row && { id: Number(row.EntryId), shape: JSON.parse(String(row.Shape)), rows: Number(row.KeptRows) };
}

/** Each shape once, with the rows of all its entries, the latest first. */
export async function readKeptShapes(sql: Sql, keeper: Keeper): Promise<Omit<KeptEntry, "id">[]> {
  const rows = await sql.query(
    `SELECT Shape, SUM(CAST(KeptRows AS bigint)) AS Total FROM ${sql.tables.keptEntries} ${sql.dialect.seek}
     WHERE ${keptBy(sql)} GROUP BY Shape ORDER BY MAX(EntryId) DESC`,
    { ...keeper },
  );
  return rows.map((row) => ({ shape: JSON.parse(String(row.Shape)), rows: Number(row.Total) }));
}

export async function releaseKeptRows(sql: Sql, entry: number, rows: number): Promise<void> {
  const { dialect, tables } = sql;
  const fewer =
    "Bytes = CASE WHEN KeptRows > @rows THEN Bytes * (KeptRows - @rows) / KeptRows ELSE 0 END, KeptRows = KeptRows - @rows";
  await sql.batch(
    [
      `${dialect.updateBySeek(tables.keptEntries, fewer)} WHERE EntryId = @entry`,
      `${dialect.deleteBySeek(tables.keptEntries)}
       WHERE EntryId = @entry AND NOT EXISTS (SELECT 1 FROM ${tables.keptRows} r ${dialect.seek} WHERE r.EntryId = @entry)`,
    ],
    { entry, rows },
  );
}

/** The statement that gives entries up. There may be millions of rows, so those are deleted afterwards. */
export const discarding = (sql: Sql, condition: string) =>
  `${sql.dialect.updateBySeek(sql.tables.keptEntries, `DataTaskId = ${nobody(sql)}`)} WHERE ${condition}`;

export async function discardKeptEntries(sql: Sql, keeper: Keeper): Promise<void> {
  await sql.query(discarding(sql, keptBy(sql)), { ...keeper });
}

/** Deletes some rows of entries that have been given up. True if more may be left. */
export async function deleteSomeDiscarded(sql: Sql): Promise<boolean> {
  const { dialect, tables } = sql;
  const [first] = await sql.query(
    `SELECT EntryId FROM ${tables.keptEntries} ${dialect.skipLocked} WHERE DataTaskId = ${nobody(sql)}
     ORDER BY Purpose, EntryId ${dialect.firstRows(1)}`,
  );
  if (!first) return false;
  const entry = Number(first.EntryId);
  await sql.query(
    `DELETE FROM ${tables.keptRows} WHERE EntryId = @entry AND Number IN (
       SELECT Number FROM ${tables.keptRows} ${dialect.seek} WHERE EntryId = @entry
       ORDER BY Number ${dialect.firstRows(DELETED_A_STATEMENT)})`,
    { entry },
  );
  await releaseKeptRows(sql, entry, 0);
  return true;
}
