import { inBytes } from "../basics/text.js";
import { describeChange, showRecord } from "../reporting/changes.js";
import { messageOf, send } from "./api.js";
import type { Content } from "./dom.js";
import { h, type Markup } from "./dom.js";
import { digits } from "./format.js";
import { panel, table, warning } from "./parts.js";
import type { Shell } from "./screen.js";
import type { Preview } from "./wire.js";

/** Undefined if there is none, and the operator has then been told why. */
export function fetchPlan(path: string, body: object, shell: Shell): Promise<Preview | undefined> {
  return send("POST", path, body).then(
    (response) => response.json(),
    (error) => shell.announce(messageOf(error)),
  );
}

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

export function previewPanel(preview: Preview, title = "Preview"): Markup {
  const { changes, rejected, reason } = preview;
  const row = (record: unknown, fate: string) =>
    h("tr", {}, h("td", {}, h("code", {}, showRecord(record))), h("td", {}, h("code", {}, fate)));
  const rows = [
    ...changes.map((change) => row(change.before, describeChange(change))),
    ...rejected.map(({ record, error }) => row(record, `rejected: ${error}`)),
  ];
  return panel(
    title,
    null,
    plan(preview),
    h("p", { class: "summary" }, reason && `${reason} `, "Nothing was changed."),
    rows.length > 0 && table("changes", ["Record", "Would become"], rows),
  );
}
