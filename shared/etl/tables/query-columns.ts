import { unrecoverable } from "../../basics/errors.js";
import type { DatabaseHandle } from "../../database/database.js";
import type { QueryOptions, Values } from "../../database/driver.js";
import { quoteName } from "../../database/identifiers.js";
import type { SqliteConnection } from "../../database/sqlite/connection.js";
import { SQLITE_STORAGE } from "./sqlite/describe.js";
import { describeType, type TypeSize } from "./sqlserver/types.js";
import type { Column } from "./table.js";

type Described = Pick<Column, "name" | "type" | "declared" | "kind" | "storage" | "length" | "collation">;

interface ResultColumn extends TypeSize {
  name: string;
  system_type_name: string | null;
  collation_name: string | null;
}

/** The columns that a SELECT would give. It is compiled, and not run. */
export async function columnsOfQuery(
  database: DatabaseHandle,
  select: string,
  values: Values,
  options: QueryOptions,
): Promise<Column[]> {
  const described = await (database.engine === "sqlite"
    ? onSqlite(database, select, options)
    : onSqlServer(database, select, values, options));
  return described.map((column, index) => ({
    ...column,
    quoted: quoteName(database.engine, column.name),
    index,
    nullable: true,
    hasDefault: false,
    identity: false,
    generated: false,
  }));
}

async function onSqlite(database: DatabaseHandle, select: string, options: QueryOptions): Promise<Described[]> {
  const columns = await database.use(
    async (connection) => (connection as SqliteConnection).prepare(select).columns(),
    options,
  );
  const names = new Set(columns.map(({ name }) => name.toLowerCase()));
  return columns.map(({ name }) => {
    // SQL Server refuses such a query. SQLite calls the second "Id:1", and the key could then be the wrong one.
    const [, twin] = /^(.*):\d+$/s.exec(name) ?? [];
    if (twin && names.has(twin.toLowerCase()))
      throw unrecoverable(`The query has two columns named '${twin}'. Give one of them another name with AS.`);
    return { name, type: "", declared: "no type", kind: "any", storage: SQLITE_STORAGE };
  });
}

async function onSqlServer(
  database: DatabaseHandle,
  select: string,
  values: Values,
  options: QueryOptions,
): Promise<Described[]> {
  // It loads the driver, which a host on SQLite never needs.
  const { parametersOf } = await import("../../database/sqlserver/parameters.js");
  const declarations = parametersOf(select, values).map(
    (parameter) => `@${parameter.name} ${parameter.type.declaration({ ...parameter, output: false })}`,
  );
  const columns = await database.query<ResultColumn>(
    "EXEC sp_describe_first_result_set @select, @declarations",
    { select, declarations: declarations.join(", ") || null },
    options,
  );
  return columns.map((column) => ({
    name: column.name,
    ...describeType((column.system_type_name ?? "").toLowerCase().replace(/\(.*/, ""), column),
    collation: column.collation_name ?? "DATABASE_DEFAULT",
  }));
}
