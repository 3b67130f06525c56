import { shorten } from "../basics/text.js";
import { taskAddress, workflowAddress } from "./address.js";
import { h, type Markup } from "./dom.js";
import { ago, shortId, titleOf } from "./format.js";
import { table } from "./parts.js";
import { progress } from "./progress.js";
import { reasonWithLinks } from "./reason.js";
import { badge } from "./states.js";
import type { Task } from "./wire.js";

export const ROWS_A_PAGE = 50;

/** The cell that says why a task is not running, or where it is. */
export function details({ state, reason, lastError, owner }: Task): Markup {
  return h(
    "td",
    { class: "why" },
    reason && h("div", {}, reasonWithLinks(reason)),
    lastError && state !== "running" && h("div", { class: "error" }, shorten(lastError.message, 160)),
    owner && h("div", {}, `On ${owner}`),
  );
}

function row(task: Task, linkToWorkflow: boolean): Markup {
  const { id, state, workflowId } = task;
  return h(
    "tr",
    { key: id },
    h(
      "th",
      { scope: "row" },
      h("a", { class: "name", href: taskAddress(id) }, titleOf(task)),
      h(
        "div",
        { class: "asides" },
        task.name !== null && task.title !== task.recordType && h("span", {}, task.title),
        !titleOf(task).startsWith(task.recordType) && h("span", {}, task.recordType),
        h("span", { class: "id" }, shortId(id)),
        task.partitionOf && h("a", { href: taskAddress(task.partitionOf) }, "part of a task"),
        linkToWorkflow && workflowId && h("a", { href: workflowAddress(workflowId) }, "workflow"),
      ),
    ),
    h("td", { class: "state" }, badge(state)),
    h("td", {}, progress(task)),
    details(task),
    h("td", { class: "age" }, ago(task.createdAt)),
  );
}

export function taskTable(tasks: readonly Task[], { linkToWorkflow }: { linkToWorkflow: boolean }): Markup {
  const rows = tasks.map((task) => row(task, linkToWorkflow));
  return table("tasks", ["Task", "State", "Progress", "Details", "Created"], rows);
}
