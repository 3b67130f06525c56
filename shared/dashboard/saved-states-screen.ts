import { shorten } from "../basics/text.js";
import { STATE_VIEWS, type StateFilter, savedStatesAddress, taskAddress } from "./address.js";
import { send } from "./api.js";
import { ask } from "./dialog.js";
import { type Content, h, type Markup } from "./dom.js";
import { finder } from "./finder.js";
import { ago, behind, moment, shortId } from "./format.js";
import { Pages } from "./pages.js";
import { actionButton, emptyState, jsonBlock, panel, table } from "./parts.js";
import type { Screen, Shell } from "./screen.js";
import { controlUnderWay, trackControl } from "./sending.js";
import { troubleBadge } from "./states.js";
import { ROWS_A_PAGE } from "./task-table.js";
import type { Paged, SavedState } from "./wire.js";

const LONGEST_UNFOLDED = 120;

const titleOf = ({ recordType, key }: SavedState) => (key ? `${recordType} for '${key}'` : recordType);
const pathOf = ({ recordType, key }: SavedState) => `states/${JSON.stringify([recordType, key])}`;

const HOUR_MILLISECONDS = 3_600_000;
const AGES = { "an hour old": HOUR_MILLISECONDS, "a day old": 24 * HOUR_MILLISECONDS };

function offerReset(state: SavedState, shell: Shell): Promise<void> {
  const { recordType, key } = state;
  return ask({
    title: `Reset the state of ${titleOf(state)}?`,
    body: h("p", {}, "Its next run starts with no state, so a sync reads everything again. This cannot be undone."),
    confirm: "Reset state",
    destructive: true,
    async act() {
      await trackControl(pathOf(state), "remove", shell, send("PUT", "states", { recordType, key }));
      shell.announce(`Reset the state of ${titleOf(state)}.`);
    },
  });
}

function valueCell({ value }: SavedState): Content {
  const text = JSON.stringify(value);
  if (text.length <= LONGEST_UNFOLDED) return h("code", {}, text);
  return h("details", {}, h("summary", {}, h("code", {}, shorten(text, LONGEST_UNFOLDED))), jsonBlock("Value", value));
}

function trouble({ state, taskId, reason }: SavedState): Content {
  return (
    state && [
      h("a", { href: taskAddress(String(taskId)) }, troubleBadge(state)),
      h("div", { class: state === "failing" && "error" }, shorten(reason ?? "", 160)),
    ]
  );
}

function row(state: SavedState, shell: Shell): Markup {
  const { recordType, key, savedAt, savedBy, asOf } = state;
  const isSending = controlUnderWay(pathOf(state)) !== undefined;
  const saver = savedBy
    ? ["task ", h("a", { class: "id", href: taskAddress(savedBy) }, shortId(savedBy))]
    : "an operator";
  return h(
    "tr",
    { key: pathOf(state) },
    h(
      "th",
      { scope: "row" },
      h("a", { class: "name", href: savedStatesAddress({ recordType }) }, recordType),
      key && h("div", { class: "asides" }, "key ", h("code", {}, key)),
    ),
    h("td", { class: "why" }, trouble(state), asOf && behind(asOf)),
    h("td", {}, savedAt && valueCell(state)),
    h("td", { class: "why" }, savedAt ? [moment(savedAt), h("div", {}, ago(savedAt), ", by ", saver)] : "Never saved"),
    h(
      "td",
      {},
      h(
        "div",
        { class: "controls", role: "group", "aria-label": titleOf(state) },
        actionButton(
          isSending ? "Resetting…" : "Reset",
          !isSending && savedAt !== null && (() => offerReset(state, shell)),
        ),
      ),
    ),
  );
}

function tools({ recordType, search, only }: StateFilter): Content {
  const views = [undefined, ...STATE_VIEWS].map((view) =>
    h(
      "a",
      { href: savedStatesAddress({ recordType, search, only: view }), "aria-current": view === only && "true" },
      view ?? "all",
    ),
  );
  return [
    recordType && h("a", { href: savedStatesAddress({ only }) }, "Show all"),
    finder({
      label: "Part of a type or key",
      text: search,
      find: (text) => location.assign(savedStatesAddress({ recordType, only, search: text })),
      cleared: savedStatesAddress({ recordType, only }),
    }),
    h("nav", { class: "filters", "aria-label": "Keys by state" }, views),
  ];
}

export function savedStatesScreen(filter: StateFilter, shell: Shell): Screen<Paged<SavedState>> {
  const { recordType, search, only } = filter;
  const narrowed =
    only === "an hour old" || only === "a day old"
      ? { savedBefore: new Date(Date.now() - AGES[only]).toISOString() }
      : { state: only };
  const pages = new Pages<SavedState>("states", { recordType, search, ...narrowed, limit: String(ROWS_A_PAGE) }, shell);
  const nothing =
    search || only
      ? emptyState("No key matches", h("a", { href: savedStatesAddress() }, "Show all keys"))
      : emptyState("No saved state here", "What an exclusive processor saves for its next run appears here.");
  return {
    key: "saved states",
    load: () => pages.load(),
    title: () => "Saved state",
    view(page) {
      const rows = page?.items.map((state) => row(state, shell)) ?? [];
      return panel(
        recordType || "All record types",
        tools(filter),
        page && [
          rows.length > 0
            ? table("saved-states", ["Record type", "Status", "Value", "Saved", "Controls"], rows)
            : nothing,
          pages.pager(page.next),
        ],
      );
    },
  };
}
