import { isDeepStrictEqual } from "node:util";
import { unrecoverable } from "../../../basics/errors.js";
import type { Row } from "../../../database/driver.js";
import type { WriteContext } from "../../../processor/parts.js";
import type { BulkWrite } from "../dialect.js";
import type { KeyRange } from "../keyset.js";
import type { Relation } from "../relation.js";
import { allOf } from "../relation.js";
import { findColumn, isAmong } from "../table.js";
import type { WalkedPage } from "../walk.js";

/**
 * Runs `write`, and fails the task if that adds rows which its source has yet to read: each would be handled as if it
 * had been there from the beginning. Call it in the write's transaction.
 * @param table the one that is written, which the source may read.
 */
export async function refusingToFeedSource<Result>(
  { table, mode }: Pick<BulkWrite, "table" | "mode">,
  records: readonly unknown[],
  context: WriteContext,
  write: () => Promise<Result>,
): Promise<Result> {
  const { walk, ahead } = Object(context.page?.fetched) as Partial<WalkedPage>;
  const places = walk && ahead ? placesOf(walk.relation, { table, mode }, records as Row[], context) : [];
  if (!walk || !ahead || places.length === 0) return write();
  async function count(): Promise<number> {
    let rows = 0;
    for (const { condition, values } of places)
      rows += Number(
        await walk?.relation.count(context, allOf(condition, ahead?.condition), { ...ahead?.values, ...values }),
      );
    return rows;
  }
  const before = await count();
  const result = await write();
  if ((await count()) <= before) return result;
  throw unrecoverable(
    `The task adds rows to '${table.name}' that its source would go on to read. Leave them out with \`where\`, give them keys ` +
      "above the highest, or write them to another table.",
    { options: ["where"] },
  );
}

/** Where among the source's rows these records may turn up, apart from where they came from. */
function placesOf(
  { keyset }: Relation,
  { table, mode }: Pick<BulkWrite, "table" | "mode">,
  records: Row[],
  { page }: WriteContext,
): KeyRange[] {
  const keyOf = (record: Row) =>
    keyset.columns.map(
      ({ name }) => record[name] ?? record[Object.keys(record).find((field) => isAmong([name], field)) ?? name],
    );
  const isNumbered = keyset.columns.length === 1 && findColumn(table, keyset.names)?.identity;
  const keys: unknown[][] = [];
  for (const record of records) {
    const key = keyOf(record);
    const origin = mode === "insert" ? undefined : (page?.originOf(record) as Row | undefined);
    // A transform may have changed a record where it is, and then its origin says nothing.
    if (origin && origin !== record && isDeepStrictEqual(key, keyOf(origin))) continue;
    if (key.every((value) => value !== undefined && value !== null)) keys.push(key);
    else if (mode !== "update" && !isNumbered) return [{ condition: "", values: {} }];
  }
  return keyset.among(keys);
}
