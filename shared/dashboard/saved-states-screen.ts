import { shorten } from "../basics/text.js";
import { savedStatesAddress, taskAddress } from "./address.js";
import { send } from "./api.js";
import { ask } from "./dialog.js";
import { type Content, h, type Markup } from "./dom.js";
import { moment, shortId } from "./format.js";
import { Pages } from "./pages.js";
import { actionButton, emptyState, jsonBlock, panel, table } from "./parts.js";
import type { Screen, Shell } from "./screen.js";
import { controlUnderWay, trackControl } from "./sending.js";
import { ROWS_A_PAGE } from "./task-table.js";
import type { Paged, SavedState } from "./wire.js";

const LONGEST_UNFOLDED = 120;

const titleOf = ({ recordType, key }: SavedState) => (key ? `${recordType} for '${key}'` : recordType);
const pathOf = ({ recordType, key }: SavedState) => `states/${JSON.stringify([recordType, key])}`;

/** The server's order means nothing to a reader. */
const { compare } = new Intl.Collator(undefined, { numeric: true });
const byName = (a: SavedState, b: SavedState) => compare(a.recordType, b.recordType) || compare(a.key, b.key);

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

function row(state: SavedState, shell: Shell): Markup {
  const { recordType, key, savedAt, savedBy } = state;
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
      h("a", { class: "name", href: savedStatesAddress(recordType) }, recordType),
      key && h("div", { class: "asides" }, "key ", h("code", {}, key)),
    ),
    h("td", {}, valueCell(state)),
    h("td", { class: "why" }, moment(savedAt), h("div", {}, "by ", saver)),
    h(
      "td",
      {},
      h(
        "div",
        { class: "controls", role: "group", "aria-label": titleOf(state) },
        actionButton(isSending ? "Resetting…" : "Reset", !isSending && (() => offerReset(state, shell))),
      ),
    ),
  );
}

export function savedStatesScreen(recordType: string | undefined, shell: Shell): Screen<Paged<SavedState>> {
  const pages = new Pages<SavedState>("states", { recordType: recordType ?? "", limit: String(ROWS_A_PAGE) }, shell);
  return {
    key: "saved states",
    load: () => pages.load(),
    title: () => "Saved state",
    view(page) {
      if (!page) return undefined;
      const rows = page.items.toSorted(byName).map((state) => row(state, shell));
      return panel(
        recordType || "All record types",
        recordType && h("a", { href: savedStatesAddress() }, "Show all"),
        rows.length > 0
          ? table("saved-states", ["Record type", "Value", "Saved", "Controls"], rows)
          : emptyState("No saved state here", "What an exclusive processor saves for its next run appears here."),
        pages.pager(page.next),
      );
    },
  };
}
