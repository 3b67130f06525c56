import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { onTestFinished } from "vitest";
import { numbers, range } from "../../support/harness.js";

/** An empty folder that lasts until the test ends. */
export function newFolder() {
  const folder = mkdtempSync(join(tmpdir(), "spillway-export-"));
  onTestFinished(() => rmSync(folder, { recursive: true, force: true }));
  return folder;
}

export const listed = (records) => ({
  fetch({ cursor, limit }) {
    const end = Number(cursor) + limit;
    return { records: records.slice(Number(cursor), end), nextCursor: end < records.length ? String(end) : null };
  },
});

/** A processor's fields that export `{ n }` from 1 to `last`, ten to a page. */
export const counting = (last, sink, more) => ({
  source: numbers(last),
  transform: (n) => ({ n }),
  sink,
  producerBatchSize: 10,
  ...more,
});

export const countedCsv = (last) => `${["n", ...range(last)].join("\r\n")}\r\n`;

/** A transform for `counting` that calls `act` the first time that it comes to `at`. */
export function onceAt(at, act) {
  let done = false;
  return async (n) => {
    if (n === at && !done) {
      done = true;
      await act();
    }
    return { n };
  };
}

export const boom = () => Promise.reject(new Error("boom"));
