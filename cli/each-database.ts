import { existsSync, realpathSync } from "node:fs";
import { readFile, stat } from "node:fs/promises";
import { resolve } from "node:path";
import { legacyHookDecode } from "@exodus/bytes/encoding-lite.js";
import type { Command } from "commander";
import { invalid, messageOf, SpillwayError } from "../shared/basics/errors.js";
import { counted } from "../shared/basics/text.js";
import { sqlitePathOf } from "../shared/database/open.js";
import { parseConnectionString } from "../shared/database/sqlserver/connection-string.js";
import { allWhileTrue } from "../shared/pipeline/concurrently.js";
import type { Settings } from "../shared/settings/settings.js";
import { EXIT, exitCodeFor } from "./exit.js";
import { withRetryFlags } from "./flags.js";
import { say, sayJson } from "./output.js";
import { wholeNumberFrom } from "./workspace.js";

export interface EachOptions {
  each?: string;
  concurrency?: number;
  json?: boolean;
}

/** What a command has come to in one database. */
export interface Outcome {
  exitCode: number;
  summary: string;
  json: object;
}

const DEFAULT_CONCURRENCY = 4;
const LARGEST_FILE_BYTES = 4 * 1024 * 1024;

export function withEachFlags(command: Command): Command {
  return command
    .option("--each <file>", "do it in each database of a file that has one connection string a line")
    .option(
      "--concurrency <n>",
      `with --each, how many at a time; ${DEFAULT_CONCURRENCY} by default`,
      wholeNumberFrom(1),
    )
    .hook("preAction", (_, action) => {
      const { each, concurrency }: EachOptions = action.opts();
      if (concurrency !== undefined && each === undefined) throw invalid("--concurrency", "It needs --each");
    });
}

/** Every answer names its database, so that success on the wrong one cannot pass for an upgrade. It has no secret. */
export function describeDatabase({ connectionString }: Pick<Settings, "connectionString">): string {
  const path = sqlitePathOf(connectionString);
  if (path) return `the SQLite file ${existsSync(path) ? realpathSync(path) : resolve(path)}`;
  const { server, options } = parseConnectionString(connectionString);
  const { database, instanceName, port = 1433 } = options;
  const host = `${server.toLowerCase()}${instanceName ? `\\${instanceName}` : ""}${port === 1433 ? "" : `,${port}`}`;
  return `${database ? `database '${database}'` : "the login's default database"} on ${host}`;
}

/** No message here has any of a line's text, nor the file's name, which may be a connection string given by mistake. */
async function readDatabases(file: string) {
  const refuse = (why: string) => invalid("--each", why);
  const unreadable = (error: NodeJS.ErrnoException) =>
    Promise.reject(refuse(`The file cannot be read (${error.code})`));
  if ((await stat(file).catch(unreadable)).size > LARGEST_FILE_BYTES) throw refuse("The file is over 4 MB");
  const lines = legacyHookDecode(await readFile(file).catch(unreadable), "utf-8").split(/\r\n|\n|\r/);
  const databases = new Map<string, { line: number; database: string; connectionString: string }>();
  for (const [index, text] of lines.entries()) {
    const [line, connectionString] = [index + 1, text.trim()];
    if (connectionString === "" || connectionString.startsWith("#")) continue;
    if (/[\0\ufffd]/.test(connectionString)) throw refuse(`Line ${line} is not UTF-8 text. Save the file as UTF-8`);
    if (/\s#/.test(connectionString.replace(/"[^"]*"|'[^']*'|\{[^}]*\}/g, "")))
      throw refuse(`Line ${line} seems to end in a comment. Put that on a line of its own, or the value in quotes`);
    if (/[;=]/.test(sqlitePathOf(connectionString) ?? ""))
      throw refuse(`Line ${line} has more than a path after sqlite:`);
    let database: string;
    try {
      database = describeDatabase({ connectionString });
    } catch {
      throw refuse(
        `Line ${line} is not a connection string that can be used. Give it to \`spillway doctor\` to see why`,
      );
    }
    // Two logins may have two default databases.
    const key = database.startsWith("the login's") ? connectionString : database;
    if (!databases.has(key)) databases.set(key, { line, database, connectionString });
  }
  if (databases.size === 0) throw refuse("The file names no database");
  return [...databases.values()];
}

/** Does `work` in each database of the file, whatever becomes of the others. The highest exit code is the command's. */
export async function forEachDatabase(
  { each = "", concurrency = DEFAULT_CONCURRENCY, json }: EachOptions,
  settings: Settings,
  work: (settings: Settings) => Promise<Outcome>,
): Promise<void> {
  const databases = await readDatabases(each);
  const reports: { line: number; exitCode: number }[] = [];
  await allWhileTrue(databases, concurrency, async ({ line, database, connectionString }) => {
    const outcome = await work({ ...settings, connectionString }).catch((error): Outcome => {
      const summary = error instanceof SpillwayError ? withRetryFlags(error) : messageOf(error);
      return { exitCode: exitCodeFor(error), summary, json: { error: summary } };
    });
    const { exitCode, summary } = outcome;
    reports.push({ ...{ line, database, exitCode }, ...outcome.json });
    if (!json) say(`${exitCode === EXIT.ok ? "ok    " : "FAILED"}  line ${line}, ${database}: ${summary}`);
    return true;
  });
  const failed = reports.sort((a, b) => a.line - b.line).filter(({ exitCode }) => exitCode !== EXIT.ok);
  const lines = failed.length > 0 ? `, at line ${failed.map(({ line }) => line).join(", ")}` : "";
  if (json) sayJson({ databases: reports });
  else
    say(
      `${counted(reports.length, "database")}: ${reports.length - failed.length} ok, ${failed.length} failed${lines}.`,
    );
  process.exitCode = Math.max(...reports.map(({ exitCode }) => exitCode));
}
