import { getOrAdd } from "../../../basics/collections.js";
import type { Row } from "../../../database/driver.js";
import type { Context } from "../../../processor/context.js";
import type { Field } from "../table-pair.js";
import type { Member, Repair, TableSet } from "./table-set.js";

/** Some fields of one table. */
export interface Place {
  member: Member;
  fields: Field[];
}

/** A way in which one repair can have to wait for another: a row needs values that some row has yet to take, or to give up. */
export interface Wait {
  waiting: Place;
  /** The version of the waiting row whose values count. */
  needs: "original" | "copy";
  awaited: Place;
  /** The version of the other row that has those values. */
  has: "original" | "copy";
}

/** Every unique index and foreign key of the copies, as the waits that it can cause. */
export async function waitsIn(set: TableSet, context: Context): Promise<Wait[]> {
  const waits: Wait[] = [];
  for (const member of set.members) {
    const { walked } = member.pair.copy;
    const indexes = await walked.dialect.copying.indexesOf(walked.ask(context), member.table);
    for (const { parts } of indexes.filter(({ isUnique }) => isUnique)) {
      const fields = member.pair.fields.filter(({ copy }) => parts.some(({ column }) => column === copy));
      const place = { member, fields };
      if (fields.length > 0) waits.push({ waiting: place, needs: "original", awaited: place, has: "copy" });
    }
    for (const { link, parent } of member.parents) {
      const [on, refersTo] = [member.fieldsFor(link.on), parent.fieldsFor(link.refersTo)];
      if (!on || !refersTo) continue;
      const [child, above] = [
        { member, fields: on },
        { member: parent, fields: refersTo },
      ];
      waits.push({ waiting: child, needs: "original", awaited: above, has: "original" });
      waits.push({ waiting: above, needs: "copy", awaited: child, has: "copy" });
    }
  }
  return waits;
}

export const isOfUniqueIndex = ({ needs, has }: Wait) => needs !== has;

/** Whether the repair gives the row other values there, or takes it away. */
export function changesAt({ member, fields }: Place, repair: Repair): boolean {
  const { original, copy } = repair;
  if (repair.member !== member) return false;
  return !original || !copy || fields.some(({ name, spelling }) => spelling(original[name]) !== spelling(copy[name]));
}

/** Equal for values that any usual collation takes for one. */
export const folded = ({ spelling }: Field, value: unknown) =>
  spelling(value).slice(1).normalize("NFD").replace(/\p{M}/gu, "").toLowerCase().trimEnd();

export const foldedAt = ({ fields }: Place, row: Row) =>
  JSON.stringify(fields.map((field) => folded(field, row[field.name])));

/** Divides repairs into groups, so that none waits for one outside its own. */
export function knotsOf(repairs: Repair[], waits: Wait[]): Repair[][] {
  const neighbours = new Map<Repair, Repair[]>(repairs.map((repair) => [repair, []]));
  for (const { waiting, needs, awaited, has } of waits) {
    const byValues = new Map<string, { waiting: Repair[]; awaited: Repair[] }>();
    for (const [role, place, version] of [
      ["waiting", waiting, needs],
      ["awaited", awaited, has],
    ] as const) {
      for (const repair of repairs) {
        const row = repair[version];
        if (!row || !changesAt(place, repair)) continue;
        getOrAdd(byValues, foldedAt(place, row), () => ({ waiting: [], awaited: [] }))[role].push(repair);
      }
    }
    for (const {
      waiting: [first, ...others],
      awaited,
    } of byValues.values()) {
      for (const other of first && awaited.length > 0 ? [...others, ...awaited] : []) {
        neighbours.get(first as Repair)?.push(other);
        neighbours.get(other)?.push(first as Repair);
      }
    }
  }
  const left = new Set(repairs);
  const knots: Repair[][] = [];
  for (const start of left) {
    const knot = new Set([start]);
    for (const repair of knot) for (const other of neighbours.get(repair) ?? []) knot.add(other);
    for (const repair of knot) left.delete(repair);
    knots.push([...knot]);
  }
  return knots;
}
