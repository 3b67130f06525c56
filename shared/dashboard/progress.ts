import { counted } from "../basics/text.js";
import { PaceMeter, paceInWords } from "../reporting/pace.js";
import { type Content, h } from "./dom.js";
import { digits } from "./format.js";
import type { State, Task } from "./wire.js";

const meter = new PaceMeter();

export const observeProgress = (tasks: readonly Task[]) => meter.observe(tasks, performance.now());
export const paceOf = (task: Task) => meter.paceOf(task, performance.now());

export function doneInWords(counts: Record<State, number>): string {
  const all = Object.values(counts).reduce((sum, count) => sum + count, 0);
  const failed = counts.failed > 0 ? `, ${digits(counts.failed)} failed` : "";
  return `${digits(counts.completed)} of ${digits(all)} done${failed}`;
}

export function progress(task: Task): Content {
  const { state, readCount, rejectedCount, partitionStates, summary } = task;
  // A count is an estimate, and a retry from an earlier cursor reads records again.
  const total = state === "completed" ? readCount : task.totalCount && Math.max(task.totalCount, readCount);
  if (!total && !readCount && !partitionStates && !summary) return undefined;
  const pace = paceOf(task);
  const amount = total && total > readCount ? `${digits(readCount)} of ${digits(total)}` : counted(readCount, "record");
  return h(
    "div",
    { class: `progress ${state}` },
    total ? h("progress", { max: total, value: readCount, "aria-label": "Records read" }) : undefined,
    (state === "completed" ? !summary : readCount > 0 || Boolean(total)) && h("span", {}, amount),
    partitionStates && h("span", {}, `Partitions: ${doneInWords(partitionStates)}`),
    pace && h("span", { class: "pace" }, paceInWords(pace).join(" · ")),
    summary && h("span", { class: rejectedCount > 0 ? "counts set-aside" : "counts" }, summary),
  );
}
