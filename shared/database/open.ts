import { SpillwayError } from "../basics/errors.js";
import type { Logger } from "../reporting/logging.js";
import { DEFAULT_CONNECTION_STRING } from "../settings/settings.js";
import type { TokenCredential } from "./credential.js";
import { type Database, DatabaseHandle, handleOf } from "./database.js";
import type { Driver } from "./driver.js";
import { SqliteDriver } from "./sqlite/driver.js";
import { parseConnectionString } from "./sqlserver/connection-string.js";
import { SqlServerDriver } from "./sqlserver/driver.js";

export interface OpenOptions {
  /** Signs in to SQL Server with Microsoft Entra tokens from this credential. */
  credential?: TokenCredential | undefined;
}

/** Kept apart from the database, so that logging one prints no password. */
const openedWith = new WeakMap<Driver, string>();

/** The file that a `sqlite:` connection string names, or undefined for any other string. */
export function sqlitePathOf(connectionString: string): string | undefined {
  return /^\s*sqlite:(?:\/\/)?(.*)$/is.exec(connectionString)?.[1]?.trim();
}

export function createDatabase(connectionString: string, { credential }: OpenOptions = {}): DatabaseHandle {
  if (typeof connectionString !== "string") {
    throw new SpillwayError("invalid-settings", "Expected a connection string, such as 'sqlite:data/app.db'.");
  }
  const path = sqlitePathOf(connectionString);
  if (path === "") throw new SpillwayError("invalid-settings", "Name a file after 'sqlite:', as in sqlite:app.db.");
  const database = new DatabaseHandle(
    path ? new SqliteDriver(path) : new SqlServerDriver(parseConnectionString(connectionString, credential)),
  );
  openedWith.set(database.driver, connectionString.trim());
  return database;
}

/** False does not prove them different, since one database has many connection strings. */
export function areOneDatabase({ driver }: DatabaseHandle, other: DatabaseHandle): boolean {
  const opened = openedWith.get(driver) ?? "";
  return driver === other.driver || (opened === openedWith.get(other.driver) && sqlitePathOf(opened) !== ":memory:");
}

/** A queue's database. Settings are often spread whole beside one, so a string that differs is only warned of. */
export function chooseDatabase(
  opened: Database | undefined,
  connectionString: string | undefined,
  log: Logger,
): DatabaseHandle {
  if (opened === undefined && connectionString !== undefined) return createDatabase(connectionString);
  const database = handleOf(opened as Database);
  if (![undefined, DEFAULT_CONNECTION_STRING, openedWith.get(database.driver)].includes(connectionString?.trim()))
    log.warn("createQueue uses `database`, which was not opened with this `connectionString`. Give only one of them.");
  return database;
}

/** Checks the connection string now, and connects at the first query. */
export async function openDatabase(connectionString: string, options?: OpenOptions): Promise<Database> {
  return createDatabase(connectionString, options);
}
