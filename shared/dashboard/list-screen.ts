import { ENQUEUE_ADDRESS, type ListFilter, listAddress, queryString, taskAddress, workflowAddress } from "./address.js";
import { get } from "./api.js";
import { bulkControls } from "./bulk-controls.js";
import { type Content, h } from "./dom.js";
import { finder } from "./finder.js";
import { digits } from "./format.js";
import { emptyState, pager } from "./parts.js";
import { observeProgress } from "./progress.js";
import type { Screen, Shell } from "./screen.js";
import { STATES, stateIcon } from "./states.js";
import { ROWS_A_PAGE, taskTable } from "./task-table.js";
import type { Health, Overview, Paged, State, Task } from "./wire.js";

const ID = /^[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}$/i;

function stateTiles({ state: chosen, recordType, search }: ListFilter, counts: Health["tasks"]): Content {
  const tile = (state: State | undefined, count: number | undefined) =>
    h(
      "a",
      {
        class: `tile ${count && state ? state : ""}`,
        href: listAddress({ state, recordType, search }),
        "aria-current": state === chosen && "true",
      },
      h("span", {}, state && stateIcon(state), state ?? "all"),
      h("strong", {}, count === undefined ? "–" : digits(count)),
    );
  const total = counts ? STATES.reduce((sum, state) => sum + counts[state], 0) : undefined;
  const tiles = STATES.map((state) => tile(state, counts?.[state]));
  return h("nav", { class: "tiles", "aria-label": "Tasks by state" }, tile(undefined, total), tiles);
}

async function addressOfId(id: string): Promise<string> {
  const exists = (path: string) => get(path).then(Boolean, () => false);
  const isWorkflow = !(await exists(`tasks/${id}`)) && (await exists(`workflows/${id}`));
  return isWorkflow ? workflowAddress(id) : taskAddress(id);
}

function taskFinder({ state, recordType, search }: ListFilter, { processors, health }: Overview): Content {
  return finder({
    label: "Title, type, name or id",
    text: search ?? recordType,
    async find(text) {
      location.hash = ID.test(text) ? await addressOfId(text) : listAddress({ state, search: text });
    },
    cleared: listAddress({ state }),
    suggestions: [...processors.map((processor) => processor.recordType), ...health.unknownRecordTypes],
  });
}

function nothingHere({ state, recordType, search, after }: ListFilter): Content {
  if (after) return emptyState("No older tasks", "The rest have moved on, or were removed.");
  if (!state && !recordType && !search) {
    return emptyState("No tasks yet", h("a", { href: ENQUEUE_ADDRESS }, "Enqueue one"), ", and it appears here.");
  }
  const words = ["No", state, "tasks", recordType && `of the type ${recordType}`, search && `match '${search}'`];
  const title = words.filter(Boolean).join(" ");
  return emptyState(title, h("a", { href: listAddress() }, "Show all tasks"));
}

function results(filter: ListFilter, { items, next }: Paged<Task>): Content {
  return [
    items.length > 0 ? taskTable(items, { linkToWorkflow: true }) : !next && nothingHere(filter),
    (filter.after || next) &&
      pager(
        filter.after && h("a", { href: listAddress({ ...filter, after: undefined }) }, "Newest"),
        next && h("a", { href: listAddress({ ...filter, after: next }) }, "Older"),
      ),
  ];
}

/** One page of tasks, newest first. The server filters and pages, so the size of the queue does not matter here. */
export function listScreen(filter: ListFilter, shell: Shell): Screen<Paged<Task>> {
  return {
    key: "list",
    async load() {
      const page = await get<Paged<Task>>(`tasks${queryString({ ...filter, limit: String(ROWS_A_PAGE) })}`);
      observeProgress(page.items);
      return page;
    },
    title: () => "Tasks",
    view: (page, overview) => [
      stateTiles(filter, overview.health.tasks),
      h(
        "section",
        { class: "panel" },
        h("header", {}, taskFinder(filter, overview), bulkControls(filter, shell)),
        page && results(filter, page),
      ),
    ],
  };
}
