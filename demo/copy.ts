import { digits, say } from "../cli/output.js";
import { watch } from "../cli/progress.js";
import { type Database, type Processor, type Queue, type Synced, syncTable, type TaskView } from "../shared/index.js";

export const COPY_FILE = ".spillway/copy.db";

/** It has no schedule, so that it runs only when the demo or the dashboard starts it. */
export const keepingACopy = (copy: Database) =>
  syncTable({ table: "SpillwayDemoFlights", to: { database: copy }, create: true });

/** Gives whether it has completed. */
export async function syncOnce(queue: Queue, sync: Processor, signal: AbortSignal): Promise<boolean> {
  const id = await queue.enqueue(sync);
  const { state, tasks } = await watch(async () => {
    const task = (await queue.get(id)) as TaskView;
    return { state: task.state, tasks: [task] };
  }, signal);
  if (state !== "completed") return false;
  const { inserted, updated }: Synced = Object(tasks[0]?.result);
  say(
    `A sync keeps a copy of the flights in ${COPY_FILE}. This run inserted ${digits(inserted)} and updated ${digits(updated)}.`,
  );
  return true;
}
