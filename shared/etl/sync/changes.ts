import { z } from "zod";
import { unrecoverable } from "../../basics/errors.js";
import type { Context } from "../../processor/context.js";
import type { FetchContext } from "../../processor/parts.js";
import type { Key } from "../tables/keyset.js";
import type { OpenedRelation } from "../tables/open-relation.js";
import type { Field } from "../tables/reader.js";
import { Reader } from "../tables/reader.js";
import { allOf, type Relation } from "../tables/relation.js";
import { isIndexed, isRowVersion, requireColumn } from "../tables/table.js";
import type { LockOption } from "../tables/walk.js";
import { Walk } from "../tables/walk.js";
import type { Column } from "../values/column.js";
import type { ChangeColumn, Window } from "./change-column.js";
import { timeColumn } from "./change-time.js";
import { keySchema } from "./cursor.js";
import { rowVersionColumn } from "./row-version.js";

export interface ChangedByOptions {
  /** A NOT NULL column that every insert and update sets: a `rowversion`, or a time. */
  changedBy: string;
  /** For a time: how long after it stamps a row a writer may commit. A minute by default. */
  overlapMilliseconds?: number | undefined;
}

const DEFAULT_OVERLAP_MILLISECONDS = 60_000;
const MOST_TIES_SORTED = 100;
/** The field in which `changedBy` is read when the records do not have it. */
const STAMP = "spillway_stamp";

/** A run carries its own window, so that all its claims read the same one. */
export const changeWalkSchema = z.strictObject({
  window: z.strictObject({ since: z.string().nullable(), until: z.string().nullable(), mark: z.string().nullable() }),
  order: z.enum(["key", "change"]),
  after: keySchema,
  /** The highest key once the window was fixed. A row above it has changed since. */
  end: keySchema.optional(),
});
export type ChangeWalk = z.output<typeof changeWalkSchema>;

/** The rows of a table that have changed since a mark, as one claim reads them. */
export class Changes {
  readonly walk: Walk;
  readonly changedBy: Column;
  readonly column: ChangeColumn;
  readonly #stamp: string;
  readonly #readers: Record<ChangeWalk["order"], Reader>;

  constructor(
    maker: string,
    opened: OpenedRelation,
    fields: Field[],
    options: ChangedByOptions & LockOption,
    context: Context,
  ) {
    const { relation } = opened;
    this.walk = new Walk(maker, opened, options);
    this.walk.where &&= relation.dialect.unindexed(this.walk.where);
    this.changedBy = requireColumn(relation.table, options.changedBy);
    this.column = changeColumn(relation, this.changedBy, options);
    this.#stamp = fields.find(({ column }) => column === this.changedBy)?.name ?? STAMP;
    const read =
      this.column.check && this.#stamp === STAMP ? [...fields, { name: STAMP, column: this.changedBy }] : fields;
    this.#readers = {
      key: new Reader(relation, read, context),
      change: new Reader(relation.orderedBy(this.changedBy, context), read, context),
    };
  }

  warnIfUnindexed({ log, taskId }: Context): void {
    if (this.#isIndexed) return;
    log.warn(
      `Task ${taskId} has to read all of '${this.walk.relation.table.name}' to find what has changed. Create an index on '${this.changedBy.name}'.`,
    );
  }

  /** @param mark null for every row. */
  async begin(mark: string | null, context: Context): Promise<ChangeWalk> {
    const window = await this.column.windowAfter(mark, context);
    const end = this.walk.mayBeBounded ? await this.walk.relation.highestKey(context) : undefined;
    return { window, order: (await this.#pagesByChange(window, context)) ? "change" : "key", after: null, end };
  }

  /** `last` is null after the window's last row. */
  async page(run: ChangeWalk, context: FetchContext) {
    const { walk, column } = this;
    const reader = this.#readers[run.order];
    const { keyset } = reader.relation;
    const { starts, since, until, values } = column.sqlFor(run.window);
    const rangesAfter = (after: Key | null) =>
      (run.order === "change" && !after ? starts : keyset.rangesAfter(after).map((next) => allOf(next, since))).map(
        (range) => allOf(range, until),
      );
    const query = { ranges: rangesAfter(run.after), values: { ...values, ...keyset.values("after", run.after) } };
    const { records, last, bound } = await walk.read(reader, context, query, run.end);
    for (const record of column.check ? records : []) {
      column.check?.(record[this.#stamp]);
      if (this.#stamp === STAMP) delete record[STAMP];
    }
    const ahead = last && {
      condition: allOf(walk.where, `(${rangesAfter(last).join(" OR ")})`, bound.condition),
      values: { ...values, ...bound.values, ...keyset.values("after", last) },
    };
    return { records, last, ahead: ahead ?? undefined };
  }

  get #isIndexed(): boolean {
    return isIndexed(this.walk.relation.table, [this.changedBy]);
  }

  /** The order of change reads least, unless each page would sort the table or many rows with one stamp. By key, a run reads it once. */
  async #pagesByChange(window: Window, context: Context): Promise<boolean> {
    if (!this.#isIndexed || window.since === null) return false;
    const reader = this.#readers.change;
    const { relation } = reader;
    const { starts, values } = this.column.sqlFor(window);
    if (!(await reader.sorts(context, starts.at(-1), values))) return true;
    for (const start of starts) {
      const ties = `SELECT 1 AS One ${relation.from(start)} GROUP BY ${this.changedBy.quoted} HAVING COUNT(*) > ${MOST_TIES_SORTED}`;
      if ((await relation.query(context, ties, values, { enough: () => true })).length > 0) return false;
    }
    return true;
  }
}

function changeColumn(walked: Relation, column: Column, options: ChangedByOptions): ChangeColumn {
  const refused = (why: string) =>
    unrecoverable(`The \`changedBy\` column '${column.name}' of '${walked.table.name}' ${why}.`, {
      options: ["changedBy"],
    });
  // SQLite keeps a time as text whatever the column is called, so there its values decide.
  const mayHoldTimes = column.storage.asWritten && ["text", "any"].includes(column.kind);
  if (!isRowVersion(column) && !column.kind.startsWith("datetime") && !mayHoldTimes)
    throw refused(`is ${column.declared}. Use a rowversion on SQL Server, or a date with a time, such as datetime2`);
  if (column.nullable) throw refused("allows NULL, and a change to such a row would never be seen. Make it NOT NULL");
  if (isRowVersion(column)) return rowVersionColumn(walked, column);
  const { overlapMilliseconds = DEFAULT_OVERLAP_MILLISECONDS } = options;
  return timeColumn(walked, column, overlapMilliseconds);
}
