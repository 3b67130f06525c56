import { type Command, Option } from "commander";
import { invalid } from "../../shared/basics/errors.js";
import { counted } from "../../shared/basics/text.js";
import { sqlitePathOf } from "../../shared/database/open.js";
import { readSettings, type Settings, settingsIn } from "../../shared/settings/settings.js";
import { migrate, readSchemaStatus, readScript, SCRIPTS } from "../../shared/store/schema.js";
import { TaskStore } from "../../shared/store/store.js";
import type { EachOptions, Outcome } from "../each-database.js";
import { describeDatabase, forEachDatabase, withEachFlags } from "../each-database.js";
import { EXIT } from "../exit.js";
import { remark, say, sayJson, sayTable } from "../output.js";
import { isNewSqliteFile, withDatabase, withExamples } from "../workspace.js";

interface Options extends EachOptions {
  status?: boolean;
  print?: boolean;
  engine?: "sqlserver" | "sqlite";
}

export function addMigrate(program: Command): void {
  const examples = ["migrate", "migrate --status", "migrate --each databases.txt", "migrate --print > for-the-dba.sql"];
  withEachFlags(withExamples(program.command("migrate"), examples))
    .description("create or upgrade the queue's schema")
    .addOption(new Option("--status", "change nothing; exit with 1 if a script is pending").conflicts("print"))
    .addOption(
      new Option("--print", "print the scripts with your schema and table names, and do not connect").conflicts("each"),
    )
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
      if (options.each !== undefined) return forEachDatabase(options, settings, (own) => outcomeIn(own, options));
      if (!settingsIn(process.env).connectionString)
        remark("DataProcessing__ConnectionString is not set, so this is a local file and not your server.");
      if (options.status) return showStatus(settings, options.json);
      const applied = await apply(settings);
      if (options.json) return sayJson({ database: describeDatabase(settings), applied });
      for (const script of applied) say(`Applied ${script}`);
      say(`The schema is up to date in ${describeDatabase(settings)}.`);
    });
}

const apply = (settings: Settings) => withDatabase(settings, "create", (database) => migrate(database, settings));

async function statusOf(settings: Settings): Promise<{ applied: string[]; pending: string[] }> {
  if (isNewSqliteFile(settings)) return { applied: [], pending: [...SCRIPTS] };
  return withDatabase(settings, "refuse", (database) => readSchemaStatus(new TaskStore(database, settings).sql));
}

async function outcomeIn(settings: Settings, { status }: Options): Promise<Outcome> {
  if (!status) {
    const applied = await apply(settings);
    return { exitCode: EXIT.ok, summary: `${counted(applied.length, "script")} applied.`, json: { applied } };
  }
  const { applied, pending } = await statusOf(settings);
  const summary = `${counted(pending.length, "script")} pending.`;
  return { exitCode: pending.length > 0 ? EXIT.failed : EXIT.ok, summary, json: { applied, pending } };
}

async function print(settings: Settings, chosen: Options["engine"]): Promise<void> {
  // With no connection string at all, the script is for someone else's server.
  const configuredSqlite = sqlitePathOf(settingsIn(process.env).connectionString ?? "");
  const engine = chosen ?? (configuredSqlite ? "sqlite" : "sqlserver");
  for (const script of SCRIPTS) process.stdout.write(`-- ${script}\n${await readScript(engine, script, settings)}\n`);
}

async function showStatus(settings: Settings, json: boolean | undefined): Promise<void> {
  const { applied, pending } = await statusOf(settings);
  if (json) sayJson({ database: describeDatabase(settings), applied, pending });
  else {
    remark(`In ${describeDatabase(settings)}:`);
    sayTable([...applied.map((script) => ["applied", script]), ...pending.map((script) => ["pending", script])]);
  }
  if (pending.length > 0) process.exitCode = EXIT.failed;
}
