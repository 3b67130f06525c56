// Conditions that several statements must agree on.
import type { Sql } from "./sql.js";
import { STOPPED } from "./states.js";

/** A condition on the task `alias`. One that has failed may still have partitions that go on. */
export function hasWorkLeft({ dialect, tables }: Sql, alias: string): string {
  return `(${alias}.Standing NOT IN ('${STOPPED.join("', '")}') OR EXISTS (
    SELECT 1 FROM ${tables.tasks} part ${dialect.noWait}
    WHERE part.PartitionOf = ${alias}.DataTaskId AND part.PartitionOf IS NOT NULL AND part.Standing IN ('queued', 'paused')))`;
}

/** A session has the task with this id, or one of its partitions. */
export function isInUse({ dialect, tables }: Sql, id: string): string {
  return `(${dialect.isLocked(id)} OR EXISTS (
    SELECT 1 FROM ${tables.tasks} part ${dialect.noWait}
    WHERE part.PartitionOf = ${id} AND part.PartitionOf IS NOT NULL AND ${dialect.isLocked("part.DataTaskId")}))`;
}
