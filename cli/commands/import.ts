import { type Command, Option } from "commander";
import { invalid } from "../../shared/basics/errors.js";
import { READ_FORMATS } from "../../shared/etl/formats/formats.js";
import { namedType } from "../flags.js";
import { type ImportFlags, runImport } from "../import/run-import.js";
import { withResumeFlags } from "../resumable.js";
import { wholeNumberFrom, withExamples } from "../workspace.js";

export function addImport(program: Command): void {
  const command = withExamples(program.command("import"), [
    "import orders.csv --table Orders",
    "import new.csv.gz --table New --create",
    "import prices.xlsx --sheet Prices --table Prices --mode replace",
    "import bcp.txt --table Orders --no-header --no-quote --null-text ''",
    "import prices.csv --table Prices --mode upsert --key Sku --decimal-separator , --max-rejected 10",
  ])
    .description("load a CSV, JSON Lines, Excel or Parquet file into a table, exactly once; run it again to resume")
    .argument("<file>")
    .requiredOption("--table <table>", "an existing table, unless --create is given")
    .option("--create", "make the table if it is missing, to keep every value of the file")
    .option("--type <column=type>", "with --create, a column's SQL type; it may be repeated", namedType)
    .option("--print", "with --create, only show the statement")
    .addOption(
      new Option("--mode <mode>", "how to write").choices(["insert", "upsert", "update", "replace"]).default("insert"),
    )
    .option("--atomic", "readers see all of the load or none of it, as they do of a replace")
    .option("--allow-empty", "let a replace with no accepted record empty the table")
    .option("--key <columns>", "what upsert and update match on, separated by commas; by default the primary key")
    .option("--ignore <fields>", "fields of the file to leave out, separated by commas")
    .option("--max-rejected <n>", "how many bad records may be set aside", wholeNumberFrom(0), 0)
    .addOption(
      new Option("--format <format>", "by default what the file's name ends in, and else csv").choices(READ_FORMATS),
    )
    .option("--sheet <name>", "of a workbook; by default the only one that holds data")
    .option("--encoding <label>", "such as windows-1252 or utf-16le; by default utf-8")
    .option("--delimiter <text>", "by default a comma, semicolon, tab or bar, as the file shows")
    .option("--header-line <n>", "by default the first line that is not blank or a title", wholeNumberFrom(1))
    .option(
      "--columns <names>",
      "names by position, separated by commas; an empty one leaves that field out. For Parquet, those to read",
    )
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
  ).action(async (file: string, options: ImportFlags, command: Command) => {
    // Someone who names a key expects rows to be matched, and a plain insert would double them.
    if (options.key !== undefined && !options.create && command.getOptionValueSource("mode") === "default")
      throw invalid("--key", "It needs --mode upsert or --mode update");
    if (!options.create && (options.print || options.type))
      throw invalid(options.print ? "--print" : "--type", "It needs --create");
    if (options.allowEmpty && options.mode !== "replace") throw invalid("--allow-empty", "It needs --mode replace");
    await runImport(file, options);
  });
}
