import { hasCode, invalid, messageOf } from "../../shared/basics/errors.js";
import { counted } from "../../shared/basics/text.js";
import type { Database } from "../../shared/database/database.js";
import { ownColumnsOf } from "../../shared/etl/tables/create/new-table.js";
import { dialectOf, findTable, openTable, quoteNewTable } from "../../shared/etl/tables/open.js";
import { summaryOf } from "../../shared/queue/summary.js";
import type { TaskView } from "../../shared/queue/view.js";
import { readSettings, type Settings } from "../../shared/settings/settings.js";
import type { Receipt } from "../../shared/store/statements/receipts.js";
import type { Counts } from "../../shared/store/task.js";
import { asBadArguments, withFlags } from "../flags.js";
import { remark, say, sayJson } from "../output.js";
import { ResumableCommand } from "../resumable.js";
import { outsideAClaim, withDatabase } from "../workspace.js";
import { createStatementFor } from "./create-table.js";
import { importJob } from "./import-job.js";
import { type ImportOptions, type ImportParameters, importParameters } from "./parameters.js";

export interface ImportFlags extends ImportOptions {
  create?: boolean;
  print?: boolean;
  type?: Record<string, string>;
}

export async function runImport(file: string, options: ImportFlags): Promise<void> {
  const settings = readSettings();
  const takesTablesOrder = options.header === false && options.columns === undefined;
  if (takesTablesOrder && options.create) throw invalid("--create", "With --no-header, it needs --columns");
  // Before the database is opened, so that a mistyped path creates nothing.
  const named = takesTablesOrder ? undefined : await importParameters(file, options);
  await withDatabase(settings, "migrate", async (database) => {
    const context = outsideAClaim(database);
    const location = { table: options.table };
    const parameters =
      named ??
      (await importParameters(file, options, ownColumnsOf(await openTable(location, context).catch(asBadArguments))));
    const creates = Boolean(options.create) && !(await findTable(location, context));
    if (!options.print && !creates) return load(parameters, options, settings, database);
    const { statement, keptAsText } = await createStatementFor(parameters, options, settings, database);
    if (keptAsText.length > 0) {
      remark(
        `Kept as text, since not every value would come back as it was written: ${keptAsText.join(", ")}. ` +
          "To convert them, add --type, --decimal-separator or --date-order.",
      );
    }
    if (options.print) return statement.split("\n").forEach(say);
    await database.query(statement).catch((error) => {
      throw database.driver.errors.isRefusal(error)
        ? invalid("", `The table cannot be made: ${messageOf(error)}`)
        : error;
    });
    remark(`Created the table ${options.table}.`);
    await load(parameters, options, settings, database, true).catch(async (error) => {
      // Another command may be filling it.
      if (hasCode(error, "conflict")) throw error;
      await database.query(`DROP TABLE ${quoteNewTable(database, options.table)}`);
      remark("The table has been dropped again.");
      throw error;
    });
  });
}

/** Into a table that `isNew`, a failure throws and leaves no task, since there will be nothing to resume. */
async function load(
  parameters: ImportParameters,
  options: ImportFlags,
  settings: Settings,
  database: Database,
  isNew = false,
): Promise<void> {
  const job = await importJob(parameters, { ...options, isNew }, settings, database).catch(asBadArguments);
  const resumable = new ResumableCommand(job, settings, database);
  const { task, done } = await resumable.run(options);
  if (isNew && task?.state === "failed" && task.lastError) {
    await resumable.queue.remove(task.id);
    throw new Error(`The import failed. ${withFlags(task.lastError)}`);
  }
  if (isNew && task?.state === "completed" && parameters.mode === "upsert")
    await remarkOnMerged(task, parameters, database);
  if (done) remark("This file has already been imported, so nothing was written. To import it anew, add --again.");
  const view = task ?? (await resumable.queue.get(done.id));
  report(view ?? (done as Receipt), options.json);
  if (view) resumable.explainEnd(view);
}

async function remarkOnMerged({ completedCount }: Counts, { table }: ImportParameters, database: Database) {
  const [row] = await database.query(
    `SELECT ${dialectOf(database).countAll} AS Total FROM ${quoteNewTable(database, table)}`,
  );
  const merged = completedCount - Number(row?.Total);
  if (merged > 0)
    remark(
      `${counted(merged, "record")} had the key of an earlier one, as the database compares keys, and took its place.`,
    );
}

/** A receipt outlasts its task, and has only the counts. */
function report(run: TaskView | Receipt, json: boolean | undefined): void {
  if (json) sayJson({ state: "completed", ...run });
  else
    say(("summary" in run ? run.summary : summaryOf(run, { words: { completed: "written" } }, true)) ?? "0 written.");
}
