import { messageOf } from "../../../basics/errors.js";
import type { RequestOptions } from "../../../database/driver.js";
import type { SqlServerConnection } from "../../../database/sqlserver/connection.js";
import { sqlServerErrors } from "../../../database/sqlserver/errors.js";
import { RejectRecord } from "../../../processor/signals.js";
import type { Column } from "../../values/column.js";
import { type BulkWrite, matchesByKey, type RowGroup, type TableDialect, updatedColumns } from "../dialect.js";
import { isIndexed } from "../table.js";
import { explainInsert, identityInsert } from "./identity.js";
import { takeTurn } from "./locks.js";
import { CURRENT_RUN, runByRun } from "./run-by-run.js";
import { type Shapes, shapesOf } from "./shapes.js";
import { type Staging, stagedName, withStaged } from "./staging.js";
import { asColumnType } from "./types.js";

/**
 * A NULL, a broken constraint, a duplicate or a lock timeout ends only its own statement, and the server would go on to
 * fail again with each later one. They are listed because a mere warning can set @@ERROR too, and to stop at one would
 * leave rows out with no error.
 */
export const STOP_IF_REFUSED = "IF @@ERROR IN (515, 547, 1222, 2601, 2627) RETURN;";

/** A bulk load straight into the table would skip its constraints and triggers, so ordinary statements move the rows. */
export const write: TableDialect["write"] = async (anyConnection, bulk, options) => {
  if (bulk.groups.length === 0) return 0;
  const connection = anyConnection as SqlServerConnection;
  const shapes = shapesOf(bulk);
  if (bulk.mode === "upsert" && !isIndexed(bulk.table, bulk.key)) await takeTurn(connection, bulk.table, options);
  return withStaged(connection, shapes, options, (staging) => move(connection, bulk, shapes, staging, options)).catch(
    asRejection,
  );
};

export function asRejection(error: unknown): never {
  throw sqlServerErrors.isBadData(error) ? new RejectRecord(messageOf(error), { cause: error }) : error;
}

/** One request, whatever the shapes. Gives the number of rows that `update` missed. */
async function move(
  connection: SqlServerConnection,
  bulk: BulkWrite,
  { columns, examples, mixed }: Shapes,
  staging: Staging,
  options: RequestOptions,
): Promise<number> {
  const { table, mode } = bulk;
  const keepsIdentity = mode !== "update" && columns.some(isIdentity);
  const source = `${mixed ? CURRENT_RUN : staging.name} s`;
  const byShape = examples.map((shape) => {
    const statements = statementsFor(bulk, shape, source).map((sql) => `${sql}; ${STOP_IF_REFUSED}`);
    if (keepsIdentity && !shape.columns.some(isIdentity))
      return `SET IDENTITY_INSERT ${table.quoted} OFF; ${statements.join(" ")} SET IDENTITY_INSERT ${table.quoted} ON;`;
    // A record with only its key gives `update` nothing to do, and a block may not be empty.
    return statements.join(" ") || (mixed ? "SET @shape = NULL;" : "");
  });
  const moving = mixed ? runByRun(staging, byShape) : byShape[0];
  const emptying = `TRUNCATE TABLE ${staging.name}`;

  if (mode === "update") {
    const counting = `SELECT COUNT(*) AS Missed FROM ${staging.name} s WHERE ${unmatched(bulk)};`;
    const rows = await connection.query(`${moving} ${counting} ${emptying}`, {}, options);
    // A trigger may have sent rows of its own before it.
    return Number(rows.at(-1)?.Missed);
  }
  const batch = `${moving} ${emptying}`;
  const { before, after } = identityInsert(table);
  await connection.script(keepsIdentity ? `${before}; ${batch}; ${after}` : batch, options).catch(async (error) => {
    if (!keepsIdentity) throw error;
    const explained = explainInsert(error, table, { advice: "name the column in", option: "ignore" });
    // A session can have it on for one table only, so a connection that keeps it is of no use to anyone.
    if (explained === error) await connection.script(after).catch(() => connection.close());
    throw explained;
  });
  return 0;
}

const isIdentity = ({ identity }: Column) => identity;
const staged = (column: Column) => `s.${stagedName(column)}`;
const typed = (column: Column) => asColumnType(column, staged(column));
/** Text converts implicitly, because that raises an error where a CAST would cut. */
export const stored = (column: Column, value = staged(column)) =>
  column.kind === "text" ? value : asColumnType(column, value);

/**
 * The hints keep another writer from inserting a key between one statement and the next. With no index they would lock
 * every row of the table, so there only Spillway's own upserts are kept apart, by taking turns.
 */
const locked = ({ table, key }: BulkWrite) =>
  `${table.quoted} t${isIndexed(table, key) ? " WITH (UPDLOCK, HOLDLOCK)" : ""}`;

export const sameKey = ({ key }: BulkWrite) =>
  key.map((column) => `t.${column.quoted} = ${typed(column)}`).join(" AND ");
const unmatched = (bulk: BulkWrite) => `NOT EXISTS (SELECT 1 FROM ${locked(bulk)} WHERE ${sameKey(bulk)})`;

/** Writes rows of one shape as if in turn. `source` gives them the alias `s`. */
function statementsFor(bulk: BulkWrite, shape: RowGroup, source: string): string[] {
  const { table, mode, key } = bulk;
  const { columns } = shape;
  const insert = (values: string[], from: string, order: string) =>
    `INSERT INTO ${table.quoted} (${columns.map(({ quoted }) => quoted).join(", ")})
     SELECT ${values.join(", ")} FROM ${from}${serverNumbers ? ` ORDER BY ${order}` : ""}`;
  const serverNumbers = table.columns.some(isIdentity) && !columns.some(isIdentity);
  if (!matchesByKey(bulk, shape)) {
    const values = columns.map((column) => stored(column));
    return [insert(values, source, "s.n")];
  }

  // Of records with one key the last wins. The server decides what is equal.
  const inTurn = `PARTITION BY ${key.map(typed).join(", ")} ORDER BY s.n`;
  const latest = (...more: string[]) =>
    `(SELECT ${["s.*", `LEAD(s.n) OVER (${inTurn}) AS later`, ...more].join(", ")} FROM ${source}) s`;
  const updated = updatedColumns(bulk, shape);
  const assignments = updated.map((column) => `${column.quoted} = ${stored(column)}`).join(", ");
  const update = `UPDATE t SET ${assignments} FROM ${locked(bulk)} JOIN ${latest()} ON ${sameKey(bulk)} WHERE s.later IS NULL`;
  const updates = updated.length > 0 ? [update] : [];
  if (mode === "update") return updates;

  // What no update changes comes from the first: the row's place in the order, its identity, and its key's spelling.
  const settled = columns.filter((column) => !updated.includes(column));
  const firsts = ["n", ...settled.map(stagedName)].map(
    (name) => `FIRST_VALUE(s.${name}) OVER (${inTurn} ROWS UNBOUNDED PRECEDING) AS first_${name}`,
  );
  const values = columns.map((column) =>
    settled.includes(column) ? stored(column, `s.first_${stagedName(column)}`) : stored(column),
  );
  return [...updates, insert(values, `${latest(...firsts)} WHERE s.later IS NULL AND ${unmatched(bulk)}`, "s.first_n")];
}
