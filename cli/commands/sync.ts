import { type Command, Option } from "commander";
import { runCompare } from "../sync/run-compare.js";
import { runSync } from "../sync/run-sync.js";
import { countOrShare, positiveNumber, wholeNumberFrom, withExamples } from "../workspace.js";

export function addSync(program: Command): void {
  const command = withExamples(program.command("sync"), [
    "sync Orders --to sqlite:reporting.db --create --changed-by UpdatedAt",
    "sync --all --create --preview   # with the copy's connection string in SPILLWAY_TO",
  ]).description("make tables of another database equal to these; run it again to catch up");
  withTables(command)
    .option("--create", "make the tables and columns that the copy lacks")
    .option("--changed-by <column>", "a rowversion or a time, so that later runs read only what has changed")
    .option(
      "--max-deleted <n or n%>",
      "the most rows of a table to delete; by default half, and never all",
      countOrShare,
    )
    .option("--max-rejected <n>", "how many rows the copy may refuse", wholeNumberFrom(0), 0)
    .option("--preview", "show the plan, and change nothing")
    .action(runSync);
}

export function addCompare(program: Command): void {
  const command = withExamples(program.command("compare"), [
    "compare Orders Customers --to sqlite:reporting.db",
    "compare --all   # with the copy's connection string in SPILLWAY_TO",
  ]).description("tell whether tables of another database equal these; it exits with 1 if they do not");
  withTables(command).action(runCompare);
}

function withTables(command: Command): Command {
  return command
    .argument("[tables...]")
    .addOption(
      new Option("--to <connection>", "the copy's connection string, which is never stored")
        .env("SPILLWAY_TO")
        .makeOptionMandatory(),
    )
    .option("--all", "every table but the queue's own")
    .option("--where <sql>", "the rows that the copy is to have; by default all of them")
    .option("--to-where <sql>", "the rows of the copy that count; by default those of --where")
    .option("--key <columns>", "a unique key, separated by commas; by default the primary key")
    .option("--max-records-per-second <n>", "the most rows to walk in a second", positiveNumber)
    .option("--json", "print JSON, for scripts");
}
