import assert from "node:assert/strict";
import { setTimeout } from "node:timers/promises";
import { startLocalHost } from "../../dist/cli/local-host.js";
import { defineProcessor, startService } from "../../dist/shared/index.js";
import { inTurns, timed, whole } from "./measure.js";
import { openBench, quietQueue } from "./scratch.js";

const [FEW, MANY] = [1000, 100_000];
const NEVER = "0 0 0 29 2 *";
const processors = [
  defineProcessor({ recordType: "Load", title: ({ file }) => file, run() {} }),
  ...Array.from({ length: 10 }, (_, n) => defineProcessor({ recordType: `Job${n}`, schedule: NEVER, run() {} })),
];

const SCREENS = {
  "the list": { path: "tasks?limit=50", items: 50 },
  "a search by title": { path: "tasks?limit=50&search=prices-0000007.csv", items: 1 },
  "the schedules": { path: "schedules", items: 10 },
};

/** Nine in ten have completed, and the rest have failed. Half are runs of the schedules. The one sought is among the oldest. */
async function hostWith(engine, count) {
  const scratch = await openBench(engine);
  const queue = quietQueue(scratch, processors, { drainSchedule: NEVER });
  for (let from = 0; from < count; from += FEW) {
    const files = Array.from({ length: FEW / 2 }, (_, n) => `prices-${String(from + n).padStart(7, "0")}.csv`);
    await queue.enqueueMany(
      "Load",
      files.map((file) => ({ parameters: { file } })),
    );
    for (let n = 0; n < 10; n++) await queue.enqueueMany(`Job${n}`, Array(FEW / 20).fill({}));
  }
  const tasks = scratch.table("DataTaskRequests");
  const kept = `DataTaskId, CreatedAt, RecordType, Title, Parameters, Priority, Attempts, MaxAttempts, Crashes, ReadCount,
    CompletedCount, RejectedCount, DroppedCount, ScheduledFor`;
  const completed = "RecordType <> 'Job0' AND RecordType <> 'Job1'";
  for (const sql of [
    `UPDATE ${tasks} SET ScheduledFor = CreatedAt WHERE RecordType <> 'Load'`,
    `INSERT INTO ${tasks}Outcomes (${kept}, FinishedAt) SELECT ${kept}, CreatedAt FROM ${tasks} WHERE ${completed}`,
    `DELETE FROM ${tasks} WHERE ${completed}`,
    `UPDATE ${tasks} SET Halted = 1, LastError = 'As planned.', LastErrorPhase = 'run', LastErrorAt = CreatedAt`,
  ])
    await scratch.database.query(sql, {}, { timeoutMilliseconds: 0 });
  const host = await startLocalHost(queue, 0);
  assert.match(host.url, /^http:\/\/127\.0\.0\.1:\d+\/api$/);
  return { url: host.url, close: () => host.stop().then(() => scratch.close()) };
}

async function* screens(engine, rounds) {
  const hosts = { few: await hostWith(engine, FEW), many: await hostWith(engine, MANY) };
  try {
    for (const [name, { path, items }] of Object.entries(SCREENS)) {
      const get = async ({ url }, path) => (await fetch(`${url}/${path}`)).json();
      // What the dashboard asks for at each refresh.
      const refresh = (host) => async () => {
        const [page] = await Promise.all([get(host, path), get(host, "overview")]);
        assert.equal(page.items.length, items);
      };
      const times = await inTurns(rounds, {
        few: () => timed(refresh(hosts.few)),
        many: () => timed(refresh(hosts.many)),
      });
      yield {
        name: `${name}, time with ${whole(MANY)} tasks against ${whole(FEW)}`,
        value: times.many / times.few,
        atMost: 3,
        detail: `${times.many.toFixed(1)} against ${times.few.toFixed(1)} ms`,
      };
    }
  } finally {
    for (const host of Object.values(hosts)) await host.close();
  }
}

async function* storm(engine) {
  const scratch = await openBench(engine);
  const alerts = [];
  const fails = defineProcessor({ recordType: "Fails", maxAttempts: 1, run: () => Promise.reject(new Error("No.")) });
  const onFailure = defineProcessor({ recordType: "Alert", run: ({ failures }) => alerts.push(failures) });
  const queue = quietQueue(scratch, [fails], { onFailure, pollingIntervalMilliseconds: 200 });
  const ids = await queue.enqueueMany(
    fails,
    Array.from({ length: FEW }, (_, n) => ({ runAt: new Date(Date.now() + 50 * n) })),
  );
  const service = startService(queue);
  for (const end = Date.now() + 300_000; alerts.flat().length < FEW && Date.now() < end; ) await setTimeout(200);
  await service.stop();
  await scratch.close();
  assert.deepEqual(alerts.flatMap((failures) => failures.map(({ id }) => id)).sort(), ids.sort());
  yield {
    name: `alerts for ${whole(FEW)} tasks that fail within 50 seconds`,
    value: alerts.length,
    atMost: 5,
    detail: `of ${alerts.map(({ length }) => length).join(", ")} failures`,
  };
}

export default async function* ({ engine, rounds = 41 }) {
  yield* screens(engine, rounds);
  yield* storm(engine);
}
