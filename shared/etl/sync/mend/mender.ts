import { groupBy, halving } from "../../../basics/collections.js";
import { messageOf } from "../../../basics/errors.js";
import type { Row } from "../../../database/driver.js";
import type { Context } from "../../../processor/context.js";
import { RejectRecord } from "../../../processor/signals.js";
import { requireWithinWhere } from "../differences.js";
import { Cascades, type Going } from "./cascades.js";
import { isRefusal } from "./copy-writer.js";
import type { Member, Repair, TableSet } from "./table-set.js";

export interface Mended {
  done: Repair[];
  /** Inserted with NULL for a row that they refer to, and still to be given that. */
  begun: Repair[];
  refused: { repair: Repair; reason: string }[];
}

/** Makes rows of the copies equal to their first tables', in short transactions of the copies' own database. */
export class Mender {
  readonly #cascades: Cascades;

  constructor(readonly set: TableSet) {
    this.#cascades = new Cascades(set);
  }

  /** Why the copy has refused `work`, of which nothing then remains. */
  async refusalOf(work: () => Promise<unknown>, context: Context): Promise<string | undefined> {
    try {
      await this.set.database.transaction(work);
      return undefined;
    } catch (error) {
      if (!isRefusal(error, this.set.database) || context.signal.aborted) throw error;
      return messageOf(error);
    }
  }

  /** Inserts rows that were just read, with no look at the copy first. False, with nothing written, if that was not enough. */
  async insertAll({ pair, writer }: Member, rows: readonly Row[], context: Context): Promise<boolean> {
    const refusal = await this.refusalOf(async () => {
      await writer.insert(rows, context);
      const stored =
        (!writer.isExact || pair.sharesWhere) && (await pair.copy.near({ rows, from: pair.original }, "all", context));
      if (stored && !rows.every((row) => pair.areSame(row, stored.get(pair.textOfKey(row))))) throw new RejectRecord();
    }, context);
    return refusal === undefined;
  }

  /**
   * For repairs of one table, each of which may stand or fall alone.
   * @param beforeDeferring is awaited before any row is inserted with a NULL that is not its own.
   */
  async mend(repairs: Repair[], context: Context, beforeDeferring: () => Promise<void>): Promise<Mended> {
    const mended: Mended = { done: [], begun: [], refused: [] };
    const attempt = async (some: readonly Repair[]) => {
      const reason = await this.refusalOf(() => this.#write(some, context), context);
      const deferred = some.map(deferring);
      const mayDefer = reason !== undefined && deferred.some((repair, at) => repair !== some[at]);
      if (mayDefer) await beforeDeferring();
      if (reason === undefined) mended.done.push(...some);
      else if (mayDefer && (await this.refusalOf(() => this.#write(deferred, context), context)) === undefined)
        for (const [at, repair] of some.entries()) (repair === deferred[at] ? mended.done : mended.begun).push(repair);
      else if (some.length > 1) return "halve";
      else mended.refused.push({ repair: some[0] as Repair, reason });
      return true;
    };
    // A deletion or an update may give up a unique value that an insert needs.
    for (const kind of ["extra", "different", "missing"]) {
      const alike = repairs.filter((repair) => repair.kind === kind);
      if (alike.length > 0) await halving(alike, attempt);
    }
    return mended;
  }

  /** Locks the copy's rows, and throws if one is not as it was read, or is not this run's to change. */
  async requireFreeToChange(repairs: readonly Repair[], context: Context): Promise<void> {
    if (repairs.some(({ isOutside, member }) => isOutside && !member.hasOtherSelections))
      throw new RejectRecord(
        "The copy has another row with this key, outside the `where`. If that may be replaced, give the copy a wider `where`.",
      );
    await this.#requireInCopy(repairs, "copy", "Something else kept changing the copy's row.", context);
    for (const [member, own] of groupBy(repairs, ({ member }) => member))
      await this.#cascades.requireNoHarm(member, own, context);
  }

  /** A trigger, a computed column or a narrower type can leave something other than what was written. */
  async requireMended(repairs: readonly Repair[], context: Context): Promise<void> {
    await this.#requireInCopy(repairs, "original", "The copy did not keep what was written to it.", context);
    for (const [{ pair }, own] of groupBy(repairs, ({ member }) => member))
      await requireWithinWhere(
        pair,
        own.flatMap(({ original }) => (original ? [original] : [])),
        context,
      );
  }

  /** Children first. */
  async delete(extras: readonly Repair[], context: Context): Promise<void> {
    const byMember = groupBy(extras, ({ member }) => member);
    const rowsOf = (member: Member) => (byMember.get(member) ?? []).map(({ copy }) => copy as Row);
    const members = this.set.members.filter((member) => byMember.has(member)).reverse();
    const going: Going = new Map(
      members.map((each) => [each.table, new Set(rowsOf(each).map((row) => each.pair.textOfKey(row)))]),
    );
    for (const member of members)
      await this.#cascades.requireNoLoss(member.pair, member.table, rowsOf(member), going, context);
    for (const member of members) await member.pair.copy.delete(rowsOf(member), context);
  }

  async #write(repairs: readonly Repair[], context: Context): Promise<void> {
    const { kind, member } = repairs[0] as Repair;
    await this.requireFreeToChange(repairs, context);
    if (kind === "extra") await this.delete(repairs, context);
    else if (kind === "missing")
      await member.writer.insert(
        repairs.map(({ original }) => original as Row),
        context,
      );
    else
      await member.writer.update(
        repairs.map(({ copy, original }) => ({ copy: copy as Row, values: original as Row })),
        context,
      );
    await this.requireMended(repairs, context);
  }

  async #requireInCopy(repairs: readonly Repair[], expected: "copy" | "original", otherwise: string, context: Context) {
    for (const [from, own] of groupBy(repairs, ({ from }) => from)) {
      const { pair } = (own[0] as Repair).member;
      const rows = await pair.copy.find({ rows: own.map(({ met }) => met), from }, context, {
        lock: true,
        anywhere: true,
      });
      if (!own.every((repair) => pair.areSame(repair[expected], rows.get(pair.textOfKey(repair.met)))))
        throw new RejectRecord(otherwise);
    }
  }
}

function deferring(repair: Repair): Repair {
  const { kind, member, original } = repair;
  return kind === "missing" && original && member.hasDeferrable(original)
    ? { ...repair, original: member.deferring(original) }
    : repair;
}
