import { z } from "zod";
import type { Source } from "../../../processor/parts.js";
import { OptionRules } from "../../parts/options.js";
import { type DataFile, fileOption } from "../file.js";
import { fileSource, type RecordFile } from "../file-source.js";
import { type HeaderOptions, withHeaderOptions } from "../header.js";

export interface ExcelSourceOptions extends HeaderOptions {
  /** A path, or `blobFile(blobClient)`. */
  file: string | URL | DataFile;
  /** Its name. By default, the only one that holds data. */
  sheet?: string | undefined;
}

export const excelSourceRules = new OptionRules(
  "excelSource",
  withHeaderOptions({ file: fileOption, sheet: z.string().min(1).optional() }),
);

/** Reads one sheet of an .xlsx workbook. Cells keep their types, and dates arrive as ISO text. */
export function excelSource<Item = Record<string, unknown>>(options: ExcelSourceOptions): Source<NoInfer<Item>> {
  return fileSource<Item, RecordFile<Item>>(excelSourceRules, options, async (context, destination) => {
    const { openSheet } = await import("./sheet-records.js");
    return (await openSheet(options, context, destination?.fateOf)) as RecordFile<Item>;
  }).source;
}
