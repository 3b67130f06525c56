// The same orders in each format.
import { createWriteStream, readFileSync, writeFileSync } from "node:fs";
import { pipeline } from "node:stream/promises";
import { gzipSync } from "node:zlib";
import { duckdb } from "../support/duckdb.js";
import { workbook } from "../support/workbook.js";

const NAMES = ["Id", "Customer", "Quantity", "Amount", "PlacedAt"];
const orderOf = (n) => [
  ...[n, `Customer ${10_000 + (n % 9973)}`, n % 50, (10_000 + (n % 89_989)) / 100],
  new Date(1.77e12 + n * 1000).toISOString().slice(0, 19).replace("T", " "),
];

function* inThousands(rows, lineOf) {
  for (let from = 1; from <= rows; from += 1000)
    yield Array.from({ length: 1000 }, (_, index) => `${lineOf(orderOf(from + index))}\n`).join("");
}

const writeLines = (path, head, lines) => pipeline([head, ...lines], createWriteStream(path));
const asCsv = (order) => order.with(3, order[3].toFixed(2));

const WRITERS = {
  "bare.csv": (path, rows) => writeLines(path, "", inThousands(rows, asCsv)),
  csv: (path, rows) => writeLines(path, `${NAMES}\n`, inThousands(rows, asCsv)),
  jsonl: (path, rows) =>
    writeLines(
      path,
      "",
      inThousands(rows, (order) => JSON.stringify(Object.fromEntries(NAMES.map((name, at) => [name, order[at]])))),
    ),
  async "csv.gz"(path, rows) {
    await WRITERS.csv(path, rows);
    writeFileSync(path, gzipSync(readFileSync(path)));
  },
  // In groups of one size, so that the smaller file has no smaller ones.
  async parquet(path, rows) {
    await WRITERS.csv(`${path}.csv`, rows);
    await duckdb(`COPY (SELECT * FROM '${path}.csv') TO '${path}' (FORMAT parquet, ROW_GROUP_SIZE 100000)`);
  },
  // Times are not shared strings, which would grow with the file.
  xlsx(path, rows) {
    const cellsOf = (order) => order.with(4, { xml: `<c t="d"><v>${order[4].replace(" ", "T")}</v></c>` });
    writeFileSync(
      path,
      workbook({ Orders: [NAMES, ...Array.from({ length: rows }, (_, index) => cellsOf(orderOf(index + 1)))] }),
    );
  },
};

/** Gives the function for a file's path, which writes it the first time. */
export function orderFiles(folder) {
  const written = new Set();
  return async (ending, rows) => {
    const path = `${folder}/${rows}.${ending}`;
    if (!written.has(path)) await WRITERS[ending](path, rows);
    written.add(path);
    return path;
  };
}
