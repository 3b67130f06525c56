import { type AsyncBuffer, type FileMetaData, parquetMetadataAsync, parquetScan, parquetSchema } from "hyparquet";
import { compressors } from "hyparquet-compressors";
import { bytesOf } from "../../../basics/bytes.js";
import { getOrAdd } from "../../../basics/collections.js";
import { SpillwayError, unrecoverable } from "../../../basics/errors.js";
import { counted, inBytes } from "../../../basics/text.js";
import type { Destination } from "../../../processor/lifecycle.js";
import type { Place } from "../cursor.js";
import { type DataFile, dataFileOf, type FileState } from "../file.js";
import { LARGEST_READ_BYTES, type RecordFile, type Stretch } from "../file-source.js";
import { typedScan } from "../format-scan.js";
import { damaged, requireKind } from "../signatures.js";
import { orNull, readingOf, STORED_VALUES, UnheldType } from "./exact-values.js";
import type { ParquetSourceOptions } from "./parquet-source.js";

type Fields = Record<string, unknown>;

/** Of the columns that are read, in one row group. */
const LARGEST_GROUP = { bytes: 1e9, values: 200e6 };
/** Of a larger group, only so many rows are decoded at once. */
const DECODED_ROWS = 131_072;
const SCANNED_ROWS = 5000;

interface Field {
  name: string;
  type: string | undefined;
  exact(stored: unknown): unknown;
}

/** The file as the library reads it. It holds on to what it has read, until it is told to forget that. */
class Bytes implements AsyncBuffer {
  readonly byteLength: number;
  readonly #read = new Map<string, Promise<ArrayBuffer>>();
  #failure: unknown;

  constructor(
    private readonly file: DataFile,
    private readonly state: FileState,
    public signal: AbortSignal,
  ) {
    this.byteLength = state.size;
  }

  readonly slice = (start: number, end = this.byteLength) =>
    getOrAdd(this.#read, `${start}-${end}`, () => this.#slice(start, end));

  forget(): void {
    this.#read.clear();
  }

  /** An error of the library means that the file is damaged, unless reading it had failed. */
  async explaining<Result>(work: () => Promise<Result>): Promise<Result> {
    this.#failure = undefined;
    try {
      return await work();
    } catch (error) {
      this.forget();
      throw this.#failure ?? (error instanceof SpillwayError ? error : damaged(this.file.name, error));
    }
  }

  async #slice(start: number, end: number): Promise<ArrayBuffer> {
    if (!(start >= 0 && start <= end && end <= this.byteLength))
      throw new Error("it refers to bytes that it does not have");
    if (start === end) return new ArrayBuffer(0);
    const bytes = await this.file.read(start, end - start, this.state.version, this.signal).catch((error) => {
      this.#failure = error;
      throw error;
    });
    return (bytes.length === bytes.buffer.byteLength ? bytes : new Uint8Array(bytes)).buffer as ArrayBuffer;
  }
}

export async function openParquet(
  options: ParquetSourceOptions,
  signal: AbortSignal,
  fateOf: Destination["fateOf"],
): Promise<RecordFile<Fields>> {
  const file = dataFileOf(options.file);
  const { name } = file;
  const state = await file.state(signal);
  const bytes = new Bytes(file, state, signal);
  requireKind("parquet", name, Buffer.from(await bytes.slice(0, Math.min(8, state.size))));
  const metadata = await bytes.explaining(() => parquetMetadataAsync(bytes, { geoparquet: false }));
  const fields = await bytes.explaining(async () => fieldsOf(metadata, name, options.columns, fateOf));
  const columns = fields.map((field) => field.name);
  requireReadable(metadata, name, columns);
  const groups = new RowGroups(bytes, metadata, fields);
  return {
    ...{ name, version: state.version, start: { offset: 0, line: 1 }, scan: typedScan, columns },
    types: Object.fromEntries(fields.flatMap(({ name, type }) => (type ? [[name, type]] : []))),
    read: (from, limit, signal) => groups.read(from, limit === Infinity ? SCANNED_ROWS : limit, signal),
    count: async () => groups.rows,
  };
}

function fieldsOf(
  metadata: FileMetaData,
  fileName: string,
  wanted: readonly string[] | undefined,
  fateOf: Destination["fateOf"],
): Field[] {
  const { children } = parquetSchema(metadata);
  const names = children.map(({ element }) => element.name);
  return (wanted ?? names.filter((name) => fateOf?.(name) !== "ignored")).map((name) => {
    const [node, twin] = children.filter(({ element }) => element.name === name);
    const refuse = (why: string) => unrecoverable(`'${fileName}' ${why}.`, { options: ["columns"] });
    if (!node) throw refuse(`has no column '${name}'. Its columns are: ${names.join(", ")}`);
    if (twin) throw refuse(`has two columns named '${name}'. Leave them out of \`columns\``);
    try {
      const { type, exact } = readingOf(node);
      return { name, type, exact: orNull(exact) };
    } catch (error) {
      if (!(error instanceof UnheldType)) throw error;
      throw refuse(`has ${error.message} in '${name}', which no column can hold. Leave it out of \`columns\``);
    }
  });
}

/** Throws now for whatever would stop the reading at a later row group. */
function requireReadable({ row_groups }: FileMetaData, fileName: string, columns: string[]): void {
  for (const group of row_groups) {
    const read = group.columns.filter(
      ({ meta_data }) => !meta_data || columns.includes(`${meta_data.path_in_schema[0]}`),
    );
    const size = { bytes: 0, values: 0 };
    for (const { meta_data: chunk, crypto_metadata, file_path } of read) {
      if (!chunk || crypto_metadata)
        throw unrecoverable(`'${fileName}' has encrypted columns. Write it again without encryption.`);
      if (file_path) throw unrecoverable(`'${fileName}' only lists other files. Read each of those.`);
      if (chunk.codec !== "UNCOMPRESSED" && !compressors[chunk.codec])
        throw unrecoverable(
          `'${fileName}' is compressed with ${chunk.codec}. Write it again with Snappy or Zstandard.`,
        );
      size.bytes += Number(chunk.total_uncompressed_size);
      size.values += Number(chunk.num_values);
    }
    if (size.bytes <= LARGEST_GROUP.bytes && size.values <= LARGEST_GROUP.values) continue;
    throw unrecoverable(
      `A row group of '${fileName}' has ${counted(size.values, "value")} in ${inBytes(size.bytes)}, and the limit is ` +
        `${counted(LARGEST_GROUP.values, "value")} in ${inBytes(LARGEST_GROUP.bytes)}. Write it again in smaller groups.`,
    );
  }
}

/** An offset counts rows. */
class RowGroups {
  readonly rows: number;
  /** The offset after each group. */
  readonly #ends: number[] = [];
  readonly #blank: Fields;
  #decoded = { start: 0, end: 0, groupEnd: 0, columns: [] as ArrayLike<unknown>[] };

  constructor(
    private readonly bytes: Bytes,
    private readonly metadata: FileMetaData,
    private readonly fields: Field[],
  ) {
    for (const { num_rows } of metadata.row_groups) this.#ends.push((this.#ends.at(-1) ?? 0) + Number(num_rows));
    this.rows = this.#ends.at(-1) ?? 0;
    this.#blank = Object.fromEntries(fields.map(({ name }) => [name, null]));
  }

  async read({ offset }: Place, limit: number, signal: AbortSignal): Promise<Stretch<Fields>> {
    if (offset < this.rows && (offset < this.#decoded.start || offset >= this.#decoded.end))
      await this.#decode(offset, signal);
    const { fields } = this;
    const { start, end, columns } = this.#decoded;
    const [records, positions] = [[] as Fields[], [] as number[]];
    let [row, bytes] = [offset, 0];
    for (; row < Math.min(end, offset + limit) && bytes < LARGEST_READ_BYTES; row++) {
      const record = { ...this.#blank };
      for (let at = 0; at < fields.length; at++) {
        const { name, exact } = fields[at] as Field;
        record[name] = exact(columns[at]?.[row - start]);
        bytes += bytesOf(record[name]);
      }
      records.push(record);
      positions.push(row + 1);
    }
    return { records, positions, rejected: [], next: { offset: row, line: row + 1 }, last: row >= this.rows };
  }

  async #decode(start: number, signal: AbortSignal): Promise<void> {
    const { bytes, metadata, fields } = this;
    const groupEnd = this.#ends.find((end) => end > start) as number;
    if (groupEnd !== this.#decoded.groupEnd) bytes.forget();
    // A column with parts is decoded whole, whichever rows are asked for.
    const end = fields.every(({ type }) => type) ? Math.min(groupEnd, start + DECODED_ROWS) : groupEnd;
    this.#decoded = { start: 0, end: 0, groupEnd, columns: [] };
    bytes.signal = signal;
    const columns = await bytes.explaining(async () => {
      const reading = {
        file: bytes,
        metadata,
        compressors,
        parsers: STORED_VALUES,
        utf8: false,
        useOffsetIndex: false,
      };
      const scan = await parquetScan({ ...reading, rowStart: start, rowEnd: end });
      const decoded: ArrayLike<unknown>[] = [];
      for (const { name } of fields) {
        const values = await scan.readColumn({ column: name, rowStart: start, rowEnd: end });
        if (values.length !== end - start) throw new Error(`its column '${name}' has too few values`);
        decoded.push(values);
      }
      return decoded;
    });
    this.#decoded = { start, end, groupEnd, columns };
  }
}
