import { type Command, Option } from "commander";
import { invalid } from "../../shared/basics/errors.js";
import { WRITTEN_FORMATS } from "../../shared/etl/formats/formats.js";
import type { TaskView } from "../../shared/queue/view.js";
import { readSettings } from "../../shared/settings/settings.js";
import { type ExportOptions, exportJob } from "../export/export-job.js";
import { asBadArguments, namedType } from "../flags.js";
import { sayOutcome } from "../output.js";
import { ResumableCommand, withResumeFlags } from "../resumable.js";
import { positiveNumber, withDatabase, withExamples } from "../workspace.js";

export function addExport(program: Command): void {
  const command = withExamples(program.command("export"), [
    "export Orders --to orders.csv",
    `export Orders --to old-orders.jsonl.gz --where "PlacedAt < '2020-01-01'"`,
    'export --query "SELECT o.Id, c.Name FROM Orders o JOIN Customers c ON c.Id = o.CustomerId" --key Id --to orders.parquet',
  ])
    .description(
      "write a table or a query to a CSV, JSON Lines or Parquet file, which appears when it is whole; run it again to resume",
    )
    .argument("[table]")
    .addOption(new Option("--query <sql>", "one SELECT, instead of a table").conflicts(["where", "columns"]))
    .requiredOption("--to <file>", "the file to write or replace; gzipped if it ends in .gz")
    .option("--where <sql>", "the rows to write; by default all of them")
    .option("--columns <columns>", "the columns to write, separated by commas; by default all of them")
    .option(
      "--key <columns>",
      "the unique key to walk by, separated by commas; by default the primary key. With none, it cannot resume",
    )
    .addOption(new Option("--format <format>", "by default what the file's name ends in").choices(WRITTEN_FORMATS))
    .option("--type <column=type>", "for Parquet, a column's type; it may be repeated", namedType)
    .option("--for-spreadsheet", "keep text that looks like a formula as text, and mark the file as UTF-8")
    .option("--max-records-per-second <n>", "the most rows to write in a second", positiveNumber);
  withResumeFlags(command, "start from the first row, though an export to this file has run in part").action(run);
}

async function run(table: string | undefined, options: ExportOptions): Promise<void> {
  if ((table === undefined) === (options.query === undefined)) throw invalid("", "Give either a table or --query.");
  const settings = readSettings();
  await withDatabase(settings, "refuse", async (database) => {
    const job = await exportJob(table, options, database, settings).catch(asBadArguments);
    const resumable = new ResumableCommand(job, settings, database);
    const task = (await resumable.run(options).finally(job.close)).task as TaskView;
    sayOutcome(task, options.json);
    resumable.explainEnd(task);
  });
}
