import { counted as withNoun } from "../basics/text.js";
import type { Counted } from "../store/counted.js";
import type { Counts } from "../store/task.js";

const DONE = { update: "updated", delete: "deleted", insert: "inserted", archive: "archived" };

const digits = (count: number) => count.toLocaleString("en-US");
const inWords = (counts: [string, number][]) => counts.map(([word, count]) => `${digits(count)} ${word}`).join(", ");

export const totalsInWords = (totals: Readonly<Record<string, number>>) =>
  inWords(Object.entries(totals).filter(([, count]) => count > 0));

function ownCounts(counts: Counts, { words = {}, totals, findings = 0 }: Counted): string[] {
  const { completedCount, droppedCount, rejectedCount } = counts;
  if (totals) return [totalsInWords(totals)];
  // A task has no words before its first checkpoint.
  const own: [string, number][] =
    words.completed || completedCount > 0 ? [[words.completed ?? "done", completedCount]] : [];
  const others: [string, number][] = [
    [words.dropped ?? "dropped", droppedCount],
    ["rejected", rejectedCount - findings],
  ];
  return [
    inWords([...own, ...others.filter(([, count]) => count > 0)]),
    findings > 0 ? withNoun(findings, "conflict") : "",
  ];
}

/** What a task has done, in one sentence of the work's own words. Null while there is nothing to tell. */
export function summaryOf(counts: Counts, counted: Counted, hasCompleted: boolean): string | null {
  const { words, totals, unlisted = 0, findings = 0, alsoChanged = [] } = counted;
  const { readCount, completedCount, rejectedCount } = counts;
  const all = totals ? Object.values(totals) : [readCount, completedCount, rejectedCount];
  if (all.every((count) => count === 0)) return (hasCompleted && words?.nothing) || null;
  const others = alsoChanged
    .filter(({ rows }) => rows > 0)
    .map(({ table, action, rows }) => `${table}: ${digits(rows)} ${DONE[action]}`);
  const cut = unlisted > 0 ? ` Only the first ${digits(findings)} are listed.` : "";
  return `${[ownCounts(counts, counted).filter(Boolean).join(", "), ...others].join("; ")}.${cut}`;
}
