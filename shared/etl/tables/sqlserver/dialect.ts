import { createHash } from "node:crypto";
import { unrecoverable } from "../../../basics/errors.js";
import { rowCountIn, withRowCount } from "../../../database/sqlserver/wrapping.js";
import type { TableEngine } from "../dialect.js";
import { describe, foreignKeysTo } from "./describe.js";
import { keepingIdentity } from "./identity.js";
import { asColumnType, isNarrowText, keepsValues } from "./types.js";
import { write } from "./write.js";

/** The driver would pass decimals through a double and times through a Date, so the server sends them as text. */
export const sqlServerTables: TableEngine = {
  describe,

  select({ type, kind, name, length = Infinity }, reference) {
    if (type === "sql_variant")
      throw unrecoverable(
        `Column '${name}' is a sql_variant, which cannot be read exactly. Leave it out of \`columns\`.`,
      );
    // Straight to text, money keeps only two of its four places.
    if (type.endsWith("money")) return `CAST(CAST(${reference} AS decimal(19, 4)) AS varchar(50))`;
    if (type === "datetime" || type === "smalldatetime") return `CONVERT(varchar(50), ${reference}, 121)`;
    if (["decimal", "date", "time", "datetime", "datetimeoffset"].includes(kind))
      return `CAST(${reference} AS varchar(50))`;
    if (kind === "binary" && !type.endsWith("binary")) return `CAST(${reference} AS varbinary(max))`;
    // The driver's code pages have gaps: it reads five bytes of Windows-1252, common in garbled text, as U+FFFD.
    if (kind === "text" && type !== "nchar" && type !== "nvarchar")
      return `CAST(${reference} AS nvarchar(${length <= 4000 ? length : "max"}))`;
    return reference;
  },

  // ISO 8601 with a T is also the one form that the server reads alike in every language.
  tidy: ({ kind }) =>
    kind.startsWith("datetime") ? (text) => text.replace(/(?<=^.{10}) /, "T").replace(" ", "") : undefined,

  // The collation picks the code page, so that the text narrows to the very bytes that are stored.
  restore: (column, value) =>
    asColumnType(column, isNarrowText(column) ? `${value} COLLATE ${column.collation}` : value),

  countAll: "COUNT_BIG(*)",
  write,

  lockRows: "WITH (UPDLOCK, ROWLOCK)",
  lockRanges: "WITH (UPDLOCK, HOLDLOCK)",
  // The limit is 5,000 locks on one index. In a second index, a row can take two keys and their two pages.
  mostRowsLocked: ({ indexedFirst }) => (indexedFirst.length > 1 ? 1200 : 4000),
  nthRow: (skip) => `OFFSET ${skip} ROWS FETCH NEXT 1 ROWS ONLY`,
  isAmong: (terms, { columns, from, where }) =>
    `EXISTS (SELECT 1 FROM ${from} WHERE ${where} AND ${terms.map((term, at) => `${columns[at]} = ${term}`).join(" AND ")})`,

  insertEveryRow: "INSERT",
  async insertInto(connection, { table, columns, insert, values }, options) {
    if (!columns.some(({ identity }) => identity)) return connection.execute(insert, values, options);
    const send = (batch: string) => connection.query(batch, values, options);
    return rowCountIn(await keepingIdentity(connection, table, withRowCount(insert), send, "copy the other `columns`"));
  },

  async emptyKeyTable(connection, columns, options) {
    // A temporary table would otherwise take tempdb's collation.
    const definition = columns
      .map(
        ({ index, declared, collation }) =>
          `c${index} ${declared.replace(/^(timestamp|rowversion)$/, "binary(8)")}${collation ? ` COLLATE ${collation}` : ""} NULL`,
      )
      .join(", ");
    const name = `#spillway_keys_${createHash("sha256").update(definition).digest("hex").slice(0, 16)}`;
    await connection.script(
      `IF OBJECT_ID(N'tempdb..${name}') IS NULL CREATE TABLE ${name} (${definition}) ELSE DELETE FROM ${name}`,
      options,
    );
    return name;
  },

  keepsValues,
  holdsSuch: async () => false,

  async estimateRows(database, { quoted }) {
    const sql =
      "SELECT SUM(p.rows) AS Total FROM sys.partitions p WHERE p.object_id = OBJECT_ID(@table) AND p.index_id < 2";
    return Number((await database.query(sql, { table: quoted }))[0]?.Total);
  },

  foreignKeysTo,
};
