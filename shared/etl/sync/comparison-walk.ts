import { z } from "zod";
import type { Row } from "../../database/driver.js";
import type { Context } from "../../processor/context.js";
import type { RowsByKey, Sought } from "./compared-table.js";
import { keySchema } from "./cursor.js";
import type { TablePair } from "./table-pair.js";

/**
 * How far a comparison has got in each table. Its passes are:
 * - `both`, for as long as the two tables keep pace. A copy that sorts alike needs no other.
 * - `copy`, over the rest of the copy's keys, for extra rows.
 * - `original`, over the rest of the first table, for rows that are missing or different.
 */
export const placeSchema = z.strictObject({
  pass: z.enum(["both", "copy", "original", "done"]),
  original: keySchema,
  copy: keySchema,
});
export type WalkPosition = z.output<typeof placeSchema>;

export const BEGINNING: WalkPosition = { pass: "both", original: null, copy: null };

export interface Stretch {
  next: WalkPosition;
  /** Rows of the first table. */
  readCount: number;
  /** The rows for which no equal one was seen. They may well have one. */
  suspects: Sought[];
  /** The suspects are whole rows of the first table, and the copy seems to have nothing in their stretch. */
  isAllMissing?: boolean;
}

const NONE: RowsByKey = new Map();

type Walking = Context & { limit: number };

/** Walks up to `limit` rows further. */
export function walkOn(pair: TablePair, place: WalkPosition, context: Walking): Promise<Stretch> {
  if (place.pass === "original") return walkOriginal(pair, place, context);
  if (place.pass === "both" && !pair.keysHaveSpellings) return walkBoth(pair, place, context);
  return walkCopy(pair, { ...place, pass: "copy" }, context);
}

async function walkBoth(pair: TablePair, place: WalkPosition, context: Walking): Promise<Stretch> {
  const [original, copy] = await Promise.all([
    pair.original.page(place.original, "all", context),
    pair.copy.page(place.copy, "all", context),
  ]);
  const firstUnlike = original.records.findIndex((row, index) => !pair.areSame(row, copy.records[index]));
  const alike = firstUnlike < 0 ? original.records.length : firstUnlike;
  const passed =
    firstUnlike < 0
      ? { original: alike, copy: alike, suspects: [] }
      : upToLastCommonKey(pair, original.records, copy.records);
  const stretch = (next: WalkPosition) => ({ next, readCount: passed.original, suspects: passed.suspects });
  if (
    !original.last &&
    !copy.last &&
    passed.original === original.records.length &&
    passed.copy === copy.records.length
  )
    return stretch({ ...place, pass: "done" });
  if (passed.original === 0) return stretch({ ...place, pass: "copy" });
  return stretch({
    pass: "both",
    original: await pair.original.keyOf(original.records[passed.original - 1] as Row, context),
    copy: await pair.copy.keyOf(copy.records[passed.copy - 1] as Row, context),
  });
}

/** How many rows of each page come up to that key. Each of them is matched or is a suspect, however the tables sort. */
function upToLastCommonKey(pair: TablePair, originals: Row[], copies: Row[]) {
  const placeInCopy = new Map(copies.map((row, index) => [pair.textOfKey(row), index]));
  const twins = originals.map((row) => placeInCopy.get(pair.textOfKey(row)) ?? -1);
  const last = twins.findLastIndex((twin) => twin >= 0);
  const [original, copy] = [last + 1, (twins[last] ?? -1) + 1];
  const matched = new Set(twins);
  const unmatched = copies.slice(0, copy).filter((_, index) => !matched.has(index));
  const unequal = originals.slice(0, original).filter((row, index) => !pair.areSame(row, copies[twins[index] ?? -1]));
  const suspects = [
    { rows: unmatched, from: pair.copy },
    { rows: unequal, from: pair.original },
  ];
  return { original, copy, suspects };
}

async function walkCopy(pair: TablePair, place: WalkPosition, context: Walking): Promise<Stretch> {
  const from = pair.copy;
  const { records, last } = await from.page(place.copy, "key", context);
  const near = pair.keysHaveSpellings ? NONE : await pair.original.near({ rows: records, from }, "key", context);
  return {
    next: last ? { ...place, copy: last } : { ...place, pass: "original" },
    readCount: 0,
    suspects: [{ rows: records.filter((row) => !near.has(pair.textOfKey(row))), from }],
  };
}

async function walkOriginal(pair: TablePair, place: WalkPosition, context: Walking): Promise<Stretch> {
  const from = pair.original;
  const { records, last } = await from.page(place.original, "all", context);
  const near = pair.keysHaveSpellings ? NONE : await pair.copy.near({ rows: records, from }, "all", context);
  return {
    next: last ? { ...place, original: last } : { ...place, pass: "done" },
    readCount: records.length,
    suspects: [
      {
        rows: near.size > 0 ? records.filter((row) => !pair.areSame(row, near.get(pair.textOfKey(row)))) : records,
        from,
      },
    ],
    isAllMissing: !pair.keysHaveSpellings && (near.size === 0 || !records.some((row) => near.has(pair.textOfKey(row)))),
  };
}
