import type { Relation } from "../tables/relation.js";
import type { Column } from "../values/column.js";
import type { ChangeColumn } from "./change-column.js";

/** Below the lowest version that an open transaction has, no row can appear any more. Marks are versions in hex. */
export function rowVersionColumn(walked: Relation, column: Column): ChangeColumn {
  const { table, dialect } = walked;
  const compared = (operator: string, name: string) =>
    `${table.qualifier}.${column.quoted} ${operator} ${dialect.restore(column, `@spillway_${name}`)}`;
  const bytes = (hex: unknown) => Buffer.from(String(hex ?? ""), "hex");

  return {
    isMark: (mark) => /^[\da-f]{16}$/.test(mark),

    async windowAfter(mark, context) {
      // A request of its own, so that the rows are read from a snapshot that is no older than this answer.
      const [row] = await walked.query(context, "SELECT CAST(MIN_ACTIVE_ROWVERSION() AS binary(8)) AS Lowest");
      const until = Buffer.from(row?.Lowest as Uint8Array).toString("hex");
      const wentBack = mark !== null && until < mark;
      if (wentBack) {
        context.log.warn(
          `Task ${context.taskId} reads all of '${table.name}', because the database's row versions are below the saved mark. It may have been restored.`,
        );
      }
      return { since: wentBack ? null : mark, until, mark: until };
    },

    sqlFor(window) {
      const since = window.since && compared(">=", "since");
      const values = { spillway_since: bytes(window.since), spillway_until: bytes(window.until) };
      return { starts: [since], since, until: compared("<", "until"), values };
    },
  };
}
