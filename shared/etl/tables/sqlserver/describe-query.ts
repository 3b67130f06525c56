import type { Row, Values } from "../../../database/driver.js";
import type { TableDialect } from "../dialect.js";
import { seesMask } from "./describe.js";
import type { TypeSize } from "./types.js";
import { describeType } from "./types.js";

interface ResultColumn extends TypeSize {
  name: string;
  system_type_name: string | null;
  collation_name: string | null;
  /** Only when they are asked for. Null for an expression. */
  source_table: string | null;
  source_column: string | null;
}

export const LIST_VIEWS =
  "SELECT name FROM sys.objects WHERE type IN ('V', 'IF', 'TF', 'FN', 'SN') AND is_ms_shipped = 0";

const MASKED = `
  SELECT OBJECT_NAME(object_id) AS table_name, name FROM sys.masked_columns
  WHERE is_masked = 1 AND ${seesMask("QUOTENAME(OBJECT_SCHEMA_NAME(object_id)) + '.' + QUOTENAME(OBJECT_NAME(object_id))")}`;

export const describeQuery: TableDialect["describeQuery"] = async (database, { select, values, named }, options) => {
  // It loads the driver, which a host on SQLite never needs.
  const { parametersOf } = await import("../../../database/sqlserver/parameters.js");
  const declared = parametersOf(select, values).map(
    (parameter) => `@${parameter.name} ${parameter.type.declaration({ ...parameter, output: false })}`,
  );
  const ask = <Found = Row>(sql: string, values?: Values) =>
    database.use((connection, limits) => connection.query(sql, values, limits) as Promise<Found[]>, options);
  const describe = (more = "") =>
    ask<ResultColumn>(`EXEC sp_describe_first_result_set @select, @declarations${more}`, {
      select,
      declarations: declared.join(", ") || null,
    });

  const [anyMask] = await ask("SELECT TOP 1 1 AS One FROM sys.columns WHERE is_masked = 1");
  const masks = anyMask ? await ask(MASKED) : [];
  const isNamed = (name: unknown) => named.has(String(name).toLowerCase());
  const mayUseMask =
    masks.some((mask) => isNamed(mask.table_name) && isNamed(mask.name)) ||
    (masks.length > 0 && (await ask(LIST_VIEWS)).some(({ name }) => isNamed(name)));
  const sources = masks.length > 0 ? await describe(", 1") : [];
  // The server does not say what an expression is made of.
  const isMasked = (source: ResultColumn | undefined) =>
    source?.source_column
      ? masks.some((mask) => mask.table_name === source.source_table && mask.name === source.source_column)
      : mayUseMask;

  return (await describe()).map((column, index) => ({
    name: column.name,
    ...describeType((column.system_type_name ?? "").toLowerCase().replace(/\(.*/, ""), column),
    collation: column.collation_name ?? "DATABASE_DEFAULT",
    masked: isMasked(sources[index]),
  }));
};
