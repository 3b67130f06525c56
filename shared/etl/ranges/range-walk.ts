import { messageOf } from "../../basics/errors.js";
import { handleOf } from "../../database/database.js";
import type { Row } from "../../database/driver.js";
import { carryOut } from "../../processor/carry-out.js";
import type { Context } from "../../processor/context.js";
import type { Facts } from "../../processor/lifecycle.js";
import { RejectRecord } from "../../processor/signals.js";
import type { Change, Statement, StepContext, StepTaken, StepTooLarge, StepToTake } from "../../processor/steps.js";
import { findRange, isGapless, reckonRange } from "../tables/key-range.js";
import type { Key, KeyRange } from "../tables/keyset.js";
import { fieldsOf, Reader } from "../tables/reader.js";
import type { Relation } from "../tables/relation.js";
import { allOf } from "../tables/relation.js";
import type { Table } from "../tables/table.js";
import type { TableWatch } from "../tables/table-watch.js";

/** What is done to each range of keys, once it has been checked against the tables. */
export type RangeAction = {
  /** For a preview: what a row has become. Without it, a preview changes no row. */
  resultOf?(before: Row, readAgain: () => Promise<Row | undefined>): unknown;
  /** The other tables that it writes to. */
  alsoWrites?: Table[];
  identity?: Facts;
  /** Its own options, each in one spelling. */
  options?: object;
  /** Doing it to a row again changes nothing more, unless a trigger does. */
  repeatable?: boolean;
  /** The rows that it counts are gone afterwards. */
  removes?: boolean;
} & (
  | {
      /** The one statement that does it, which counts rows of the range, each once. */
      statementFor(condition: string): Pick<Statement, "sql" | "around">;
    }
  | {
      /** Gives the number of rows changed. The server's refusal of a row, or `RejectRecord`, starts the search for it. */
      apply(range: KeyRange, context: Context): Promise<number | StepTooLarge>;
    }
);

/** The relation's `where` within a range of keys. With an index of its own, it would be read whole for every range. */
export const within = ({ where, dialect }: Relation, condition: string) =>
  allOf(condition, where && dialect.unindexed(where));

type Taken = StepTaken | StepToTake | StepTooLarge;

/** One claim's steps. It narrows a range that fails down to the row that is at fault. */
export class RangeWalk {
  /** A row that failed alone. Its failure may have doomed that transaction, so the next step sets it aside. */
  #badRow: { key: string; error: string } | undefined;
  /** The last range had no gap in its keys, so the next is reckoned, and its keys need not be read. */
  #expectsNoGap = false;

  constructor(
    private readonly relation: Relation,
    private readonly action: RangeAction,
    private readonly watch: TableWatch,
  ) {}

  step(context: StepContext): Promise<Taken> {
    return this.#take(context);
  }

  async preview(context: StepContext, wanted: number) {
    const { relation, action } = this;
    if (!action.resultOf) return undefined;
    const reader = new Reader(relation, fieldsOf(relation.table), context);
    let rows: Awaited<ReturnType<Reader["keyed"]>> = [];
    const step = await this.#take(context, async ({ condition, values }) => {
      rows = await reader.keyed(context, { ranges: [within(relation, condition)], values, limit: wanted, lock: true });
      return rows.length > 0;
    });
    const taken = await carryOut(step, context.database);
    const changes: Change[] = [];
    for (const { key, record: before } of "retryWith" in taken ? [] : rows) {
      const own = { condition: relation.keyset.at("row"), values: relation.keyset.values("row", key) };
      changes.push({ before, after: await action.resultOf(before, async () => (await reader.find(context, own))[0]) });
    }
    return { ...taken, changes };
  }

  /** @param look is shown the range first, and says whether it has any row to act on. */
  async #take(context: StepContext, look?: (range: KeyRange) => Promise<boolean>): Promise<Taken> {
    const { relation, action } = this;
    const { end } = context.position as { end: Key | null };
    const after = await relation.startOf(context);
    const wanted = end && { after, end, limit: context.limit };
    const reckoned = wanted && this.#expectsNoGap && !look ? reckonRange(relation, wanted) : undefined;
    this.#expectsNoGap = false;
    const range = reckoned ?? (wanted && (await findRange(relation, context, wanted)));
    if (!range) return { nextCursor: null, readCount: 0, completedCount: 0 };
    const key = JSON.stringify(await relation.exactly(range.through, context));
    const walked = { nextCursor: range.last ? null : key, readCount: range.rows };
    const lastRow = relation.keyset.named(range.through);
    if (range.rows === 1 && this.#badRow?.key === key)
      return { ...walked, completedCount: 0, rejected: { record: lastRow, error: this.#badRow.error } };

    const { condition } = range;
    const values = { ...relation.values, ...range.values };
    if (look && !(await look({ condition, values }))) return { ...walked, completedCount: 0 };
    if (!action.removes) this.watch.wrote(relation.table, lastRow);
    const failed = (error: unknown): StepTooLarge => {
      const isRowsFault = error instanceof RejectRecord || handleOf(context.database).driver.errors.isBadData(error);
      if (!isRowsFault || context.signal.aborted) throw error;
      if (range.rows === 1) this.#badRow = { key, error: messageOf(error) };
      return { retryWith: Math.ceil(range.rows / 2) };
    };
    if ("apply" in action) {
      const changed = await action.apply({ condition, values }, context).catch(failed);
      return typeof changed === "number" ? { ...walked, completedCount: changed } : changed;
    }
    const recount = reckoned && {
      sql: `SELECT COUNT(*) ${relation.from(condition)}`,
      removes: Boolean(action.removes),
    };
    const done = ({ readCount }: { readCount: number }) => {
      this.#expectsNoGap = readCount === range.rows && isGapless(relation, after, range);
    };
    return { ...walked, statement: { ...action.statementFor(condition), values, recount }, done, failed };
  }
}
