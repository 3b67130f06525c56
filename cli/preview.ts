import { lenientJson } from "../shared/basics/json.js";
import { counted } from "../shared/basics/text.js";
import type { Preview } from "../shared/pipeline/preview.js";
import { describeChange, showRecord } from "../shared/reporting/changes.js";
import { digits, say, sayJson } from "./output.js";

export function sayPreview(given: Preview, json: boolean | undefined): void {
  const preview: Preview = JSON.parse(lenientJson(given));
  if (json) sayJson(preview);
  else sayInWords(preview);
}

function sayInWords({ changes, rejected, readCount, totalCount, reason }: Preview): void {
  for (const change of changes) {
    say(showRecord(change.before));
    say(`  ${describeChange(change)}`);
  }
  for (const { record, error } of rejected) {
    say(showRecord(record));
    say(`  rejected: ${error}`);
  }
  const walked = `${digits(readCount)}${totalCount === null ? "" : ` of ${digits(totalCount)}`}`;
  say(`Preview: ${counted(changes.length, "change")} and ${digits(rejected.length)} rejected, in ${walked} walked.`);
  say(`${reason ? `${reason} ` : ""}Nothing was changed.`);
}
