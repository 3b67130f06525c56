import type { Context } from "../../processor/context.js";
import type { Opened } from "../../processor/lifecycle.js";
import type { Checksum } from "./gzip.js";

export type Columns = readonly string[];

/** What a file's bytes depend on, apart from its records. */
export interface Form {
  format: "csv" | "jsonl" | "parquet";
  gzip: boolean;
  forSpreadsheet: boolean;
  columns: Columns | undefined;
  types?: Opened["types"];
}

/** What a checkpoint holds for the pieces after it. */
export type Encoded = {
  checksum?: Checksum | undefined;
  /** The size so far, each column's type, and the kept entry that describes the last row group. */
  parquet?: { bytes: number; types: string[]; lastGroup: number } | undefined;
};

export interface PieceOrder {
  columns: Columns | undefined;
  isFirst: boolean;
  before: Encoded;
  context: Context & Pick<Opened, "types">;
}

export interface Piece {
  bytes: Buffer;
  after: Encoded;
}

/** One claim's way of turning records into a file's bytes. The pieces of several claims make one file. */
export interface Encoder {
  /** Is told what the claim's checkpoint holds. */
  resume?(before: Encoded): void;
  /** The columns that a file takes from its first record, if it has a header. */
  columnsOf(first: unknown, ofSource: Columns | undefined): Columns | undefined;
  /** Gathers all of the records, or throws `RejectRecord` and gathers none. */
  add(records: readonly unknown[], columns: Columns | undefined, ofSource: Opened["types"]): void;
  /** About the bytes that have been gathered. */
  size(): number;
  clear(): void;
  /** What has been gathered. */
  piece(order: PieceOrder): Promise<Piece>;
  /** What the file lacks after its last piece. Undefined if something that this needs is gone. */
  ending(order: PieceOrder): Promise<Buffer | undefined>;
  /** Once the file is published. */
  discard?(context: Context): Promise<void>;
}
