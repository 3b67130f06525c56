import { unrecoverable } from "../../../basics/errors.js";
import type { Connection } from "../../../database/driver.js";
import type { SqlServerConnection } from "../../../database/sqlserver/connection.js";
import { errorNumbers } from "../../../database/sqlserver/errors.js";
import type { Table } from "../table.js";

const MAY_NOT_ALTER = 1088;

/**
 * Has `send` run an insert that gives the identity column its values.
 * @param otherwise what the user can do to have the server number the rows instead.
 */
export async function keepingIdentity<Result>(
  connection: Connection,
  table: Table,
  insert: string,
  send: (batch: string) => Promise<Result>,
  otherwise: string,
): Promise<Result> {
  const turn = (state: "ON" | "OFF") => `SET IDENTITY_INSERT ${table.quoted} ${state}`;
  try {
    return await send(`${turn("ON")}; ${insert}; ${turn("OFF")}`);
  } catch (error) {
    if (errorNumbers(error).includes(MAY_NOT_ALTER)) {
      throw unrecoverable(
        `Writing the identity column of '${table.name}' needs the ALTER permission on it. Grant that, or ${otherwise} ` +
          "to have the server number the rows.",
        error,
      );
    }
    // A session can have it on for one table only, so a connection that keeps it is of no use to anyone.
    await connection.script(turn("OFF")).catch(() => (connection as SqlServerConnection).close());
    throw error;
  }
}
