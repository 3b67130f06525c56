import { hash } from "node:crypto";
import { lenientJson } from "../../basics/json.js";

/** So few that a double holds them. Two files of a million records each share one by chance once in 9,000 times. */
const MARK_BITS = 53;
const MARK_BYTES = 8;

function textOf(record: unknown): string {
  try {
    return JSON.stringify(isFlat(record) ? Object.entries(record).sort(byName) : record) ?? "";
  } catch {
    return lenientJson(record);
  }
}

const isFlat = (record: unknown): record is object => typeof record === "object" && record?.constructor === Object;
const byName = ([a]: [string, unknown], [b]: [string, unknown]) => (a < b ? -1 : 1);

/** A number that stands for a record, whatever the order of its fields. Stored marks depend on this, so it can never change. */
export const markOf = (record: unknown): number =>
  Number(hash("sha256", textOf(record), "buffer").readBigUInt64BE() >> BigInt(64 - MARK_BITS));

export function packMarks(marks: readonly number[]): string {
  const bytes = Buffer.alloc(MARK_BYTES * marks.length);
  for (const [index, mark] of marks.entries()) bytes.writeDoubleLE(mark, MARK_BYTES * index);
  return bytes.toString("base64");
}

export function unpackMarks(packed: string): number[] {
  const bytes = Buffer.from(packed, "base64");
  return Array.from({ length: bytes.length / MARK_BYTES }, (_, index) => bytes.readDoubleLE(MARK_BYTES * index));
}

/** The marks of a file's records, each of which can be matched once. */
export class MarkSet {
  readonly #sorted: Float64Array;
  /** At the first place of each mark: how many of the records that have it are matched. */
  readonly #matched: Uint32Array;

  constructor(private readonly marks: readonly number[]) {
    this.#sorted = Float64Array.from(marks).sort();
    this.#matched = new Uint32Array(marks.length);
  }

  /** False if no record with this mark is left. */
  match(mark: number): boolean {
    const first = this.#firstPlaceOf(mark);
    const count = this.#matched[first] ?? 0;
    if (this.#sorted[first + count] !== mark) return false;
    this.#matched[first] = count + 1;
    return true;
  }

  /** The matched records, as runs of their indexes. Of those that are alike, the first are the matched ones. */
  matchedRuns(): [first: number, last: number][] {
    const left = this.#matched.slice();
    const runs: [number, number][] = [];
    for (const [index, mark] of this.marks.entries()) {
      const first = this.#firstPlaceOf(mark);
      if (!left[first]) continue;
      left[first] -= 1;
      const run = runs.at(-1);
      if (run?.[1] === index - 1) run[1] = index;
      else runs.push([index, index]);
    }
    return runs;
  }

  #firstPlaceOf(mark: number): number {
    let [low, high] = [0, this.#sorted.length];
    while (low < high) {
      const middle = (low + high) >>> 1;
      if ((this.#sorted[middle] as number) < mark) low = middle + 1;
      else high = middle;
    }
    return low;
  }
}
