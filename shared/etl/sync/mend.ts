import { halving } from "../../basics/collections.js";
import { messageOf } from "../../basics/errors.js";
import type { Row } from "../../database/driver.js";
import type { Context } from "../../processor/context.js";
import type { Sink } from "../../processor/parts.js";
import { RejectRecord, TaskFault } from "../../processor/signals.js";
import type { TableLocation } from "../tables/open.js";
import { tableSink } from "../tables/sink/table-sink.js";
import type { ComparedTable } from "./compared-table.js";
import { confirm, type Difference } from "./differences.js";
import type { TablePair } from "./table-pair.js";

/** Why a difference is still there, by the row that the walk met. */
type Failures = Map<Row, string>;

const MOST_TRIES = 3;

/** Makes rows of the copy equal to the first table's, in short transactions of the copy's own database. */
export class Mender {
  readonly #inserts: Sink<Row>;
  readonly #updates: Sink<Row>;

  constructor(
    private readonly pair: TablePair,
    location: TableLocation,
  ) {
    const key = pair.copy.walked.keyset.columns.map(({ name }) => name);
    // Not an upsert, which could take a row for this one because a collation calls their keys equal.
    this.#inserts = tableSink({ ...location, mode: "insert" });
    this.#updates = tableSink({ ...location, mode: "update", key });
  }

  /** @param from the table that is being walked. */
  async mend(differences: Difference[], from: ComparedTable, context: Context): Promise<Failures> {
    const failures: Failures = new Map();
    // An update may give up a unique value that an insert needs.
    const inOrder = (all: Difference[]) => [...all.filter(({ copy }) => copy), ...all.filter(({ copy }) => !copy)];
    let left = differences;
    for (let tries = 0; tries < MOST_TRIES && left.length > 0; tries++) {
      const overtaken = await this.#writeOrHalve(inOrder(left), from, failures, context);
      left = await confirm(this.pair, { rows: overtaken.map(({ met }) => met), from }, context);
    }
    for (const { met } of left) failures.set(met, "Something else kept changing the copy's row.");
    return failures;
  }

  /** Gives the differences whose row someone else has written since it was read. */
  async #writeOrHalve(
    all: Difference[],
    from: ComparedTable,
    failures: Failures,
    context: Context,
  ): Promise<Difference[]> {
    const database = this.pair.copy.walked.databaseIn(context);
    const overtaken: Difference[] = [];
    await halving(all, async (some) => {
      try {
        overtaken.push(...(await database.transaction(() => this.#write(some, from, context))));
      } catch (error) {
        const isRowsFault =
          error instanceof RejectRecord || error instanceof TaskFault || database.driver.errors.isBadData(error);
        if (!isRowsFault || context.signal.aborted) throw error;
        if (some.length > 1) return "halve";
        overtaken.push(...(await this.#giveUpUnlessOvertaken(some[0] as Difference, from, failures, error, context)));
      }
      return true;
    });
    return overtaken;
  }

  /** A row that is not there cannot be locked, so a sync may have inserted it a moment before. */
  async #giveUpUnlessOvertaken(
    difference: Difference,
    from: ComparedTable,
    failures: Failures,
    error: unknown,
    context: Context,
  ) {
    const { met, copy } = difference;
    const now = await this.pair.copy.find({ rows: [met], from }, context);
    if (!this.pair.areSame(copy, now.get(this.pair.textOfKey(met)))) return [difference];
    failures.set(met, messageOf(error));
    return [];
  }

  async #write(some: readonly Difference[], from: ComparedTable, context: Context): Promise<Difference[]> {
    const { pair } = this;
    const read = async (differences: readonly Difference[]) => {
      const rows = await pair.copy.find({ rows: differences.map(({ met }) => met), from }, context, { lock: true });
      return ({ met }: Difference) => rows.get(pair.textOfKey(met));
    };
    const before = await read(some);
    const unchanged = some.filter((difference) => pair.areSame(difference.copy, before(difference)));

    const deletions = unchanged.flatMap(({ original, copy }) => (copy && !original ? [copy] : []));
    const updates = unchanged.flatMap(({ original, copy }) =>
      copy && original ? [{ ...original, ...pair.keyOf(copy) }] : [],
    );
    const inserts = unchanged.flatMap(({ original, copy }) => (original && !copy ? [original] : []));
    await pair.copy.delete(deletions, context);
    if (updates.length > 0) await this.#updates.write(updates, context);
    if (inserts.length > 0) await this.#inserts.write(inserts, context);

    // A trigger, a computed column or a narrower type can leave something other than what was written.
    const after = await read(unchanged);
    if (unchanged.some((difference) => !pair.areSame(difference.original, after(difference))))
      throw new RejectRecord("The copy did not keep what was written to it.");
    return some.filter((difference) => !unchanged.includes(difference));
  }
}
