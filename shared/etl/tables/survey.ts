import type { Json } from "../../basics/json.js";
import type { Values } from "../../database/driver.js";
import type { Context } from "../../processor/context.js";
import type { SurveyContext, Surveyed } from "../../processor/lifecycle.js";
import { findRange } from "./key-range.js";
import type { Key } from "./keyset.js";
import type { Condition, Relation } from "./relation.js";
import type { Share } from "./share.js";

/** A smaller table is divided exactly, by one query. This is also the most rows that one call walks. */
const LARGE_TABLE_ROWS = 200_000;
const MOST_QUERIES_A_CALL = 100;
/** Partitions are cut at noted keys, so their sizes differ by up to one part in this many. */
const FEWEST_CUTS_A_PARTITION = 8;

/** A walk of the keys that has noted the key of every `stride`th row. */
type Survey = { of: string; end: Key; after: Key | null; rows: number; stride: number; marks: Key[] };

/** One more stretch of the walk by which a large table is divided. `filter` is the rows that count, if not all. */
export async function survey(walked: Relation, context: SurveyContext, filter?: string | null): Promise<Surveyed> {
  const fewestCuts = FEWEST_CUTS_A_PARTITION * context.partitions;
  const of = JSON.stringify([walked.identity, filter]);
  let state = context.position as Survey | undefined;
  if (state?.of !== of) {
    const end = await walked.highestKey(context);
    const head = end && (await findRange(walked, context, { after: null, end, limit: LARGE_TABLE_ROWS, filter }));
    if (!end || !head || head.last) return { done: true };
    state = { of, end, after: null, rows: 0, stride: Math.ceil(LARGE_TABLE_ROWS / fewestCuts), marks: [] };
  }
  const until = state.rows + LARGE_TABLE_ROWS;
  for (let queries = 0; queries < MOST_QUERIES_A_CALL && state.rows < until; queries++) {
    const limit = Math.min(state.stride - (state.rows % state.stride), LARGE_TABLE_ROWS);
    const range = await findRange(walked, context, { after: state.after, end: state.end, limit, filter });
    state = { ...state, after: range?.through ?? null, rows: state.rows + (range?.rows ?? 0) };
    if (!range || range.last) return { position: state, done: true };
    if (state.rows % state.stride === 0) state.marks = [...state.marks, range.through];
    if (state.marks.length === 2 * fewestCuts) {
      state = { ...state, stride: 2 * state.stride, marks: state.marks.filter((_, index) => index % 2 === 1) };
    }
  }
  return { position: state, done: false };
}

/** Cuts by row number and not by key value, so the shares are even however the keys are skewed. */
export async function divide(
  relation: Relation,
  context: Context & { position?: Json | undefined },
  partitions: number,
  filter: Condition,
  values?: Values,
): Promise<Required<Share>[]> {
  if (context.position !== undefined) return sharesFrom(context.position as Survey, partitions);
  const { keyset } = relation;
  const total = await relation.count(context, filter, values);
  const places = Array.from({ length: partitions }, (_, part) => Math.floor((total * part) / partitions));
  const numbered = `SELECT ${keyset.selection}, ROW_NUMBER() OVER (ORDER BY ${keyset.order}) AS Place ${relation.from(filter)}`;
  const sql = `SELECT * FROM (${numbered}) numbered WHERE Place IN (${places.join(", ")}) ORDER BY Place`;
  const cuts = (await relation.query(context, sql, values)).map((row) => ({
    key: keyset.keyOf(row),
    place: Number(row.Place),
  }));
  for (const { key } of cuts) await relation.exactly(key, context);
  return sharesBetween(cuts, total);
}

function sharesFrom({ rows, stride, marks }: Survey, partitions: number): Required<Share>[] {
  const cuts = Array.from({ length: partitions - 1 }, (_, part) =>
    Math.min(marks.length, Math.round((rows * (part + 1)) / partitions / stride)),
  );
  const edges = [...new Set(cuts)]
    .filter(Boolean)
    .map((count) => ({ key: marks[count - 1] as Key, place: count * stride }));
  return sharesBetween(edges, rows);
}

/** @param cuts each with the key of a share's last row, and that row's place among all `total`. */
function sharesBetween(cuts: { key: Key; place: number }[], total: number): Required<Share>[] {
  return [...cuts, { key: null, place: total }].map(({ key, place }, index) => ({
    after: cuts[index - 1]?.key ?? null,
    through: key,
    rows: place - (cuts[index - 1]?.place ?? 0),
  }));
}
