/* The browser runs this file too, so it imports nothing from Node. */

/** A rate follows this much of the recent past. */
export const PACE_WINDOW_MILLISECONDS = 30_000;

/** A task that is due later than this after its checkpoint was held back, and did not merely yield. */
const HELD_MILLISECONDS = 500;

/** The part of a task's view that its pace is worked out from. */
export interface TaskSample {
  id: string;
  state: string;
  readCount: number;
  totalCount: number | null;
  checkpointAt: string | null;
  dueAt?: string | null;
  attempts?: number;
  tuning?: object;
}

export interface Pace {
  perSecond: number;
  /** Null when the source has no count. */
  secondsLeft: number | null;
}

interface SeenCheckpoint {
  read: number;
  /** By the database's clock, so the rate does not depend on when the watcher happened to ask. */
  at: number;
  /** By the watcher's clock. */
  seenAt: number;
}

/** A time in which a task was watched, and nothing stopped it or changed its speed. */
interface SteadySpell {
  latest: TaskSample;
  lookedAt: number;
  checkpoints: SeenCheckpoint[];
}

function continues({ latest, lookedAt }: SteadySpell, task: TaskSample, now: number): boolean {
  const wasWatched = now - lookedAt <= 2 * PACE_WINDOW_MILLISECONDS;
  const startedOver = task.readCount < latest.readCount;
  const wasTuned = JSON.stringify(task.tuning) !== JSON.stringify(latest.tuning);
  const isHeld =
    task.state === "queued" && Date.parse(`${task.dueAt}`) - Date.parse(`${task.checkpointAt}`) > HELD_MILLISECONDS;
  return wasWatched && !isHeld && !startedOver && !wasTuned && task.attempts === latest.attempts;
}

/** The checkpoint that a task had when its stretch began is left out, because a pause may lie after it. */
function checkpointsOf(stretch: SteadySpell | undefined, task: TaskSample, now: number): SeenCheckpoint[] {
  if (!stretch || !task.checkpointAt || !continues(stretch, task, now)) return [];
  if (task.checkpointAt === stretch.latest.checkpointAt) return stretch.checkpoints;
  const at = Date.parse(task.checkpointAt);
  const all = [...stretch.checkpoints, { read: task.readCount, at, seenAt: now }];
  return all.filter((checkpoint, index) => index >= all.length - 2 || at - checkpoint.at <= PACE_WINDOW_MILLISECONDS);
}

/** Works out rate and time left from the checkpoints that were made while it watched. */
export class PaceMeter {
  #stretches = new Map<string, SteadySpell>();

  /** Forgets every other task. A queued one is kept, because a long task is queued between its slices. */
  observe(tasks: readonly TaskSample[], now: number): void {
    const earlier = this.#stretches;
    this.#stretches = new Map();
    for (const task of tasks) {
      if (task.state !== "running" && task.state !== "queued") continue;
      const checkpoints = checkpointsOf(earlier.get(task.id), task, now);
      this.#stretches.set(task.id, { latest: task, lookedAt: now, checkpoints });
    }
  }

  paceOf({ id, state, readCount, totalCount }: TaskSample, now: number): Pace | undefined {
    const checkpoints = this.#stretches.get(id)?.checkpoints ?? [];
    const [first, last] = [checkpoints[0], checkpoints.at(-1)];
    if (state !== "running" || !first || !last || last.read <= first.read || last.at <= first.at) return;
    const span = last.at - first.at;
    // A task that has stalled must not go on showing the rate that it once had.
    if (now - last.seenAt > Math.max(PACE_WINDOW_MILLISECONDS, 2 * span)) return;
    const perSecond = ((last.read - first.read) / span) * 1000;
    const left = (totalCount ?? 0) - readCount;
    return { perSecond, secondsLeft: left > 0 ? left / perSecond : null };
  }
}

const rounded = (value: number) => Math.round(value).toLocaleString("en-US");

export function duration(seconds: number): string {
  if (seconds < 90) return `${Math.ceil(seconds)} s`;
  if (seconds < 5400) return `${Math.round(seconds / 60)} min`;
  return seconds < 172_800 ? `${(seconds / 3600).toFixed(1)} h` : `${rounded(seconds / 86_400)} days`;
}

export const rateInWords = (perSecond: number) =>
  `${perSecond < 10 ? Number(perSecond.toPrecision(2)) : rounded(perSecond)}/s`;

/** The rate, and then the time left if it is known. */
export function paceInWords({ perSecond, secondsLeft }: Pace): string[] {
  return [rateInWords(perSecond), ...(secondsLeft === null ? [] : [`${duration(secondsLeft)} left`])];
}
