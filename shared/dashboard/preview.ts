import { inBytes } from "../basics/text.js";
import { describeChange, showRecord } from "../reporting/changes.js";
import type { Content } from "./dom.js";
import { h, type Markup } from "./dom.js";
import { digits } from "./format.js";
import { panel, table, warning } from "./parts.js";
import type { Preview } from "./wire.js";

/** What it would do, and to which tables. */
export function plan({ summary, tables, wouldFail, undoBytes }: Preview): Content {
  const rows = tables.map(({ table, action, rows, exact }) =>
    h(
      "tr",
      {},
      h("th", { scope: "row" }, table),
      h("td", {}, action),
      h("td", {}, `${exact ? "" : "about "}${digits(rows)}`),
    ),
  );
  return [
    h(
      "p",
      { class: "summary", role: "status" },
      summary,
      undoBytes !== null && ` It keeps an undo of about ${inBytes(undoBytes)}.`,
    ),
    wouldFail && warning(wouldFail),
    rows.length > 1 && table("plan", ["Table", "Action", "Rows"], rows),
  ];
}

export function previewPanel(preview: Preview): Markup {
  const { changes, rejected, reason } = preview;
  const row = (record: unknown, fate: string) =>
    h("tr", {}, h("td", {}, h("code", {}, showRecord(record))), h("td", {}, h("code", {}, fate)));
  const rows = [
    ...changes.map((change) => row(change.before, describeChange(change))),
    ...rejected.map(({ record, error }) => row(record, `rejected: ${error}`)),
  ];
  return panel(
    "Preview",
    null,
    plan(preview),
    h("p", { class: "summary" }, reason && `${reason} `, "Nothing was changed."),
    rows.length > 0 && table("changes", ["Record", "Would become"], rows),
  );
}
