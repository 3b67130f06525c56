import { randomInt } from "node:crypto";
import type { Row } from "../../database/driver.js";
import type { Context } from "../../processor/context.js";
import type { Key, KeyRange } from "../tables/keyset.js";
import { allOf } from "../tables/relation.js";
import { decodeValue } from "../values/encoding.js";
import type { ComparedTable, Sought } from "./compared-table.js";
import type { TablePair } from "./table-pair.js";

/** The keys after one, and through another. Null is an open end. */
interface Range {
  after: Key | null;
  through: Key | null;
}

/** For each row that a step may bring into Node, the servers digest this many. */
const DIGESTED_FOR_EACH = 16;
const PARTS = 8;
const MOST_KEYS_READ = 512;

export const hasIntegerKey = ({ key }: TablePair) =>
  key.length === 1 && key.every(({ original, copy }) => original.kind === "integer" && copy.kind === "integer");

/**
 * SQL for a number that depends on every digit of a key, in arithmetic that both engines have and that fits 64 bits.
 * It wraps around three numbers that are new each time, so no two sets of keys have equal sums for more than a moment.
 */
function newHash(): (key: string) => string {
  const [first, second, third, a, b] = Array.from({ length: 5 }, () => randomInt(2 ** 29, 2 ** 30));
  return (key) => {
    const small = `CAST(${key} AS bigint) % ${first}`;
    const mixed = `((${small} + ${a}) * (${small} + ${b}) % ${second})`;
    return `${mixed} * ${mixed} % ${third}`;
  };
}

/**
 * Walks on over an integer key, and finds the rows that only one of the tables has. Each server digests its own keys,
 * and only those of a short range whose digests differ are read.
 */
export async function digestOn(pair: TablePair, after: Key | null, context: Context & { limit: number }) {
  const tables = [pair.original, pair.copy] as const;
  const hash = newHash();
  const only: [Row[], Row[]] = [[], []];
  const hasEnough = () => only[0].length + only[1].length >= context.limit;
  let readCount = 0;

  async function digestOf(table: ComparedTable, range: Range): Promise<Row> {
    const { walked } = table;
    const { condition, values } = matching(table, range);
    const sums = `COUNT(*) AS Total, SUM(${hash(walked.keyset.order)}) AS Digest`;
    return (await walked.query(context, `SELECT ${sums} ${walked.from(condition)}`, values))[0] as Row;
  }

  /** So that neither table has more than this many rows in the range. */
  async function endAfter({ after, through }: Range, rows: number): Promise<Key | null> {
    const ends = await Promise.all(tables.map((table) => nthKey(table, { after, through }, rows, context)));
    const [one, other] = ends.filter((end) => end !== undefined);
    return (other && one && asInteger(other) < asInteger(one) ? other : one) ?? through;
  }

  /** Gives the key through which it has got, which falls short once it has found enough for one step. */
  async function examine(range: Range, rows: number): Promise<Key | null> {
    const [original, copy] = (await Promise.all(tables.map((table) => digestOf(table, range)))) as [Row, Row];
    const isEqual = Number(original.Total) === Number(copy.Total) && String(original.Digest) === String(copy.Digest);
    if (!isEqual && rows > Math.min(MOST_KEYS_READ, context.limit)) return examineParts(range, Math.ceil(rows / PARTS));
    if (!isEqual) await readKeys(range);
    readCount += Number(original.Total);
    return range.through;
  }

  async function examineParts(range: Range, rows: number): Promise<Key | null> {
    for (let { after } = range; ; ) {
      after = await examine({ after, through: await endAfter({ ...range, after }, rows) }, rows);
      if (after === range.through || hasEnough()) return after;
    }
  }

  async function readKeys(range: Range): Promise<void> {
    const keys = await Promise.all(tables.map((table) => table.keysWhere(matching(table, range), context)));
    for (const [side, rows] of keys.entries()) {
      const others = new Set(keys[1 - side]?.map((row) => pair.textOfKey(row)));
      for (const row of rows) if (!others.has(pair.textOfKey(row))) only[side]?.push(row);
    }
  }

  // A part at a time, since a range that differs is digested a second time.
  const rows = Math.ceil((DIGESTED_FOR_EACH * context.limit) / PARTS);
  let last = after;
  for (let part = 0; part === 0 || (part < PARTS && last !== null && !hasEnough()); part++)
    last = await examine({ after: last, through: await endAfter({ after: last, through: null }, rows) }, rows);
  const suspects: Sought[] = tables.map((from, side) => ({ rows: only[side] as Row[], from }));
  return { last, readCount, suspects };
}

const asInteger = (key: Key) => BigInt(String(decodeValue(key[0])));

/** The ends go as bigints, since the other table's key may be too large for this one's type. */
function within({ walked }: ComparedTable, { after, through }: Range, beforeEnd = "<="): KeyRange {
  const { order } = walked.keyset;
  return {
    condition: allOf(
      after && `${order} > CAST(@spillway_after AS bigint)`,
      through && `${order} ${beforeEnd} CAST(@spillway_through AS bigint)`,
    ),
    values: { spillway_after: decodeValue(after?.[0]), spillway_through: decodeValue(through?.[0]) },
  };
}

function matching(table: ComparedTable, range: Range): KeyRange {
  const { condition, values } = within(table, range);
  return { condition: allOf(condition, table.where), values };
}

/** Undefined unless it comes before the range's end. */
async function nthKey(table: ComparedTable, range: Range, rows: number, context: Context): Promise<Key | undefined> {
  const key = await table.nthKey(within(table, range, "<"), rows, context);
  // SQLite lets such a column hold text too, which sorts last and bounds nothing.
  return key && /^-?\d+$/.test(String(decodeValue(key[0]))) ? key : undefined;
}
