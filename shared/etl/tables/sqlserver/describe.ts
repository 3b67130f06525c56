import { getOrAdd } from "../../../basics/collections.js";
import type { Row } from "../../../database/driver.js";
import { quoteName } from "../../../database/identifiers.js";
import type { Column } from "../../values/column.js";
import type { TableDialect } from "../dialect.js";
import { describeType } from "./types.js";

/** A vector's system type is varbinary, though it travels as JSON text. */
const COLUMNS = `
  SELECT column_id, name, max_length,
    CASE WHEN user_type_id = 255 AND TYPE_NAME(user_type_id) = 'vector' THEN 'vector'
      ELSE COALESCE(TYPE_NAME(system_type_id), TYPE_NAME(user_type_id)) END AS type,
    precision, scale, collation_name, is_nullable, is_identity, is_computed, generated_always_type, default_object_id,
    is_hidden, is_masked
  FROM sys.columns WHERE object_id = OBJECT_ID(@table) ORDER BY column_id`;

const TABLE = `
  SELECT OBJECT_SCHEMA_NAME(OBJECT_ID(@table)) AS schema_name, OBJECT_NAME(OBJECT_ID(@table)) AS name, OBJECT_ID(@table) AS id,
    HAS_PERMS_BY_NAME(@table, 'OBJECT', 'SELECT') AS readable,
    (SELECT COUNT(*) FROM sys.triggers WHERE parent_id = OBJECT_ID(@table)) AS triggers,
    (SELECT COUNT(*) FROM sys.indexes WHERE object_id = OBJECT_ID(@table) AND (type IN (5, 6) OR allow_row_locks = 0)) AS coarse`;

/** Before SQL Server 2022, UNMASK is granted for a whole database, and asking about a column gives NULL. */
export const seesMask = (table: string) => `
  COALESCE(HAS_PERMS_BY_NAME(${table}, 'OBJECT', 'UNMASK', QUOTENAME(name), 'COLUMN'), 0) = 0
  AND COALESCE(HAS_PERMS_BY_NAME(QUOTENAME(DB_NAME()), 'DATABASE', 'UNMASK'), 0) = 0`;

const MASKED = `
  WITH hidden AS (
    SELECT column_id, name FROM sys.columns WHERE object_id = OBJECT_ID(@table) AND is_masked = 1 AND ${seesMask("@table")})
  SELECT column_id FROM hidden
  UNION
  SELECT c.column_id FROM sys.computed_columns c JOIN hidden h
    ON c.definition IS NULL OR CHARINDEX(QUOTENAME(h.name) COLLATE DATABASE_DEFAULT, c.definition COLLATE DATABASE_DEFAULT) > 0
  WHERE c.object_id = OBJECT_ID(@table)`;

const INDEXES = `
  SELECT i.index_id, i.is_primary_key, i.is_unique, i.has_filter, c.column_id
  FROM sys.indexes i JOIN sys.index_columns c ON c.object_id = i.object_id AND c.index_id = i.index_id
  WHERE i.object_id = OBJECT_ID(@table) AND i.is_disabled = 0 AND c.key_ordinal > 0
  ORDER BY i.index_id, c.key_ordinal`;

const CLUSTERED = 1;

interface ColumnInfo {
  column_id: number;
  name: string;
  type: string;
  max_length: number;
  precision: number;
  scale: number;
  collation_name: string | null;
  is_nullable: boolean;
  is_identity: boolean;
  is_computed: boolean;
  generated_always_type: number;
  default_object_id: number;
  is_hidden: boolean;
  is_masked: boolean;
}

const quote = (name: string) => quoteName("sqlserver", name);

const identityOf = (schema: unknown, name: unknown) => `${schema}.${name}`.toLowerCase();

export const describe: TableDialect["describe"] = async (database, schema, name, options) => {
  const qualifier = quote(name);
  const quoted = schema === undefined ? qualifier : `${quote(schema)}.${qualifier}`;
  const infos = await database.query<ColumnInfo>(COLUMNS, { table: quoted }, options);
  if (infos.length === 0) return undefined;
  const [about = {}] = await database.query(TABLE, { table: quoted }, options);
  // A record's properties are spelt as `SELECT *` spells them. A login that only inserts may not ask.
  const [blank = {}] = about.readable
    ? await database.query(`SELECT t.* FROM (SELECT 1 AS One) one LEFT JOIN ${quoted} t ON 1 = 0`, {}, options)
    : [];
  const spelt = (name: string) =>
    name in blank ? name : (Object.keys(blank).find((key) => key.toLowerCase() === name.toLowerCase()) ?? name);
  const columns = new Map(
    infos.map((info, index) => [info.column_id, toColumn({ ...info, name: spelt(info.name) }, index)]),
  );

  // A column that is computed from a masked one is masked too.
  const masked = infos.some((info) => info.is_masked) ? await database.query(MASKED, { table: quoted }, options) : [];
  for (const { column_id } of masked) Object.assign(columns.get(column_id as number) ?? {}, { masked: true });

  const byId = new Map<unknown, { info: Row; columns: Column[] }>();
  for (const info of await database.query(INDEXES, { table: quoted }, options)) {
    getOrAdd(byId, info.index_id, () => ({ info, columns: [] })).columns.push(
      columns.get(info.column_id as number) as Column,
    );
  }
  const indexes = [...byId.values()];
  return {
    name,
    identity: identityOf(about.schema_name, about.name),
    path: `${quote(String(about.schema_name))}.${qualifier}`,
    quoted,
    qualifier,
    columns: [...columns.values()],
    primaryKey: indexes.find(({ info }) => info.is_primary_key)?.columns ?? [],
    uniqueKeys: indexes
      .filter(({ info }) => info.is_unique && !info.has_filter)
      .map((index) => index.columns.map((column) => ({ column }))),
    indexedFirst: indexes.flatMap((index) => index.columns.slice(0, 1)),
    hasTriggers: Number(about.triggers) > 0,
    storedBy: indexes.find(({ info }) => info.index_id === CLUSTERED)?.columns,
    refusesRowLocks: Number(about.coarse) > 0,
    unreadable: !about.readable,
    objectId: Number(about.id),
  };
};

function toColumn(info: ColumnInfo, index: number): Column {
  const { name, type } = info;
  return {
    name,
    quoted: quote(name),
    index,
    id: info.column_id,
    ...describeType(type, info),
    collation: info.collation_name ?? undefined,
    nullable: info.is_nullable,
    hasDefault: info.default_object_id !== 0,
    identity: info.is_identity,
    generated: info.is_computed || info.generated_always_type > 0 || type === "timestamp" || type === "rowversion",
    hidden: info.is_hidden,
  };
}
