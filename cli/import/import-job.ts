import { digestOf } from "../../shared/basics/digest.js";
import { canonicalJson } from "../../shared/basics/json.js";
import type { Database } from "../../shared/database/database.js";
import { openTable } from "../../shared/etl/tables/open.js";
import { hasRows } from "../../shared/etl/tables/sink/clearing.js";
import { createQueue, runtimeOf } from "../../shared/queue/queue.js";
import type { Settings } from "../../shared/settings/settings.js";
import { openLedger } from "../../shared/store/ledger.js";
import { readReceipts, readTime } from "../../shared/store/statements/receipts.js";
import type { StoredTask } from "../../shared/store/task.js";
import { quietLogger } from "../output.js";
import type { Job } from "../resumable.js";
import { conflict } from "../resumable.js";
import { outsideAClaim } from "../workspace.js";
import { type EarlierImport, findEarlierImports } from "./earlier-release.js";
import { type ImportParameters, importProcessor } from "./parameters.js";

const DAY_MILLISECONDS = 86_400_000;

const parametersOf = ({ parameters }: StoredTask): ImportParameters => JSON.parse(parameters ?? "{}");

/**
 * The file's content, its sheet and the table are its record type.
 * @param isNew this command has just made the table.
 */
export async function importJob(
  given: ImportParameters,
  { maxRejected, isNew }: { maxRejected: number; isNew: boolean },
  settings: Settings,
  database: Database,
): Promise<Job> {
  const context = outsideAClaim(database);
  const table = await openTable({ table: given.table }, context);
  const queue = createQueue({ ...settings, database, processors: [], logger: quietLogger });
  const { store } = runtimeOf(queue);
  const ledger = openLedger(store, "imports");
  const about = (what: string | undefined) => JSON.stringify([table.identity, what, given.reading?.sheet]);
  /** When the table was last seen empty; the last replace that was begun; what was given last, for it and from this path; an earlier release's import of this content. */
  const keys = {
    empty: table.identity,
    replace: `replace ${table.identity}`,
    last: `last ${table.identity}`,
    path: `path ${about(given.file)}`,
    same: `same ${about(given.content)}`,
  };
  const isUndone = async () => !(await hasRows(table, context));
  const now = await store.run(readTime);
  if (await isUndone()) await ledger.set(keys.empty, now);
  const noted = await ledger.read(Object.values(keys));
  // A replace has emptied the table only if it has finished.
  const replaces = noted.has(keys.replace) ? await store.run(readReceipts, String(noted.get(keys.replace))) : [];
  const replacedAt = replaces.find(({ parameters }) => Object(parameters).mode === "replace")?.finishedAt ?? "";
  const lastSeenEmpty = [String(noted.get(keys.empty) ?? ""), replacedAt].sort().at(-1) as string;

  const earlier = await findEarlierImports(given, table, queue);
  if (earlier.same) await ledger.set(keys.same, { ...earlier.same });
  const own = { recordType: `Import:${digestOf(about(given.content), 16)}`, version: given.version };
  const { recordType, version } = earlier.same ?? (noted.get(keys.same) as EarlierImport | undefined) ?? own;
  const parameters = { ...given, version };
  const inserts = parameters.mode === "insert";
  const wasGivenLast = (noted.get(keys.last) ?? recordType) === recordType;
  const lastFromPath = noted.get(keys.path) as string | undefined;

  return {
    command: "import",
    processor: importProcessor(parameters, recordType, maxRejected),
    parameters,
    isUndone,
    drainMilliseconds: parameters.atomic || parameters.mode === "replace" ? DAY_MILLISECONDS : undefined,
    // It may be this file before it was mended, whose first rows would be inserted again.
    rivals: [...earlier.fromPath, ...(lastFromPath ? [lastFromPath] : [])],
    isOutdated: (task) =>
      isNew ||
      (!inserts && parametersOf(task).mode !== "insert" && (!wasGivenLast || parametersOf(task).version !== version)),
    changedSince(task) {
      if (parametersOf(task).version !== version) return "The file has changed since.";
      return task.completedCount > 0 && lastSeenEmpty > String(task.checkpointAt?.toISOString())
        ? "The table has been emptied since."
        : undefined;
    },
    async findDone(finished) {
      if (isNew || parameters.mode === "replace") return undefined;
      const done = finished.find((run) => Object(run.parameters).version === version);
      if (!done && inserts && earlier.unsure && !lastFromPath && lastSeenEmpty < earlier.unsure) {
        throw conflict(
          `A file of this path and size was imported at ${earlier.unsure}, by a release that kept no hash of it. If this is another, add --again.`,
        );
      }
      if (!done || !(inserts || wasGivenLast)) return undefined;
      const howOf = ({ reading, ignore, mode }: ImportParameters) =>
        canonicalJson({ reading: { ...reading, format: undefined }, ignore, mode: inserts || mode });
      const isEmptied = done.completedCount > 0 && lastSeenEmpty > done.finishedAt;
      if (!isEmptied && howOf(done.parameters as ImportParameters) === howOf(parameters)) return done;
      // Matching by key again doubles nothing.
      if (!inserts && !isEmptied) return undefined;
      const since = isEmptied ? "and the table has been emptied since" : "with other options";
      throw conflict(`This file was imported at ${done.finishedAt}, ${since}. To import it anew, add --again.`);
    },
    async beforeRun() {
      for (const key of [keys.last, keys.path]) await ledger.set(key, recordType);
      if (parameters.mode !== "replace") return;
      await ledger.set(keys.empty, lastSeenEmpty);
      await ledger.set(keys.replace, recordType);
    },
  };
}
