import { z } from "zod";
import { changeWalkSchema } from "../changes.js";
import { placeSchema } from "../comparison-walk.js";
import { keySchema } from "../cursor.js";

/** The rows that only the first table has, that only the copy has, and that differ. */
export type Comparison = { missing: number; extra: number; different: number };

const comparisonSchema = z.strictObject({ missing: z.int(), extra: z.int(), different: z.int() });

const tallySchema = z.strictObject({
  found: comparisonSchema,
  /** For `maxDeleted`, of the present round: the rows that the copy began with, and those to be deleted, deleted and inserted. */
  round: z.strictObject({ rows: z.int().optional(), extras: z.int(), deleted: z.int(), inserted: z.int() }).optional(),
});
export type Tally = z.output<typeof tallySchema>;

/** The last entry of a backlog, and how many keys it and those below it had. */
const backlogSchema = z.strictObject({ top: z.int().nullable(), count: z.int() });
export type BacklogMark = z.output<typeof backlogSchema>;

const walkSchema = z.discriminatedUnion("by", [
  z.strictObject({ by: z.enum(["rows", "keys"]), place: placeSchema }),
  z.strictObject({ by: z.enum(["digests", "types"]), after: keySchema }),
  z.strictObject({ by: z.literal("changes"), changes: changeWalkSchema }),
]);
export type TableWalk = z.output<typeof walkSchema>;

/**
 * The counts travel in the cursor, so a step that runs twice counts once. The phases are:
 * - `check`, for a sync: whether the copies' types hold the values.
 * - `find`: each table is walked. What can be written at once is, and the rest goes to the backlog, as every deletion does.
 * - `count`: the deletions of all tables are held to `maxDeleted`, before any is made.
 * - `retry` and `untangle`, in turn: each goes through the backlog, row by row or in groups, and leaves a new one.
 * - `report`: what is left is listed.
 * - `verdict`: a step of its own, so that the result and the list are stored before the task can fail.
 */
export const runSchema = z.object({
  phase: z.enum(["check", "find", "count", "retry", "untangle", "report", "verdict"]),
  /** A run may go over its tables more than once. How many rows had been changed when this round began. */
  round: z.int(),
  changedBefore: z.int(),
  table: z.int(),
  walk: walkSchema.optional(),
  tallies: z.array(tallySchema),
  /** The backlog that is being filled, and the one that is being gone through. */
  waiting: backlogSchema,
  taking: backlogSchema,
  /** How often the backlog has been gone through, and whether anything was mended since the last `retry` began. */
  passes: z.int(),
  hasMoved: z.boolean(),
  listed: z.int(),
  unmended: z.int(),
  example: z.string().optional(),
});
export type Run = z.output<typeof runSchema>;

export const EMPTY: BacklogMark = { top: null, count: 0 };

export const newRun = (tables: number): Run => ({
  ...{ phase: "find", table: 0, waiting: EMPTY, taking: EMPTY, passes: 0, hasMoved: false, listed: 0, unmended: 0 },
  ...{ round: 1, changedBefore: 0 },
  tallies: Array.from({ length: tables }, () => ({ found: { missing: 0, extra: 0, different: 0 } })),
});

export const sumOf = ({ missing, extra, different }: Comparison) => missing + extra + different;

export function totalOf({ tallies }: Run): Comparison {
  const sum = (kind: keyof Comparison) => tallies.reduce((total, { found }) => total + found[kind], 0);
  return { missing: sum("missing"), extra: sum("extra"), different: sum("different") };
}

/** As a release whose comparisons had one table and no backlog stored it. */
export const earlierRunSchema = z
  .strictObject({ place: placeSchema, found: comparisonSchema, unmended: z.int(), example: z.string().optional() })
  .transform(
    ({ place, found, ...left }): Run => ({
      ...{ ...newRun(1), ...left, tallies: [{ found }], listed: sumOf(found) },
      ...(place.pass === "done" ? { phase: "verdict" } : { walk: { by: "rows", place } }),
    }),
  );
