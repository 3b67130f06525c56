import { queryString, type RunFilter, runsAddress, workflowAddress } from "./address.js";
import { get } from "./api.js";
import { type Content, h, type Markup } from "./dom.js";
import { moment, shortId, tasksInWords } from "./format.js";
import { namedWorkflows } from "./named-workflows.js";
import { emptyState, pager, panel, table } from "./parts.js";
import type { Screen, Shell } from "./screen.js";
import { badge, STATES } from "./states.js";
import { ROWS_A_PAGE } from "./task-table.js";
import type { Paged, WorkflowRun } from "./wire.js";

function stateChoices({ name, state: chosen }: RunFilter): Content {
  const links = [undefined, ...STATES].map((state) =>
    h("a", { href: runsAddress({ name, state }), "aria-current": state === chosen && "true" }, state ?? "all"),
  );
  return h("nav", { class: "filters", "aria-label": "Runs by state" }, links);
}

function row({ id, name, state, createdAt, taskStates }: WorkflowRun): Markup {
  return h(
    "tr",
    { key: id },
    h(
      "th",
      { scope: "row" },
      h("a", { class: "name", href: workflowAddress(id) }, name ?? "Unnamed workflow"),
      h("div", { class: "asides" }, h("span", { class: "id" }, shortId(id))),
    ),
    h("td", { class: "state" }, badge(state)),
    h(
      "td",
      { class: "why" },
      tasksInWords((each) => taskStates[each]),
    ),
    h("td", { class: "why" }, moment(createdAt)),
  );
}

function nothingHere({ name, state, after }: RunFilter, next: string | null): Content {
  // The server looks only so far for a rare state before it answers.
  if (next) return emptyState("None among these runs", "Choose Older to look further back.");
  if (after) return emptyState("No older runs", "The rest do not match, or were removed.");
  if (!name && !state) return emptyState("No runs yet", "Each workflow that is enqueued appears here.");
  const title = ["No", state, "runs", name && `of ${name}`].filter(Boolean).join(" ");
  return emptyState(title, h("a", { href: runsAddress() }, "Show all runs"));
}

function results(filter: RunFilter, { items, next }: Paged<WorkflowRun>): Content {
  return [
    items.length > 0
      ? table("runs", ["Workflow", "State", "Tasks", "Created"], items.map(row))
      : nothingHere(filter, next),
    (filter.after || next) &&
      pager(
        filter.after && h("a", { href: runsAddress({ ...filter, after: undefined }) }, "Newest"),
        next && h("a", { href: runsAddress({ ...filter, after: next }) }, "Older"),
      ),
  ];
}

/** The named workflows, and one page of runs, newest first. */
export function runsScreen(filter: RunFilter, shell: Shell): Screen<Paged<WorkflowRun>> {
  return {
    key: "runs",
    load: () => get(`workflows${queryString({ ...filter, limit: String(ROWS_A_PAGE) })}`),
    title: () => "Workflows",
    view: (page, { workflows }) => [
      namedWorkflows(workflows, shell),
      panel(filter.name ? `Runs of ${filter.name}` : "Runs", stateChoices(filter), page && results(filter, page)),
    ],
  };
}
