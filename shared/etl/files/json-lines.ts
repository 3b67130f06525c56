import { isSafeNumber, parse as parseExactly } from "lossless-json";
import { z } from "zod";
import { messageOf } from "../../basics/errors.js";
import type { Rejection, Source } from "../../processor/parts.js";
import { OptionRules } from "../parts/options.js";
import { typedScan } from "./format-scan.js";
import { lineSource, type Parsed } from "./line-source.js";
import { BEGINNING, type Block, type FileOptions, fileOptions, LINE_BREAK } from "./text-file.js";

const MAY_LOSE_DIGITS = /[\d.]{16}|\d[eE][+-]?\d{3}/;

/** A number that a double cannot hold arrives as text, with all its digits. */
function parseLine(line: string): unknown {
  if (!MAY_LOSE_DIGITS.test(line)) return JSON.parse(line);
  return parseExactly(line, null, {
    parseNumber: (digits) => (isSafeNumber(digits) ? Number(digits) : digits),
    onDuplicateKey: ({ newValue }) => newValue,
  });
}

function parseBlock<Item>({ text, start, lineCount }: Block, limit: number): Parsed<Item> {
  const lines = text.split(LINE_BREAK, Math.min(limit, lineCount));
  const page = { records: [] as Item[], positions: [] as number[], rejected: [] as Rejection[], lines: lines.length };
  lines.forEach((line, index) => {
    if (line.trim() === "") return;
    try {
      page.records.push(parseLine(line) as Item);
      page.positions.push(start.line + index);
    } catch (error) {
      page.rejected.push({
        position: start.line + index,
        record: line,
        error: `Expected one whole JSON value on each line, with no array around them. ${messageOf(error)}`,
      });
    }
  });
  return page;
}

export const jsonLinesSourceRules = new OptionRules("jsonLinesSource", z.strictObject(fileOptions));

/** Reads a file with one JSON value on each line. */
export function jsonLinesSource<Item = Record<string, unknown>>(options: FileOptions): Source<NoInfer<Item>> {
  return lineSource<Item>(jsonLinesSourceRules, options, async () => ({
    start: BEGINNING,
    parse: parseBlock,
    scan: typedScan,
  }));
}
