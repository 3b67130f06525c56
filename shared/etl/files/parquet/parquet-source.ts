import { z } from "zod";
import type { Source } from "../../../processor/parts.js";
import { OptionRules } from "../../parts/options.js";
import { type DataFile, fileOption } from "../file.js";
import { fileSource, type RecordFile } from "../file-source.js";

export interface ParquetSourceOptions {
  /** A path, or `blobFile(blobClient)`. */
  file: string | URL | DataFile;
  /** The columns to read. By default, all of them. */
  columns?: readonly string[] | undefined;
}

export const parquetSourceRules = new OptionRules(
  "parquetSource",
  z.strictObject({ file: fileOption, columns: z.array(z.string()).min(1).optional() }),
);

/** Reads a Parquet file by row group. Decimals, times and integers beyond 2^53 arrive as text, with every digit. */
export function parquetSource<Item = Record<string, unknown>>(options: ParquetSourceOptions): Source<NoInfer<Item>> {
  return fileSource<Item, RecordFile<Item>>(parquetSourceRules, options, async ({ signal }, destination) => {
    const { openParquet } = await import("./row-groups.js");
    return (await openParquet(options, signal, destination?.fateOf)) as RecordFile<Item>;
  }).source;
}
