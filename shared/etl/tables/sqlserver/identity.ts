import { unrecoverable } from "../../../basics/errors.js";
import { errorNumbers } from "../../../database/sqlserver/errors.js";
import type { Statement } from "../../../processor/steps.js";
import type { TableDialect } from "../dialect.js";
import type { Table } from "../table.js";

const MAY_NOT_ALTER = 1088;

export function identityInsert({ quoted }: Table): NonNullable<Statement["around"]> {
  return { before: `SET IDENTITY_INSERT ${quoted} ON`, after: `SET IDENTITY_INSERT ${quoted} OFF` };
}

export const explainInsert: TableDialect["explainInsert"] = (error, table, { advice, option }) => {
  if (!errorNumbers(error).includes(MAY_NOT_ALTER)) return error;
  return unrecoverable(
    `Writing the identity column of '${table.name}' needs the ALTER permission on it. Grant that, or ${advice} \`${option}\` ` +
      "to have the server number the rows.",
    { cause: error, options: [option] },
  );
};
