import type { Source } from "../../processor/parts.js";
import { csvSource, csvSourceRules } from "../files/csv/csv-source.js";
import { excelSource, excelSourceRules } from "../files/excel/excel-source.js";
import { jsonLinesSource, jsonLinesSourceRules } from "../files/json-lines.js";
import { parquetSource, parquetSourceRules } from "../files/parquet/parquet-source.js";
import type { OptionRules } from "../parts/options.js";
import type { Encoder, Form } from "./encoder.js";

/** Its libraries are loaded when a file is opened, so no cold start pays for them. */
interface Format {
  title: string;
  /** What a name may end in, before any `.gz`. */
  endings: string[];
  reader: { source(options: never): Source<unknown>; rules: OptionRules };
  writer?: { contentType: string; encoder(form: Form): Promise<Encoder> };
}

export const FORMATS = {
  csv: {
    title: "CSV",
    endings: ["csv"],
    reader: { source: csvSource, rules: csvSourceRules },
    writer: {
      contentType: "text/csv; charset=utf-8",
      async encoder({ columns, forSpreadsheet, gzip }) {
        const { csv, lineEncoder } = await import("./text-formats.js");
        return lineEncoder(csv(columns, forSpreadsheet), gzip);
      },
    },
  },
  jsonl: {
    title: "JSON Lines",
    endings: ["jsonl", "ndjson", "json"],
    reader: { source: jsonLinesSource, rules: jsonLinesSourceRules },
    writer: {
      contentType: "application/x-ndjson",
      async encoder({ columns, gzip }) {
        const { jsonLines, lineEncoder } = await import("./text-formats.js");
        return lineEncoder(jsonLines(columns), gzip);
      },
    },
  },
  parquet: {
    title: "Parquet",
    endings: ["parquet"],
    reader: { source: parquetSource, rules: parquetSourceRules },
    writer: {
      contentType: "application/vnd.apache.parquet",
      encoder: async (form) => new (await import("./parquet-encoder.js")).ParquetEncoder(form),
    },
  },
  xlsx: { title: "a workbook", endings: ["xlsx", "xlsm"], reader: { source: excelSource, rules: excelSourceRules } },
} satisfies Record<string, Format>;

export type FormatName = keyof typeof FORMATS;

export const READ_FORMATS = Object.keys(FORMATS) as FormatName[];
export const WRITTEN_FORMATS = READ_FORMATS.filter((name): name is Form["format"] => "writer" in FORMATS[name]);

/** Undefined if the name's ending is no format's. */
export function formatNamedBy(fileName: string): FormatName | undefined {
  const [, ending = ""] = /\.(\w+?)(?:\.gz)?$/.exec(fileName.toLowerCase()) ?? [];
  return READ_FORMATS.find((name) => FORMATS[name].endings.includes(ending));
}
