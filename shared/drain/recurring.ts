import { messageOf } from "../basics/errors.js";
import { latestTick, partsOf, tickAfter } from "../settings/schedule.js";
import { type Runtime, type Scheduled, tickNameOf } from "../store/runtime.js";
import type { Sql } from "../store/sql.js";
import { readTasks } from "../store/statements/read.js";
import { recheckBlocked } from "../store/statements/settle.js";
import {
  type LastTick,
  moveTick,
  noteLastId,
  noteMissed,
  readTicks,
  type StoredTick,
} from "../store/statements/ticks.js";
import { STOPPED } from "../store/states.js";

const RECHECK_BLOCKED_MILLISECONDS = 3_600_000;
/** Instances' clocks differ by less than this. A tick that is further ahead was recorded by a wrong one. */
const MOST_CLOCK_SKEW_MILLISECONDS = 300_000;

interface Job {
  name: string;
  schedule: string;
  next(last: number): number;
  /** True if it enqueued something. @param since is before the first time that it is due for. */
  run(sql: Sql, since: number, now: number): Promise<boolean>;
}

/** Enqueues a task or a workflow for each schedule that has ticked. True if there was one. */
export async function runRecurringJobs(runtime: Runtime, include: { recheckBlocked: boolean }): Promise<boolean> {
  if (runtime.timetable.length === 0 && !include.recheckBlocked) return false;
  const ticks = await runtime.store.run(readTicks);
  const recheck: Job = {
    name: "recheck",
    schedule: "hourly",
    next: (last) => last + RECHECK_BLOCKED_MILLISECONDS,
    run: (sql) => recheckBlocked(sql).then(() => false),
  };
  const ticking = runtime.timetable.flatMap((scheduled) => {
    const tick = ticks.get(tickNameOf(scheduled));
    return tick?.paused ? [] : [tickJob(runtime, scheduled, tick)];
  });
  let enqueued = false;
  for (const job of [recheck, ...ticking]) enqueued = (await runIfDue(runtime, ticks.get(job.name), job)) || enqueued;
  return enqueued;
}

function tickJob({ log }: Runtime, scheduled: Scheduled, tick: StoredTick | undefined): Job {
  const { schedule, exclusive } = scheduled;
  const name = tickNameOf(scheduled);
  return {
    name,
    schedule: Object.values(partsOf(schedule)).sort().join(" "),
    next: (last) => tickAfter(schedule, last),
    async run(sql, since, now) {
      const [last] = exclusive && tick?.lastId ? await readTasks(sql, [tick.lastId], "DataTaskId", "outline") : [];
      if (last && last.standing !== "completed" && !STOPPED.includes(last.standing)) {
        log.info(`The schedule of '${scheduled.name}' skips a tick, because task ${last.id} has not ended.`);
        await noteMissed(sql, name, `Task ${last.id} had not ended.`);
        return false;
      }
      // A default is the processor's own code, and its failure must stop no other task.
      const write = await scheduled.prepare(new Date(latestTick(schedule, since, now))).catch((error) => {
        log.error(`The schedule of '${scheduled.name}' missed a tick, as its parameters failed: ${messageOf(error)}`);
        return noteMissed(sql, name, `Its parameters failed: ${messageOf(error)}`);
      });
      if (write) await noteLastId(sql, name, await write());
      return Boolean(write);
    },
  };
}

/** What to make of a job's last tick now, or undefined to leave it. Any number of missed times become one. */
function nextTickRecord(
  { schedule, next }: Job,
  last: LastTick | undefined,
  now: number,
): { tick: LastTick; dueSince?: number } | undefined {
  const afresh = { at: now, schedules: { [schedule]: 0 } };
  const isInTheFuture = (time: number) => time > now + MOST_CLOCK_SKEW_MILLISECONDS;
  if (!last || isInTheFuture(last.at)) return { tick: afresh };
  const recorded = last.schedules[schedule];
  // A changed schedule starts its clock now. A tick that names none is taken to be this one's.
  const seenAt = recorded ?? (Object.keys(last.schedules).length > 0 ? now : 0);
  const since = isInTheFuture(seenAt) ? last.at : Math.max(last.at, seenAt);
  if (next(since) <= now) return { tick: afresh, dueSince: since };
  return recorded === undefined
    ? { tick: { at: last.at, schedules: { ...last.schedules, [schedule]: seenAt } } }
    : undefined;
}

/** Runs the job on one instance only. */
async function runIfDue({ store }: Runtime, last: LastTick | undefined, job: Job): Promise<boolean> {
  const now = Date.now();
  const move = nextTickRecord(job, last, now);
  if (!move) return false;
  const runIfOurs = async (sql: Sql) =>
    (await moveTick(sql, job.name, last?.at, move.tick)) &&
    move.dueSince !== undefined &&
    job.run(sql, move.dueSince, now);
  return store
    .run((sql) => store.database.transaction(() => runIfOurs(sql)))
    .catch((error) => (store.database.driver.errors.isDuplicateKey(error) ? false : Promise.reject(error)));
}
