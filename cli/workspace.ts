import { existsSync } from "node:fs";
import { resolve } from "node:path";
import { pathToFileURL } from "node:url";
import { type Command, type CommandOptions, InvalidArgumentError, Option } from "commander";
import ownProcessors, {
  migrations as ownMigrations,
  onFailure as ownOnFailure,
  workflows as ownWorkflows,
} from "../functions/processors/index.js";
import { hasCode, invalid, messageOf, SpillwayError } from "../shared/basics/errors.js";
import type { Database, DatabaseHandle } from "../shared/database/database.js";
import { createDatabase, sqlitePathOf } from "../shared/database/open.js";
import type { Context } from "../shared/processor/context.js";
import type { MaxChanged } from "../shared/processor/max-changed.js";
import { maxChangedSchema } from "../shared/processor/max-changed.js";
import { createQueue, type Queue, type QueueOptions, runtimeOf } from "../shared/queue/queue.js";
import type { Logger } from "../shared/reporting/logging.js";
import { readSettings, type Settings } from "../shared/settings/settings.js";
import { migrate } from "../shared/store/schema.js";
import { quietLogger } from "./output.js";

export interface CommonOptions {
  processors?: string;
  json?: boolean;
}

/** A subcommand that works on the queue, with the options that they all have. */
export function queueCommand(
  program: Command,
  name: string,
  description: string,
  examples: string[],
  options?: CommandOptions,
): Command {
  return withExamples(program.command(name, options).description(description), examples)
    .addOption(
      new Option("--processors <file>", "a module whose default export is the list of processors").env(
        "SPILLWAY_PROCESSORS",
      ),
    )
    .option("--json", "print JSON, for scripts");
}

export function withExamples(command: Command, examples: string[]): Command {
  return command.addHelpText("after", `\nExamples:\n${examples.map((example) => `  spillway ${example}`).join("\n")}`);
}

export function wholeNumber(text: string): number {
  if (!/^-?\d{1,15}$/.test(text)) throw new InvalidArgumentError("Expected a whole number.");
  return Number(text);
}

export const wholeNumberFrom = (least: number) => (text: string) => {
  if (wholeNumber(text) < least) throw new InvalidArgumentError(`Expected ${least} or more.`);
  return Number(text);
};

export function positiveNumber(text: string): number {
  if (!/^\d*\.?\d+$/.test(text) || Number(text) === 0) throw new InvalidArgumentError("Expected a number above 0.");
  return Number(text);
}

export const listOf = (text: string | undefined) => text?.split(",").map((name) => name.trim());

/** The module's default export is its processors. It may export `workflows`, `migrations` and `onFailure` too. */
export async function loadProcessors(
  file: string | undefined,
): Promise<Pick<QueueOptions, "processors" | "workflows" | "migrations" | "onFailure">> {
  // A gate must not pass because the module was not named, and this package's own list is empty.
  const migrations = ownMigrations.length > 0 ? ownMigrations : undefined;
  if (!file) return { processors: ownProcessors, workflows: ownWorkflows, migrations, onFailure: ownOnFailure };
  const imported = await import(pathToFileURL(resolve(file)).href).catch((error) => {
    throw invalid("--processors", `Cannot load ${file}. ${messageOf(error)}`);
  });
  // As TypeScript compiles a module to CommonJS, its exports are all inside the default one.
  const loaded = imported.default?.__esModule ? imported.default : imported;
  const { default: processors = loaded.migrations && [] } = loaded;
  if (!Array.isArray(processors))
    throw invalid("--processors", `The default export of ${file} must be an array of processors`);
  return { processors, workflows: loaded.workflows, migrations: loaded.migrations, onFailure: loaded.onFailure };
}

export function isNewSqliteFile({ connectionString }: Settings): boolean {
  const path = sqlitePathOf(connectionString);
  return path !== undefined && !existsSync(path);
}

/** @param whenNew what to do about a SQLite file that does not exist yet. Opening it would create it, empty. */
export async function withDatabase<Result>(
  settings: Settings,
  whenNew: "refuse" | "create" | "migrate",
  work: (database: DatabaseHandle) => Promise<Result>,
): Promise<Result> {
  const isNew = isNewSqliteFile(settings);
  if (isNew && whenNew === "refuse") {
    const path = sqlitePathOf(settings.connectionString);
    throw new SpillwayError(
      "schema-missing",
      `${path} does not exist. Run \`spillway migrate\`, or set DataProcessing__ConnectionString.`,
    );
  }
  const database = createDatabase(settings.connectionString);
  try {
    if (isNew && whenNew === "migrate") await migrate(database, settings);
    return await work(database);
  } finally {
    await database.close();
  }
}

export async function withQueue<Result>(
  options: CommonOptions,
  work: (queue: Queue) => Promise<Result>,
  logger: Logger = quietLogger,
) {
  const settings = readSettings();
  const loaded = await loadProcessors(options.processors);
  return withDatabase(settings, "refuse", (database) => {
    const queue = createQueue({ ...settings, database, ...loaded, logger });
    runtimeOf(queue).registry.isPartial = !options.processors;
    return work(queue);
  }).catch((error) => {
    if (!options.processors && hasCode(error, "unknown-record-type"))
      error.message += " To use your own processors, name their module in --processors or SPILLWAY_PROCESSORS.";
    throw error;
  });
}

const RETRY_DELAY_MILLISECONDS = 500;

/** For a command that runs a task while someone waits for it. */
export function withShortRetries(settings: Settings): Settings {
  return { ...settings, retryDelayMilliseconds: Math.min(settings.retryDelayMilliseconds, RETRY_DELAY_MILLISECONDS) };
}

/** What looking a table up needs of a context. */
export const outsideAClaim = (database: Database): Pick<Context, "database" | "signal"> => ({
  database,
  signal: new AbortController().signal,
});

export function countOrShare(text: string): MaxChanged {
  const parsed = maxChangedSchema.safeParse(/^\d+$/.test(text) ? Number(text) : text);
  if (!parsed.success) throw new InvalidArgumentError("Expected a whole number from 0, or a share such as 5%.");
  return parsed.data;
}
