import { resolve } from "node:path";
import { type Command, Option } from "commander";
import { invalid } from "../../shared/basics/errors.js";
import { sqlitePathOf } from "../../shared/database/open.js";
import { parseConnectionString } from "../../shared/database/sqlserver/connection-string.js";
import { readSettings, type Settings, settingsIn } from "../../shared/settings/settings.js";
import { migrate, readSchemaStatus, readScript, SCRIPTS } from "../../shared/store/schema.js";
import { TaskStore } from "../../shared/store/store.js";
import { EXIT } from "../exit.js";
import { remark, say, sayJson, sayTable } from "../output.js";
import { isNewSqliteFile, withDatabase, withExamples } from "../workspace.js";

interface Options {
  status?: boolean;
  print?: boolean;
  engine?: "sqlserver" | "sqlite";
  json?: boolean;
}

export function addMigrate(program: Command): void {
  withExamples(program.command("migrate"), ["migrate", "migrate --status", "migrate --print > for-the-dba.sql"])
    .description("create or upgrade the schema")
    .addOption(new Option("--status", "change nothing; exit with 1 if a script is pending").conflicts("print"))
    .option("--print", "print the scripts with your schema and table names, and do not connect")
    .addOption(
      new Option("--engine <engine>", "for --print; by default the connection string's, or sqlserver").choices([
        "sqlserver",
        "sqlite",
      ]),
    )
    .option("--json", "print JSON, for scripts")
    .action(async (options: Options) => {
      const settings = readSettings();
      if (options.print) return print(settings, options.engine);
      if (options.engine) throw invalid("--engine", "It needs --print. The connection string says what is migrated");
      if (!settingsIn(process.env).connectionString)
        remark("DataProcessing__ConnectionString is not set, so this is a local file and not your server.");
      if (options.status) return showStatus(settings, options.json);
      const applied = await withDatabase(settings, "create", (database) => migrate(database, settings));
      if (options.json) return sayJson({ database: describeDatabase(settings), applied });
      for (const script of applied) say(`Applied ${script}`);
      say(`The schema is up to date in ${describeDatabase(settings)}.`);
    });
}

/** Every answer names its database, so that success on the wrong one cannot pass for an upgrade. */
function describeDatabase({ connectionString }: Settings): string {
  const path = sqlitePathOf(connectionString);
  if (path) return `the SQLite file ${resolve(path)}`;
  const { server, options } = parseConnectionString(connectionString);
  return `${options.database ? `database '${options.database}'` : "the login's default database"} on ${server}`;
}

async function print(settings: Settings, chosen: Options["engine"]): Promise<void> {
  // With no connection string at all, the script is for someone else's server.
  const configuredSqlite = sqlitePathOf(settingsIn(process.env).connectionString ?? "");
  const engine = chosen ?? (configuredSqlite ? "sqlite" : "sqlserver");
  for (const script of SCRIPTS) process.stdout.write(`-- ${script}\n${await readScript(engine, script, settings)}\n`);
}

async function showStatus(settings: Settings, json: boolean | undefined): Promise<void> {
  const { applied, pending } = isNewSqliteFile(settings)
    ? { applied: [], pending: [...SCRIPTS] }
    : await withDatabase(settings, "refuse", (database) => readSchemaStatus(new TaskStore(database, settings).sql));
  if (json) sayJson({ database: describeDatabase(settings), applied, pending });
  else {
    remark(`In ${describeDatabase(settings)}:`);
    sayTable([...applied.map((script) => ["applied", script]), ...pending.map((script) => ["pending", script])]);
  }
  if (pending.length > 0) process.exitCode = EXIT.failed;
}
