import { createRequire } from "node:module";
import type Sqlite from "better-sqlite3";
import { SpillwayError } from "../../basics/errors.js";

export type NativeDatabase = Sqlite.Database;
export type NativeStatement = Sqlite.Statement<unknown[]>;

let driver: typeof Sqlite | undefined;

/** Loads the optional driver at first use. No busy timeout: it would block the event loop that the lock's holder needs. */
export function openNative(path: string, options?: Sqlite.Options): NativeDatabase {
  try {
    // In a CommonJS bundle, import.meta is empty.
    driver ??= createRequire(import.meta.url ?? __filename)("better-sqlite3") as typeof Sqlite;
  } catch (cause) {
    const message = "SQLite needs the optional package better-sqlite3. Run `npm install better-sqlite3@12`.";
    throw new SpillwayError("database-unavailable", message, { cause });
  }
  return new driver(path, { ...options, timeout: 0 });
}
