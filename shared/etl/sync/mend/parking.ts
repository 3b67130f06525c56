import { randomBytes, randomUUID } from "node:crypto";
import type { Row } from "../../../database/driver.js";
import type { Context } from "../../../processor/context.js";
import { signed } from "../../values/column.js";
import { clockOf, dayOf } from "../../values/iso-time.js";
import type { Field } from "../table-pair.js";
import { changesAt, type Place } from "./constraints.js";
import type { Member, Repair } from "./table-set.js";

/** In 2049, which every type of date holds and few rows have. Each parked row takes an earlier day. */
const LATE_DAY = 29_000;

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
  for (const field of holders.length > 0 ? parked : []) {
    const unused =
      isReferring(field) && field.copy.nullable
        ? () => null
        : await unusedValues(member, field, holders.length, context);
    const next = avoiding(
      unused,
      field,
      repairs.filter((repair) => repair.member === member),
    );
    const changes = holders.map(({ copy = {} }) => ({ copy, values: { [field.name]: next(copy[field.name]) } }));
    await member.writer.park(changes, field, context);
  }
}

type Unused = (place: number, held: unknown) => unknown;

/** Gives one value after another, but none that these rows have or are about to take, such as the next free number. */
function avoiding(unused: Unused, { name, spelling }: Field, repairs: readonly Repair[]): (held: unknown) => unknown {
  const values = repairs.flatMap(({ copy, original }) => [copy?.[name] ?? [], original?.[name] ?? []].flat());
  const taken = new Set(values.map(spelling));
  let place = 0;
  return (held) => {
    for (;;) {
      const value = unused(place++, held);
      // Each is passed over once, since a very short column may have no other value to offer.
      if (!taken.delete(spelling(value))) return value;
    }
  };
}

/** It keeps the form of the old text, for a check or an index that depends on that. */
function unusedText(place: number, held: unknown): string {
  return /^\s*[{[]/.test(`${held}`) ? `{"~":${place}}` : `~${place.toString(36)}~${held}`;
}

async function unusedValues(
  { pair }: Member,
  { copy: column }: Field,
  count: number,
  context: Context,
): Promise<Unused> {
  const { kind, length, storage, precision, scale = 0 } = column;
  if (kind === "guid") return () => randomUUID();
  if (kind === "binary") return () => randomBytes(Math.min(16, length ?? 16));
  if (kind === "time") return (place) => clockOf(86_399 - place, "");
  if (kind.startsWith("date")) return (place) => dayOf(LATE_DAY - place);
  if (kind === "text" || kind === "any")
    return (place, held) => unusedText(place, held).slice(0, length).toWellFormed();
  const { walked } = pair.copy;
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
