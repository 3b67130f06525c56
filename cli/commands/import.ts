import { type Command, Option } from "commander";
import { invalid } from "../../shared/basics/errors.js";
import { findTable, openTable } from "../../shared/etl/tables/open.js";
import { readSettings } from "../../shared/settings/settings.js";
import type { Receipt } from "../../shared/store/statements/receipts.js";
import type { Counts } from "../../shared/store/task.js";
import { createStatementFor } from "../create-table.js";
import type { ImportOptions } from "../file-import.js";
import { importJob, importParameters } from "../file-import.js";
import { asBadArguments } from "../flags.js";
import { digits, remark, say, sayJson } from "../output.js";
import { ResumableCommand, withResumeFlags } from "../resumable.js";
import { outsideAClaim, wholeNumberFrom, withDatabase, withExamples } from "../workspace.js";

interface Options extends ImportOptions {
  create?: boolean;
  print?: boolean;
}

async function columnsOf({ table }: Options, context: Parameters<typeof openTable>[1]): Promise<string[]> {
  const { columns } = await openTable({ table }, context);
  return columns.filter(({ hidden }) => !hidden).map(({ name }) => name);
}

export function addImport(program: Command): void {
  const command = withExamples(program.command("import"), [
    "import orders.csv --table Orders",
    "import new.csv.gz --table New --create",
    "import bcp.txt --table Orders --no-header --no-quote --null-text ''",
    "import prices.csv --table Prices --mode upsert --key Sku --decimal-separator , --max-rejected 10",
  ])
    .description("load a CSV or JSON Lines file into a table, exactly once; run it again to resume")
    .argument("<file>")
    .requiredOption("--table <table>", "an existing table, unless --create is given")
    .option("--create", "make the table if it is missing, to fit every value of the file")
    .option("--print", "with --create, only show the statement")
    .addOption(new Option("--mode <mode>", "how to write").choices(["insert", "upsert", "update"]).default("insert"))
    .option("--key <columns>", "what upsert and update match on, separated by commas; by default the primary key")
    .option("--ignore <fields>", "fields of the file to leave out, separated by commas")
    .option("--max-rejected <n>", "how many bad records may be set aside", wholeNumberFrom(0), 0)
    .addOption(
      new Option("--format <format>", "by default jsonl for .jsonl, .ndjson and .json, and else csv").choices([
        "csv",
        "jsonl",
      ]),
    )
    .option("--encoding <label>", "such as windows-1252 or utf-16le; by default utf-8")
    .option("--delimiter <text>", "by default a comma, semicolon, tab or bar, as the file shows")
    .option("--header-line <n>", "by default the first line that is not blank or a title", wholeNumberFrom(1))
    .option("--columns <names>", "names by position, separated by commas; an empty one leaves that field out")
    .option("--no-header", "the first line is a record; without --columns, fields are in the table's order")
    .option("--no-quote", "quotes are ordinary text, as bcp and sqlcmd write them")
    .option("--null-text <text>", "the bare text that is NULL; other empty text is then empty text")
    .option("--footer-lines <n>", "lines at the end that are not records", wholeNumberFrom(0))
    .option("--date-format <pattern>", "such as dd.MM.yy")
    .addOption(new Option("--date-order <order>", "settles 03/04/2026").choices(["dmy", "mdy"]))
    .addOption(new Option("--decimal-separator <mark>", "settles 1,234").choices([".", ","]));
  withResumeFlags(
    command,
    "start from the first record, though this file was already imported in whole or in part",
  ).action(async (file: string, options: Options, command: Command) => {
    // Someone who names a key expects rows to be matched, and a plain insert would double them.
    if (options.key !== undefined && !options.create && command.getOptionValueSource("mode") === "default")
      throw invalid("--key", "It needs --mode upsert or --mode update");
    const settings = readSettings();
    if (options.print && !options.create) throw invalid("--print", "It needs --create");
    const takesTablesOrder = options.header === false && options.columns === undefined;
    if (takesTablesOrder && options.create) throw invalid("--create", "With --no-header, it needs --columns");
    // Before the database is opened, so that a mistyped path creates nothing.
    const named = takesTablesOrder ? undefined : await importParameters(file, options);
    await withDatabase(settings, "migrate", async (database) => {
      const context = outsideAClaim(database);
      const parameters =
        named ?? (await importParameters(file, options, await columnsOf(options, context).catch(asBadArguments)));
      const creates = Boolean(options.create) && !(await findTable(options, context));
      if (options.print || creates) {
        const statement = await createStatementFor(parameters, settings, database);
        if (options.print) return statement.split("\n").forEach(say);
        await database.query(statement);
        remark(`Created the table ${options.table}.`);
      }
      const job = await importJob(parameters, { ...options, isNew: creates }, settings, database).catch(asBadArguments);
      const resumable = new ResumableCommand(job, settings, database);
      // Whatever an unfinished run wrote went with the table.
      const earlier = creates ? await resumable.latest() : undefined;
      if (earlier && earlier.standing !== "completed") await resumable.queue.remove(earlier.id);
      const { task, done } = await resumable.run(options);
      if (done) remark("This file has already been imported, so nothing was written. To import it anew, add --again.");
      const view = task ?? (await resumable.queue.get(done.id));
      report(view ?? (done as Receipt), options.json);
      if (view) resumable.explainEnd(view);
    });
  });
}

function report(counts: Counts, json: boolean | undefined): void {
  const { readCount, completedCount, rejectedCount, droppedCount } = counts;
  const unmatched = droppedCount > 0 ? `, ${digits(droppedCount)} matched no row` : "";
  if (json) sayJson({ state: "completed", ...counts });
  else
    say(`${digits(readCount)} read: ${digits(completedCount)} written, ${digits(rejectedCount)} rejected${unmatched}.`);
}
