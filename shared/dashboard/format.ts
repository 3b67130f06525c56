import { counted } from "../basics/text.js";
import { duration } from "../reporting/pace.js";
import { type Content, h } from "./dom.js";
import { STATES } from "./states.js";
import type { State, Task, Workflow } from "./wire.js";

export const digits = (count: number) => count.toLocaleString("en-US");

/** The end of an id, because ids made in the same minute begin alike. */
export const shortId = (id: string) => id.slice(-8);

export function titleOf({ id, name, title, partitionOf }: Task): string {
  return partitionOf ? `${title} partition ${shortId(id)}` : (name ?? title);
}

export const runTitle = ({ id, name }: Pick<Workflow, "id" | "name">, unnamed = "Workflow") =>
  `${name ?? unnamed} ${shortId(id)}`;

/** Such as "3 tasks: 2 completed, 1 failed". */
export function tasksInWords(countOf: (state: State) => number): string {
  const counts = STATES.map((state) => ({ state, count: countOf(state) })).filter(({ count }) => count > 0);
  const total = counts.reduce((sum, { count }) => sum + count, 0);
  return `${counted(total, "task")}: ${counts.map(({ state, count }) => `${digits(count)} ${state}`).join(", ")}`;
}

export const timeOfDay = (at: number) => new Date(at).toLocaleTimeString();

const LOCAL_TIME = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "long" });

export function moment(instant: string): Content {
  const date = new Date(instant);
  return Number.isNaN(+date) ? instant : h("time", { datetime: instant, title: instant }, LOCAL_TIME.format(date));
}

export function ago(instant: string): Content {
  const seconds = (Date.now() - Date.parse(instant)) / 1000;
  return h("time", { datetime: instant, title: instant }, seconds < 10 ? "just now" : `${duration(seconds)} ago`);
}

/** For a sync, whose copy has all that the source had at `asOf`. */
export const behind = (asOf: string): Content =>
  h("div", { title: asOf }, `${duration(Math.max(0, Date.now() - Date.parse(asOf)) / 1000)} behind`);
