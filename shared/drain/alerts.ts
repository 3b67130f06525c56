import { counted } from "../basics/text.js";
import type { Registration } from "../processor/registry.js";
import { newId } from "../store/ids.js";
import { announceEnqueue, type Runtime } from "../store/runtime.js";
import type { Sql } from "../store/sql.js";
import {
  assignFailures,
  moveAlertTimes,
  readAlertTimes,
  readUntold,
  type Untold,
} from "../store/statements/failures.js";
import { insertTasks, type NewTask } from "../store/statements/insert.js";

const MOST_ALERTS_A_MINUTE = 3;
const MINUTE_MILLISECONDS = 60_000;
/** A workflow or a whole is one alert, so its first failure waits for its other tasks, but no longer than this. */
const LONGEST_WAIT_MILLISECONDS = 5 * MINUTE_MILLISECONDS;
/** An alert's `failures` are all in memory. */
const MOST_GROUPS_AT_ONCE = 10_000;
/** Ahead of the backlog that may well be what is failing. */
const PRIORITY = 1_000_000;

/** One alert for each, while the minute has room. The last takes the rest, and all that had to wait go together. */
function divide(ready: Untold[], times: number[], room: number): Untold[][] {
  const [oldest = 0] = times;
  const wasFull = times.length === MOST_ALERTS_A_MINUTE && (times.at(-1) as number) < oldest + MINUTE_MILLISECONDS;
  const hasWaited = wasFull && ready.some(({ firstAt }) => firstAt < oldest + MINUTE_MILLISECONDS);
  const alone = hasWaited ? 0 : Math.min(room, ready.length) - 1;
  return [...ready.slice(0, alone).map((group) => [group]), ready.slice(alone)];
}

/** Enqueues `onFailure` for the failures that no alert has yet. True if it did. */
export async function enqueueAlerts(runtime: Runtime): Promise<boolean> {
  const { store, registry } = runtime;
  const { onFailure } = registry;
  const latest = onFailure && (await store.run(readAlertTimes));
  if (!latest) return false;
  const { times, now } = latest;
  // A time far ahead was read from a clock that was wrong.
  const room = MOST_ALERTS_A_MINUTE - times.filter((at) => Math.abs(now - at) < MINUTE_MILLISECONDS).length;
  const ready = (room > 0 ? await store.run(readUntold, MOST_GROUPS_AT_ONCE) : []).filter(
    ({ hasWorkLeft, firstAt }) => !hasWorkLeft || now - firstAt >= LONGEST_WAIT_MILLISECONDS,
  );
  if (ready.length === 0) return false;
  const alerts = divide(ready, times, room);
  const timesThen = [...times, ...alerts.map(() => now)].slice(-MOST_ALERTS_A_MINUTE);
  const enqueued = await store.run((sql) =>
    store.database.transaction(async () =>
      (await moveAlertTimes(sql, times, timesThen)) ? write(sql, alerts, onFailure) : [],
    ),
  );
  for (const task of enqueued) announceEnqueue(runtime, task, { transaction: "none" });
  return enqueued.length > 0;
}

async function write(sql: Sql, alerts: Untold[][], { processor, settings }: Registration): Promise<NewTask[]> {
  const common = { recordType: processor.recordType, parameters: null, maxAttempts: settings.maxAttempts };
  const tasks: NewTask[] = [];
  for (const groups of alerts) {
    const id = newId();
    const count = await assignFailures(sql, groups, id);
    if (count > 0) tasks.push({ ...common, id, priority: PRIORITY, title: `Alert for ${counted(count, "failure")}` });
  }
  await insertTasks(sql, tasks);
  return tasks;
}
