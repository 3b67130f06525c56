import { hasCode } from "../shared/basics/errors.js";
import { ignore, sleep } from "../shared/basics/waiting.js";
import type { Database } from "../shared/database/database.js";
import { START_A_DRAIN } from "../shared/drain/health.js";
import type { Processor } from "../shared/processor/types.js";
import { createQueue, type Queue } from "../shared/queue/queue.js";
import type { TaskView } from "../shared/queue/view.js";
import { LONGEST_RETENTION_DAYS, type Settings } from "../shared/settings/settings.js";
import { EXIT } from "./exit.js";
import { lookUp } from "./follow.js";
import { quietLogger, remark } from "./output.js";
import { hasEnded, type Watched, watch } from "./progress.js";

/* Commands such as `import` and `backfill` make a processor from their arguments, and run its task themselves. */

const RETRY_DELAY_MILLISECONDS = 500;

export function ownQueue(settings: Settings, database: Database, processor: Processor): Queue {
  return createQueue({
    ...settings,
    retryDelayMilliseconds: Math.min(settings.retryDelayMilliseconds, RETRY_DELAY_MILLISECONDS),
    // The app may keep outcomes for longer than this machine's settings say, and this drain would prune them.
    outcomeRetentionDays: LONGEST_RETENTION_DAYS,
    database,
    processors: [processor],
    logger: quietLogger,
  });
}

export async function latestTask(queue: Queue, { recordType }: Processor): Promise<TaskView | undefined> {
  return (await queue.list({ recordType, limit: 1 })).items[0];
}

/**
 * Two commands that start together share one task, however each of them spells it.
 * @param refuseIfUnlike is shown the other command's task, if that has other parameters.
 */
export function enqueueAfter(
  queue: Queue,
  processor: Processor,
  last: TaskView | undefined,
  parameters: unknown,
  refuseIfUnlike: (other: TaskView) => void,
): Promise<string> {
  return queue
    .enqueue(processor, { parameters, idempotencyKey: `after ${last?.id ?? "none"}` })
    .catch(async (error) => {
      const other = hasCode(error, "conflict") && (await latestTask(queue, processor));
      if (!other) throw error;
      refuseIfUnlike(other);
      return other.id;
    });
}

/** Lets a task that an earlier run of the command left go on from its checkpoint. */
export async function takeUp(queue: Queue, { id, state }: TaskView): Promise<void> {
  if (state === "paused") await queue.resume(id);
  if (state === "failed" || state === "cancelled") await queue.retry(id);
  remark(`Resuming task ${id}.`);
}

/** Drains, with a progress bar, until the task has ended or the command is interrupted. */
export async function runToEnd(queue: Queue, id: string, interrupted: AbortSignal): Promise<TaskView> {
  const over = new AbortController();
  if (process.stderr.isTTY) remark(`To steer it from another terminal: spillway tune ${id}`);
  const draining = (async () => {
    while (!interrupted.aborted && !hasEnded(await lookUp(queue, id))) {
      // Nothing to claim means a retry's delay, or that another process has the task.
      if ((await queue.drain({ signal: interrupted })).claims === 0) await sleep(100, interrupted).catch(ignore);
    }
  })().finally(() => over.abort());
  await Promise.all([draining, watch(() => lookUp(queue, id).then(withoutAdviceToDrain), over.signal)]);
  return (await lookUp(queue, id)).view as TaskView;
}

/** This command is the drain, though the first look may come before its heartbeat. */
function withoutAdviceToDrain({ state, tasks }: Watched): Watched {
  return {
    state,
    tasks: tasks.map((task) => (task.reason?.includes(START_A_DRAIN) ? { ...task, reason: null } : task)),
  };
}

/** The library names its options, and whoever typed a command needs the flags. */
export const withFlags = (message: string) =>
  message
    .replace("maxRejected allows", "--max-rejected allows")
    .replace(/^The SQL in (set|where)/, "The SQL in --$1")
    .replace(/^set (changes|may change)/, "--set $1")
    .replaceAll("`key`", "--key");

/** Says what is left to do, and sets the exit code. */
export function explainEnd(command: string, task: TaskView): void {
  const { id, state, rejectedCount, lastError, reason } = task;
  if (rejectedCount > 0) remark(`To see what was rejected: spillway rejected ${id}`);
  if (state === "completed") return;
  const why = state === "failed" && lastError ? withFlags(lastError.message) : reason;
  remark(hasEnded(task) ? `The ${command} failed. ${why}` : `The ${command} was interrupted.`);
  remark(`Running the command again resumes task ${id}.`);
  process.exitCode = hasEnded(task) ? EXIT.failed : EXIT.interrupted;
}
