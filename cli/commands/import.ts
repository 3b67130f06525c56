import { type Command, Option } from "commander";
import { invalid } from "../../shared/basics/errors.js";
import { findTable, openTable } from "../../shared/etl/tables/open.js";
import type { TaskView } from "../../shared/queue/view.js";
import { readSettings } from "../../shared/settings/settings.js";
import { createStatementFor } from "../create-table.js";
import { interruption } from "../exit.js";
import { FileImport, type ImportOptions } from "../file-import.js";
import { digits, remark, say, sayJson } from "../output.js";
import { explainEnd, ownQueue, runToEnd } from "../own-task.js";
import { wholeNumberFrom, withDatabase, withExamples } from "../workspace.js";

interface Options extends ImportOptions {
  create?: boolean;
  print?: boolean;
  json?: boolean;
}

async function columnsOf({ table }: Options, context: Parameters<typeof openTable>[1]): Promise<string[]> {
  const { columns } = (await openTable({ table }, context)).table;
  return columns.filter(({ hidden }) => !hidden).map(({ name }) => name);
}

export function addImport(program: Command): void {
  withExamples(program.command("import"), [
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
    .addOption(new Option("--decimal-separator <mark>", "settles 1,234").choices([".", ","]))
    .option("--again", "start from the first record, though this file was already imported in whole or in part")
    .option("--json", "print JSON, for scripts")
    .action(async (file: string, options: Options, command: Command) => {
      // Someone who names a key expects rows to be matched, and a plain insert would double them.
      if (options.key !== undefined && !options.create && command.getOptionValueSource("mode") === "default")
        throw invalid("--key", "It needs --mode upsert or --mode update");
      const settings = readSettings();
      if (options.print && !options.create) throw invalid("--print", "It needs --create");
      const takesTablesOrder = options.header === false && options.columns === undefined;
      if (takesTablesOrder && options.create) throw invalid("--create", "With --no-header, it needs --columns");
      // Before the database is opened, so that a mistyped path creates nothing.
      const named = takesTablesOrder ? undefined : await FileImport.of(file, options);
      await withDatabase(settings, "migrate", async (database) => {
        const context = { database, signal: new AbortController().signal };
        const job = named ?? (await FileImport.of(file, options, await columnsOf(options, context)));
        const creates = Boolean(options.create) && !(await findTable(options, context));
        if (options.print || creates) {
          const statement = await createStatementFor(job.source, options, database);
          if (options.print) return statement.split("\n").forEach(say);
          await database.query(statement);
          remark(`Created the table ${options.table}.`);
        }
        const queue = ownQueue(settings, database, job.processor);
        const signal = interruption();
        const { id, finished } = await job.enqueue(queue, creates);
        if (finished)
          remark("This file has already been imported, so nothing was written. To import it anew, add --again.");
        report(finished ?? (await runToEnd(queue, id, signal)), options.json);
      });
    });
}

function report(task: TaskView, json: boolean | undefined): void {
  const { readCount, completedCount, rejectedCount, droppedCount } = task;
  const unmatched = droppedCount > 0 ? `, ${digits(droppedCount)} matched no row` : "";
  if (json) sayJson(task);
  else
    say(`${digits(readCount)} read: ${digits(completedCount)} written, ${digits(rejectedCount)} rejected${unmatched}.`);
  explainEnd("import", task);
}
