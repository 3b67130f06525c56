import { digestOf } from "../../../basics/digest.js";
import type { RequestOptions } from "../../../database/driver.js";
import type { BulkColumn, SqlServerConnection } from "../../../database/sqlserver/connection.js";
import type { Column } from "../../values/column.js";
import { quoteValue } from "../../values/reading.js";
import { BadRows } from "../dialect.js";
import { encodeRows } from "./bulk-rows.js";
import type { Shapes } from "./shapes.js";
import { isNarrowText } from "./types.js";

/** Room for any number, time or GUID as text. The longest is a decimal of 38 digits. */
const LONGEST_SPELLING = 50;

export interface Staging {
  name: string;
  /** The declarations of its columns, up to `n`. */
  valueColumns: string[];
}

export const stagedName = ({ index }: Column) => `c${index}`;

/**
 * Only types that travel exactly. Everything else goes as text, for the server to convert.
 * Sizes stay close to the column's, because the server grants a sort its memory by declared size.
 */
function bulkColumn(column: Column, rows: unknown[][]): BulkColumn {
  const { kind, index, length = Infinity } = column;
  const name = stagedName(column);
  if (kind === "boolean" || (kind === "integer" && column.type !== "bigint")) return { name, type: "integer" };
  if (kind === "float") return { name, type: kind };
  if (kind !== "text" && kind !== "binary") return { name, type: "text", length: LONGEST_SPELLING };
  const longestShort = kind === "binary" ? 8000 : 4000;
  if (length <= longestShort) return { name, type: kind, length };
  const long = rows.some((row) => ((row[index] as string | null)?.length ?? 0) > longestShort);
  return { name, type: kind, length: long ? Infinity : longestShort };
}

function declaration({ name, type, length }: BulkColumn, collation: string | undefined): string {
  const size = length === Infinity ? "max" : length;
  // A temporary table would otherwise take tempdb's collation, and could not be compared with the target.
  const text = `nvarchar(${size})${collation ? ` COLLATE ${collation}` : ""}`;
  return `${name} ${{ text, binary: `varbinary(${size})`, float: "float", integer: "int" }[type]} NULL`;
}

/**
 * Bulk loads a batch into a temporary table, and has `move` take it from there. The column `n` has each row's index in
 * the batch. With several shapes, `run` numbers the groups of neighbours, and `shape` says which one a row has.
 *
 * `move` must end its request by emptying the table, which spares the next batch a round trip.
 */
export async function withStaged<Result>(
  connection: SqlServerConnection,
  shapes: Shapes,
  options: RequestOptions,
  move: (staging: Staging) => Promise<Result>,
): Promise<Result> {
  const { columns, runs, mixed } = shapes;
  const rows = runs.flatMap((run) => run.rows);
  const labels = (mixed ? ["n", "run", "shape"] : ["n"]).map((name): BulkColumn => ({ name, type: "integer" }));
  const staged = [...columns.map((column) => bulkColumn(column, rows)), ...labels];
  const declarations = staged.map((each, place) => declaration(each, columns[place]?.collation));
  const definition = declarations.join(", ");
  // Named by its definition, so that the connection keeps one table for all the pages of a task.
  const name = `#spillway_${digestOf(definition, 16)}`;

  if (!connection.emptyTemporaryTables.delete(name)) {
    await connection.script(
      `IF OBJECT_ID(N'tempdb..${name}') IS NULL CREATE TABLE ${name} (${definition}) ELSE TRUNCATE TABLE ${name}`,
      options,
    );
  }
  await connection.bulkLoad(name, staged, encodeRows(staged, stagedRows(shapes)), options);
  await refuseLostCharacters(connection, name, columns, rows, options);
  const result = await move({ name, valueColumns: declarations.slice(0, columns.length) });
  connection.emptyTemporaryTables.add(name);
  return result;
}

function* stagedRows({ columns, runs, mixed }: Shapes): Iterable<unknown[]> {
  for (const [run, { rows, first, shape }] of runs.entries()) {
    let n = first;
    for (const row of rows) {
      const values = columns.map(({ index }) => row[index]);
      values.push(n++);
      if (mixed) values.push(run, shape);
      yield values;
    }
  }
}

async function refuseLostCharacters(
  connection: SqlServerConnection,
  staging: string,
  columns: Column[],
  rows: unknown[][],
  options: RequestOptions,
) {
  const doubtful = columns
    .filter(isNarrowText)
    .filter(({ index }) => rows.some((row) => /[^\0-\x7f]/.test((row[index] as string | null) ?? "")));
  if (doubtful.length === 0) return;
  const searches = doubtful.map((column, place) => {
    const text = stagedName(column);
    return `SELECT n, ${place} AS Place FROM ${staging}
      WHERE CAST(CAST(${text} AS varchar(max)) AS nvarchar(max)) COLLATE Latin1_General_BIN2 <> ${text} COLLATE Latin1_General_BIN2`;
  });
  const reasons = new Map<number, string>();
  for (const { n, Place } of await connection.query(searches.join(" UNION ALL "), {}, options)) {
    const { name, declared, index } = doubtful[Number(Place)] as Column;
    const value = quoteValue(rows[Number(n)]?.[index]);
    reasons.set(Number(n), `Column '${name}' (${declared}): ${value} has a character that its code page lacks`);
  }
  if (reasons.size > 0) throw new BadRows(reasons);
}
