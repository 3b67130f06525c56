import type { Row, Values } from "../../database/driver.js";
import type { Context } from "../../processor/context.js";
import type { Key, KeyRange } from "./keyset.js";
import type { Relation } from "./relation.js";

export interface FoundRange extends KeyRange {
  rows: number;
  /** The key of its last row. */
  through: Key;
  /** No row is left after it. */
  last: boolean;
}

interface Wanted {
  after: Key | null;
  end: Key;
  limit: number;
  /** The rows that count, if not all. */
  filter?: string | null | undefined;
}

/** The next `limit` rows after one key and no further than another, or undefined if there are none. It reads only keys. */
export async function findRange(
  walked: Relation,
  context: Context,
  { after, end, limit, filter }: Wanted,
): Promise<FoundRange | undefined> {
  const { keyset } = walked;
  // Whatever is in the range by the time of its step gets changed, so its keys need no transaction.
  const read = (sql: string, values: Values) => walked.query(context, sql, values, { mayPrecedeTransaction: true });
  const bounds = { ...keyset.values("after", after), ...keyset.values("end", end) };
  const stretches = after ? keyset.after("after") : [undefined];
  let rows = 0;
  let found: { row: Row; shared: number } | undefined;
  for (const [index, stretch] of stretches.entries()) {
    const from = walked.from(filter, stretch, keyset.through("end"));
    const wanted = limit - rows;
    const nth = `SELECT ${keyset.selection} ${from} ORDER BY ${keyset.order} ${walked.dialect.nthRow("@spillway_skip")}`;
    let [row] = await read(nth, { ...bounds, spillway_skip: wanted - 1 });
    // There are fewer rows than were wanted, so counting them is cheap.
    const final = `SELECT ${keyset.selection}, COUNT(*) OVER () AS spillway_rows ${from} ${walked.first(1, context, keyset.reverseOrder)}`;
    row ??= (await read(final, bounds))[0];
    if (!row) continue;
    rows += Number(row.spillway_rows ?? wanted);
    found = { row, shared: stretches.length - 1 - index };
    if (rows >= limit) break;
  }
  if (!found) return undefined;
  const through = await walked.exactly(keyset.keyOf(found.row), context);
  return {
    // A row that is inserted beside a lone one must not get it blamed for a failure.
    condition: rows === 1 ? keyset.at("through") : keyset.between(after ? "after" : undefined, "through", found.shared),
    values: { ...keyset.values("after", after), ...keyset.values("through", through) },
    rows,
    through,
    last: rows < limit || JSON.stringify(through) === JSON.stringify(end),
  };
}

/** A key of one integer column, if it is small enough to reckon with. A server sends a bigint as text. */
function wholeNumberIn({ keyset }: Relation, key: Key | null): number | undefined {
  const isInteger = key?.length === 1 && keyset.columns[0]?.kind === "integer" && /^-?\d+$/.test(String(key[0]));
  return isInteger && Number.isSafeInteger(Number(key[0])) ? Number(key[0]) : undefined;
}

/** The range has a row for every whole number in it. */
export function isGapless(walked: Relation, after: Key | null, { through, rows }: FoundRange): boolean {
  const from = wholeNumberIn(walked, after);
  return from !== undefined && wholeNumberIn(walked, through) === from + rows;
}

/**
 * The next `limit` whole numbers, with no query. They cannot have more rows than that, but `rows` is too high if the
 * keys have a gap. Undefined for the last range and for a single row, since those must be known exactly.
 */
export function reckonRange(walked: Relation, { after, end, limit }: Wanted): FoundRange | undefined {
  const { keyset } = walked;
  const [from, highest] = [wholeNumberIn(walked, after), wholeNumberIn(walked, end)];
  if (from === undefined || highest === undefined || limit === 1 || from + limit >= highest) return undefined;
  const through = [typeof end[0] === "string" ? String(from + limit) : from + limit];
  return {
    condition: keyset.between("after", "through", 0),
    values: { ...keyset.values("after", after), ...keyset.values("through", through) },
    rows: limit,
    through,
    last: false,
  };
}

/** The key that lies this share of the way from one to another, and not below `least`. Undefined unless they are whole numbers. */
export function keyBetween(
  walked: Relation,
  { after, end, share, least }: { after: Key; end: Key; share: number; least: Key },
): Key | undefined {
  const [from, to, lowest] = [after, end, least].map((key) => wholeNumberIn(walked, key));
  if (from === undefined || to === undefined || lowest === undefined) return undefined;
  const number = Math.max(lowest, Math.floor(from + (to - from) * share));
  return [typeof end[0] === "string" ? String(number) : number];
}
