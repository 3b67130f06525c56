import { randomBytes, randomUUID } from "node:crypto";
import type { Row } from "../../../database/driver.js";
import type { Context } from "../../../processor/context.js";
import { VALUES_A_REQUEST, valueList } from "../../tables/value-list.js";
import { signed } from "../../values/column.js";
import { clockOf, dayOf } from "../../values/iso-time.js";
import type { Field } from "../table-pair.js";
import { changesAt, folded, type Place } from "./constraints.js";
import type { Member, Repair } from "./table-set.js";

/** In 2049, which every type of date holds and few rows have. Each parked row takes an earlier day. */
const LATE_DAY = 29_000;
/** Fewer than the seconds of a day, and than the days from 1900 to `LATE_DAY`. */
const MOST_TRIED = 50_000;

/** Moves rows out of the way in one unique index, by giving them values that nobody has. Call it in the transaction that mends them. */
export async function park(index: Place, repairs: readonly Repair[], context: Context): Promise<void> {
  const { member } = index;
  const { key } = member.pair;
  const isReferring = ({ copy }: Field) => member.parents.some(({ link }) => link.on.includes(copy));
  const canHold = ({ copy }: Field) =>
    !copy.generated && !copy.identity && (copy.kind !== "boolean" || copy.storage.asWritten);
  const among = (fields: Field[]) => fields.filter((field) => !key.includes(field) && canHold(field));
  const [own, holders] = [among(index.fields), repairs.filter((repair) => repair.copy && changesAt(index, repair))];
  // A computed column may come from any of those that change.
  const parked = index.fields.some(({ copy }) => copy.generated)
    ? among(member.pair.fields).filter((field) =>
        holders.some((repair) => changesAt({ member, fields: [field] }, repair)),
      )
    : [own.find((field) => !isReferring(field)) ?? own[0] ?? []].flat();
  const ofTable = repairs.filter((repair) => repair.member === member);
  for (const field of holders.length > 0 ? parked : []) {
    const unused =
      isReferring(field) && field.copy.nullable
        ? () => null
        : await unusedValues(member, field, holders.length + ofTable.length, context);
    const next = avoiding(unused, field, ofTable);
    const changes = holders.map(({ copy = {} }) => ({ copy, values: { [field.name]: next(copy[field.name]) } }));
    await member.writer.park(changes, field, context);
  }
}

type Unused = (place: number, held: unknown) => unknown;

/** Gives one value after another, but none that these rows have or are about to take, such as the next free number. */
function avoiding(unused: Unused, field: Field, repairs: readonly Repair[]): (held: unknown) => unknown {
  const { name } = field;
  const values = repairs.flatMap(({ copy, original }) => [copy?.[name] ?? [], original?.[name] ?? []].flat());
  const taken = new Set(values.map((value) => folded(field, value)));
  let place = 0;
  return (held) => {
    for (;;) {
      const value = unused(place++, held);
      // Each is passed over once, since a very short column may have no other value to offer.
      if (!taken.delete(folded(field, value))) return value;
    }
  };
}

/** It keeps the form of the old text, for a check or an index that depends on that. */
function unusedText(place: number, held: unknown): string {
  return /^\s*[{[]/.test(`${held}`) ? `{"~":${place}}` : `~${place.toString(36)}~${held}`;
}

/** Leaves out of a sequence the values that a row of the copy has, until it has found `count` others. */
async function notInCopy(
  { pair }: Member,
  { copy: column, spelling }: Field,
  { valueAt, count }: { valueAt: (place: number) => unknown; count: number },
  context: Context,
): Promise<Unused> {
  const { walked } = pair.copy;
  const { dialect } = walked;
  const free: unknown[] = [];
  for (let first = 0; free.length < count && first < MOST_TRIED; first += VALUES_A_REQUEST) {
    const tried = Array.from({ length: VALUES_A_REQUEST }, (_, at) => valueAt(first + at));
    const { list, values } = valueList(dialect, column, tried);
    const rows = await walked.query(
      context,
      `SELECT DISTINCT ${dialect.select(column, column.quoted)} AS spillway_held ${walked.from(`${column.quoted} IN (${list})`)}`,
      values,
    );
    const tidy = dialect.tidy(column);
    const held = new Set(rows.map((row) => spelling(tidy?.(row.spillway_held as string) ?? row.spillway_held)));
    free.push(...tried.filter((value) => !held.has(spelling(value))));
  }
  // With too few, the index refuses the rows, and says why.
  return (place) => free[place] ?? valueAt(place);
}

async function unusedValues(member: Member, field: Field, count: number, context: Context): Promise<Unused> {
  const column = field.copy;
  const skippingHeld = (valueAt: (place: number) => unknown) => notInCopy(member, field, { valueAt, count }, context);
  const { kind, length, storage, precision, scale = 0 } = column;
  if (kind === "guid") return () => randomUUID();
  if (kind === "binary") return () => randomBytes(Math.min(16, length ?? 16));
  if (kind === "time") return skippingHeld((place) => clockOf(86_399 - place, ""));
  if (kind.startsWith("date")) return skippingHeld((place) => dayOf(LATE_DAY - place));
  // One more than a large float is the same float.
  if (kind === "float") return skippingHeld((place) => place + 0.5);
  if (kind === "text" || kind === "any")
    return (place, held) => unusedText(place, held).slice(0, length).toWellFormed();
  const { walked } = member.pair.copy;
  const extreme = (name: string) =>
    `${walked.dialect.select(column, `${name}(${column.quoted})`)} AS spillway_${name.toLowerCase()}`;
  const [row] = (await walked.query(context, `SELECT ${extreme("MIN")}, ${extreme("MAX")} ${walked.from()}`)) as [Row];
  const [least, most] = [row.spillway_min, row.spillway_max].map((value) =>
    BigInt(/^-?\d+/.exec(String(value))?.[0] ?? 0),
  ) as [bigint, bigint];
  const highest =
    kind === "decimal" && precision ? 10n ** BigInt(precision - scale) - 1n : (storage.range ?? signed(64n))[1];
  return most + BigInt(count) <= highest ? (place) => most + 1n + BigInt(place) : (place) => least - 1n - BigInt(place);
}
