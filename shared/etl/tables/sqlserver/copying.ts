import { groupBy } from "../../../basics/collections.js";
import type { Row } from "../../../database/driver.js";
import type { Copying, Index } from "../copying.js";
import type { Ask } from "../dialect.js";
import type { Table } from "../table.js";

const INDEXES = `
  SELECT i.index_id, i.name, i.type, i.is_primary_key, i.is_unique, i.has_filter, i.filter_definition,
    c.column_id, c.is_descending_key, c.is_included_column
  FROM sys.indexes i JOIN sys.index_columns c ON c.object_id = i.object_id AND c.index_id = i.index_id
  WHERE i.object_id = OBJECT_ID(@spillway_table) AND i.is_disabled = 0 AND i.type > 0
    AND (c.key_ordinal > 0 OR c.is_included_column = 1 OR i.type > 2)
  ORDER BY i.index_id, c.key_ordinal`;

const COUNTER = `
  SELECT CAST(IDENT_CURRENT(@spillway_table) AS varchar(40)) AS Latest, CAST(IDENT_SEED(@spillway_table) AS varchar(40)) AS Seed,
    CAST(IDENT_INCR(@spillway_table) AS varchar(40)) AS Step`;

const [CLUSTERED, NONCLUSTERED] = [1, 2];

const literal = (text: string) => `${/^[ -~]*$/.test(text) ? "" : "N"}'${text.replaceAll("'", "''")}'`;

async function indexesOf(ask: Ask, table: Table): Promise<Index[]> {
  const rows = await ask(INDEXES, { spillway_table: table.quoted });
  const columnOf = (row: Row) => table.columns.filter(({ id }) => id === row.column_id);
  return [...groupBy(rows, (row) => row.index_id).values()].map((own) => {
    const { name, type, is_primary_key, is_unique, has_filter, filter_definition: filter } = own[0] ?? {};
    const parts = own
      .filter((row) => !row.is_included_column)
      .flatMap((row) => columnOf(row).map((column) => ({ column, isDescending: Boolean(row.is_descending_key) })));
    const included = own.filter((row) => row.is_included_column).flatMap(columnOf);
    const listed = parts.map(({ column, isDescending }) => column.quoted + (isDescending ? " DESC" : ""));
    const including = included.length > 0 ? ` INCLUDE (${included.map(({ quoted }) => quoted).join(", ")})` : "";
    const rest = parts.reduce((text, { column }) => text.replace(`${column.quoted} IS NOT NULL`, ""), String(filter));
    const skipsNulls =
      /^([() ]|AND)*$/.test(rest) &&
      parts.every(({ column }) => !column.nullable || String(filter).includes(column.quoted));
    const isOfRows = Number(type) <= NONCLUSTERED;
    const filtered = filter ? `(${listed.join(", ")})${including} WHERE ${filter}` : "";
    return {
      ...{
        name: String(name),
        isPrimary: Boolean(is_primary_key),
        isUnique: Boolean(is_unique),
        parts,
        included,
        skipsNulls,
      },
      isClustered: Number(type) === CLUSTERED,
      definition: isOfRows ? (has_filter && !skipsNulls ? filtered : undefined) : "",
    };
  });
}

export const copying: Copying = {
  listTables: "SELECT SCHEMA_NAME(schema_id) AS owner, name FROM sys.tables WHERE is_ms_shipped = 0 ORDER BY 1, 2",
  // Machines that were cloned have one name.
  nameInstance: `SELECT @@SERVERNAME AS ServerName, name, CONVERT(varchar(30), create_date, 126) AS Made
    FROM sys.databases WHERE name = DB_NAME()`,
  indexesOf,

  async hasChecks(ask, { quoted }) {
    const sql = "SELECT 1 AS One FROM sys.check_constraints WHERE parent_object_id = OBJECT_ID(@spillway_table)";
    return (await ask(sql, { spillway_table: quoted })).length > 0;
  },

  collationOf: async (_, __, { collation }) => collation,

  async counterOf(ask, { quoted, columns }) {
    const [row] = columns.some(({ identity }) => identity) ? await ask(COUNTER, { spillway_table: quoted }) : [];
    // They are NULL for a login that may not see the table's definition.
    if (!row || row.Latest === null) return undefined;
    const [last, first, step] = [row.Latest, row.Seed, row.Step].map((text) => BigInt(String(text))) as [
      bigint,
      bigint,
      bigint,
    ];
    return { last, first, step, isMovable: true };
  },

  /** One further than needed, since a table that has never had a row gives the new value itself first. */
  moveCounter: ({ quoted }, { step }, last) =>
    `DBCC CHECKIDENT (${literal(quoted)}, RESEED, ${last + step}) WITH NO_INFOMSGS`,
};
