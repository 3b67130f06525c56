import { shorten } from "../basics/text.js";
import { taskAddress } from "./address.js";
import { type Content, h } from "./dom.js";
import { shortId } from "./format.js";
import { panel, table } from "./parts.js";
import { doneInWords, progress } from "./progress.js";
import { badge } from "./states.js";
import { details } from "./task-table.js";
import type { Task } from "./wire.js";

/** With spaces, so that a line breaks between its values and not inside a number. */
export function rangeOf({ partition }: Task): Content {
  const spaced = JSON.stringify(partition ?? null, null, 1).replace(/(,?)\n */g, (_, comma) => comma && ", ");
  return h("code", {}, shorten(spaced, 120));
}

export function partitionsPanel({ partitionStates }: Task, partitions: Task[], pager: Content): Content {
  const rows = partitions.map((task) =>
    h(
      "tr",
      { key: task.id },
      h("th", { scope: "row" }, h("a", { class: "id", href: taskAddress(task.id) }, shortId(task.id))),
      h("td", { class: "state" }, badge(task.state)),
      h("td", {}, rangeOf(task)),
      h("td", {}, progress(task)),
      details(task),
    ),
  );
  return panel(
    "Partitions",
    partitionStates && h("span", { class: "hint" }, doneInWords(partitionStates)),
    table("partitions", ["Partition", "State", "Range", "Progress", "Details"], rows),
    pager,
  );
}
