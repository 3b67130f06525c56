import { carryOut } from "../../processor/carry-out.js";
import type { Change, StepContext, StepTaken, StepTooLarge, StepToTake } from "../../processor/steps.js";
import { findRange, isGapless, reckonRange } from "../tables/key-range.js";
import { fieldsOf, Reader } from "../tables/reader.js";
import type { Condition, Relation } from "../tables/relation.js";
import { allOf } from "../tables/relation.js";
import type { TableWatch } from "../tables/table-watch.js";
import type { ChosenRows, RangeAction } from "./action.js";
import { removesRows } from "./action.js";
import { BadRowSearch } from "./bad-row.js";
import type { Bounds } from "./key-bounds.js";

/** The relation's `where` within a range of keys. With an index of its own, it would be read whole for every range. */
export const within = ({ where, dialect }: Relation, condition: string) =>
  allOf(condition, where && dialect.unindexed(where));

export type Taken = StepTaken | StepToTake | StepTooLarge;

/** One claim's steps, each of which does an action to the next range of keys. */
export class RangeWalk {
  readonly #search = new BadRowSearch();
  /** The last range had no gap in its keys, so the next is reckoned, and its keys need not be read. */
  #expectsNoGap = false;

  /** @param filter the only keys to walk, if not all. */
  constructor(
    private readonly relation: Relation,
    private readonly action: RangeAction,
    private readonly filter: Condition,
    private readonly watch?: TableWatch,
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
      if (wanted > 0) rows = await reader.keyed(context, { ranges: [condition], values, limit: wanted, lock: true });
    });
    const taken = await carryOut(step, context.database);
    const changes: Change[] = [];
    for (const { key, record: before } of "retryWith" in taken ? [] : rows) {
      const own = { condition: relation.keyset.at("row"), values: relation.keyset.values("row", key) };
      changes.push({ before, after: await action.resultOf(before, async () => (await reader.find(context, own))[0]) });
    }
    return { ...taken, changes };
  }

  /** @param look is shown the rows first. */
  async #take(context: StepContext, look?: (rows: ChosenRows) => Promise<void>): Promise<Taken> {
    const { relation, action, filter } = this;
    const { end, ...bounds } = context.position as Bounds;
    const start = await relation.startOf(context);
    const after = context.cursor === null ? (bounds.after ?? start) : start;
    const wanted = end && { after, end, limit: context.limit, filter };
    const reckoned = wanted && this.#expectsNoGap ? reckonRange(relation, wanted) : undefined;
    this.#expectsNoGap = false;
    const range = reckoned ?? (wanted && (await findRange(relation, context, wanted)));
    if (!range) return { nextCursor: null, readCount: 0, completedCount: 0 };
    const key = JSON.stringify(await relation.exactly(range.through, context));
    const walked = { nextCursor: range.last ? null : key, readCount: range.rows };
    const lastRow = relation.keyset.named(range.through);
    const error = this.#search.errorOf(range.rows, key);
    if (error !== undefined) return { ...walked, completedCount: 0, rejected: { record: lastRow, error } };

    const keys = allOf(range.condition, filter);
    const values = { ...relation.values, ...range.values };
    const rows = { condition: within(relation, keys), values, range: { condition: keys, rows: range.rows } };
    const failed = (error: unknown) => this.#search.failed(error, range.rows, key, context);
    const fault = await look?.(rows).catch(failed);
    if (fault) return fault;
    if (!removesRows(action)) this.watch?.wrote(relation.table, lastRow);
    const done = ({ readCount }: { readCount: number }) => {
      this.#expectsNoGap = !look && !filter && readCount === range.rows && isGapless(relation, after, range);
    };
    if (!action.statementFor) {
      const applied = await action.apply(rows, context).catch(failed);
      if ("retryWith" in applied) return applied;
      const mayHaveGap = reckoned && applied.completedCount !== range.rows;
      const { readCount = mayHaveGap ? await relation.count(context, keys, values) : range.rows } = applied;
      // Only where a row is counted as changed once, and is still there, can its range be counted afterwards.
      if (action.counts && !removesRows(action)) done({ readCount });
      return { ...walked, ...applied, readCount };
    }
    const recount = reckoned && { sql: `SELECT COUNT(*) ${relation.from(keys)}`, removes: removesRows(action) };
    return { ...walked, statement: { ...action.statementFor(rows.condition), values, recount }, done, failed };
  }
}
