import { digestOf } from "../../../basics/digest.js";
import type { Json } from "../../../basics/json.js";
import { lenientJson } from "../../../basics/json.js";
import type { Row } from "../../../database/driver.js";
import { quoteName } from "../../../database/identifiers.js";
import { decodeValue, encodeValue } from "../../values/encoding.js";
import type { Ask, Witnessing } from "../dialect.js";
import type { Table } from "../table.js";
import { findColumn } from "../table.js";

/** A row as it was: how to find it, and a digest of the table's first `columns`. */
type Witness = { schema: number; row?: { key: { [column: string]: Json }; columns: number; digest: string } };

async function schemaVersion(ask: Ask): Promise<number> {
  return Number((await ask("PRAGMA schema_version"))[0]?.schema_version);
}

/** With no key, the table's last row. */
async function readRow(
  ask: Ask,
  table: Table,
  key: Row | undefined,
  columns = table.columns.length,
): Promise<Witness["row"]> {
  const names = Object.keys(key ?? {});
  const own = table.primaryKey.length > 0 ? table.primaryKey.map(({ name }) => name) : ["_rowid_"];
  const quote = (name: string) => (name === "_rowid_" ? name : quoteName("sqlite", name));
  const which = key
    ? `WHERE ${names.map((name, index) => `${quote(name)} = @spillway_${index}`).join(" AND ")}`
    : `ORDER BY ${own.map((name) => `${quote(name)} DESC`).join(", ")}`;
  const selected = [...own.map(quote), ...table.columns.slice(0, columns).map(({ quoted }) => quoted)];
  const values = Object.fromEntries(names.map((name, index) => [`spillway_${index}`, key?.[name]]));
  const selection = selected.map((column, index) => `${column} AS c${index}`).join(", ");
  const [row] = await ask(`SELECT ${selection} FROM ${table.quoted} ${which} LIMIT 1`, values);
  if (!row) return undefined;
  const found = Object.fromEntries(own.map((name, index) => [name, encodeValue(row[`c${index}`])]));
  return { key: found, columns, digest: digestOf(lenientJson(Object.values(row)), 16) };
}

/** A table has no id here. Once the schema has changed, it counts as the same if it still has a row as it last was. */
export const witnessing: Witnessing = {
  take: async (ask, table, row) => ({ schema: await schemaVersion(ask), row: await readRow(ask, table, row) }),

  generation: schemaVersion,
  isRemadeSince: async (ask, table, generation) =>
    generation !== (await schemaVersion(ask)) && !(await readRow(ask, table, undefined, 0)),

  async holds(ask, table, witness) {
    const { schema, row } = Object(witness) as Witness;
    if (!row || schema === (await schemaVersion(ask))) return true;
    const key = Object.entries(row.key).map(([name, value]) => [name, decodeValue(value)] as const);
    if (key.some(([name]) => name !== "_rowid_" && !findColumn(table, name))) return false;
    return (await readRow(ask, table, Object.fromEntries(key), row.columns))?.digest === row.digest;
  },
};
