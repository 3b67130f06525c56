import type { Context } from "../../processor/context.js";
import type { Destination } from "../../processor/lifecycle.js";
import type { Page, Rejection, Source } from "../../processor/parts.js";
import type { OptionRules } from "../parts/options.js";
import { READY_BATCH_SIZE } from "../parts/options.js";
import { perClaim } from "../parts/per-claim.js";
import type { Cells, TextFormat, TextPage } from "../values/reading.js";
import { isGzipped } from "./content.js";
import { type FileCursor, fromCursor, toCursor } from "./cursor.js";
import { BEGINNING, type Block, dataFileOf, type FileOptions, type LineStart, TextFile } from "./text-file.js";

export interface Parsed<Item> {
  records: Item[];
  /** The line that each record starts on. */
  positions: number[];
  rejected: Rejection[];
  /** How many of the block's lines were used. */
  lines: number;
}

/** For a format in which everything is text, so that only the whole file can tell how to read some values. */
export interface FormatScan<Item> {
  isNeededFor(records: Item[]): boolean;
  /** What was shown before, and what these records add, in a few characters. */
  add(shown: string, records: Item[]): string;
  textFormatFor(shown: string | undefined): TextFormat;
}

export interface FileFormat<Item> {
  /** Where the records begin. */
  start: LineStart;
  /** Up to `limit` records from the head of the block, or undefined if it holds no whole one. */
  parse(block: Block, limit: number): Parsed<Item> | undefined;
  scan?: FormatScan<Item>;
  /** Throws if a file with this head and no record at all is not what its destination expects. */
  checkEmpty?(): void;
}

const DECIDE_VALUES = ["columns", "dateFormat", "dateOrder", "decimalSeparator", "encoding", "nullText"];

const SMALLEST_READ_BYTES = 4 * 1024;
const LARGEST_READ_BYTES = 4 * 1024 * 1024;
const SCANNED_BYTES = 1024 * 1024;
const COUNTED_BYTES = 2 * 1024 * 1024;
const COUNTED_AT_ONCE_BYTES = 64 * 1024;

/** A source over a file of lines. Its cursor is a byte offset, so a resume reads nothing twice. */
export function fileSource<Item>(
  rules: OptionRules,
  options: FileOptions,
  learnFormat: (file: TextFile, context: Context, destination?: Destination) => Promise<FileFormat<Item>>,
): Source<Item> {
  rules.check(options);
  // One of these may be added with consent, since that only settles a doubt. Changing it would mix two readings.
  const given = Object.entries(options).filter(([name, value]) => DECIDE_VALUES.includes(name) && value !== undefined);
  const identity = Object.fromEntries(given.map(([name, value]) => [name, JSON.stringify(value)]));
  const facts = {
    identity,
    mayGroupByDots: rules.names.includes("decimalSeparator") && Object(options).decimalSeparator !== ".",
    options: rules.factsOf({ ...options, file: dataFileOf(options.file).name }),
  };
  const open = perClaim(async (context: Context & { destination?: Destination | undefined }) => {
    const file = await TextFile.open(options, context);
    return new FileReader(file, await learnFormat(file, context, context.destination));
  });

  return {
    batchSize: READY_BATCH_SIZE,
    digest: rules.digestOf(options),

    lifecycle: {
      async open(context) {
        // A file that cannot be read yet is left for `fetch`, which `transientRetry` covers.
        const reader = await open(context).catch(() => undefined);
        if (!reader || context.cursor === null) return facts;
        const { place, scanAt = place } = fromCursor(context.cursor, reader.file);
        if (!isGzipped(reader.file.name)) return facts;
        await context.offTheClock(
          (signal) => reader.file.content.read(scanAt.offset, 1, signal),
          `Unzipping '${reader.file.name}' as far as line ${scanAt.line} takes longer than a drain lasts. Unzip the file, and load that`,
        );
        return facts;
      },
    },

    async fetch(context) {
      const reader = await open(context);
      const { cursor, limit, signal } = context;
      return reader.pageAt(
        cursor === null ? { place: reader.format.start } : fromCursor(cursor, reader.file),
        limit,
        signal,
      );
    },

    async isAtOrPast(cursor, checkpoint, context) {
      const { file } = await open(context);
      return fromCursor(cursor, file).place.offset >= fromCursor(checkpoint, file).place.offset;
    },

    /** Exact for a file of up to 2 MB. A larger one is estimated from that much of it, and not read twice. */
    async count(context) {
      const { format } = await open(context);
      // A file of its own, because pages are being read meanwhile.
      const file = await TextFile.open(options, context);
      try {
        return await new FileReader(file, format).count(context.signal);
      } finally {
        file.content.close();
      }
    },

    async *excerpt(positions, context) {
      const reader = await open(context);
      if (context.cursor !== null) fromCursor(context.cursor, reader.file);
      yield* reader.excerpt(new Set(positions), context.signal);
    },
  };
}

class FileReader<Item> {
  constructor(
    readonly file: TextFile,
    readonly format: FileFormat<Item>,
  ) {}

  read(from: LineStart, bytes: number, limit: number, signal: AbortSignal) {
    return this.file.read(from, bytes, signal, (block) => {
      const parsed = this.format.parse(block, limit);
      const last = block.reachesEnd && parsed?.lines === block.lineCount;
      return parsed && { ...parsed, block, next: block.after(parsed.lines), last };
    });
  }

  /** In small pieces. Once V8 has seen many rows alive together, it keeps all later ones until a full collection. */
  async count(signal: AbortSignal): Promise<number> {
    let [from, count] = [this.format.start, 0];
    while (from.offset - this.format.start.offset < COUNTED_BYTES) {
      const { records, rejected, next, last } = await this.read(from, COUNTED_AT_ONCE_BYTES, Infinity, signal);
      count += records.length + rejected.length;
      if (last) return count;
      from = next;
    }
    return Math.round(count / this.file.content.shareBefore(from.offset));
  }

  /** While the file is being scanned, its pages are empty, and only their cursors move. */
  async pageAt(cursor: FileCursor, limit: number, signal: AbortSignal): Promise<Page<Item>> {
    const { place, shown, scanAt } = cursor;
    const { scan, start, checkEmpty } = this.format;
    if (scan && scanAt) {
      const { records, next, last } = await this.read(scanAt, SCANNED_BYTES, Infinity, signal);
      const further = { place, shown: scan.add(shown ?? "", records), scanAt: last ? undefined : next };
      return last ? this.pageAt(further, limit, signal) : { records: [], nextCursor: toCursor(further, this.file) };
    }
    const bytesEach = place.line > start.line ? place.offset / (place.line - 1) : 256;
    const bytes = Math.min(LARGEST_READ_BYTES, Math.ceil(SMALLEST_READ_BYTES + limit * bytesEach * 1.1));
    const { records, positions, rejected, next, last } = await this.read(place, bytes, limit, signal);
    if (shown === undefined && scan?.isNeededFor(records))
      return this.pageAt({ place, shown: "", scanAt: start }, limit, signal);
    if (last && place.offset === start.offset && records.length === 0) checkEmpty?.();
    const nextCursor = last ? null : toCursor({ place: next, shown }, this.file);
    const page = { records, positions, rejected, nextCursor };
    if (!scan) return page;
    const cells = new Map(records.map((record) => [record, { ...record } as Cells]));
    return Object.assign(page, { textFormat: scan.textFormatFor(shown), cells } satisfies TextPage);
  }

  /** The file with only the records that start on these lines, byte for byte. */
  async *excerpt(wanted: Set<number>, signal: AbortSignal): AsyncGenerator<Uint8Array> {
    const { start } = this.format;
    // With no header, the byte-order mark would be lost with the first record.
    const head = start.offset > 0 || wanted.has(1) ? start.offset : this.file.bomBytes;
    yield (await this.file.content.read(BEGINNING.offset, head, signal)).bytes;
    for (let from = start; ; ) {
      const { block, positions, rejected, lines, next, last } = await this.read(from, SCANNED_BYTES, Infinity, signal);
      const starts = [...positions, ...rejected.map(({ position }) => position)].sort((a, b) => a - b);
      for (const [index, line] of starts.entries()) {
        if (wanted.has(line)) yield block.bytesOf(line - from.line, (starts[index + 1] ?? next.line) - from.line);
      }
      if (last) return yield block.bytesOf(lines);
      from = next;
    }
  }
}
