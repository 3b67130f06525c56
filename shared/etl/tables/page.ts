import { LARGEST_PAGE_BYTES, PageWeight } from "../../basics/bytes.js";
import type { Row, Values } from "../../database/driver.js";
import { firstRows } from "../../database/identifiers.js";
import type { Context } from "../../processor/types.js";
import type { Key } from "./keyset.js";
import type { Condition, KeyedTable } from "./relation.js";

export type Reader = ReturnType<KeyedTable["reader"]>;

export interface PageQuery {
  /** Conditions whose rows follow one another in key order. */
  ranges: readonly Condition[];
  values: Values;
  lock?: boolean | undefined;
}

export interface TablePage {
  records: Row[];
  /** The key to go on after. Null if the ranges have no more rows. */
  last: Key | null;
}

/** Reads up to `limit` rows in key order, and fewer if they are large. */
export async function readPage(
  walked: KeyedTable,
  reader: Reader,
  context: Context & { limit: number },
  { ranges, values, lock }: PageQuery,
): Promise<TablePage> {
  const { limit } = context;
  let rows: Row[] = [];
  const weight = new PageWeight();
  const enough = reader.mostBytes * limit > LARGEST_PAGE_BYTES ? weight.add : undefined;
  const isFull = () => rows.length === limit || weight.isFull;
  for (const range of ranges) {
    const from = lock ? walked.lockedFrom(range) : walked.from(range);
    const rest = firstRows(walked.databaseIn(context).engine, limit - rows.length);
    const sql = `SELECT ${reader.selection} ${from} ORDER BY ${walked.keyset.order} ${rest}`;
    rows = rows.concat(await walked.query(context, sql, values, enough));
    if (isFull()) break;
  }
  const last = isFull() ? rows.at(-1) : undefined;
  return { records: reader.toRecords(rows), last: last ? await walked.exactly(reader.keyOf(last), context) : null };
}
