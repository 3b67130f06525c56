import { createInterface } from "node:readline/promises";
import { lenientJson } from "../shared/basics/json.js";
import { shorten } from "../shared/basics/text.js";
import type { Preview } from "../shared/pipeline/preview.js";
import { describeChange, isRecord, showRecord } from "../shared/reporting/changes.js";
import { withFlags } from "./flags.js";
import { say, sayJson, sayTable } from "./output.js";

const MOST_COLUMNS = 6;
const LONGEST_CELL = 40;

type Print = (line: string) => void;

export function sayPreview(preview: Preview, json: boolean | undefined, notes: string[] = []): void {
  if (json) {
    sayJson(JSON.parse(lenientJson(preview)));
    return;
  }
  printPlan(preview, notes, say);
  say("Nothing was changed.");
}

export function printPlan(given: Preview, notes: string[], print: Print): void {
  const { summary, changes, rejected, wouldFail, reason }: Preview = JSON.parse(lenientJson(given));
  print(summary);
  const table = asTable(changes);
  if (table) sayTable(table, (line) => print(`  ${line}`));
  for (const change of table ? [] : changes) {
    print(showRecord(change.before));
    print(`  ${describeChange(change)}`);
  }
  for (const { record, error } of rejected) {
    print(showRecord(record));
    print(`  rejected: ${error}`);
  }
  const failure =
    wouldFail &&
    `It would fail: ${withFlags({ message: wouldFail, options: ["maxChanged", "maxRejected", "children"] })}`;
  for (const line of [reason, failure, ...notes]) if (line) print(line);
}

/** The first column and those that change, or else the first few. Undefined unless all are rows of one table. */
function asTable(changes: Preview["changes"]): string[][] | undefined {
  const rows = changes.flatMap(({ before, after }) =>
    isRecord(before) && (after === null || isRecord(after)) ? [{ before, after }] : [],
  );
  const names = Object.keys(rows[0]?.before ?? {});
  const isAlike = (record: object | null) => record === null || Object.keys(record).join() === names.join();
  if (
    names.length === 0 ||
    rows.length < changes.length ||
    !rows.every(({ before, after }) => isAlike(before) && isAlike(after))
  )
    return undefined;
  if (new Set(rows.map(({ after }) => after === null)).size > 1) return undefined;
  const cell = (value: unknown) => shorten(showRecord(value), LONGEST_CELL);
  const differs = ({ before, after }: (typeof rows)[number], name: string) =>
    after !== null && showRecord(before[name]) !== showRecord(after[name]);
  const changed = names.filter((name) => rows.some((row) => differs(row, name)));
  const shown = changed.length > 0 ? [...new Set([names[0] as string, ...changed])] : names.slice(0, MOST_COLUMNS);
  return [
    shown,
    ...rows.map((row) =>
      shown.map((name) => cell(row.before[name]) + (differs(row, name) ? ` -> ${cell(row.after?.[name])}` : "")),
    ),
  ];
}

export const willAsk = ({ yes }: { yes?: boolean | undefined }) => !yes && process.stdin.isTTY && process.stderr.isTTY;

/** At a terminal, throws unless the answer is yes. With none, it never asks. */
export async function askToGoOn(flags: { yes?: boolean | undefined }): Promise<void> {
  if (!willAsk(flags)) return;
  const terminal = createInterface({ input: process.stdin, output: process.stderr });
  const closed = new AbortController();
  terminal.once("close", () => closed.abort());
  const answer = await terminal.question("Go on? [y/N] ", { signal: closed.signal }).catch(() => "");
  terminal.close();
  if (!/^\s*y(es)?\s*$/i.test(answer)) throw new Error("Nothing was changed.");
}
