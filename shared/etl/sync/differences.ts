import type { PageWeight } from "../../basics/bytes.js";
import { unrecoverable } from "../../basics/errors.js";
import { lenientJson } from "../../basics/json.js";
import type { Row } from "../../database/driver.js";
import type { Context } from "../../processor/context.js";
import type { RowsByKey, Sought } from "./compared-table.js";
import type { TablePair } from "./table-pair.js";

export type DifferenceKind = "missing" | "extra" | "different";

export interface Difference {
  kind: DifferenceKind;
  /** The row that the walk met, which has at least the key. */
  met: Row;
  original: Row | undefined;
  copy: Row | undefined;
}

/**
 * Reads rows that seemed to differ again, and gives those that still do. The copy is read first: a sync that writes
 * to it after that has a newer row than the one read here, and `mend` then sees that the copy has changed.
 * @param weight if it is given and ends up full, the rows were too large, and the answer is empty.
 */
export async function confirm(
  pair: TablePair,
  suspects: Sought,
  context: Context,
  weight?: PageWeight,
): Promise<Difference[]> {
  // A key that cannot be sent back as it is stored would look like a row that has just been deleted.
  for (const row of suspects.rows) await suspects.from.keyOf(row, context);
  const copies = await pair.copy.find(suspects, context, { weight });
  const originals = await pair.original.find(suspects, context, { weight });
  if (weight?.isFull) return [];
  const walksCopy = suspects.from === pair.copy;
  if (pair.keysHaveSpellings) await requireWayBack(pair, suspects, walksCopy ? originals : copies, context);
  return suspects.rows.flatMap((met): Difference[] => {
    const key = pair.textOfKey(met);
    const [original, copy] = [originals.get(key), copies.get(key)];
    // Each walk answers for the rows that the other cannot meet, so that none counts twice.
    if (walksCopy) return copy && !original ? [{ kind: "extra", met, original, copy }] : [];
    if (!original || pair.areSame(original, copy)) return [];
    return [{ kind: copy ? "different" : "missing", met, original, copy }];
  });
}

/** A row that cannot be found from its twin would pass for missing, and `mend` would add it a second time. */
async function requireWayBack(pair: TablePair, { rows, from }: Sought, twins: RowsByKey, context: Context) {
  const other = from === pair.copy ? pair.original : pair.copy;
  const reached = await from.find({ rows: [...twins.values()], from: other }, context);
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
