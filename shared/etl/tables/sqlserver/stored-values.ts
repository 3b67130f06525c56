import { unrecoverable } from "../../../basics/errors.js";
import type { Row } from "../../../database/driver.js";
import type { SqlServerConnection } from "../../../database/sqlserver/connection.js";
import type { Column } from "../../values/column.js";
import type { RowGroup, TableDialect } from "../dialect.js";
import { CURRENT_RUN, runByRun } from "./run-by-run.js";
import { select } from "./select.js";
import { shapesOf } from "./shapes.js";
import { type Staging, withStaged } from "./staging.js";
import { temporaryTypeOf } from "./types.js";
import { asRejection, STOP_IF_REFUSED, sameKey, stored } from "./write.js";

const selectionOf = (wanted: Column[]) =>
  wanted.map((column, index) => `${select(column, `t.${column.quoted}`)} AS k${index}`).join(", ");

/** By `spillway_place`. A trigger may have sent rows of its own too. */
function inPlaces(rows: Row[], wanted: Column[], groups: RowGroup[]): (unknown[] | undefined)[] {
  const byPlace = new Map(rows.map((row) => [row.spillway_place, wanted.map((_, index) => row[`k${index}`])]));
  return groups.flatMap(({ rows, first }) => rows.map((_, index) => byPlace.get(first + index)));
}

/** One statement for each row, in one request: what an INSERT of several puts out is in no set order. */
export const insertGiving: TableDialect["insertGiving"] = async (connection, bulk, wanted, options) => {
  const { table } = bulk;
  const groups = bulk.groups.flatMap(({ columns, rows, first }) =>
    rows.map((row, index) => ({ columns, rows: [row], first: first + index })),
  );
  const shapes = { ...shapesOf({ ...bulk, groups }), mixed: true };
  const names = wanted.map((_, index) => `k${index}`);
  const inserts = shapes.examples.map(
    ({ columns }) => `INSERT INTO ${table.quoted} (${columns.map(({ quoted }) => quoted).join(", ")})
      OUTPUT ${wanted.map(({ quoted }) => `inserted.${quoted}`).join(", ")} INTO @given (${names.join(", ")})
      SELECT ${columns.map((column) => stored(column)).join(", ")} FROM ${CURRENT_RUN} s; ${STOP_IF_REFUSED}`,
  );
  const declarations = wanted.map((column, index) => `${names[index]} ${temporaryTypeOf(column)}`);
  const isGiven = wanted.map(({ quoted }, index) => `t.${quoted} = g.${names[index]}`).join(" AND ");
  const insert = (staging: Staging) =>
    connection.query(
      `DECLARE @given TABLE (n int IDENTITY, ${declarations.join(", ")});
       ${runByRun(staging, inserts)}
       SELECT g.n - 1 + @first AS spillway_place, ${selectionOf(wanted)} FROM @given g JOIN ${table.quoted} t ON ${isGiven};
       TRUNCATE TABLE ${staging.name}`,
      { first: groups[0]?.first },
      options,
    );
  const rows = await withStaged(connection as SqlServerConnection, shapes, options, insert).catch(asRejection);
  const found = inPlaces(rows, wanted, groups);
  if (found.every((values) => values !== undefined)) return found;
  throw unrecoverable(`A trigger of '${table.name}' hides which key a new row gets. Give each record its own key.`);
};

export const findByKey: TableDialect["findByKey"] = async (connection, bulk, wanted, options) => {
  const { table, key, groups } = bulk;
  const shapes = shapesOf({ ...bulk, groups: groups.map((group) => ({ ...group, columns: key })) });
  const rows = await withStaged(connection as SqlServerConnection, shapes, options, ({ name }) =>
    connection.query(
      `SELECT s.n AS spillway_place, ${selectionOf(wanted)} FROM ${name} s JOIN ${table.quoted} t ON ${sameKey(bulk)};
       TRUNCATE TABLE ${name}`,
      {},
      options,
    ),
  );
  return inPlaces(rows, wanted, groups);
};
