import { digits, say } from "../cli/output.js";
import { watch } from "../cli/progress.js";
import type { Queue, TaskView } from "../shared/index.js";
import { zeroEarlyDelays } from "./processors.js";

/** Runs a wrong backfill, and takes it back. True if the flights are as they were. */
export async function makeAndUndoMistake(queue: Queue, signal: AbortSignal): Promise<boolean> {
  const minutesLate = async () =>
    Number(
      (await queue.database.query("SELECT SUM(Delay) AS Minutes FROM SpillwayDemoFlights WHERE Delay > 0"))[0]?.Minutes,
    );
  async function toEnd(id: string): Promise<TaskView> {
    const look = async () => {
      const task = (await queue.get(id)) as TaskView;
      return { state: task.state, tasks: [task], task };
    };
    return (await watch(look, signal)).task;
  }

  const before = await minutesLate();
  say("");
  say(`Now a mistake. Its plan: ${(await queue.preview(zeroEarlyDelays)).summary}`);
  const mistake = await toEnd(await queue.enqueue(zeroEarlyDelays));
  if (mistake.state !== "completed") return false;
  say(
    `It ran all the same, and the flights' ${digits(before)} minutes of delay are now ${digits(await minutesLate())}.`,
  );
  const undo = await toEnd(await queue.undo(mistake.id));
  const after = await minutesLate();
  say(`The undo put back ${digits(undo.completedCount)} flights, and there are ${digits(after)} minutes again.`);
  return undo.state === "completed" && after === before;
}
