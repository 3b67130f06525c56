import type { Command } from "commander";
import { invalid } from "../../shared/basics/errors.js";
import { counted } from "../../shared/basics/text.js";
import { ignore } from "../../shared/basics/waiting.js";
import { LOAD_ADVICE, readLoad } from "../../shared/etl/throttles/azure-sql-load.js";
import { readSettings } from "../../shared/settings/settings.js";
import { planChange } from "../change-plan.js";
import { EXIT } from "../exit.js";
import { asBadArguments } from "../flags.js";
import { remark, sayOutcome } from "../output.js";
import { askToGoOn, printPlan, sayPreview } from "../preview.js";
import { conflict, ResumableCommand, withResumeFlags } from "../resumable.js";
import type { ChangeOptions, TableChange } from "../table-change.js";
import { changeJob } from "../table-change.js";
import { countOrShare, listOf, positiveNumber, wholeNumberFrom, withDatabase, withExamples } from "../workspace.js";

interface Options extends ChangeOptions {
  preview?: boolean;
  yes?: boolean;
  undo?: boolean;
}

export function addBackfill(program: Command): void {
  const command = withExamples(program.command("backfill"), [
    'backfill Orders --set "Total = Price * Quantity" --where "Total IS NULL" --preview',
    `backfill Customers --set "Email = LOWER(Email)" --max-records-per-second 5000`,
  ])
    .description("run an UPDATE over a table in short steps, once for each row; run it again to resume")
    .requiredOption("--set <sql>", "what follows SET")
    .option("--where <sql>", "the rows to change; by default all of them");
  withCommonOptions(command).action((table: string, options: Options & { set: string; where?: string }) =>
    run({ command: "backfill", table, set: options.set, where: options.where }, options),
  );
}

export function addPurge(program: Command): void {
  const command = withExamples(program.command("purge"), [
    `purge Orders --where "PlacedAt < '2020-01-01'" --archive-to OldOrders --preview`,
    `purge Customers --where "Id = 7" --children all --archive-to "Old{table}"`,
  ])
    .description("delete rows in short steps, and archive them if asked; run it again to resume")
    .requiredOption("--where <sql>", 'the rows to delete; "1 = 1" for all of them')
    .option("--archive-to <table>", "a table that gets each row that is deleted, or a pattern such as Old{table}")
    .option("--children <tables>", "all, or those that refer to it, separated by commas: their rows go too");
  withCommonOptions(command).action(
    (table: string, options: Options & { where: string; archiveTo?: string; children?: string }) => {
      const { where, archiveTo } = options;
      const children = options.children?.trim().toLowerCase() === "all" ? "all" : listOf(options.children);
      return run({ command: "purge", table, where, archiveTo, children }, options);
    },
  );
}

function withCommonOptions(command: Command): Command {
  command
    .argument("<table>")
    .option("--preview", "show the plan, and change nothing")
    .option("--yes", "at a terminal, begin without asking")
    .option("--undo", "keep what is changed, however large, so that `spillway undo` can put it back")
    .option("--no-undo", "keep nothing")
    .option("--max-changed <n or n%>", "the most rows of the table to change", countOrShare)
    .option("--key <columns>", "the unique key to walk by, separated by commas; by default the primary key")
    .option("--max-records-per-second <n>", "the most rows to walk in a second", positiveNumber)
    .option("--max-cpu-percent <n>", "on Azure SQL Database, wait while its CPU is busier than this", positiveNumber)
    .option("--max-log-write-percent <n>", "the same for its log writes", positiveNumber)
    .option("--max-rejected <n>", "how many rows that fail may be set aside", wholeNumberFrom(0), 0);
  return withResumeFlags(command, "start from the first row, though this command has already run in whole or in part");
}

async function run(change: TableChange, options: Options): Promise<void> {
  // An empty shell variable is the usual cause, and must not come to mean "no archive".
  if (change.command === "purge" && change.archiveTo?.trim() === "") throw invalid("--archive-to", "It is empty");
  const settings = readSettings();
  await withDatabase(settings, "refuse", async (database) => {
    const job = await changeJob(change, options, database).catch(asBadArguments);
    async function beforeStart() {
      const { preview, undo, note } = await planChange(change, options.undo, resumable);
      if (preview instanceof Error) remark(`${preview.message} ${note}`);
      else printPlan(preview, [note], remark);
      await askToGoOn(options);
      return { undo };
    }
    const resumable: ResumableCommand = new ResumableCommand({ ...job, beforeStart }, settings, database);
    if (options.preview) {
      const { preview, note } = await planChange(change, options.undo, resumable);
      if (preview instanceof Error) throw preview;
      sayPreview(preview, options.json, [note]);
      const last = await resumable.latest().catch(ignore);
      if (last && last.standing !== "completed")
        remark(`A preview starts from the first row. The command itself would resume task ${last.id}.`);
      return;
    }

    if (job.processor.throttle)
      await readLoad(database).catch(() => remark(`The load cannot be read, so nothing waits for it. ${LOAD_ADVICE}`));
    const { task, done } = await resumable.run(options);
    if (done) {
      throw conflict(
        `This backfill finished at ${done.finishedAt} as task ${done.id}, and changed ${counted(done.completedCount, "row")}. ` +
          "To run it over the whole table once more, add --again.",
      );
    }
    sayOutcome(task, options.json);
    resumable.explainEnd(task);
    if (task.undo?.rows) remark(`To put it back: spillway undo ${task.id}`);
    if (Object(task.result).conflicts > 0) process.exitCode = EXIT.failed;
  });
}
