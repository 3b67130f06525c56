/** A task's states, as users see them. */
export const TASK_STATES = [
  "waiting",
  "queued",
  "running",
  "paused",
  "completed",
  "failed",
  "skipped",
  "cancelled",
] as const;

export type TaskState = (typeof TASK_STATES)[number];

export const noTasks = () => Object.fromEntries(TASK_STATES.map((state) => [state, 0])) as Record<TaskState, number>;

/**
 * What the stored columns say of a task. `running` is never stored: it means that a session holds the task's lock.
 * `split` is a task that waits for its partitions, and shows as `queued`.
 */
export type Standing = Exclude<TaskState, "running"> | "split";

/** Ended without completing. Only an operator moves such a task. */
export const STOPPED: readonly Standing[] = ["failed", "skipped", "cancelled"];

/** What an operator has asked for, which a running task hears within seconds. */
export type StopRequest = "pause" | "cancel";

/**
 * What an operator may do to a task, by how it stands. Asking again for what already holds is allowed, so that a
 * script can safely repeat itself.
 */
export const TRANSITIONS = {
  pause: ["waiting", "queued", "split", "paused"],
  resume: ["paused"],
  cancel: ["waiting", "queued", "split", "paused", "failed", "skipped", "cancelled"],
  retry: ["failed", "cancelled"],
  remove: ["waiting", "queued", "split", "paused", "failed", "skipped", "cancelled", "completed"],
} as const satisfies Record<string, readonly Standing[]>;

export type Action = keyof typeof TRANSITIONS;

export function stateOf(standing: Standing, running: boolean): TaskState {
  if (running) return "running";
  return standing === "split" ? "queued" : standing;
}

export function allows(action: Action, state: TaskState): boolean {
  return TRANSITIONS[action].some((standing) => standing === (state === "running" ? "queued" : state));
}

/** The first of these that any of its tasks is in decides a workflow's state, so it fails only once nothing can run. */
const PRECEDENCE = ["running", "queued", "paused", "waiting", "failed", "cancelled", "skipped", "completed"] as const;

export function workflowState(states: readonly TaskState[]): TaskState {
  const state = PRECEDENCE.find((state) => states.includes(state)) ?? "completed";
  // With nothing else left, `waiting` is the moment before a release, and `skipped` means that a parent was removed.
  if (state === "waiting") return "queued";
  return state === "skipped" ? "failed" : state;
}
