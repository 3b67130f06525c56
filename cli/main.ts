#!/usr/bin/env node
import { Command, CommanderError } from "commander";
import { messageOf } from "../shared/basics/errors.js";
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
import { addRejected } from "./commands/rejected.js";
import { addSchedules } from "./commands/schedules.js";
import { addServe } from "./commands/serve.js";
import { addShow } from "./commands/show.js";
import { addState } from "./commands/state.js";
import { addTune } from "./commands/tune.js";
import { addWorkflows } from "./commands/workflows.js";
import { EXIT, EXIT_HELP, exitCodeFor } from "./exit.js";
import { remark } from "./output.js";
import { withExamples } from "./workspace.js";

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

const commands = [
  addMigrate,
  addGrant,
  addServe,
  addEnqueue,
  addBackfill,
  addPurge,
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
for (const add of commands) add(program);

// A reader such as `head` may close the pipe early, which is no failure.
process.stdout.on("error", (error: NodeJS.ErrnoException) =>
  process.exit(error.code === "EPIPE" ? EXIT.ok : EXIT.failed),
);

try {
  await program.parseAsync();
} catch (error) {
  if (error instanceof CommanderError) process.exitCode = error.exitCode === 0 ? EXIT.ok : EXIT.usage;
  else {
    remark(`spillway: ${messageOf(error)}`);
    process.exitCode = exitCodeFor(error);
  }
}

// A processors module may hold connections or timers of its own, which would keep a finished command alive.
process.stderr.write("", () => process.stdout.write("", () => process.exit()));
