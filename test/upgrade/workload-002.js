// The work that a release leaves half done. The fixtures hold cursors into this data, so it must not change.
import { utimesSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { z } from "zod";

export const ROWS = 30;
export const IDS = Array.from({ length: ROWS }, (_, index) => index + 1);
/** Rows of the file that are rejected: one before the checkpoint, and one after. */
export const BAD_IDS = [2, 20];

/** Each job's record type and options. Its name is also its parameter and its idempotency key. */
const JOBS = {
  completed: ["CopyOrders"],
  stopped: ["CopyOrders"],
  paused: ["CopyOrders"],
  partitioned: ["CopyOrders", { partitions: 3 }],
  crashed: ["CopyLines"],
  file: ["ImportFile"],
};
const STAGES = { before: [], failed: ["before"], after: ["failed"] };

/** Creates the sources, and the target. That has no key, so a row that is written twice shows. */
export async function createData({ database, table, folder }) {
  const lines = IDS.map((id) => `('${"abcdef"[Math.floor((id - 1) / 5)]}', ${(id - 1) % 5}, ${id})`);
  for (const statement of [
    `CREATE TABLE ${table("Orders")} (Id int NOT NULL PRIMARY KEY)`,
    `INSERT INTO ${table("Orders")} VALUES (${IDS.join("), (")})`,
    `CREATE TABLE ${table("Lines")} (Tenant nvarchar(5) NOT NULL, Place int NOT NULL, Id int NOT NULL, PRIMARY KEY (Tenant, Place))`,
    `INSERT INTO ${table("Lines")} VALUES ${lines.join(", ")}`,
    `CREATE TABLE ${table("Copies")} (Job nvarchar(20) NOT NULL, Id int NOT NULL)`,
  ]) {
    await database.query(statement);
  }
  const file = join(folder, "orders.csv");
  writeFileSync(file, `Id,Note\n${IDS.map((id) => `${BAD_IDS.includes(id) ? "bad" : ""}${id},é\n`).join("")}`);
  // A file's cursor names its size and its time of modification.
  utimesSync(file, 1e9, 1e9);
}

/** The library is passed in, because the fixtures are recorded with a release's build. `beforeRow` may interrupt. */
export function processorsFor(spillway, { table, folder }, { setup, beforeRow } = {}) {
  const sources = {
    CopyOrders: spillway.tableSource({ table: table("Orders") }),
    CopyLines: spillway.tableSource({ table: table("Lines") }),
    ImportFile: spillway.csvSource({ file: join(folder, "orders.csv") }),
  };
  return Object.entries(sources).map(([recordType, source]) =>
    spillway.defineProcessor({
      recordType,
      parameters: z.object({ job: z.string() }),
      setup,
      source,
      async transform({ Id }, context) {
        const { job } = context.parameters;
        await beforeRow?.(job, Number(Id), context);
        return { Job: job, Id };
      },
      sink: spillway.tableSink({ table: table("Copies") }),
      transactional: true,
      producerBatchSize: 3,
      maxAttempts: 1,
      maxRejected: BAD_IDS.length,
    }),
  );
}

/** Gives the id of the workflow, and of each job by name. Every request has an idempotency key. */
export async function enqueueAll(queue) {
  const jobs = {};
  for (const [job, [recordType, options]] of Object.entries(JOBS)) {
    jobs[job] = await queue.enqueue(recordType, { parameters: { job }, idempotencyKey: job, ...options });
  }
  const stages = Object.entries(STAGES).map(([job, dependsOn]) => [
    job,
    { recordType: "CopyOrders", parameters: { job }, dependsOn },
  ]);
  const { id, tasks } = await queue.enqueueWorkflow(
    { tasks: Object.fromEntries(stages) },
    { idempotencyKey: "workflow" },
  );
  return { workflow: id, jobs: { ...jobs, ...tasks } };
}
