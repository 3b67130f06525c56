import { afterAll, beforeAll, beforeEach } from "vitest";
import * as spillway from "../../shared/index.js";
import { openScratch } from "./scratch.js";

export { gate, untilAborted } from "./signals.js";

export const engine = process.env.SPILLWAY_TEST_ENGINE;
export const onSqlServer = engine === "sqlserver";

const QUEUE_TABLES = [
  "",
  "Outcomes",
  "Keys",
  "Dependencies",
  "Changes",
  "Rejections",
  "Marks",
  "Ledger",
  "Receipts",
  "Undos",
  "KeptEntries",
  "KeptRows",
  "History",
  "Turns",
  "Workflows",
  "Failures",
];

/** Gives a test file one scratch database, with an empty queue at the start of each test. */
export function useScratch() {
  let tables = 0;
  const scratch = {
    logs: [],

    queue(processors, options = {}) {
      const record = (level) => (message) => scratch.logs.push({ level, message });
      const logger = { debug: record("debug"), info: record("info"), warn: record("warn"), error: record("error") };
      const { database, schemaName } = scratch;
      return spillway.createQueue({ database, schemaName, processors, logger, retryDelayMilliseconds: 0, ...options });
    },

    /** Creates a table with a name of its own, and gives that name. */
    async createTable(columns) {
      const name = scratch.table(`T${++tables}`);
      await scratch.database.query(`CREATE TABLE ${name} (${columns})`);
      return name;
    },

    async column(sql, values) {
      return (await scratch.database.query(sql, values)).map((row) => Object.values(row)[0]);
    },

    async skipOnBabelfish({ skip }, why) {
      if (onSqlServer && /Babelfish/.test((await scratch.column("SELECT @@VERSION"))[0])) skip(`Babelfish ${why}`);
    },
  };
  beforeAll(async () => {
    Object.assign(scratch, await openScratch(spillway, engine));
    scratch.tasks = scratch.table("DataTaskRequests");
  });
  beforeEach(async () => {
    scratch.logs.length = 0;
    const deletions = QUEUE_TABLES.map((suffix) => `DELETE FROM ${scratch.tasks}${suffix};`).join("\n");
    await scratch.database.query(
      `${deletions} DELETE FROM ${scratch.tasks}Migrations WHERE NameKey <> '*';
       UPDATE ${scratch.tasks}Heartbeat SET BeatAt = NULL, ExpectedBy = NULL, FailedCycles = 0, RetentionDays = NULL, UndoRetentionDays = NULL, AlertedAt = NULL;`,
    );
  });
  afterAll(() => scratch.close());
  return scratch;
}

export const range = (count, first = 1) => Array.from({ length: count }, (_, index) => first + index);

/** A source of the numbers from 1 to `last`. */
export function numbers(last) {
  return {
    fetch({ cursor, limit }) {
      const after = Number(cursor ?? 0);
      const records = range(Math.min(limit, last - after), after + 1);
      return { records, nextCursor: after + limit < last ? String(after + limit) : null };
    },
  };
}

export const step = (recordType, run = () => {}, options = {}) =>
  spillway.defineProcessor({ recordType, run, ...options });

/** Enqueues one task for a new processor, drains once, and gives the task's view. */
export async function runOnce(scratch, definition, { settings, ...options } = {}) {
  const queue = scratch.queue([spillway.defineProcessor({ recordType: "Job", ...definition })], settings);
  const id = await queue.enqueue("Job", options);
  const report = await queue.drain();
  return { queue, id, report, task: await queue.get(id) };
}

/** Enqueues independent tasks in one write, and gives their ids. */
export async function enqueueMany(queue, recordType, count, options = {}) {
  const tasks = Object.fromEntries(range(count).map((n) => [n, { recordType, ...options }]));
  return Object.values((await queue.enqueueWorkflow({ tasks })).tasks);
}
