import { getOrAdd } from "../../../basics/collections.js";
import type { ForeignKey, ForeignKeyRule, TableDialect } from "../dialect.js";

const FOREIGN_KEYS = `
  SELECT k.object_id, k.delete_referential_action, k.update_referential_action,
    OBJECT_SCHEMA_NAME(k.parent_object_id) AS child_schema, OBJECT_NAME(k.parent_object_id) AS child_name,
    OBJECT_SCHEMA_NAME(k.referenced_object_id) AS parent_schema, OBJECT_NAME(k.referenced_object_id) AS parent_name,
    own.name AS own_column, referenced.name AS referenced_column
  FROM sys.foreign_keys k
    JOIN sys.foreign_key_columns c ON c.constraint_object_id = k.object_id
    JOIN sys.columns own ON own.object_id = c.parent_object_id AND own.column_id = c.parent_column_id
    JOIN sys.columns referenced ON referenced.object_id = c.referenced_object_id AND referenced.column_id = c.referenced_column_id
  WHERE OBJECT_ID(@table) IN (k.referenced_object_id, k.parent_object_id) AND k.is_disabled = 0
  ORDER BY k.object_id, c.constraint_column_id`;

const ANY_FOREIGN_KEY = `
  SELECT 1 AS One WHERE OBJECTPROPERTY(OBJECT_ID(@table), 'TableHasForeignRef') = 1
    AND HAS_PERMS_BY_NAME(QUOTENAME(DB_NAME()), 'DATABASE', 'VIEW DEFINITION') = 0`;

const ruleOf = (action: unknown): ForeignKeyRule => (["restrict", "cascade"] as const)[Number(action)] ?? "clear";

export const foreignKeysOf: TableDialect["foreignKeysOf"] = async (database, { quoted }, options) => {
  const keys = new Map<unknown, ForeignKey>();
  for (const row of await database.query(FOREIGN_KEYS, { table: quoted }, options)) {
    const key = getOrAdd(keys, row.object_id, () => ({
      child: { schema: String(row.child_schema), name: String(row.child_name) },
      parent: { schema: String(row.parent_schema), name: String(row.parent_name) },
      columns: [],
      references: [],
      onDelete: ruleOf(row.delete_referential_action),
      onUpdate: ruleOf(row.update_referential_action),
    }));
    key.columns.push(String(row.own_column));
    key.references?.push(String(row.referenced_column));
  }
  return [...keys.values()];
};

/** The catalogue shows a foreign key only to a login that may see the table that refers. */
export const mayHideForeignKeys: TableDialect["mayHideForeignKeys"] = async (database, { quoted }, options) =>
  (await database.query(ANY_FOREIGN_KEY, { table: quoted }, options)).length > 0;
