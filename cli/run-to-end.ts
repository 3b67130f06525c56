import { ignore, sleep } from "../shared/basics/waiting.js";
import { START_A_DRAIN } from "../shared/drain/health.js";
import type { Queue } from "../shared/queue/queue.js";
import type { TaskView } from "../shared/queue/view.js";
import { interruption } from "./exit.js";
import { lookUp } from "./follow.js";
import { remark } from "./output.js";
import type { Watched } from "./progress.js";
import { hasEnded, watch } from "./progress.js";

/** Drains, with a progress bar, until the task has ended or the command is interrupted. */
export async function runToEnd(queue: Queue, id: string): Promise<TaskView> {
  const over = new AbortController();
  const interrupted = interruption(over.signal);
  if (process.stderr.isTTY) remark(`To steer it from another terminal: spillway tune ${id}`);
  const draining = (async () => {
    while (!interrupted.aborted && !hasEnded(await lookUp(queue, id))) {
      // This machine's settings are not the app's, so it prunes nothing.
      // Nothing to claim means a retry's delay, or that another process has the task.
      if ((await queue.drain({ signal: interrupted, prune: false })).claims === 0)
        await sleep(100, interrupted).catch(ignore);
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
