import type { Command } from "commander";
import { invalid } from "../../shared/basics/errors.js";
import { counted } from "../../shared/basics/text.js";
import { ignore } from "../../shared/basics/waiting.js";
import { LOAD_ADVICE, readLoad } from "../../shared/etl/throttles/azure-sql-load.js";
import type { TaskView } from "../../shared/queue/view.js";
import { readSettings } from "../../shared/settings/settings.js";
import { asBadArguments } from "../flags.js";
import { digits, remark, say, sayJson } from "../output.js";
import { sayPreview } from "../preview.js";
import { conflict, ResumableCommand, withResumeFlags } from "../resumable.js";
import type { ChangeOptions, TableChange } from "../table-change.js";
import { changeJob } from "../table-change.js";
import { positiveNumber, wholeNumberFrom, withDatabase, withExamples } from "../workspace.js";

interface Options extends ChangeOptions {
  preview?: boolean;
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
  ])
    .description("delete rows in short steps, and archive them if asked; run it again to resume")
    .requiredOption("--where <sql>", 'the rows to delete; "1 = 1" for all of them')
    .option("--archive-to <table>", "a table that gets each row that is deleted");
  withCommonOptions(command).action((table: string, options: Options & { where: string; archiveTo?: string }) =>
    run({ command: "purge", table, where: options.where, archiveTo: options.archiveTo }, options),
  );
}

function withCommonOptions(command: Command): Command {
  command
    .argument("<table>")
    .option("--preview", "show the first changes, and make none")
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
    const resumable = new ResumableCommand(job, settings, database);
    if (options.preview) {
      sayPreview(await resumable.queue.preview(job.processor).catch(asBadArguments), options.json);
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
    report(change, task, options.json);
    resumable.explainEnd(task);
  });
}

function report({ command }: TableChange, task: TaskView, json: boolean | undefined): void {
  const { readCount, completedCount, rejectedCount } = task;
  const done = `${digits(completedCount)} ${command === "purge" ? "deleted" : "changed"}`;
  if (json) sayJson(task);
  else say(`${digits(readCount)} walked: ${done}, ${digits(rejectedCount)} rejected.`);
}
