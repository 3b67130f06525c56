import { pipeline, Readable } from "node:stream";
import { createGunzip, createInflateRaw, type Gunzip } from "node:zlib";
import { messageOf, unrecoverable } from "../../basics/errors.js";
import { ignore } from "../../basics/waiting.js";
import { ByteWindow } from "../parts/byte-window.js";
import type { DataFile, FileState } from "./file.js";
import { damaged } from "./signatures.js";

/** The bytes that a file holds, once any compression is undone. */
export interface Content {
  read(offset: number, length: number, signal: AbortSignal): Promise<{ bytes: Buffer; reachesEnd: boolean }>;
  /** About what share of the whole lies before this offset, which has been read. */
  shareBefore(offset: number): number;
  close(): void;
}

export const isGzipped = (name: string) => /\.gz$/i.test(name);

export function contentOf(file: DataFile, state: FileState): Content {
  return isGzipped(file.name) ? new Unzipped(file, state, createGunzip) : plain(file, state);
}

/** One entry of a zip archive, whose stored bytes lie at this offset of the file. */
export function contentOfEntry(
  file: DataFile,
  version: string,
  entry: { start: number; size: number; isDeflated: boolean },
): Content {
  const part: DataFile = { ...file, read: (offset, ...rest) => file.read(entry.start + offset, ...rest) };
  const state = { size: entry.size, version };
  return entry.isDeflated ? new Unzipped(part, state, createInflateRaw) : plain(part, state);
}

/** A page is often far smaller than this, and each read of a blob is a request. */
const READ_AHEAD_BYTES = 1024 * 1024;

/** @param aheadAt by default it starts small, since a header or a preview needs little. */
function plain(file: DataFile, { size, version }: FileState, aheadAt = (offset: number) => 4 * offset): Content {
  const held = new ByteWindow();
  let heldFrom = 0;
  return {
    async read(offset, wanted, signal) {
      if (offset >= size) return { bytes: Buffer.alloc(0), reachesEnd: true };
      const end = Math.min(offset + wanted, size);
      // The end is always read afresh, so that no task completes on a file that has changed.
      if (end === size || offset < heldFrom || end > heldFrom + held.length) {
        const length = Math.min(Math.max(wanted, Math.min(aheadAt(offset), READ_AHEAD_BYTES)), size - offset);
        const read = await file.read(offset, length, version, signal);
        held.drop();
        held.add(read);
        heldFrom = offset;
      }
      const bytes = Buffer.from(held.view.subarray(offset - heldFrom, end - heldFrom));
      return { bytes, reachesEnd: offset + bytes.length >= size };
    },
    shareBefore: (offset) => offset / size,
    close() {},
  };
}

const ZIPPED_PIECE_BYTES = 16 * 1024;
const UNZIPPED_PIECE_BYTES = 64 * 1024;

/** A deflated stream can only be read from its start. Reading on from the last offset is cheap, and going back is not. */
class Unzipped implements Content {
  #stream: { gunzip: Gunzip; pieces: AsyncIterator<Buffer> } | undefined;
  #signal: AbortSignal | undefined;
  /** What has been unzipped and not yet passed, and its offset. */
  readonly #held = new ByteWindow();
  #heldFrom = 0;
  #ended = false;

  constructor(
    private readonly file: DataFile,
    private readonly state: FileState,
    private readonly createStream: typeof createGunzip,
  ) {}

  async read(offset: number, length: number, signal: AbortSignal) {
    this.#signal = signal;
    if (offset < this.#heldFrom) this.close();
    this.#dropBefore(offset);
    while (!this.#ended && this.#heldFrom < offset) {
      this.#held.add(await this.#next(signal));
      this.#dropBefore(offset);
    }
    // One byte more than was asked for tells whether this is the end.
    while (!this.#ended && this.#held.length <= length) this.#held.add(await this.#next(signal));
    const bytes = Buffer.from(this.#held.view.subarray(0, length));
    return { bytes, reachesEnd: this.#ended && this.#held.length <= length };
  }

  shareBefore(offset: number): number {
    const zippedShare = (this.#stream?.gunzip.bytesWritten ?? 0) / this.state.size;
    return (zippedShare * offset) / (this.#heldFrom + this.#held.length);
  }

  close(): void {
    this.#stream?.gunzip.destroy();
    this.#stream = undefined;
    this.#held.drop();
    this.#heldFrom = 0;
    this.#ended = false;
  }

  #dropBefore(offset: number): void {
    this.#heldFrom += this.#held.drop(offset - this.#heldFrom);
  }

  async #next(signal: AbortSignal): Promise<Buffer> {
    try {
      signal.throwIfAborted();
      this.#stream ??= this.#start();
      const { value, done } = await this.#stream.pieces.next();
      this.#ended = Boolean(done);
      return value ?? Buffer.alloc(0);
    } catch (error) {
      // A stream that has failed reports only its end from then on, which must not pass for the file's.
      this.close();
      if (!String(Object(error).code).startsWith("Z_")) throw error;
      if (this.createStream !== createGunzip) throw damaged(this.file.name, error);
      throw unrecoverable(
        `'${this.file.name}' is cut off, corrupt or not gzipped: ${messageOf(error)}. Get the file again.`,
        { cause: error },
      );
    }
  }

  #start() {
    const gunzip = this.createStream({ chunkSize: UNZIPPED_PIECE_BYTES });
    pipeline(Readable.from(this.#zipped(), { objectMode: false }), gunzip, ignore);
    return { gunzip, pieces: gunzip[Symbol.asyncIterator]() };
  }

  async *#zipped() {
    const zipped = plain(this.file, this.state, () => Infinity);
    for (let offset = 0; offset < this.state.size; offset += ZIPPED_PIECE_BYTES)
      yield (await zipped.read(offset, ZIPPED_PIECE_BYTES, this.#signal as AbortSignal)).bytes;
  }
}
