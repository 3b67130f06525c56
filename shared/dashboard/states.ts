import { h, type Markup } from "./dom.js";
import type { State } from "./wire.js";

const RING = "M8 1.75a6.25 6.25 0 1 0 0 12.5a6.25 6.25 0 0 0 0-12.5z";

/** Each state has a shape and a word as well as a colour. In the order of a task's life. */
const SHAPES: Record<State, string> = {
  waiting: "M4 2h8v2l-8 8v2h8v-2L4 4z",
  queued: `${RING}M8 4.75V8l2.25 1.5`,
  running: "M4.5 2.75v10.5L13 8z",
  paused: "M5.5 3v10M10.5 3v10",
  completed: "M2.75 8.5l3.5 3.5l7-7.5",
  failed: "M3.5 3.5l9 9M12.5 3.5l-9 9",
  skipped: "M3 3.5L7.5 8L3 12.5M8.5 3.5L13 8l-4.5 4.5",
  cancelled: `${RING}M3.75 3.75l8.5 8.5`,
};

export const STATES = Object.keys(SHAPES) as State[];
/** The states that only an operator can end, the most urgent first. */
export const STOPPED: readonly State[] = ["failed", "cancelled", "paused"];
export const isState = (text: unknown): text is State => STATES.includes(text as State);

export function icon(path: string): Markup {
  return h("svg", { class: "icon", viewBox: "0 0 16 16", "aria-hidden": "true" }, h("path", { d: path }));
}

export const stateIcon = (state: State) => icon(SHAPES[state]);
export const badge = (state: State, word: string = state) =>
  h("span", { class: `badge ${state}` }, stateIcon(state), word);

/** For a schedule or a key, in the look of the task state that is nearest. */
export const troubleBadge = (word: "failing" | "held") => badge(word === "failing" ? "failed" : "paused", word);
