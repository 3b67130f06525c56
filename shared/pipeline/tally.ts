import type { CountedChange, StepTaken, TableChange } from "../processor/steps.js";
import { summed } from "../processor/table-changes.js";
import type { StepsTally } from "../store/bookkeeping.js";
import type { StoredTask } from "../store/task.js";

/** The result of a task whose steps say what they count. */
export type TablesResult = { tables: CountedChange[]; conflicts?: number | undefined };

/** The first is the task's own change. Any other is left out if it has no rows. */
export const touched = <Change extends TableChange>(changes: readonly Change[]) =>
  changes.filter(({ rows }, index) => index === 0 || rows > 0);

export function withStep(tally: StepsTally, { alsoChanged = [], findings = [] }: StepTaken): StepsTally {
  return {
    ...tally,
    alsoChanged: summed([...tally.alsoChanged, ...alsoChanged]),
    findings: tally.findings + findings.length,
  };
}

/** A partition keeps the tables with no rows too, so that its whole has them all in one order. */
export function resultOf(
  own: TableChange,
  { alsoChanged, findings, partial }: StepsTally,
  isPartition = false,
): TablesResult {
  const tables = [{ ...own, exact: true }, ...alsoChanged.map((change) => ({ ...change, exact: !partial }))];
  return { tables: isPartition ? tables : touched(tables), conflicts: findings || undefined };
}

/** Undefined if no partition has such a result. */
export function resultOfWhole(partitions: readonly StoredTask[]): TablesResult | undefined {
  const results: TablesResult[] = partitions.flatMap(({ result }) => JSON.parse(result ?? "[]"));
  const own = results[0]?.tables[0];
  if (!own) return undefined;
  const others = results.flatMap(({ tables }) => tables.slice(1));
  return resultOf(
    { ...own, rows: partitions.reduce((sum, { completedCount }) => sum + completedCount, 0) },
    {
      alsoChanged: summed(others),
      findings: results.reduce((sum, { conflicts = 0 }) => sum + conflicts, 0),
      partial: results.length < partitions.length || others.some(({ exact }) => !exact),
    },
  );
}
