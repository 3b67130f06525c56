import cliProgress from "cli-progress";
import { printable } from "../shared/basics/text.js";
import { ignore, sleep } from "../shared/basics/waiting.js";
import type { TaskView } from "../shared/queue/view.js";
import { PaceMeter, paceInWords, type TaskSample } from "../shared/reporting/pace.js";
import { digits } from "./output.js";

const POLL_MILLISECONDS = 200;

export interface Watched {
  state: TaskView["state"];
  tasks: TaskView[];
}

export const hasEnded = ({ state }: Pick<Watched, "state">) =>
  ["completed", "failed", "skipped", "cancelled"].includes(state);

/** A workflow is measured as one task, because its own tasks may each come and go between two looks. */
function asOneTask({ state, tasks }: Watched): TaskSample & { totalCount: number } {
  const sum = (count: (task: TaskView) => number) => tasks.reduce((total, task) => total + count(task), 0);
  const checkpoints = tasks.flatMap((task) => task.checkpointAt ?? []);
  return {
    id: "watched",
    state,
    readCount: sum((task) => task.readCount),
    totalCount: sum((task) => Math.max(task.readCount, task.state === "completed" ? 0 : (task.totalCount ?? 0))),
    checkpointAt: checkpoints.sort().at(-1) ?? null,
    dueAt: tasks.length === 1 ? (tasks[0]?.dueAt ?? null) : null,
    attempts: sum((task) => task.attempts),
    tuning: tasks.map((task) => task.tuning),
  };
}

/** Progress, rate and time left, on standard error. Without a terminal it prints a line every few seconds. */
class ProgressBar {
  readonly #bar = new cliProgress.SingleBar({
    format: ({ barsize = 24 }, { progress }, { text }) =>
      `[${"#".repeat(Math.round(progress * barsize)).padEnd(barsize, "-")}] ${text}`,
    barsize: 24,
    noTTYOutput: true,
    notTTYSchedule: 3000,
  });
  readonly #meter = new PaceMeter();
  #hasStarted = false;

  show({ state, tasks }: Watched): void {
    const whole = asOneTask({ state, tasks });
    const { readCount: read, totalCount: total } = whole;
    this.#meter.observe([whole], performance.now());
    const pace = this.#meter.paceOf(whole, performance.now());
    const done = tasks.filter((task) => task.state === "completed").length;
    const parts = [
      state,
      tasks.length > 1 && `${done}/${tasks.length} tasks`,
      `${digits(read)}${total > read ? `/${digits(total)}` : ""} ${total === 1 ? "record" : "records"}`,
      ...(pace ? paceInWords(pace) : []),
      tasks.length === 1 && !hasEnded({ state }) && !pace && tasks[0]?.reason,
    ];
    const shareOf = (task: TaskView) =>
      task.state === "completed" ? 1 : task.totalCount ? Math.min(1, task.readCount / task.totalCount) : 0;
    const share = tasks.reduce((sum, task) => sum + shareOf(task), 0) / tasks.length;
    const payload = { text: printable(parts.filter(Boolean).join(" | ")) };
    if (this.#hasStarted) this.#bar.update(share, payload);
    else this.#bar.start(1, share, payload);
    this.#hasStarted = true;
  }

  stop(): void {
    this.#bar.stop();
  }
}

/** Shows progress until the work has ended or `signal` aborts, and gives the last that it saw. */
export async function watch<Seen extends Watched>(look: () => Promise<Seen>, signal: AbortSignal): Promise<Seen> {
  const bar = new ProgressBar();
  try {
    for (;;) {
      const seen = await look();
      bar.show(seen);
      if (hasEnded(seen) || signal.aborted) return seen;
      await sleep(POLL_MILLISECONDS, signal).catch(ignore);
    }
  } finally {
    bar.stop();
  }
}
