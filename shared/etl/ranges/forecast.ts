import { messageOf } from "../../basics/errors.js";
import { handleOf } from "../../database/database.js";
import type { Context } from "../../processor/context.js";
import type { CountedChange, Forecast, StepContext } from "../../processor/steps.js";
import type { FoundRange } from "../tables/key-range.js";
import { findRange, keyBetween } from "../tables/key-range.js";
import type { Key } from "../tables/keyset.js";
import type { Relation } from "../tables/relation.js";
import { allOf } from "../tables/relation.js";
import type { Counter, RangeAction } from "./action.js";
import type { Bounds, KeyConditions } from "./key-bounds.js";
import { within } from "./range-walk.js";
import { mayAlterCounts, triggersFiredBy } from "./triggers.js";

const FIRST_RANGE = 1000;
/** Of the time, this much goes to counting, and the rest to samples. */
const SHARE_FOR_COUNTING = 0.6;
const SAMPLES = 16;
const SAMPLE_ROWS = { least: 20, most: 20_000 };
/** Up to about this many rows of a table are counted. */
const MOST_COUNTED = 5_000_000;

export async function sizeOf(relation: Relation, context: Context): Promise<number> {
  const estimate = await relation.dialect.estimateRows(handleOf(context.database), relation.table, 10_000);
  return estimate > MOST_COUNTED ? estimate : relation.count(context, undefined);
}

/** One count of what an action would do, a range at a time, so that no statement runs long. */
class Census {
  tables: CountedChange[] = [];
  walked = 0;
  /** Why some range could not be counted. */
  fault: string | undefined;

  constructor(
    private readonly relation: Relation,
    private readonly keys: KeyConditions,
    private readonly counter: Counter,
    private readonly context: Context,
  ) {}

  find(after: Key | null, end: Key, limit: number): Promise<FoundRange | undefined> {
    return findRange(this.relation, this.context, { after, end, limit, filter: this.keys.lists });
  }

  async add({ condition, values, rows }: Pick<FoundRange, "condition" | "values" | "rows">): Promise<void> {
    const { relation, context } = this;
    try {
      this.tables = await this.counter.add(within(relation, allOf(condition, this.keys.lists)), {
        ...relation.values,
        ...values,
      });
    } catch (error) {
      if (!handleOf(context.database).driver.errors.isBadData(error)) throw error;
      this.fault ??= messageOf(error);
    }
    this.walked += rows;
  }

  /** Gives the key that it got to, or undefined if it got to the end. */
  async countUntil(deadline: number, after: Key | null, end: Key): Promise<Key | undefined> {
    for (let [from, limit] = [after, FIRST_RANGE]; ; ) {
      const start = performance.now();
      const range = await this.find(from, end, limit);
      if (range) await this.add(range);
      if (!range || range.last) return undefined;
      const now = performance.now();
      if (now >= deadline) return range.through;
      from = range.through;
      limit = Math.max(FIRST_RANGE, Math.floor(limit * Math.min(4, (deadline - now) / (now - start) / 2)));
    }
  }

  /** Scales what ranges spread over the rest of the key come to. */
  async estimateRest(
    deadline: number,
    after: Key,
    end: Key,
    { rows, sampleRows }: { rows: number; sampleRows: number },
  ): Promise<void> {
    const counted = { tables: this.tables, walked: this.walked };
    const stride = Math.max(sampleRows, Math.ceil(rows / SAMPLES));
    let [from, through]: (Key | undefined)[] = [after, after];
    for (let sample = 1; from && sample <= SAMPLES && (sample === 1 || performance.now() < deadline); sample++) {
      const range = await this.find(from, end, sampleRows);
      if (range) await this.add(range);
      if (!range || range.last) break;
      through = range.through;
      from =
        keyBetween(this.relation, { after, end, share: sample / SAMPLES, least: through }) ??
        (await this.find(from, end, stride))?.through;
    }
    const scale = Math.max(1, rows / Math.max(1, this.walked - counted.walked));
    this.tables = this.tables.map((change, index) => {
      const before = counted.tables[index]?.rows ?? 0;
      return { ...change, rows: Math.round(before + (change.rows - before) * scale), exact: false };
    });
  }
}

export async function forecastOf(
  { relation, keys, action, undo }: { relation: Relation; keys: KeyConditions; action: RangeAction; undo: boolean },
  context: Omit<StepContext, "cursor" | "limit">,
  milliseconds: number,
): Promise<Forecast | undefined> {
  const counter = await action.counter?.(context);
  if (!counter) return undefined;
  const { after = null, end } = context.position as Bounds;
  const census = new Census(relation, keys, counter, context);
  const start = performance.now();
  await census.add({ condition: "1 = 0", values: {}, rows: 0 });
  const reached = end && (await census.countUntil(start + milliseconds * SHARE_FOR_COUNTING, after, end));
  const rowsInSamplesTime = (census.walked * milliseconds * (1 - SHARE_FOR_COUNTING)) / (performance.now() - start);
  const size = reached || keys.all ? await sizeOf(relation, context) : census.walked;
  if (end && reached) {
    const rows = (keys.all ? await relation.count(context, keys.all) : size) - census.walked;
    const sampleRows = Math.max(
      SAMPLE_ROWS.least,
      Math.min(SAMPLE_ROWS.most, Math.floor(rowsInSamplesTime / SAMPLES / 2)),
    );
    await census.estimateRest(
      performance.now() + Math.max(1000, milliseconds * (1 - SHARE_FOR_COUNTING)),
      reached,
      end,
      { rows, sampleRows },
    );
  }

  const obstacle = census.fault ?? (await counter.findObstacle?.());
  const affected = (action.affects ?? []).map(({ table }) => table);
  const triggers = await triggersFiredBy(relation, affected, context);
  const isSure =
    !census.fault &&
    !(obstacle && context.maxRejected > 0) &&
    !affected.some((table) => table.onConflict || triggers.some((trigger) => mayAlterCounts(trigger, table)));
  const tables = census.tables.map((change) => ({ ...change, exact: change.exact && isSure }));
  return {
    tables,
    walked: { table: relation.table.name, rows: size },
    wouldFail: context.maxRejected === 0 ? obstacle : undefined,
    ...(undo && (await counter.describeUndo(tables))),
  };
}
