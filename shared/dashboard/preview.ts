import { counted } from "../basics/text.js";
import { describeChange, showRecord } from "../reporting/changes.js";
import { h, type Markup } from "./dom.js";
import { digits } from "./format.js";
import { panel, table } from "./parts.js";
import type { Preview } from "./wire.js";

export function previewPanel({ changes, rejected, readCount, totalCount, reason }: Preview): Markup {
  const row = (record: unknown, fate: string) =>
    h("tr", {}, h("td", {}, h("code", {}, showRecord(record))), h("td", {}, h("code", {}, fate)));
  const rows = [
    ...changes.map((change) => row(change.before, describeChange(change))),
    ...rejected.map(({ record, error }) => row(record, `rejected: ${error}`)),
  ];
  const walked = `${digits(readCount)}${totalCount === null ? "" : ` of ${digits(totalCount)}`}`;
  return panel(
    "Preview",
    null,
    h(
      "p",
      { class: "summary", role: "status" },
      `${counted(changes.length, "change")} and ${digits(rejected.length)} rejected, in ${walked} walked. `,
      reason && `${reason} `,
      "Nothing was changed.",
    ),
    rows.length > 0 && table("changes", ["Record", "Would become"], rows),
  );
}
