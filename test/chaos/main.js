import { createHash } from "node:crypto";
import { setTimeout } from "node:timers/promises";
import { parseArgs } from "node:util";
import * as spillway from "../../dist/shared/index.js";
import { loggerFrom } from "../../dist/shared/reporting/logging.js";
import { openScratch } from "../support/scratch.js";
import { auditWork, heldLocks } from "./audit.js";
import { watchForDeadlocks } from "./deadlocks.js";
import { auditExports, exportProcessors } from "./exports.js";
import { chooseFault } from "./faults.js";
import { startWorkers } from "./fleet.js";
import { LIVE_RECORD_TYPES, startLiveTables } from "./live-tables.js";
import { chaosMigrations } from "./migrations.js";
import { chaosProcessors } from "./processors.js";
import { tableProcessors } from "./table-processors.js";
import { addWorkflow } from "./workload.js";

const { values: options } = parseArgs({
  options: {
    engine: { type: "string", default: "sqlite" },
    seed: { type: "string", default: "1" },
    faults: { type: "string" },
    gap: { type: "string" },
    seconds: { type: "string", default: "900" },
    "without-fence": { type: "boolean", default: false },
    "without-lock": { type: "boolean", default: false },
  },
});
const { engine, seed } = options;
const wanted = Number(options.faults ?? (engine === "sqlite" ? 1000 : 200));
const deadline = Date.now() + Number(options.seconds) * 1000;
const longestGap = Number(options.gap ?? (engine === "sqlite" ? 200 : 800));
/** For the work to end after the last fault. Only a guard against a hang: a small server shared with tests is slow. */
const PATIENCE_MILLISECONDS = engine === "sqlite" ? 180_000 : 1_800_000;
const FEWEST_READY_TASKS = 12;
const READY_IN_WORKFLOWS = `Standing = 'queued' AND RecordType NOT IN ('${LIVE_RECORD_TYPES.join("', '")}') AND RecordType NOT LIKE 'Migration:%'`;

/** Whole numbers below a bound, from the seed. Work and faults have a stream each, so timing shifts neither. */
function randomStream(name) {
  let draws = 0;
  return (bound) => createHash("sha256").update(`${seed} ${name} ${draws++}`).digest().readUInt32LE() % bound;
}

const scratch = await openScratch(spillway, engine);
const { database, schemaName } = scratch;
const ledger = scratch.table("Ledger");
const sequence = engine === "sqlite" ? "INTEGER PRIMARY KEY" : "bigint IDENTITY PRIMARY KEY";
await database.query(`CREATE TABLE ${ledger} (Seq ${sequence}, Job int, Task varchar(36), Claim varchar(36), N int)`);
const processors = [
  ...chaosProcessors(ledger, schemaName),
  ...exportProcessors(ledger, scratch.folder),
  ...tableProcessors(),
];
const migrations = chaosMigrations(ledger, engine);
const queue = spillway.createQueue({ database, schemaName, processors, migrations, logger: loggerFrom(() => {}) });
const workers = await startWorkers(scratch, {
  count: 3,
  ledger,
  withoutFence: options["without-fence"],
  withoutLock: options["without-lock"],
});
watchForDeadlocks((problem) => problems.push(problem));
const jobs = new Map();
const tally = {};
const problems = [];

async function countTasks(condition) {
  const [{ n }] = await database.query(
    `SELECT COUNT(*) AS n FROM ${scratch.table("DataTaskRequests")} WHERE ${condition}`,
  );
  return n;
}

async function injectFaults() {
  const [work, random] = [randomStream("work"), randomStream("faults")];
  const recoveries = [];
  let injected = 0;
  while (injected < wanted && Date.now() < deadline) {
    if ((await countTasks(READY_IN_WORKFLOWS)) < FEWEST_READY_TASKS) await addWorkflow(queue, jobs, work);
    await setTimeout(random(longestGap));
    const aims = (await queue.list({ state: "running" })).items.flatMap((task) =>
      workers.filter(({ process }) => task.owner?.endsWith(`:${process.pid}`)).map((worker) => ({ task, worker })),
    );
    if (aims.length === 0) continue;
    const { name, inject } = chooseFault(engine, random);
    const later = (recovery) => recoveries.push(recovery);
    if (!(await inject({ ...aims[random(aims.length)], scratch, queue, random, later }))) continue;
    tally[name] = (tally[name] ?? 0) + 1;
    injected++;
  }
  await Promise.all(recoveries);
  if (injected < wanted) problems.push(`time ran out after ${injected} of ${wanted} faults`);
}

/** Gives the last answer, once it is empty or the time is up. */
async function untilNone(look, milliseconds) {
  const end = Date.now() + milliseconds;
  for (;;) {
    const found = await look();
    if (!(found.length ?? found) || Date.now() > end) return found;
    await setTimeout(200);
  }
}

let finishLiveTables;
try {
  finishLiveTables = await startLiveTables(scratch, queue, randomStream);
  await injectFaults();
  const live = await finishLiveTables(PATIENCE_MILLISECONDS);
  await untilNone(() => countTasks("1 = 1"), PATIENCE_MILLISECONDS);
  // The last release comes just after the last deletion.
  const held = await untilNone(() => heldLocks(scratch, queue), 5000);
  const { problems: found, claims, replays, mostInPool } = await auditWork(scratch, queue, ledger, jobs);
  const exported = auditExports(scratch.folder, jobs);
  problems.push(
    ...found,
    ...exported.problems,
    ...live.problems,
    ...held.map((name) => `the lock ${name} is still held`),
  );
  const records = [...jobs.values()].reduce((sum, { size }) => sum + size, 0);
  console.log(`Engine ${engine}, seed ${seed}. Faults injected:`, tally);
  console.log(
    `${jobs.size} tasks, ${records} records, ${claims} claims that wrote, at most ${mostInPool} in the pool.`,
  );
  console.log(`${replays} records were replayed by the processor that is not transactional, as is allowed.`);
  console.log(`${exported.files} files were exported, ${exported.resumed} of them by more than one claim.`);
  console.log("Beside an application that writes:", live.tally);
} finally {
  await finishLiveTables?.(0);
  for (const worker of workers) {
    if (!(await worker.retire())) problems.push(`${worker.name} left a connection or a timer open`);
    problems.push(...worker.surprises);
  }
  await scratch.close();
}

for (const problem of problems) console.log(`FAILED: ${problem}`);
if (problems.length === 0)
  console.log("PASSED: nothing was lost, doubled, overwritten, out of order, deadlocked, over its limit or left open.");
process.exitCode = problems.length > 0 ? 1 : 0;
