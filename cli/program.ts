import { Command, CommanderError } from "commander";
import { messageOf, SpillwayError } from "../shared/basics/errors.js";
import { packageVersion } from "../shared/basics/package-file.js";
import { addBackfill, addPurge } from "./commands/change-table.js";
import { addControls } from "./commands/controls.js";
import { addDoctor } from "./commands/doctor.js";
import { addDrain } from "./commands/drain.js";
import { addEnqueue } from "./commands/enqueue.js";
import { addExport } from "./commands/export.js";
import { addGrant } from "./commands/grant.js";
import { addHistory } from "./commands/history.js";
import { addImport } from "./commands/import.js";
import { addList } from "./commands/list.js";
import { addMigrate } from "./commands/migrate.js";
import { addMigrations } from "./commands/migrations.js";
import { addRejected } from "./commands/rejected.js";
import { addSchedules } from "./commands/schedules.js";
import { addServe } from "./commands/serve.js";
import { addShow } from "./commands/show.js";
import { addState } from "./commands/state.js";
import { addTune } from "./commands/tune.js";
import { addUndo } from "./commands/undo.js";
import { addWorkflows } from "./commands/workflows.js";
import { EXIT, EXIT_HELP, exitCodeFor } from "./exit.js";
import { withRetryFlags } from "./flags.js";
import { remark } from "./output.js";
import { withExamples } from "./workspace.js";

const COMMANDS = [
  addMigrate,
  addGrant,
  addServe,
  addEnqueue,
  addBackfill,
  addPurge,
  addUndo,
  addMigrations,
  addImport,
  addExport,
  addList,
  addShow,
  addRejected,
  addHistory,
  addControls,
  addTune,
  addWorkflows,
  addSchedules,
  addState,
  addDrain,
  addDoctor,
];

function createProgram(): Command {
  const program = new Command("spillway")
    .description("Backfills and ETL of any length. Settings come from DataProcessing__* variables.")
    .version(packageVersion())
    .exitOverride();

  withExamples(program, [
    "migrate",
    "serve --processors processors.js",
    "list --state failed",
    'backfill Orders --set "Total = Price * Quantity" --preview',
    "import orders.csv --table Orders",
  ]);
  program.addHelpText("after", `\n${EXIT_HELP}`);

  for (const add of COMMANDS) add(program);
  return program;
}

/** Runs one command, and resolves to its exit code. */
export async function run(args: readonly string[]): Promise<number> {
  try {
    await createProgram().parseAsync(args, { from: "user" });
    return Number(process.exitCode ?? EXIT.ok);
  } catch (error) {
    if (error instanceof CommanderError) return error.exitCode === 0 ? EXIT.ok : EXIT.usage;
    remark(`spillway: ${error instanceof SpillwayError ? withRetryFlags(error) : messageOf(error)}`);
    return exitCodeFor(error);
  } finally {
    process.exitCode = undefined;
  }
}
