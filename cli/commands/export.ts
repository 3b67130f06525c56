import { type Command, Option } from "commander";
import { invalid } from "../../shared/basics/errors.js";
import { counted } from "../../shared/basics/text.js";
import { readSettings } from "../../shared/settings/settings.js";
import { interruption } from "../exit.js";
import { say, sayJson } from "../output.js";
import { explainEnd, ownQueue, runToEnd } from "../own-task.js";
import { type ExportOptions, inFlags, TableExport } from "../table-export.js";
import { positiveNumber, withDatabase, withExamples } from "../workspace.js";

export function addExport(program: Command): void {
  withExamples(program.command("export"), [
    "export Orders --to orders.csv",
    `export Orders --to old-orders.jsonl.gz --where "PlacedAt < '2020-01-01'"`,
  ])
    .description("write a table to a CSV or JSON Lines file, which appears when it is whole; run it again to resume")
    .argument("<table>")
    .requiredOption("--to <file>", "the file to write or replace; gzipped if it ends in .gz")
    .option("--where <sql>", "the rows to write; by default all of them")
    .option("--columns <columns>", "the columns to write, separated by commas; by default all of them")
    .option("--key <columns>", "the unique key to walk by, separated by commas; by default the primary key")
    .addOption(new Option("--format <format>", "by default what the file's name ends in").choices(["csv", "jsonl"]))
    .option("--for-spreadsheet", "keep text that looks like a formula as text, and mark the file as UTF-8")
    .option("--max-records-per-second <n>", "the most rows to write in a second", positiveNumber)
    .option("--again", "start from the first row, though an export to this file has run in part")
    .option("--json", "print JSON, for scripts")
    .action(run);
}

async function run(table: string, options: ExportOptions & { json?: boolean }): Promise<void> {
  const settings = readSettings();
  await withDatabase(settings, "refuse", async (database) => {
    const job = await TableExport.of(table, options, database, settings);
    const queue = ownQueue(settings, database, job.processor);
    const signal = interruption();
    const task = await runToEnd(queue, await job.enqueue(queue), signal);
    if (task.state === "failed" && task.readCount === 0 && task.lastError?.phase === "setup") {
      // Nobody will resume a mistyped command, so it should not stay among the failures.
      await job.discard(queue, task.id);
      throw invalid("", inFlags(task.lastError.message));
    }
    const rows = counted(task.completedCount, "row");
    if (options.json) sayJson(task);
    else say(task.state === "completed" ? `${rows} written to ${options.to}.` : `${rows} saved so far.`);
    explainEnd("export", task);
  });
}
