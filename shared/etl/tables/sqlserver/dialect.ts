import { digestOf } from "../../../basics/digest.js";
import type { TableDialect } from "../dialect.js";
import { copying } from "./copying.js";
import { describe } from "./describe.js";
import { describeQuery, LIST_VIEWS } from "./describe-query.js";
import { foreignKeysOf, mayHideForeignKeys } from "./foreign-keys.js";
import { explainInsert, identityInsert } from "./identity.js";
import { keeping } from "./keeping.js";
import { lockRows, lockTable, mostRowsLocked } from "./locks.js";
import { select } from "./select.js";
import { findByKey, insertGiving } from "./stored-values.js";
import { asColumnType, isNarrowText, keepsValues, temporaryTypeOf } from "./types.js";
import { write } from "./write.js";

export const sqlServerTables: TableDialect = {
  describe,
  describeQuery,
  copying,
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
  declare: (type) => type,
  numberedKey: "bigint IDENTITY PRIMARY KEY",
  // The server has statistics, and weighs the cost of a sort.
  sortsFor: async () => false,
  unindexed: (expression) => expression,

  select,

  // ISO 8601 with a T is also the one form that the server reads alike in every language.
  tidy: ({ kind }) =>
    kind.startsWith("datetime") ? (text) => text.replace(/(?<=^.{10}) /, "T").replace(" ", "") : undefined,

  // The collation picks the code page, so that the text narrows to the very bytes that are stored.
  restore: (column, value) =>
    asColumnType(column, isNarrowText(column) ? `${value} COLLATE ${column.collation}` : value),

  countAll: "COUNT_BIG(*)",
  write,
  insertGiving,
  findByKey,
  lockTable,

  lockRows,
  lockRanges: "WITH (UPDLOCK, HOLDLOCK)",
  mostRowsLocked,
  nthRow: (skip) => `OFFSET ${skip} ROWS FETCH NEXT 1 ROWS ONLY`,
  isAmong: (terms, { columns, from, where }) =>
    `EXISTS (SELECT 1 FROM ${from} WHERE ${where} AND ${terms.map((term, at) => `${columns[at]} = ${term}`).join(" AND ")})`,

  insertEveryRow: "INSERT",
  aroundInsert: (table, columns) => (columns.some(({ identity }) => identity) ? identityInsert(table) : undefined),
  explainInsert,

  async emptyTemporary(connection, label, columns, options) {
    const declarations = columns.map(({ name, like }) => `${name} ${like ? temporaryTypeOf(like) : "bigint"} NULL`);
    const definition = ["n int IDENTITY PRIMARY KEY", ...declarations].join(", ");
    const name = `#spillway_${digestOf(label + definition, 16)}`;
    await connection.script(
      `IF OBJECT_ID(N'tempdb..${name}') IS NULL CREATE TABLE ${name} (${definition}) ELSE TRUNCATE TABLE ${name}`,
      options,
    );
    return name;
  },
  keeping,

  keepsValues,
  holdsSuch: async () => false,

  async estimateRows(database, { quoted }) {
    const sql =
      "SELECT SUM(p.rows) AS Total FROM sys.partitions p WHERE p.object_id = OBJECT_ID(@table) AND p.index_id < 2";
    return Number((await database.query(sql, { table: quoted }))[0]?.Total);
  },

  foreignKeysOf,
  mayHideForeignKeys,
  async formulasOf(ask, { quoted }) {
    const sql = "SELECT definition FROM sys.computed_columns WHERE object_id = OBJECT_ID(@spillway_table)";
    return (await ask(sql, { spillway_table: quoted })).map(({ definition }) => definition as string | null);
  },
  async defaultOf(ask, { quoted }, { id }) {
    const sql = `SELECT definition FROM sys.default_constraints
      WHERE parent_object_id = OBJECT_ID(@table) AND parent_column_id = @id`;
    return ((await ask(sql, { table: quoted, id }))[0]?.definition ?? null) as string | null;
  },
  listTriggers: `SELECT OBJECT_NAME(parent_id) AS owner, OBJECT_DEFINITION(object_id) AS definition
    FROM sys.triggers WHERE parent_id <> 0 AND is_disabled = 0`,
};
