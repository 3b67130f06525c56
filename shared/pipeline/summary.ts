import { groupBy } from "../basics/collections.js";
import { counted } from "../basics/text.js";
import type { CountedChange, Forecast } from "../processor/steps.js";

const digits = (count: number) => count.toLocaleString("en-US");
const amountOf = ({ rows, exact }: CountedChange) => `${exact ? "" : "about "}${digits(rows)}`;
const inWords = (parts: string[]) => new Intl.ListFormat("en-GB").format(parts);

/** Neither none nor all may be rounded to, since those are the answers that matter most. */
function shareOf(part: number, whole: number): string {
  const percent = (100 * part) / whole;
  if (percent > 0 && percent < 0.1) return "under 0.1%";
  return percent > 99.9 && percent < 100 ? "over 99.9%" : `${Number(Math.min(percent, 100).toFixed(1))}%`;
}

function ownChange(own: CountedChange, walked: Forecast["walked"]): string {
  const place = own.action === "insert" ? "into" : "of";
  if (!walked) return `${own.action} ${amountOf(own)} ${own.rows === 1 ? "row" : "rows"} ${place} ${own.table}`;
  const share = walked.rows > 0 ? ` (${shareOf(own.rows, walked.rows)})` : "";
  const rows = `${amountOf(own)} of ${counted(walked.rows, "row")} of ${walked.table}${share}`;
  return own.action === "insert" ? `copy ${rows} into ${own.table}` : `${own.action} ${rows}`;
}

function changesInWords([own, ...others]: [CountedChange, ...CountedChange[]], walked: Forecast["walked"]): string {
  const byAction = groupBy(others, ({ action }) => action);
  const listed = (action: CountedChange["action"]) =>
    (byAction.get(action) ?? []).map(
      (each) =>
        `${amountOf(each)} ${{ insert: "into", archive: "in", update: "of", delete: "of" }[action]} ${each.table}`,
    );
  const deletions = [own, ...others].filter(({ action }) => action === "delete").length;
  const further = [...byAction.keys()]
    .filter((action) => action !== own.action)
    // "Them" must follow the rows that it stands for.
    .sort((a, b) => Number(b === "archive") - Number(a === "archive"))
    .map((action) =>
      action === "archive" && listed(action).length === deletions
        ? `archive ${["them", "both"][deletions - 1] ?? "them all"}`
        : `${action} ${inWords(listed(action))}`,
    );
  return `Would ${[inWords([ownChange(own, walked), ...listed(own.action)]), ...further].join(", and ")}.`;
}

export function summaryOf(
  forecast: Forecast | undefined,
  { totalCount, wouldFail, badRecords }: { totalCount: number | null; wouldFail: string | null; badRecords: number },
): string {
  const [own, ...others] = forecast?.tables ?? [];
  const work = totalCount === null ? "Would walk its records." : `Would walk ${counted(totalCount, "record")}.`;
  return [
    own ? changesInWords([own, ...others], forecast?.walked) : forecast ? "Would change nothing." : work,
    wouldFail
      ? "It would fail."
      : badRecords > 0 && `It would set aside at least ${counted(badRecords, "bad record")}.`,
    ...(forecast?.notes ?? []),
  ]
    .filter(Boolean)
    .join(" ");
}
