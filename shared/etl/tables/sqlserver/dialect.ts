import { digestOf } from "../../../basics/digest.js";
import { unrecoverable } from "../../../basics/errors.js";
import type { TableDialect } from "../dialect.js";
import { describe, foreignKeysTo } from "./describe.js";
import { describeQuery, LIST_VIEWS } from "./describe-query.js";
import { explainInsert, identityInsert } from "./identity.js";
import { asColumnType, isNarrowText, keepsValues } from "./types.js";
import { write } from "./write.js";

/** The driver would pass decimals through a double and times through a Date, so the server sends them as text. */
export const sqlServerTables: TableDialect = {
  describe,
  describeQuery,
  witnessing: {
    generation: async (_, { objectId }) => Number(objectId),
    isRemadeSince: async (_, { objectId }, generation) => objectId !== generation,
    take: async () => undefined,
    // Each claim begins by comparing the id, which leaves only what happens during the last one.
    holds: async (ask, { quoted, objectId }, _, isLast) =>
      !isLast ||
      Number((await ask("SELECT OBJECT_ID(@spillway_table) AS Id", { spillway_table: quoted }))[0]?.Id) === objectId,
  },
  listViews: LIST_VIEWS,
  readDefinition: `SELECT COALESCE(OBJECT_DEFINITION(o.object_id), s.base_object_name) AS definition
    FROM sys.objects o LEFT JOIN sys.synonyms s ON s.object_id = o.object_id WHERE o.name = @spillway_name AND o.type <> 'U'`,
  nameDatabase: "SELECT @@SERVERNAME AS ServerName, DB_NAME() AS DatabaseName",
  readClock:
    "SELECT CONVERT(varchar(19), SYSUTCDATETIME(), 126) AS Utc, CONVERT(varchar(19), SYSDATETIME(), 126) AS Here",
  hasSchemas: true,
  mostDigits: 38,
  textType: (length) => `nvarchar(${[50, 200, 1000, 4000].find((room) => room >= length) ?? "max"})`,
  // The server has statistics, and weighs the cost of a sort.
  sortsFor: async () => false,
  unindexed: (expression) => expression,

  select({ type, kind, name, length = Infinity }, reference) {
    if (type === "sql_variant")
      throw unrecoverable(
        `Column '${name}' is a sql_variant, which cannot be read exactly. Leave it out of \`columns\`.`,
        { options: ["columns"] },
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
  aroundInsert: (table, columns) => (columns.some(({ identity }) => identity) ? identityInsert(table) : undefined),
  explainInsert,

  async emptyKeyTable(connection, columns, options) {
    // A temporary table would otherwise take tempdb's collation.
    const definition = columns
      .map(
        ({ index, declared, collation }) =>
          `c${index} ${declared.replace(/^(timestamp|rowversion)$/, "binary(8)")}${collation ? ` COLLATE ${collation}` : ""} NULL`,
      )
      .join(", ");
    const name = `#spillway_keys_${digestOf(definition, 16)}`;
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
