import { halving } from "../../../basics/collections.js";
import type { Row } from "../../../database/driver.js";
import type { Context } from "../../../processor/context.js";
import { dialectOf, limitsFor } from "../../tables/open.js";
import { foldedAt, isOfUniqueIndex, type Wait } from "./constraints.js";
import type { Mender } from "./mender.js";
import { park } from "./parking.js";
import type { Member, Repair } from "./table-set.js";

/** For the groups that the copy refuses, among many. The rest wait for the next pass. */
const LONGEST_SEARCH_MILLISECONDS = 15_000;

/**
 * Mends repairs that can only be made together, such as two rows that trade a unique value, or that refer to each other.
 * Each group is mended whole or left as it was. Gives the repairs that it has made.
 */
export async function mendTogether(
  knots: Repair[][],
  waits: Wait[],
  mender: Mender,
  context: Context,
): Promise<Repair[]> {
  const done: Repair[][] = [];
  const indexes = waits.filter(isOfUniqueIndex);
  const deadline = performance.now() + LONGEST_SEARCH_MILLISECONDS;
  async function attempt(some: readonly Repair[][]) {
    const repairs = some.flat();
    // SQL Server checks an index only at the end of a statement, so it mostly needs no parked values.
    for (const parked of indexes.length > 0 ? [[], indexes] : [[]]) {
      if ((await mender.refusalOf(() => write(repairs, parked, mender, context), context)) !== undefined) continue;
      done.push(repairs);
      return true;
    }
    return performance.now() < deadline && (some.length === 1 || "halve");
  }
  if (knots.length > 0) await halving(knots, attempt);
  return done.flat();
}

async function write(all: Repair[], parked: Wait[], mender: Mender, context: Context): Promise<void> {
  const { members, database } = mender.set;
  const { deferForeignKeys } = dialectOf(database).copying;
  await mender.requireFreeToChange(all, context);
  if (deferForeignKeys)
    await database.use((connection, limits) => connection.script(deferForeignKeys, limits), limitsFor(context));
  const repairs = await respelt(all, context);
  for (const { awaited } of parked) await park(awaited, repairs, context);

  const of = (member: Member, kind: Repair["kind"]) =>
    repairs.filter((repair) => repair.member === member && repair.kind === kind);
  const originalsOf = (member: Member) => of(member, "missing").map(({ original }) => original as Row);
  for (const member of members)
    await member.writer.insert(
      originalsOf(member).map((row) => member.deferring(row)),
      context,
    );
  for (const member of members) {
    const { pair, writer, deferrable } = member;
    const begun = originalsOf(member).filter((row) => member.hasDeferrable(row));
    const stored = await pair.copy.find({ rows: begun, from: pair.original }, context, { anywhere: true });
    await writer.update(
      [
        ...of(member, "different").map(({ copy, original }) => ({ copy: copy as Row, values: original as Row })),
        ...begun.map((values) => ({ copy: stored.get(pair.textOfKey(values)) ?? values, values })),
      ],
      context,
    );
    const referring = of(member, "extra")
      .map(({ copy }) => copy as Row)
      .filter((row) => member.hasDeferrable(row));
    await writer.update(
      referring.map((copy) => ({ copy, values: member.deferring(copy) })),
      context,
      deferrable,
    );
  }
  await mender.delete(
    repairs.filter(({ kind }) => kind === "extra"),
    context,
  );
  await mender.requireMended(all, context);
}

/** A key that has only changed its letter case is one key to most collations, so its row can keep its children. */
async function respelt(repairs: Repair[], context: Context): Promise<Repair[]> {
  const nameOf = ({ member, met }: Repair) =>
    member.table.identity + foldedAt({ member, fields: member.pair.key }, met);
  const extras = new Map(repairs.filter(({ kind }) => kind === "extra").map((repair) => [nameOf(repair), repair]));
  const left = new Set(repairs);
  for (const missing of repairs.filter(({ kind }) => kind === "missing")) {
    const { member, original } = missing;
    const extra = extras.get(nameOf(missing));
    if (!extra?.copy || !original || !(await member.writer.respell(extra.copy, original, context))) continue;
    left.delete(extra);
    left.delete(missing);
    left.add({ ...missing, kind: "different", copy: { ...extra.copy, ...member.pair.keyOf(original) } });
  }
  return [...left];
}
