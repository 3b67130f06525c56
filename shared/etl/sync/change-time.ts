import { unrecoverable } from "../../basics/errors.js";
import { lenientJson } from "../../basics/json.js";
import type { Context } from "../../processor/context.js";
import type { Relation } from "../tables/relation.js";
import type { Column } from "../values/column.js";
import { instantOf } from "../values/iso-time.js";
import type { ChangeColumn, WindowSql } from "./change-column.js";

/** SQLite compares times as text, which works only for these. */
const SORTS_AS_TEXT = /^\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d(\.\d+)?(Z|\+00:00)?$/;
/** Not every type can hold an earlier time. */
const EARLIEST = Date.UTC(1900, 0, 1);

/** A writer stamps a row before it commits, so each run reads the end of the last one again. Marks are ISO times. */
export function timeColumn(walked: Relation, column: Column, overlapMilliseconds: number): ChangeColumn {
  const { table, dialect } = walked;
  const isText = Boolean(column.storage.asWritten);
  const reference = `${table.qualifier}.${column.quoted}`;
  const bound = (name: string) => dialect.restore(column, `@spillway_${name}`);

  function check(value: unknown): void {
    if (typeof value === "string" && SORTS_AS_TEXT.test(value) && !Number.isNaN(instantOf(value))) return;
    throw unrecoverable(
      `The \`changedBy\` column '${column.name}' of '${table.name}' holds ${lenientJson(value)}. On SQLite it must be text in UTC, such as 2026-01-31T14:30:00.`,
      { options: ["changedBy"] },
    );
  }

  async function extreme(order: "ASC" | "DESC", context: Context): Promise<string | undefined> {
    const first = walked.first(1, context, `${reference} ${order}`);
    const [row] = await walked.query(
      context,
      `SELECT ${dialect.select(column, reference)} AS spillway_time ${walked.from()} ${first}`,
    );
    if (!row) return undefined;
    if (isText) check(row.spillway_time);
    return dialect.tidy(column)?.(String(row.spillway_time)) ?? String(row.spillway_time);
  }

  /** A column with no zone may be in UTC or in the server's time. The earlier of the two is safe for both. */
  async function clock(context: Context): Promise<number> {
    const [{ Utc, Here = Utc } = {}] = await walked.query(context, dialect.readClock);
    return Math.min(...(column.kind === "datetimeoffset" ? [Utc] : [Utc, Here]).map(String).map(instantOf));
  }

  /** Within a day, times with a space sort before all those with a T, and one column often has both. */
  function sinceAsText(since: string): Omit<WindowSql, "until"> {
    const shortest = since.replace(/\.?0*Z$/, "");
    return {
      starts: [`${reference} >= @spillway_spaced AND ${reference} < @spillway_day`, `${reference} >= @spillway_since`],
      since: `replace(${reference}, ' ', 'T') >= @spillway_since`,
      values: {
        spillway_since: shortest,
        spillway_spaced: shortest.replace("T", " "),
        spillway_day: shortest.slice(0, 11),
      },
    };
  }

  function sinceAsTime(since: string): Omit<WindowSql, "until"> {
    const condition = `${reference} >= ${bound("since")}`;
    const spillway_since = since.replace("Z", column.kind === "datetimeoffset" ? "+00:00" : "");
    return { starts: [condition], since: condition, values: { spillway_since } };
  }

  return {
    ...(isText && { check }),
    isMark: (mark) => new Date(mark).toJSON() === mark,

    async windowAfter(mark, context) {
      const now = await clock(context);
      // Numbers sort before all text, where no window would ever meet them.
      if (isText) await extreme("ASC", context);
      const highest = await extreme("DESC", context);
      if (highest === undefined) return { since: null, until: null, mark: null };
      const next = new Date(Math.min(instantOf(highest), now)).toJSON();
      const since = mark === null ? -Infinity : Date.parse(mark) - overlapMilliseconds;
      if (since < EARLIEST) return { since: null, until: null, mark: next };
      return { since: new Date(since).toJSON(), until: highest, mark: next };
    },

    sqlFor({ since, until }) {
      if (since === null) return { starts: [undefined], since: undefined, until: undefined, values: {} };
      const sql = isText ? sinceAsText(since) : sinceAsTime(since);
      // Or SQLite would take this for the end of an index range that has a nearer one.
      const end = `${dialect.unindexed(reference)} <= ${bound("until")}`;
      return { ...sql, until: end, values: { ...sql.values, spillway_until: until } };
    },
  };
}
