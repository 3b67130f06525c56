import type { Context } from "../../processor/context.js";
import type { Destination } from "../../processor/lifecycle.js";
import type { Source } from "../../processor/parts.js";
import type { OptionRules } from "../parts/options.js";
import { isGzipped } from "./content.js";
import { fromCursor, type Place } from "./cursor.js";
import { fileSource, LARGEST_READ_BYTES, type RecordFile, type Stretch } from "./file-source.js";
import { BEGINNING, type Block, type FileOptions, TextFile } from "./text-file.js";

export interface Parsed<Item> extends Pick<Stretch<Item>, "records" | "positions" | "rejected"> {
  /** How many of the block's lines were used. */
  lines: number;
}

export interface LineFormat<Item> extends Pick<RecordFile<Item>, "start" | "scan" | "columns" | "checkEmpty"> {
  /** Up to `limit` records from the head of the block, or undefined if it holds no whole one. */
  parse(block: Block, limit: number): Parsed<Item> | undefined;
}

const SMALLEST_READ_BYTES = 4 * 1024;
const SCANNED_BYTES = 1024 * 1024;
const COUNTED_BYTES = 2 * 1024 * 1024;
const COUNTED_AT_ONCE_BYTES = 64 * 1024;

/** A source over a file of lines. Its cursor is a byte offset, so a resume reads nothing twice. */
export function lineSource<Item>(
  rules: OptionRules,
  options: FileOptions,
  learnFormat: (file: TextFile, context: Context, destination?: Destination) => Promise<LineFormat<Item>>,
): Source<Item> {
  const { source, fileIn } = fileSource<Item, RecordFile<Item> & { lines: Lines<Item> }>(
    rules,
    options,
    async (context, destination) => {
      const file = await TextFile.open(options, context);
      const format = await learnFormat(file, context, destination);
      const lines = new Lines(file, format);
      const goTo = ({ offset }: Place, signal: AbortSignal) => file.content.read(offset, 1, signal);
      return {
        ...format,
        ...{ lines, name: file.name, version: file.version, goTo: isGzipped(file.name) ? goTo : undefined },
        read: (from, limit, signal) => lines.read(from, limit, signal),
        async count(context) {
          // A file of its own, because pages are being read meanwhile.
          const own = await TextFile.open(options, context);
          return new Lines(own, format).count(context.signal).finally(() => own.content.close());
        },
      };
    },
  );
  return {
    ...source,
    async *excerpt(positions, context) {
      const file = await fileIn(context);
      if (context.cursor !== null) fromCursor(context.cursor, file);
      yield* file.lines.excerpt(new Set(positions), context.signal);
    },
  };
}

class Lines<Item> {
  constructor(
    private readonly file: TextFile,
    private readonly format: LineFormat<Item>,
  ) {}

  read(from: Place, limit: number, signal: AbortSignal): Promise<Stretch<Item>> {
    const bytesEach = from.line > this.format.start.line ? from.offset / (from.line - 1) : 256;
    const bytes = Math.min(LARGEST_READ_BYTES, Math.ceil(SMALLEST_READ_BYTES + limit * bytesEach * 1.1));
    return this.#read(from, limit === Infinity ? SCANNED_BYTES : bytes, limit, signal);
  }

  #read(from: Place, bytes: number, limit: number, signal: AbortSignal) {
    return this.file.read(from, bytes, signal, (block) => {
      const parsed = this.format.parse(block, limit);
      const last = block.reachesEnd && parsed?.lines === block.lineCount;
      return parsed && { ...parsed, block, next: block.after(parsed.lines), last };
    });
  }

  /**
   * Exact for a file of up to 2 MB. A larger one is estimated from that much of it, and not read twice. It goes in small
   * pieces: once V8 has seen many rows alive together, it keeps all later ones until a full collection.
   */
  async count(signal: AbortSignal): Promise<number> {
    let [from, count] = [this.format.start, 0];
    while (from.offset - this.format.start.offset < COUNTED_BYTES) {
      const { records, rejected, next, last } = await this.#read(from, COUNTED_AT_ONCE_BYTES, Infinity, signal);
      count += records.length + rejected.length;
      if (last) return count;
      from = next;
    }
    return Math.round(count / this.file.content.shareBefore(from.offset));
  }

  /** The file with only the records that start on these lines, byte for byte. */
  async *excerpt(wanted: Set<number>, signal: AbortSignal): AsyncGenerator<Uint8Array> {
    const { start } = this.format;
    // With no header, the byte-order mark would be lost with the first record.
    const head = start.offset > 0 || wanted.has(1) ? start.offset : this.file.bomBytes;
    yield (await this.file.content.read(BEGINNING.offset, head, signal)).bytes;
    for (let from = start; ; ) {
      const { block, positions, rejected, lines, next, last } = await this.#read(from, SCANNED_BYTES, Infinity, signal);
      const starts = [...positions, ...rejected.map(({ position }) => position)].sort((a, b) => a - b);
      for (const [index, line] of starts.entries()) {
        if (wanted.has(line)) yield block.bytesOf(line - from.line, (starts[index + 1] ?? next.line) - from.line);
      }
      if (last) return yield block.bytesOf(lines);
      from = next;
    }
  }
}
