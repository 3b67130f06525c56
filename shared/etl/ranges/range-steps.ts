import { createHash } from "node:crypto";
import { z } from "zod";
import { messageOf, unrecoverable } from "../../basics/errors.js";
import { type Json, lenientJson } from "../../basics/json.js";
import { handleOf } from "../../database/database.js";
import type { Row } from "../../database/driver.js";
import { firstRows } from "../../database/identifiers.js";
import type { Facts } from "../../processor/lifecycle.js";
import { RejectRecord } from "../../processor/signals.js";
import type { Change, StepContext, Steps, StepTaken, StepTooLarge } from "../../processor/steps.js";
import type { Context } from "../../processor/types.js";
import { perClaim } from "../parts/per-claim.js";
import { countRange, findRange, isGapless, type KeyRange, reckonRange } from "../tables/key-range.js";
import type { Key } from "../tables/keyset.js";
import { tableOptions } from "../tables/open.js";
import { asCondition, KeyedTable, type KeyedTableOptions, shareOf } from "../tables/relation.js";
import { tokensOf } from "../tables/sql-text.js";
import { sharesFrom, survey } from "../tables/survey.js";
import type { Table } from "../tables/table.js";

/** The table is always in the queue's database, because each step commits with its checkpoint. */
export type RangeOptions = Omit<KeyedTableOptions, "database">;

export interface FilteredRangeOptions extends RangeOptions {
  /** A SQL condition: the rows to act on. By default, all of them. */
  where?: string | undefined;
}

export const sqlOption = z.string().regex(/\S/, "Expected SQL, and got nothing");

export const rangeOptions = {
  table: tableOptions.table,
  key: tableOptions.key,
  values: z
    .record(z.string(), z.unknown())
    .refine(
      (values) => !Object.keys(values).some((name) => /^spillway_/i.test(name)),
      "Names that start with spillway_ are reserved",
    )
    .optional(),
};

/** What is done to each range of keys, once it has been checked against the tables. */
export interface RangeAction {
  /** Gives the number of rows changed. The server's refusal of a row, or `RejectRecord`, starts the search for it. */
  apply(range: KeyRange, context: Context): Promise<number | StepTooLarge>;
  /** For a preview: what a row has become after `apply`. Without it, a preview never calls `apply`. */
  resultOf?(before: Row, readAgain: () => Promise<Row | undefined>): unknown;
  /** Set if `apply` counts rows of the range, each once: whether those are still in the table afterwards. */
  counted?: "kept" | "removed";
  /** The other tables that it writes to. */
  alsoWrites?: Table[];
  identity?: Facts;
  notes?: Facts;
}

/** Up to this many rows are counted. A larger table is estimated, so that no step waits for a scan of it. */
const MOST_COUNTED = 10_000;

/** Walks a table's keys in ranges, up to the highest key that it had when the task began. */
export function rangeSteps(
  options: FilteredRangeOptions,
  prepare: (walked: KeyedTable, context: Context) => Promise<RangeAction>,
): Steps {
  const open = perClaim(async (context) => {
    const walked = await KeyedTable.open(options, context);
    if (options.where !== undefined) {
      tokensOf("where", options.where, context.database.engine);
      const probe = `SELECT 1 AS One ${walked.from("1 = 0", asCondition(options.where))}`;
      await requireToRun("The SQL in where", context, () => walked.query(context, probe));
    }
    return new Walk(options, walked, await prepare(walked, context));
  });

  return {
    lifecycle: {
      async open(context) {
        const { walked, action } = await open(context);
        const tables = [walked.table, ...(action.alsoWrites ?? [])];
        return {
          identity: { ...walked.identity, ...action.identity },
          notes: { where: options.where?.trim() ?? "", "digest of values": digestOf(options.values), ...action.notes },
          position: isEndOf(walked, context.position) ? undefined : await endOf(walked, context),
          mostRecords: Math.min(...tables.map(walked.engine.mostRowsLocked)),
        };
      },
      survey: async (context) => survey((await open(context)).walked, context),
    },

    step: async (context) => (await open(context)).step(context),
    preview: async (context, wanted) => (await open(context)).preview(context, wanted),

    async count(context) {
      const { rows } = shareOf(context);
      if (rows !== undefined) return rows;
      const { walked } = await open(context);
      const first = `SELECT 1 AS One ${walked.from()} ORDER BY ${walked.keyset.order} ${firstRows(context.database.engine, MOST_COUNTED)}`;
      const [row] = await walked.query(context, `SELECT COUNT(*) AS Total FROM (${first}) counted`);
      if (Number(row?.Total) < MOST_COUNTED) return Number(row?.Total);
      const estimate = await walked.engine.estimateRows(handleOf(context.database), walked.table, MOST_COUNTED);
      if (!(estimate >= MOST_COUNTED))
        throw new Error(`The database has no estimate of the size of '${walked.table.name}'.`);
      return estimate;
    },

    async split(partitions, context) {
      const { walked } = await open(context);
      const end = await walked.highestKey(context);
      if (!end) return [];
      const { keyset } = walked;
      const shares =
        sharesFrom(context.position, partitions) ??
        (await walked.split(context, partitions, keyset.through("end"), keyset.values("end", end)));
      return shares.map((share) => ({ ...share, through: share.through ?? end }));
    },
  };
}

/** The values themselves may be private, and do not belong in the log. */
const digestOf = (values = {}) => createHash("sha256").update(lenientJson(values)).digest("hex").slice(0, 8);

/** Where the walk ends. It names its table and key, since an operator may carry a task over to others. */
async function endOf(walked: KeyedTable, context: Context): Promise<Json> {
  return { ...walked.identity, end: shareOf(context).through ?? (await walked.highestKey(context)) };
}

function isEndOf({ identity }: KeyedTable, position: Json | undefined): boolean {
  return Object.entries(identity).every(([name, fact]) => Object(position)[name] === fact);
}

/** Tries a statement that matches no row, so that wrong SQL fails the task before any row changes, and is named. */
export async function requireToRun(what: string, { database }: Context, probe: () => Promise<unknown>): Promise<void> {
  const handle = handleOf(database);
  const { isRefusal, isTransient, isContention } = handle.driver.errors;
  // Rolled back, because a trigger on SQL Server runs even for no rows.
  await handle.rehearse(probe).catch((error) => {
    // The drivers themselves refuse a value that is missing or cannot be sent.
    const wrong = isRefusal(error) || error instanceof RangeError || error instanceof TypeError;
    throw wrong && !isTransient(error) && !isContention(error)
      ? unrecoverable(`${what} does not run: ${messageOf(error)}`, error)
      : error;
  });
}

/** One claim's steps. It narrows a range that fails down to the row that is at fault. */
class Walk {
  /** A row that failed alone. Its failure may have doomed that transaction, so the next step sets it aside. */
  #badRow: { key: string; error: string } | undefined;
  /**
   * The last range had no gap in its keys, and all its rows changed. If the next is the same, the number of rows that
   * change proves it, and its keys need not be read at all.
   */
  #expectsFullRange = false;

  constructor(
    private readonly options: FilteredRangeOptions,
    readonly walked: KeyedTable,
    readonly action: RangeAction,
  ) {}

  step(context: StepContext): Promise<StepTaken | StepTooLarge> {
    return this.#take(context, (range) => this.action.apply(range, context));
  }

  async preview(context: StepContext, wanted: number) {
    const { walked, action } = this;
    const { keyset } = walked;
    if (!action.resultOf) return undefined;
    const { selection, keyOf, toRecords } = walked.reader(context);
    const changes: Change[] = [];
    const taken = await this.#take(context, async (range) => {
      const matching = walked.lockedFrom(range.condition, asCondition(this.options.where));
      const first = `SELECT ${selection} ${matching} ORDER BY ${keyset.order} ${firstRows(context.database.engine, wanted)}`;
      const rows = await walked.query(context, first, range.values);
      const changed = rows.length > 0 ? await action.apply(range, context) : 0;
      for (const [index, before] of toRecords(typeof changed === "number" ? rows : []).entries()) {
        const key = keyset.values("row", keyOf(rows[index] as Row));
        const readAgain = async () =>
          toRecords(await walked.query(context, `SELECT ${selection} ${walked.from(keyset.at("row"))}`, key))[0];
        changes.push({ before, after: await action.resultOf?.(before, readAgain) });
      }
      return changed;
    });
    return { ...taken, changes };
  }

  async #take(
    context: StepContext,
    act: (range: KeyRange) => Promise<number | StepTooLarge>,
  ): Promise<StepTaken | StepTooLarge> {
    const { walked, action } = this;
    const { end } = context.position as { end: Key | null };
    const after = await walked.startOf(context);
    const wanted = end && { after, end, limit: context.limit };
    const reckoned = wanted && this.#expectsFullRange ? reckonRange(walked, wanted) : undefined;
    this.#expectsFullRange = false;
    const range = reckoned ?? (wanted && (await findRange(walked, context, wanted)));
    if (!range) return { nextCursor: null, readCount: 0, completedCount: 0 };
    const key = JSON.stringify(range.through);
    const walkedOver = { nextCursor: range.last ? null : key, readCount: range.rows, completedCount: 0 };
    if (range.rows === 1 && this.#badRow?.key === key) {
      return { ...walkedOver, rejected: { record: walked.keyset.named(range.through), error: this.#badRow.error } };
    }
    try {
      const changed = await act({ condition: range.condition, values: { ...this.options.values, ...range.values } });
      if (typeof changed !== "number") return changed;
      const allChanged = action.counted !== undefined && changed === range.rows;
      this.#expectsFullRange = allChanged && isGapless(walked, after, range);
      if (!reckoned || allChanged) return { ...walkedOver, completedCount: changed };
      const readCount = (await countRange(walked, context, range)) + (action.counted === "removed" ? changed : 0);
      return { ...walkedOver, readCount, completedCount: changed };
    } catch (error) {
      const isRowsFault = error instanceof RejectRecord || handleOf(context.database).driver.errors.isBadData(error);
      if (!isRowsFault || context.signal.aborted) throw error;
      if (range.rows === 1) this.#badRow = { key, error: messageOf(error) };
      return { retryWith: Math.ceil(range.rows / 2) };
    }
  }
}
