import { counted } from "../basics/text.js";
import { taskAddress } from "./address.js";
import { type Content, h } from "./dom.js";
import { titleOf } from "./format.js";
import { labelsFor } from "./labels.js";
import { BOX, type Layout } from "./layout.js";
import type { Box } from "./stages.js";
import { STOPPED, stateIcon } from "./states.js";
import type { Task } from "./wire.js";

const pixels = (sizes: Record<string, number>) =>
  Object.fromEntries(Object.entries(sizes).map(([name, size]) => [name, `${size}px`]));

const labelOf = ({ tasks }: Box) => (tasks.length > 1 ? counted(tasks.length, "task") : titleOf(tasks[0]));

function percentOf({ state, readCount, totalCount }: Task): string {
  return state !== "completed" && totalCount ? ` · ${Math.min(100, Math.floor((readCount / totalCount) * 100))}%` : "";
}

/** A completed task has a reason only if it never ran, and an alert that never ran must not look as if it had. */
const standingOf = (task: Task) =>
  task.state === "completed" && task.reason ? "not needed" : task.state + percentOf(task);

/** Preact calls this once for each box that becomes the focal one, so a refresh does not undo the operator's scrolling. */
function scrollToBox(box: HTMLElement | null): void {
  const frame = box?.closest(".graph");
  if (box && frame) frame.scrollLeft = box.offsetLeft - (frame.clientWidth - box.offsetWidth) / 2;
}

/** A task is a link to its page. A group is a button, and `choose` lists its tasks. */
export function graph(
  { width, height, boxes, lines }: Layout,
  chosen: string | undefined,
  choose: (box: Box) => void,
): Content {
  const [focal] = [...STOPPED, "running"].flatMap((state) => boxes.filter(({ box }) => box.state === state));
  const short = labelsFor(boxes.map(({ box }) => labelOf(box)));
  const drawn = boxes.map(({ box, left, top }) => {
    const { key, state, tasks, parents } = box;
    const isGroup = tasks.length > 1;
    // The lines say this to those who can see them.
    const after = parents.size > 0 ? `, after ${[...parents].map(labelOf).join(" and ")}` : "";
    const common = {
      key,
      ref: box === focal?.box && scrollToBox,
      class: `box ${state}`,
      style: pixels({ left, top, ...BOX }),
      title: labelOf(box) + after,
    };
    const content = [
      h("strong", {}, short.get(labelOf(box))),
      h("span", {}, stateIcon(state), isGroup ? state : standingOf(tasks[0])),
    ];
    return isGroup
      ? h(
          "button",
          { ...common, type: "button", "aria-pressed": String(key === chosen), onclick: () => choose(box) },
          content,
        )
      : h("a", { ...common, href: taskAddress(tasks[0].id) }, content);
  });
  const edges = h("svg", { class: "lines", width, height, "aria-hidden": "true" }, h("path", { d: lines.join("") }));
  return h("div", { class: "graph" }, h("div", { style: pixels({ width, height }) }, edges, drawn));
}
