import { counted, shorten } from "../basics/text.js";
import { queryString, taskAddress } from "./address.js";
import { get } from "./api.js";
import { controlButton } from "./control-bar.js";
import { type Content, h } from "./dom.js";
import { digits, titleOf } from "./format.js";
import { rangeOf } from "./partitions.js";
import { panel } from "./parts.js";
import { reasonWithLinks } from "./reason.js";
import type { Shell } from "./screen.js";
import { STOPPED } from "./states.js";
import { taskControls } from "./task-controls.js";
import type { Paged, Task } from "./wire.js";

const MOST_PARTITIONS = "1000";
const MOST_BLOCKED_NAMED = 3;

/** Leaves out those that were paused or cancelled with the whole task, which its own controls start again. */
export async function stoppedPartitions({ id, state: ofWhole, partitionStates }: Task): Promise<Task[]> {
  const states = STOPPED.filter((state) => partitionStates?.[state] && (state === "failed" || state !== ofWhole));
  const pages = await Promise.all(
    states.map((state) => get<Paged<Task>>(`tasks${queryString({ partitionOf: id, state, limit: MOST_PARTITIONS })}`)),
  );
  // One that changed its state between two of the requests is in both answers.
  return [...new Map(pages.flatMap(({ items }) => items.map((task) => [task.id, task] as const))).values()];
}

function blockedInWords(names: string[]): Content {
  if (names.length === 0) return undefined;
  const named = names.slice(0, MOST_BLOCKED_NAMED).join(", ");
  const more = names.length > MOST_BLOCKED_NAMED ? ` and ${digits(names.length - MOST_BLOCKED_NAMED)} more` : "";
  return h("div", { class: "hint" }, `Blocks ${counted(names.length, "task")}: ${named}${more}.`);
}

interface Options {
  most?: number;
  /** The names of the tasks that cannot run until this one has. */
  blocks?(task: Task): string[];
}

/** Tasks that only an operator can move, each with the control that moves it. */
export function attention(stopped: Task[], shell: Shell, { most, blocks }: Options = {}): Content {
  if (stopped.length === 0) return undefined;
  const item = (task: Task) =>
    h(
      "li",
      { key: task.id },
      h(
        "div",
        {},
        h("a", { class: "name", href: taskAddress(task.id) }, titleOf(task)),
        h("span", { class: "hint" }, " ", task.partitionOf && [rangeOf(task), " "], reasonWithLinks(task.reason ?? "")),
        task.state !== "paused" && task.lastError && h("div", { class: "error" }, shorten(task.lastError.message, 400)),
        blocks && blockedInWords(blocks(task)),
      ),
      controlButton(task.state === "paused" ? "resume" : "retry", taskControls(task, shell), shell),
    );
  const items = stopped.slice(0, most).map(item);
  const more = stopped.length - items.length;
  const rest = more > 0 && h("li", { class: "hint" }, `And ${digits(more)} more, in the graph below.`);
  return panel("Needs attention", undefined, h("ul", { class: "obstacles" }, items, rest));
}
