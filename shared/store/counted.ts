import type { CountWords } from "../processor/lifecycle.js";
import type { StepTaken, TableChange } from "../processor/steps.js";
import { summed } from "../processor/table-changes.js";

/** The `Counted` column: what makes a sentence of a task's counts, for a host that need not have its processor. */
export interface Counted extends Pick<StepTaken, "totals" | "unlisted"> {
  words?: CountWords | undefined;
  alsoChanged?: TableChange[] | undefined;
  /** Of the rejected records, those that its steps listed as findings. */
  findings?: number | undefined;
}

export function countedOfWhole(partitions: readonly { counted: Counted }[]): Counted {
  const all = partitions.map(({ counted }) => counted);
  return {
    words: all.find(({ words }) => words)?.words,
    alsoChanged: summed(all.flatMap(({ alsoChanged = [] }) => alsoChanged)),
    findings: all.reduce((sum, { findings = 0 }) => sum + findings, 0),
  };
}
