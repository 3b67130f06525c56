import { digestOf } from "../../../basics/digest.js";
import type { Column } from "../../values/column.js";
import type { TableDialect } from "../dialect.js";
import { copying } from "./copying.js";
import { describe, describeQuery, foreignKeysOf } from "./describe.js";
import { witnessing } from "./witness.js";
import { findByKey, insertGiving, write } from "./write.js";

/** The way that SQLite stores values in a column, which it decides from words in the type's name. */
function affinityOf({ type }: Column): "text" | "none" | "real" | "numeric" {
  if (/int/.test(type)) return "numeric";
  if (/char|clob|text/.test(type)) return "text";
  if (/blob|^$|^any$/.test(type)) return "none";
  return /real|floa|doub/.test(type) ? "real" : "numeric";
}

/** The rows whose values are stored as this one is. Each class sorts between two bounds, so an index finds it. */
function storedLike(value: unknown, column: string): string {
  if (typeof value === "string") return `${column} >= '' AND ${column} < x''`;
  if (value instanceof Uint8Array) return `${column} >= x''`;
  if (typeof value === "boolean") return "1 = 0";
  const isFraction = typeof value === "number" && !Number.isInteger(value);
  return `${column} < ''${isFraction ? ` AND typeof(${column}) = 'real'` : ""}`;
}

/** SQLite's values arrive whole as they are, and its one writer has the whole database locked. */
export const sqliteTables: TableDialect = {
  describe,
  describeQuery,
  copying,
  witnessing,
  listViews: "SELECT name FROM sqlite_schema WHERE type = 'view'",
  readDefinition: "SELECT sql AS definition FROM sqlite_schema WHERE type = 'view' AND name = @spillway_name",
  nameDatabase: "SELECT file FROM pragma_database_list WHERE name = 'main'",
  // In whole seconds, since a writer may drop the fraction.
  readClock: "SELECT strftime('%Y-%m-%dT%H:%M:%S', 'now') AS Utc",
  hasSchemas: false,
  mostDigits: 15,
  textType: () => "TEXT",
  declare: (type) => type.replace(/\s*\(\s*max\s*\)/i, ""),
  numberedKey: "INTEGER PRIMARY KEY",
  sortsFor: async (ask, select, values) =>
    (await ask(`EXPLAIN QUERY PLAN ${select}`, values)).some(({ detail }) =>
      /TEMP B-TREE FOR .*ORDER BY/.test(String(detail)),
    ),
  sizeOf: (reference) => `COALESCE(octet_length(${reference}), 0)`,
  unindexed: (expression) => `+${expression}`,
  select: (_, reference) => reference,
  tidy: () => undefined,
  restore: (_, value) => value,
  countAll: "COUNT(*)",
  write,
  insertGiving,
  findByKey,
  lockTable: async () => undefined,

  lockRows: () => "",
  lockRanges: "",
  mostRowsLocked: () => 20_000,
  nthRow: (skip) => `LIMIT 1 OFFSET ${skip}`,
  isAmong: (terms, { columns, from, where }) =>
    `(${terms.join(", ")}) IN (SELECT ${columns.join(", ")} FROM ${from} WHERE ${where})`,
  insertEveryRow: "INSERT OR ABORT",
  aroundInsert: () => undefined,
  explainInsert: (error) => error,

  // Not as a script, which would take the database's one writer.
  async emptyTemporary(connection, label, columns, options) {
    // A comparison converts by its columns' types: a foreign key of text refers to an integer, and a copy must match it too.
    const typeOf = (like: Column | undefined) => (like ? affinityOf(like) : "none").replace("none", "blob");
    const definition = ["n INTEGER PRIMARY KEY", ...columns.map(({ name, like }) => `${name} ${typeOf(like)}`)].join(
      ", ",
    );
    const name = `spillway_${digestOf(label + definition, 16)}`;
    await connection.query(`CREATE TEMP TABLE IF NOT EXISTS ${name} (${definition})`, {}, options);
    await connection.query(`DELETE FROM ${name}`, {}, options);
    return name;
  },

  keeping: {
    slotFor: () => "V",
    slotForBytes: "V1",
    intoSlot: (_, __, reference) => reference,
    outOfSlot: (_, slot) => slot,
    bytesIn: ({ kind }, slot) =>
      ["integer", "float", "boolean", "decimal"].includes(kind) ? undefined : `octet_length(${slot})`,
    isSame: (_, one, other) => `+${one} IS +${other} COLLATE BINARY`,
    fingerprint: (salt, _, references) =>
      [`'${salt}'`, ...references.map((each) => `quote(${each})`)].join(" || ',' || "),
    excerpt: (_, reference, length) =>
      `CASE WHEN length(${reference}) > ${length} THEN substr(${reference}, 1, ${length}) ELSE ${reference} END`,
  },

  // The text "007" would become 7, and a large integer a float. A column with no type holds what its owner chose.
  keepsValues(from, into) {
    const [given, stored] = [affinityOf(from), affinityOf(into)];
    if (given === stored || given === "none" || stored === "none") return true;
    if (stored === "text") return from.kind !== "float" && from.kind !== "decimal";
    return stored === "numeric" && (given === "real" || /^(date|time|guid)/.test(into.kind));
  },

  async holdsSuch(ask, table, column, value) {
    const [found] = await ask(`SELECT 1 FROM ${table.quoted} WHERE ${storedLike(value, column.quoted)} LIMIT 1`);
    // With no row at all, no cursor can skip one.
    return found !== undefined || (await ask(`SELECT 1 FROM ${table.quoted} LIMIT 1`)).length === 0;
  },

  /** Takes the rest of the row ids to be as dense as the first ones. */
  async estimateRows(database, { quoted }, known) {
    const rowId = (order: string, skip: number) =>
      `(SELECT _rowid_ FROM ${quoted} ORDER BY _rowid_ ${order} LIMIT 1 OFFSET ${skip})`;
    const [first, nth, last] = [rowId("ASC", 0), rowId("ASC", known - 1), rowId("DESC", 0)];
    const [row] = await database
      .query(`SELECT 1 + ${known - 1}.0 * (${last} - ${first}) / (${nth} - ${first}) AS Total`)
      // A table WITHOUT ROWID has nothing to estimate by.
      .catch(() => []);
    return Math.round(Number(row?.Total));
  },

  foreignKeysOf,
  mayHideForeignKeys: async () => false,
  formulasOf: async () => [],
  async defaultOf(ask, table, column) {
    const sql = "SELECT dflt_value AS definition FROM pragma_table_xinfo(@table) WHERE name = @column";
    return (await ask(sql, { table: table.name, column: column.name }))[0]?.definition as string | null;
  },
  listTriggers: "SELECT tbl_name AS owner, sql AS definition FROM sqlite_schema WHERE type = 'trigger'",
};
