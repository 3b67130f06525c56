import { setTimeout } from "node:timers/promises";
import { defineProcessor } from "../../dist/shared/index.js";

export const ALERT_RECORD_TYPES = ["Doomed", "Told"];

export const doomedProcessor = () =>
  defineProcessor({
    recordType: "Doomed",
    maxAttempts: 1,
    run: () => setTimeout(40 * Math.random()).then(() => Promise.reject(new Error("As planned."))),
  });

/** It writes down each failure that it is given, exactly once. */
export const alertProcessor = (ledger) =>
  defineProcessor({
    recordType: "Told",
    transactional: true,
    maxAttempts: 10_000,
    async run({ failures, database }) {
      for (const { id } of failures) await database.query(`INSERT INTO ${toldBeside(ledger)} VALUES (@id)`, { id });
      await setTimeout(20 * Math.random());
    },
  });

const toldBeside = (ledger) => ledger.replace(/Ledger(\W?)$/, "Told$1");

/** Has tasks fail for good, some of them twice. Each failure must be told once. */
export function alertedFailures({ scratch, queue, randomStream }) {
  const { database } = scratch;
  const told = toldBeside(scratch.table("Ledger"));
  const own = { name: "Alerts", problems: [], tally: { failures: 0 } };
  const work = randomStream("Alerts work");
  const failures = new Map();

  async function until(isDone, giveUp) {
    while (!giveUp.aborted && !(await isDone())) {
      // As if a minute had passed, so that the faults meet thousands of alerts and not three a minute.
      await database.query(`UPDATE ${scratch.table("DataTaskRequestsHeartbeat")} SET AlertedAt = NULL`);
      await setTimeout(scratch.engine === "sqlite" ? 150 : 600);
    }
  }

  async function fail(id, giveUp) {
    await until(async () => (await queue.get(id)).state === "failed", giveUp);
    failures.set(id, (failures.get(id) ?? 0) + 1);
    own.tally.failures++;
  }

  return Object.assign(own, {
    create: () => database.query(`CREATE TABLE ${told} (Task varchar(36))`),

    async run({ enough, giveUp }) {
      do {
        const id = await queue.enqueue("Doomed", { priority: 1 });
        await fail(id, giveUp);
        if (work(3) === 0) await fail((await queue.retry(id)).id, giveUp);
        // A failure is told even if its task has gone by then.
        await queue.remove(id);
      } while (!enough.aborted);
      const readTold = () => database.query(`SELECT Task, COUNT(*) AS Times FROM ${told} GROUP BY Task`);
      // Any other task that fails is told too.
      const sumOf = (rows) => rows.filter(({ Task }) => failures.has(Task)).reduce((sum, { Times }) => sum + Times, 0);
      await until(async () => sumOf(await readTold()) >= own.tally.failures, giveUp);
      const times = new Map((await readTold()).map(({ Task, Times }) => [Task, Times]));
      for (const [id, count] of failures)
        if (times.get(id) !== count)
          own.problems.push(`task ${id} failed ${count} times, and was told ${times.get(id) ?? 0}`);
    },
  });
}
