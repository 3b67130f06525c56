import { Command, CommanderError } from "commander";
import { messageOf, SpillwayError } from "../shared/basics/errors.js";
import { packageVersion } from "../shared/basics/package-file.js";
import { EXIT, EXIT_HELP, exitCodeFor } from "./exit.js";
import { withRetryFlags } from "./flags.js";
import { remark } from "./output.js";
import { withExamples } from "./workspace.js";

type Commands = readonly ((program: Command) => void)[];

function createProgram(commands: Commands): Command {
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

  for (const add of commands) add(program);
  return program;
}

/** Runs one command, and resolves to its exit code. */
export async function runProgram(commands: Commands, args: readonly string[]): Promise<number> {
  try {
    await createProgram(commands).parseAsync(args, { from: "user" });
    return Number(process.exitCode ?? EXIT.ok);
  } catch (error) {
    if (error instanceof CommanderError) return error.exitCode === 0 ? EXIT.ok : EXIT.usage;
    remark(`spillway: ${error instanceof SpillwayError ? withRetryFlags(error) : messageOf(error)}`);
    return exitCodeFor(error);
  } finally {
    process.exitCode = undefined;
  }
}
