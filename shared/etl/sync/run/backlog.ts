import { chunks } from "../../../basics/collections.js";
import { unrecoverable } from "../../../basics/errors.js";
import type { Row } from "../../../database/driver.js";
import type { Context } from "../../../processor/context.js";
import type { Key } from "../../tables/keyset.js";
import { decodeValue, encodeValue } from "../../values/encoding.js";
import type { DifferenceKind } from "../differences.js";
import type { TablePair } from "../table-pair.js";
import type { BacklogMark } from "./cursor.js";

/*
 * The keys of rows that are still to be mended wait among the task's kept entries. Each entry names the one below it,
 * and the cursor the top one, so those of a step that never reached its checkpoint are passed by.
 */

export type Waiting = {
  key: Key;
  kind: DifferenceKind;
  /** The difference, and why it could not be mended, if that has been tried. */
  why?: string | undefined;
  /** It has been inserted, and counted then. */
  isBegun?: boolean | undefined;
};

/** The keys of extra rows are the copy's, and all others the first table's. */
export type Entry = { table: number; rows: Waiting[] };

type Stored = Entry & { below: number | null };

const KEYS_AN_ENTRY = 250;
const JUDGED = "judged";

export const keyIn = (pair: TablePair, row: Row): Key => pair.key.map(({ name }) => encodeValue(row[name]));
export const rowOf = (pair: TablePair, key: Key): Row =>
  Object.fromEntries(pair.key.map(({ name }, index) => [name, decodeValue(key[index])]));

export async function pushed(backlog: BacklogMark, { table, rows }: Entry, context: Context): Promise<BacklogMark> {
  let { top } = backlog;
  for (const some of chunks(rows, KEYS_AN_ENTRY))
    top = await context.keptRows().add("record", { below: top, table, rows: some } satisfies Stored);
  return { top, count: backlog.count + rows.length };
}

/** Takes entries off the top until they have this many keys. The backlog's `count` stays as it was. */
export async function popped(backlog: BacklogMark, keys: number, context: Context) {
  const entries: Entry[] = [];
  let { top } = backlog;
  for (let taken = 0; top !== null && taken < keys; ) {
    const found = await context.keptRows().find("record", top, "down");
    if (found?.id !== top)
      throw unrecoverable("Keys that this task had stored are gone. Retry it with `cursor: null`.", {
        options: ["cursor: null"],
      });
    const entry = found.shape as Stored;
    entries.push(entry);
    taken += entry.rows.length;
    top = entry.below;
  }
  return { entries, rest: { ...backlog, top } };
}

const latestEntry = (context: Context) => context.keptRows().find("record", null, "down");

export async function discardBacklogs(context: Context): Promise<void> {
  if (await latestEntry(context)) await context.keptRows().discard("record");
}

/** For a failure that is about the tables as they were. Its retry must look at them anew, and not judge the old findings again. */
export async function judged(message: string, option: string, context: Context): Promise<Error> {
  await context.keptRows().add("record", JUDGED);
  return unrecoverable(message, { options: [option] });
}

export const hasBeenJudged = async (context: Context) => (await latestEntry(context))?.shape === JUDGED;
