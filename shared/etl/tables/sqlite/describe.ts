import { getOrAdd } from "../../../basics/collections.js";
import { unrecoverable } from "../../../basics/errors.js";
import { quoteName } from "../../../database/identifiers.js";
import type { SqliteConnection } from "../../../database/sqlite/connection.js";
import type { Column, ColumnKind, Storage } from "../../values/column.js";
import type { ForeignKeyRule, TableDialect } from "../dialect.js";
import type { Table } from "../table.js";

/** SQLite enforces no declared type. Spillway does, so that a local run refuses what SQL Server would. */
const KINDS: [RegExp, ColumnKind][] = [
  [/int/, "integer"],
  [/char|clob|text/, "text"],
  [/real|floa|doub/, "float"],
  [/^(decimal|numeric|(small)?money)$/, "decimal"],
  [/^(bool|boolean|bit)$/, "boolean"],
  [/^date$/, "date"],
  [/^time$/, "time"],
  [/^datetimeoffset$/, "datetimeoffset"],
  [/datetime|^timestamp$/, "datetime"],
  [/^uniqueidentifier$/, "guid"],
  [/binary/, "binary"],
];

/** It is the same for every declared type. */
const SQLITE_STORAGE: Storage = { numbersAs: "numbers", utf8: true, asWritten: true };

interface ColumnInfo {
  name: string;
  type: string;
  notnull: number;
  dflt_value: unknown;
  pk: number;
  hidden: number;
}

export const describe: TableDialect["describe"] = async (database, schema, name, options) => {
  // `dbo` is accepted so that one processor can name its table for both engines.
  if (schema !== undefined && !/^(main|dbo)$/i.test(schema)) return undefined;
  const infos = await database.query<ColumnInfo>(
    "SELECT * FROM pragma_table_xinfo(@name) WHERE hidden <> 1",
    { name },
    options,
  );
  if (infos.length === 0) return undefined;
  const indexed = await database.query<{ index: string; origin: string; column: string | null; collation: string }>(
    `SELECT l.name AS "index", l.origin, x.name AS "column", x.coll AS collation
     FROM pragma_index_list(@name) l, pragma_index_xinfo(l.name) x
     WHERE l."unique" AND NOT l.partial AND x.key ORDER BY l.origin <> 'pk', l.seq, x.seqno`,
    { name },
    options,
  );
  // A primary key with no index of its own is the row id.
  const keyIsRowId = !indexed.some(({ origin }) => origin === "pk");
  const columns = infos.map((info, index) => toColumn(info, index, keyIsRowId && info.pk > 0));
  const keyOrder = (column: Column) => infos[column.index]?.pk ?? 0;
  const primaryKey = columns.filter(keyOrder).sort((a, b) => keyOrder(a) - keyOrder(b));
  const indexes = new Map<string, { column: Column | undefined; collation: string }[]>();
  for (const part of indexed) {
    const column = columns.find(({ name }) => name === part.column);
    getOrAdd(indexes, part.index, () => []).push({ column, collation: quoteName("sqlite", part.collation) });
  }
  const uniqueKeys = [...indexes.values()].filter((parts) =>
    parts.every(({ column }) => column),
  ) as Table["uniqueKeys"];
  if (keyIsRowId && primaryKey.length > 0) uniqueKeys.unshift(primaryKey.map((column) => ({ column })));
  const more = await database.query<{ kind: string; name: string | null }>(
    `SELECT 'index' AS kind, x.name FROM pragma_index_list(@name) l, pragma_index_info(l.name) x WHERE x.seqno = 0
     UNION ALL SELECT type, name FROM sqlite_schema WHERE type = 'trigger' AND tbl_name = @name COLLATE NOCASE
     UNION ALL SELECT type, sql FROM sqlite_schema WHERE type = 'table' AND name = @name COLLATE NOCASE`,
    { name },
    options,
  );
  const leadsAnIndex = (column: Column) => more.some(({ kind, name }) => kind === "index" && name === column.name);
  const quoted = quoteName("sqlite", name);
  const definition = more.find(({ kind }) => kind === "table")?.name ?? "";
  return {
    name,
    path: name,
    identity: name.toLowerCase(),
    quoted,
    qualifier: quoted,
    columns,
    primaryKey,
    uniqueKeys,
    indexedFirst: columns.filter((column) => column.identity || leadsAnIndex(column)),
    hasTriggers: more.some(({ kind }) => kind === "trigger"),
    onConflict: (["replace", "ignore"] as const).find((how) =>
      new RegExp(`\\bCONFLICT\\s+${how}\\b`, "i").test(definition),
    ),
  };
};

function toColumn(info: ColumnInfo, index: number, identity: boolean): Column {
  const declared = info.type.toLowerCase();
  const type = declared.replace(/\s*\(.*/s, "");
  const [size, scale] = declared.match(/(?<=[(,]\s*)\d+/g)?.map(Number) ?? [];
  const kind = KINDS.find(([pattern]) => pattern.test(type))?.[1] ?? "any";
  return {
    name: info.name,
    quoted: quoteName("sqlite", info.name),
    index,
    type,
    declared: declared || "no type",
    kind,
    storage: SQLITE_STORAGE,
    ...(kind === "decimal" && size !== undefined && { precision: size, scale: scale ?? 0 }),
    ...((kind === "text" || kind === "binary") && { length: size }),
    nullable: !info.notnull && !identity,
    hasDefault: info.dflt_value !== null,
    identity,
    generated: info.hidden > 1,
  };
}

export const describeQuery: TableDialect["describeQuery"] = async (database, { select }, options) => {
  const columns = await database.use(
    async (connection) => (connection as SqliteConnection).prepare(select).columns(),
    options,
  );
  const names = new Set(columns.map(({ name }) => name.toLowerCase()));
  return columns.map(({ name, type }, index) => {
    // SQL Server refuses such a query. SQLite calls the second "Id:1", and the key could then be the wrong one.
    const [, twin] = /^(.*):\d+$/s.exec(name) ?? [];
    if (twin && names.has(twin.toLowerCase()))
      throw unrecoverable(`The query has two columns named '${twin}'. Give one of them another name with AS.`);
    const shows = type
      ? toColumn({ name, type, notnull: 0, dflt_value: null, pk: 0, hidden: 0 }, index, false)
      : undefined;
    return { name, type: "", declared: "no type", kind: "any", storage: SQLITE_STORAGE, shows };
  });
};

const ruleOf = (action: string): ForeignKeyRule =>
  action === "CASCADE" ? "cascade" : action.startsWith("SET") ? "clear" : "restrict";

export const foreignKeysOf: TableDialect["foreignKeysOf"] = async (database, { name }, options) => {
  const rows = await database.query<
    Record<"child" | "parent" | "columns" | "named" | "on_delete" | "on_update", string>
  >(
    `SELECT child, parent, json_group_array("from") AS columns, json_group_array("to") AS named, on_delete, on_update FROM (
       SELECT t.name AS child, k."table" AS parent, k.id, k."from", k."to", k.on_delete, k.on_update
       FROM sqlite_schema t, pragma_foreign_key_list(t.name) k
       WHERE t.type = 'table' AND @name COLLATE NOCASE IN (k."table", t.name) ORDER BY t.name, k.id, k.seq)
     GROUP BY child, id`,
    { name },
    options,
  );
  return rows.map((row) => {
    const named: (string | null)[] = JSON.parse(row.named);
    return {
      child: { schema: undefined, name: row.child },
      parent: { schema: undefined, name: row.parent },
      columns: JSON.parse(row.columns),
      references: named.every((column) => column !== null) ? named : undefined,
      onDelete: ruleOf(row.on_delete),
      onUpdate: ruleOf(row.on_update),
    };
  });
};
