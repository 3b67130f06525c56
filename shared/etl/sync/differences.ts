import { PageWeight } from "../../basics/bytes.js";
import { chunks } from "../../basics/collections.js";
import { unrecoverable } from "../../basics/errors.js";
import { lenientJson } from "../../basics/json.js";
import type { Row } from "../../database/driver.js";
import type { Context } from "../../processor/context.js";
import type { ComparedTable, RowsByKey, Sought } from "./compared-table.js";
import type { TablePair } from "./table-pair.js";

export type DifferenceKind = "missing" | "extra" | "different";

export interface Difference {
  kind: DifferenceKind;
  /** The row that the walk met, which has at least the key. */
  met: Row;
  from: ComparedTable;
  original: Row | undefined;
  copy: Row | undefined;
  /** The copy's row does not match their shared `where`, so it may be someone else's. */
  isOutside?: boolean;
}

const READ_AT_ONCE = 250;

/**
 * Reads rows that seemed to differ again, and gives those that still do, in batches that fit in memory.
 * @param which each table's walk answers only for the rows that the other cannot meet, so that none counts twice.
 */
export async function* confirmed(
  pair: TablePair,
  { rows, from }: Sought,
  which: "of its walk" | "any",
  context: Context,
): AsyncGenerator<Difference[]> {
  const isWanted = ({ kind }: Difference) => which === "any" || (kind === "extra") === (from === pair.copy);
  const batches = chunks(rows, READ_AT_ONCE);
  for (let some = batches.shift(); some; some = batches.shift()) {
    const weight = some.length > 1 ? new PageWeight() : undefined;
    const differences = await readAgain(pair, { rows: some, from }, context, weight);
    if (weight?.isFull) batches.unshift(...chunks(some, Math.ceil(some.length / 2)));
    else yield differences.filter(isWanted);
  }
}

/**
 * The copy is read first: a sync that writes to it after that has a newer row than the one read here, and a mend then
 * sees that the copy has changed.
 */
async function readAgain(
  pair: TablePair,
  suspects: Sought,
  context: Context,
  weight?: PageWeight,
): Promise<Difference[]> {
  const { rows, from } = suspects;
  // A key that cannot be sent back as it is stored would look like a row that has just been deleted.
  for (const row of rows) await from.keyOf(row, context);
  const copies = await pair.copy.find(suspects, context, { weight, anywhere: true });
  const originals = await pair.original.find(suspects, context, { weight });
  if (weight?.isFull) return [];
  if (pair.keysHaveSpellings) await requireWayBack(pair, suspects, from === pair.copy ? originals : copies, context);
  const within = pair.copy.walked.where
    ? await pair.copy.find({ rows: [...copies.values()], from: pair.copy }, context)
    : copies;
  const doubted: Row[] = [];
  const differences = rows.flatMap((met): Difference[] => {
    const key = pair.textOfKey(met);
    const [original, copy] = [originals.get(key), copies.get(key)];
    const isOutside = pair.sharesWhere && copy !== undefined && !within.has(key);
    const isEqual = original ? pair.areSame(original, copy) : !within.has(key);
    if (isEqual && original && isOutside) doubted.push(met);
    return isEqual
      ? []
      : [{ kind: original ? (copy ? "different" : "missing") : "extra", met, from, original, copy, isOutside }];
  });
  await requireWithinWhere(
    pair,
    doubted.map((met) => originals.get(pair.textOfKey(met)) as Row),
    context,
  );
  return differences;
}

/** Throws if the copy has one of these rows of the first table just as it is, and outside their shared `where`. */
export async function requireWithinWhere(pair: TablePair, rows: readonly Row[], context: Context): Promise<void> {
  const outside = await pair.copy.find({ rows: pair.sharesWhere ? rows : [], from: pair.original }, context, {
    outside: true,
  });
  const twin = rows.find((row) => pair.areSame(row, outside.get(pair.textOfKey(row))));
  // It may have left the `where` of both just now.
  if (twin && (await pair.original.find({ rows: [twin], from: pair.original }, context)).size > 0)
    throw pair.whereDiffersFor(twin);
}

/** A row that cannot be found from its twin would pass for missing, and `mend` would add it a second time. */
async function requireWayBack(pair: TablePair, { rows, from }: Sought, twins: RowsByKey, context: Context) {
  const other = from === pair.copy ? pair.original : pair.copy;
  const reached = await from.find({ rows: [...twins.values()], from: other }, context, { anywhere: true });
  const lost = rows.filter((row) => twins.has(pair.textOfKey(row)) && !reached.has(pair.textOfKey(row)));
  // Those that have just been deleted are no fault.
  const [stillThere] = (await from.find({ rows: lost, from }, context)).values();
  if (!stillThere) return;
  throw unrecoverable(
    `'${from.walked.table.name}' spells the key ${lenientJson(pair.keyOf(stillThere))} in a way that cannot be looked up from the other table. Give both keys one type.`,
  );
}

export function describe(pair: TablePair, { kind, original, copy }: Difference): string {
  if (original && copy) return `The copy differs in ${pair.differingColumns(original, copy).join(", ")}.`;
  return kind === "missing" ? "The row is missing from the copy." : "The row is extra: only the copy has it.";
}
