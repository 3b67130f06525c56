import { PageWeight } from "../../../basics/bytes.js";
import { chunks } from "../../../basics/collections.js";
import type { Row } from "../../../database/driver.js";
import type { Context } from "../../../processor/context.js";
import { confirmed } from "../differences.js";
import { keyValuesFor } from "../key-values.js";
import type { Field } from "../table-pair.js";
import { changesAt, type Wait } from "./constraints.js";
import type { Repair } from "./table-set.js";

const VALUES_A_REQUEST = 250;
/** A chain of rows that the run has not met is seldom longer. */
const MOST_LINKS_FOLLOWED = 100;

export const nameOf = ({ member, met }: Pick<Repair, "member" | "met">) =>
  `${member.table.identity} ${member.pair.textOfKey(met)}`;

/**
 * The differences that these repairs wait for, and that the run has not met: a parent that was inserted behind the walk,
 * say, or a child that a cascade has changed with no new stamp.
 * @param hasRoom is told of each, and says whether to go on.
 */
export async function findAwaited(
  repairs: Repair[],
  waits: Wait[],
  hasRoom: (repair: Repair) => boolean,
  context: Context,
): Promise<Repair[]> {
  const known = new Set(repairs.map(nameOf));
  const found: Repair[] = [];
  for (let [latest, depth] = [repairs, 0]; latest.length > 0 && depth < MOST_LINKS_FOLLOWED; depth++) {
    const before = found.length;
    for (const wait of waits) {
      const { member } = wait.awaited;
      const needing = latest.flatMap((repair) =>
        changesAt(wait.waiting, repair) ? [repair[wait.needs] ?? []].flat() : [],
      );
      const rows = (await rowsWithValuesOf(needing, wait, context)).filter(
        (met) => !known.has(nameOf({ member, met })) && known.add(nameOf({ member, met })),
      );
      for await (const differences of confirmed(member.pair, { rows, from: member.pair[wait.has] }, "any", context)) {
        for (const difference of differences) {
          const repair = { ...difference, member };
          if (!hasRoom(repair)) return found;
          found.push(repair);
        }
      }
    }
    latest = found.slice(before);
  }
  return found;
}

async function rowsWithValuesOf(
  needing: Row[],
  { waiting, needs, awaited, has }: Wait,
  context: Context,
): Promise<Row[]> {
  const table = awaited.member.pair[has];
  const columns = awaited.fields.map((field) => field[has]);
  const spellings = waiting.fields.map((field, at) => ({
    name: field.name,
    of: keyValuesFor(field[needs], (awaited.fields[at] as Field)[has]),
  }));
  const sought = needing
    .filter((row) => spellings.every(({ name }) => row[name] !== null))
    .map((row) => spellings.map(({ name, of }) => of(row[name])[0]))
    .filter((values) => !values.includes(undefined));
  const weight = new PageWeight();
  const found: Row[][] = [];
  for (const some of chunks(sought, Math.ceil(VALUES_A_REQUEST / columns.length))) {
    if (weight.isFull) break;
    const label = (row: number, at: number) => `spillway_v${row}_${at}`;
    const matches = some.map((_, row) =>
      columns
        .map((column, at) => `${column.quoted} = ${table.walked.dialect.restore(column, `@${label(row, at)}`)}`)
        .join(" AND "),
    );
    const values = Object.fromEntries(some.flatMap((each, row) => each.map((value, at) => [label(row, at), value])));
    found.push(await table.keysWhere({ condition: `((${matches.join(") OR (")}))`, values }, context, weight));
  }
  return found.flat();
}
