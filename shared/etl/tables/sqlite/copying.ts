import { groupBy } from "../../../basics/collections.js";
import type { Copying, Index } from "../copying.js";
import type { Ask } from "../dialect.js";
import { namesIn, tokensOf } from "../sql-text.js";
import type { Table } from "../table.js";

const INDEXES = `
  SELECT l.name AS "index", l."unique", l.origin, l.partial, x.name AS "column", x."desc", x.coll, s.sql
  FROM pragma_index_list(@spillway_table) l JOIN pragma_index_xinfo(l.name) x ON x.key
    LEFT JOIN sqlite_schema s ON s.type = 'index' AND s.name = l.name
  ORDER BY l.name, x.seqno`;

/** Up to the bracket after the table's name, which may have brackets of its own inside quotes. */
const HEAD = /^(?:"[^"]*"|\[[^\]]*\]|`[^`]*`|'[^']*'|[^("[`'])*/;

const literal = (text: string) => `'${text.replaceAll("'", "''")}'`;

async function definitionOf(ask: Ask, { name }: Table): Promise<string> {
  const sql = "SELECT sql FROM sqlite_schema WHERE type = 'table' AND name = @spillway_table COLLATE NOCASE";
  return String((await ask(sql, { spillway_table: name }))[0]?.sql);
}

async function indexesOf(ask: Ask, table: Table): Promise<Index[]> {
  const rows = await ask(INDEXES, { spillway_table: table.name });
  return [...groupBy(rows, (row) => String(row.index))].map(([name, own]) => {
    const { unique, origin, partial, sql } = own[0] ?? {};
    const hasExpression = own.some(({ column }) => column === null);
    const definition = partial || hasExpression ? String(sql).replace(HEAD, "") : undefined;
    const named = hasExpression && namesIn(tokensOf("index", String(definition), "sqlite"));
    const parts = named
      ? table.columns
          .filter((column) => named.has(column.name.toLowerCase()))
          .map((column) => ({ column, isDescending: false }))
      : own.flatMap((row) =>
          table.columns
            .filter((column) => column.name === row.column)
            .map((column) => ({ column, isDescending: Boolean(row.desc), collation: String(row.coll).toUpperCase() })),
        );
    return {
      name,
      isPrimary: origin === "pk",
      isUnique: Boolean(unique),
      isClustered: false,
      parts,
      included: [],
      definition,
    };
  });
}

export const copying: Copying = {
  listTables: `SELECT name, type = 'virtual' AS isVirtual FROM pragma_table_list
    WHERE schema = 'main' AND type IN ('table', 'virtual') AND name NOT LIKE 'sqlite\\_%' ESCAPE '\\' ORDER BY name`,
  nameInstance: "SELECT file FROM pragma_database_list WHERE name = 'main'",
  indexesOf,
  hasChecks: async (ask, table) => /\bCHECK\s*\(/i.test(await definitionOf(ask, table)),

  /** No pragma tells it, but a union drops duplicates by that of its first column. */
  async collationOf(ask, { quoted }, column) {
    for (const [collation, twin] of Object.entries({ NOCASE: "A", RTRIM: "a " }))
      if (
        (await ask(`SELECT ${column.quoted} FROM ${quoted} WHERE 0 UNION SELECT 'a' UNION SELECT '${twin}'`)).length ===
        1
      )
        return collation;
    return undefined;
  },

  /** Only AUTOINCREMENT remembers the numbers of rows that have been deleted. */
  async counterOf(ask, table) {
    const column = table.columns.find(({ identity }) => identity);
    if (!column) return undefined;
    const remembered = /\bAUTOINCREMENT\b/i.test(await definitionOf(ask, table))
      ? ` UNION ALL SELECT seq FROM sqlite_sequence WHERE name = ${literal(table.name)} COLLATE NOCASE`
      : "";
    const [row] = await ask(
      `SELECT MAX(n) AS Last FROM (SELECT MAX(${column.quoted}) AS n FROM ${table.quoted}${remembered})`,
    );
    return {
      last: row?.Last === null ? undefined : BigInt(String(row?.Last)),
      first: 1n,
      step: 1n,
      isMovable: remembered !== "",
    };
  },

  moveCounter({ name }, _, last) {
    const isNamed = `name = ${literal(name)} COLLATE NOCASE`;
    return `DELETE FROM sqlite_sequence WHERE ${isNamed};
      INSERT INTO sqlite_sequence SELECT name, ${last} FROM sqlite_schema WHERE type = 'table' AND ${isNamed}`;
  },

  deferForeignKeys: "PRAGMA defer_foreign_keys = ON",
  withoutChecks: { before: "PRAGMA ignore_check_constraints = ON", after: "PRAGMA ignore_check_constraints = OFF" },
};
