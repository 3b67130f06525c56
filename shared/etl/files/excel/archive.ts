import { crc32 } from "node:zlib";
import { type Entry, fromRandomAccessReaderPromise, RandomAccessReader, type ZipFile } from "yauzl";
import { unrecoverable } from "../../../basics/errors.js";
import { inBytes } from "../../../basics/text.js";
import { type Content, contentOfEntry } from "../content.js";
import type { DataFile, FileState } from "../file.js";
import { damaged, requireKind } from "../signatures.js";

const MOST_ENTRIES = 65_535;
const PIECE_BYTES = 256 * 1024;
const [STORED, DEFLATED] = [0, 8];

/** Lets the zip library read a file's directory. Its reads are a few bytes each, so they come from a larger one. */
class DirectoryReader extends RandomAccessReader {
  /** An error of the file's own, which must not pass for damage. */
  failure: unknown;
  #held = { from: 0, bytes: Buffer.alloc(0) as Buffer };

  constructor(private readonly readAt: (offset: number, length: number) => Promise<Buffer>) {
    super();
  }

  override read(
    into: Buffer,
    at: number,
    length: number,
    offset: number,
    done: (error: Error | null, bytesRead?: number) => void,
  ) {
    this.#bytesAt(offset, length).then(
      (bytes) => done(null, bytes.copy(into, at)),
      (error) => {
        this.failure = error;
        done(error);
      },
    );
  }

  async #bytesAt(offset: number, length: number): Promise<Buffer> {
    if (offset < this.#held.from || offset + length > this.#held.from + this.#held.bytes.length)
      this.#held = { from: offset, bytes: await this.readAt(offset, Math.max(length, PIECE_BYTES)) };
    const start = offset - this.#held.from;
    return this.#held.bytes.subarray(start, start + length);
  }
}

/** One file inside a workbook. */
export interface Part {
  size: number;
  /** Its bytes from any offset, unchecked. It must be closed. */
  open(): Content;
  /** All its bytes in order. It throws at the end if they are not those that the archive was made of. */
  pieces(signal: AbortSignal): AsyncGenerator<Buffer>;
}

/** The zip archive that a workbook is. Only its directory is held, and parts are unzipped as they are read. */
export class Archive {
  private constructor(
    private readonly file: DataFile,
    private readonly state: FileState,
    private readonly reader: DirectoryReader,
    private readonly zip: ZipFile,
    private readonly entries: Map<string, Entry>,
  ) {}

  /** @param signal for the opening and for `part`. */
  static async open(file: DataFile, state: FileState, signal: AbortSignal): Promise<Archive> {
    const readAt = async (offset: number, length: number) =>
      offset < state.size
        ? file.read(offset, Math.min(length, state.size - offset), state.version, signal)
        : Buffer.alloc(0);
    requireKind("workbook", file.name, await readAt(0, 8));
    const reader = new DirectoryReader(readAt);
    try {
      const zip = await fromRandomAccessReaderPromise(reader, state.size, { autoClose: false });
      if (zip.entryCount > MOST_ENTRIES) throw new Error(`it has over ${MOST_ENTRIES} parts`);
      const entries = new Map<string, Entry>();
      for await (const entry of zip.eachEntry()) entries.set(entry.fileName.toLowerCase(), entry);
      return new Archive(file, state, reader, zip, entries);
    } catch (error) {
      throw reader.failure ?? damaged(file.name, error);
    }
  }

  has(path: string): boolean {
    return this.entries.has(path.toLowerCase());
  }

  /** @param what it is, for the error if it unzips to more than `mostBytes`. */
  async part(path: string, what: string, mostBytes: number): Promise<Part> {
    const { file, state } = this;
    const entry = this.entries.get(path.toLowerCase());
    if (!entry) throw damaged(file.name, `it lacks ${what}`);
    const { uncompressedSize: size, compressedSize, compressionMethod } = entry;
    if (entry.isEncrypted()) throw unrecoverable(`'${file.name}' is encrypted. Save it with no password.`);
    if (![STORED, DEFLATED].includes(compressionMethod))
      throw damaged(file.name, "its kind of compression is not a workbook's");
    if (size > mostBytes) {
      throw unrecoverable(
        `In '${file.name}', ${what} would unzip to ${inBytes(size)}, and the limit is ${inBytes(mostBytes)}. Divide the workbook, or save it as CSV.`,
      );
    }
    const { fileDataStart: start } = await this.zip
      .readLocalFileHeaderPromise(entry, { minimal: true })
      .catch((error) => Promise.reject(this.reader.failure ?? damaged(file.name, error)));
    const open = () =>
      contentOfEntry(file, state.version, { start, size: compressedSize, isDeflated: compressionMethod === DEFLATED });
    async function* pieces(signal: AbortSignal) {
      const content = open();
      try {
        let [offset, checksum, hasEnded] = [0, 0, false];
        while (!hasEnded && offset <= size) {
          const { bytes, reachesEnd } = await content.read(offset, PIECE_BYTES, signal);
          [offset, checksum, hasEnded] = [
            offset + bytes.length,
            bytes.length > 0 ? crc32(bytes, checksum) : checksum,
            reachesEnd,
          ];
          yield bytes;
        }
        if (offset !== size || checksum !== entry?.crc32) throw damaged(file.name, `the checksum of ${what} is wrong`);
      } finally {
        content.close();
      }
    }
    return { size, open, pieces };
  }
}
