import type { Context } from "../../processor/context.js";
import type { Destination, OpenContext, Opened } from "../../processor/lifecycle.js";
import type { Page, Rejection, Source } from "../../processor/parts.js";
import type { OptionRules } from "../parts/options.js";
import { READY_BATCH_SIZE } from "../parts/options.js";
import { perClaim } from "../parts/per-claim.js";
import { type FileCursor, fromCursor, type Place, toCursor } from "./cursor.js";
import { type DataFile, dataFileOf } from "./file.js";
import type { FormatScan } from "./format-scan.js";

/** Of a page, in the file's own bytes or their like. */
export const LARGEST_READ_BYTES = 4 * 1024 * 1024;

export interface Stretch<Item> {
  records: Item[];
  /** The line or the row that each record starts on. */
  positions: number[];
  rejected: Rejection[];
  next: Place;
  last: boolean;
}

/** One version of a file in some format, as one claim reads it. */
export interface RecordFile<Item> extends Pick<Opened, "columns" | "types"> {
  name: string;
  version: string;
  /** Where the records begin. */
  start: Place;
  scan: FormatScan;
  /** Up to `limit` records, and fewer if they are large. With no limit, as many as suit a scan. */
  read(from: Place, limit: number, signal: AbortSignal): Promise<Stretch<Item>>;
  count(context: Context): Promise<number>;
  /** For a file that can only be read from its start: gets as far as this place. */
  goTo?: ((place: Place, signal: AbortSignal) => Promise<unknown>) | undefined;
  /** Throws if a file with this head and no record at all is not what its destination expects. */
  checkEmpty?: (() => void) | undefined;
}

const DECIDE_VALUES = ["columns", "dateFormat", "dateOrder", "decimalSeparator", "encoding", "nullText", "sheet"];

/** A source over a file of any format. Its cursor is a place in one version of that file. */
export function fileSource<Item, File extends RecordFile<Item>>(
  rules: OptionRules,
  options: { file: string | URL | DataFile },
  openFile: (context: Context, destination?: Destination) => Promise<File>,
) {
  rules.check(options);
  // One of these may be added with consent, since that only settles a doubt. Changing it would mix two readings.
  const given = Object.entries(options).filter(([name, value]) => DECIDE_VALUES.includes(name) && value !== undefined);
  const { name, identity = name } = dataFileOf(options.file);
  const facts = {
    identity: Object.fromEntries(given.map(([name, value]) => [name, JSON.stringify(value)])),
    mayGroupByDots: rules.names.includes("decimalSeparator") && Object(options).decimalSeparator !== ".",
    options: rules.factsOf({ ...options, file: identity }),
  };
  const fileIn = perClaim((context: Context & Pick<OpenContext, "destination">) =>
    openFile(context, context.destination),
  );

  async function open(context: OpenContext): Promise<Opened> {
    // A file that cannot be read yet is left for `fetch`, which `transientRetry` covers.
    const tryFile = (signal: AbortSignal) => fileIn({ ...context, signal }).catch(() => signal.throwIfAborted());
    let tried: ReturnType<typeof tryFile> | undefined;
    await context.offTheClock((signal) => {
      tried = tryFile(signal);
      return tried;
    }, `Opening '${name}' takes longer than a drain lasts. Divide the file`);
    const file = await (tried ?? tryFile(context.signal));
    if (!file) return facts;
    const { goTo, columns, types } = file;
    if (context.cursor !== null) {
      const { place, scanAt = place } = fromCursor(context.cursor, file);
      const tooLong = `Unzipping '${name}' as far as line ${scanAt.line} takes longer than a drain lasts. Unzip the file, and load that`;
      if (goTo) await context.offTheClock((signal) => goTo(scanAt, signal), tooLong);
    }
    return { ...facts, columns, types };
  }

  const source = {
    batchSize: READY_BATCH_SIZE,
    digest: rules.digestOf(options),
    title: name,
    lifecycle: { open },

    async fetch(context) {
      const file = await fileIn(context);
      const { cursor, limit, signal } = context;
      return pageAt<Item>(file, cursor === null ? { place: file.start } : fromCursor(cursor, file), limit, signal);
    },

    async isAtOrPast(cursor, checkpoint, context) {
      const file = await fileIn(context);
      return fromCursor(cursor, file).place.offset >= fromCursor(checkpoint, file).place.offset;
    },

    count: async (context) => (await fileIn(context)).count(context),
  } satisfies Source<Item>;
  return { source, fileIn };
}

/** While the file is being scanned, its pages are empty, and only their cursors move. */
async function pageAt<Item>(
  file: RecordFile<Item>,
  cursor: FileCursor,
  limit: number,
  signal: AbortSignal,
): Promise<Page<Item>> {
  const { place, shown, scanAt } = cursor;
  const { scan, start } = file;
  if (scanAt) {
    const { records, next, last } = await file.read(scanAt, Infinity, signal);
    const further = { place, shown: scan.add(shown ?? "", records), scanAt: last ? undefined : next };
    return last ? pageAt(file, further, limit, signal) : { records: [], nextCursor: toCursor(further, file) };
  }
  const { records, positions, rejected, next, last } = await file.read(place, limit, signal);
  if (shown === undefined && scan.isNeededFor(records))
    return pageAt(file, { place, shown: "", scanAt: start }, limit, signal);
  if (last && place.offset === start.offset && records.length === 0) file.checkEmpty?.();
  const nextCursor = last ? null : toCursor({ place: next, shown }, file);
  return { records, positions, rejected, nextCursor, ...scan.about(records, shown) };
}
