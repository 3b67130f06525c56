import { app } from "@azure/functions";
import { messageOf } from "../shared/basics/errors.js";
import type { DrainOptions } from "../shared/drain/drain.js";
import type { Host } from "./host.js";
import { beforeShutdown } from "./shutdown.js";
import { STORAGE_CONNECTION } from "./wake-ups.js";

/** The timer that drains the queue, the optional trigger that drains it on other instances, and their shutdown. */
export function registerDrains({ queue, wakeUps, functionName }: Host): void {
  const { drainSchedule, wakeUpQueueName, lanes } = queue.settings;
  const terminating = new AbortController();
  const running = new Set<Promise<unknown>>();

  function awaitedAtShutdown(work: Promise<void>): Promise<void> {
    running.add(work);
    return work.finally(() => running.delete(work));
  }

  async function drain(options: DrainOptions): Promise<void> {
    const posts: (Promise<void> | undefined)[] = [];
    const onBacklog = wakeUps && ((tasks: number) => void posts.push(wakeUps.post(Math.ceil(tasks / lanes))));
    try {
      await queue.drain({ ...options, signal: terminating.signal, onBacklog });
    } finally {
      await Promise.all(posts);
    }
  }

  app.timer(functionName("drain"), {
    schedule: drainSchedule,
    // A missed tick needs no record in storage: the next one finds the same work.
    useMonitor: false,
    handler: () => awaitedAtShutdown(drain({ repeats: "on-schedule" })),
  });

  if (wakeUps && wakeUpQueueName) {
    // The message means only "look". Delivering it again after a failure would add nothing to what the timer does.
    const look = () => drain({}).catch((error) => queue.log.error(`The drain failed: ${messageOf(error)}`));
    app.storageQueue(functionName("wakeUp"), {
      queueName: wakeUpQueueName,
      connection: STORAGE_CONNECTION,
      handler: (_message, { triggerMetadata }) => awaitedAtShutdown(wakeUps.holdDuring(look, triggerMetadata)),
    });
  }

  beforeShutdown(async () => {
    terminating.abort();
    // The worker exits as soon as this returns, and a claim that had not yet let go would count as a crash.
    await Promise.allSettled(running);
    await queue.database.close();
  });
}
