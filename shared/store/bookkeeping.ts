import { type Json, lenientJson } from "../basics/json.js";
import { shorten } from "../basics/text.js";
import type { Facts } from "../processor/lifecycle.js";
import type { Rejection } from "../processor/parts.js";
import type { TableChange } from "../processor/steps.js";

/** What a task's checkpoint was made with. */
export interface Origin {
  version?: number | undefined;
  /** The `identity` and the `options` of each. */
  source?: Facts | undefined;
  sink?: Facts | undefined;
  options?: { source?: Facts | undefined; sink?: Facts | undefined } | undefined;
  notes?: Facts | undefined;
}

/** What an operator allowed with a retry. It holds until the next checkpoint. */
export interface Consent {
  /** "identity" if they also gave the cursor. */
  change?: "options" | "identity" | undefined;
  repeatWrites?: boolean | undefined;
}

/** The `Basis` column. Every part may be missing, as it is in a row that a plain INSERT or an earlier release wrote. */
export interface Bookkeeping {
  origin?: Origin | undefined;
  /** What its source and its sink asked to keep when it began. */
  kept?: { source?: Json | undefined; sink?: Json | undefined } | undefined;
  /** Other code, for which the task has failed. A retry is the operator's consent to its `version`. */
  offered?: Origin | undefined;
  consent?: Consent | undefined;
  /** A page has written to what the source may read, so pages are read under lock. */
  locks?: boolean | undefined;
  /** A claim lost this many steps whose checkpoint a sink had put off, so no more than that are put off again. */
  mostPutOff?: number | undefined;
  /** A `finish` hook must run before the task completes. */
  finishes?: boolean | undefined;
  /** How many claims have begun to count the records. */
  countsBegun?: number | undefined;
  /** How many times a hook has had the task start over. */
  startsOver?: number | undefined;
  /** The checkpoint that an operator's cursor replaced, to be offered back until the next one. */
  replacedCursor?: string | undefined;
  /** An operator has given it a cursor, so it may meet the rejected records up to this one again. */
  rereadsUpTo?: number | undefined;
  /** The bad records of the page that passed `maxRejected`, for the operator to see until the next checkpoint. */
  overflow?: Rejection[] | undefined;
  /** What those are, if they are not rejected records but others that a failure has listed. */
  overflowHeading?: string | undefined;
  /** Parameters that the schema had at enqueue, and that its transforms left out of the stored value. */
  transformedAway?: string[] | undefined;
}

/** Enough of the cursors that a task has passed to notice that it is going round in a circle. */
export interface Trail {
  steps: number;
  landmark: string | null;
  end: string;
}

/** What steps have come to, beside the counts that every task has. */
export interface StepsTally {
  alsoChanged: TableChange[];
  /** Of the rejected records, those that `maxRejected` does not count. */
  findings: number;
  /** Steps were taken by a release that kept no tally. */
  partial?: boolean | undefined;
}

/** The `Positions` column: what the `lifecycle` hooks have saved, and the trail. */
export interface Positions {
  source?: Json | undefined;
  sink?: Json | undefined;
  trail?: Trail | undefined;
  tally?: StepsTally | undefined;
  /** How far the source has got in preparing to be split. */
  survey?: Json | undefined;
  /** JSON: the next run's state, until the `finish` hooks have delivered the records that it speaks for. */
  heldState?: string | undefined;
}

/** Null for an object with nothing in it, which is what most tasks have. */
export function toColumn(value: object | undefined): string | null {
  const json = JSON.stringify(value ?? {});
  return json === "{}" ? null : json;
}

const LARGEST_OVERFLOW = 256 * 1024;
const LARGEST_OVERFLOW_RECORD = 16 * 1024;

/** As many of the rejections as fit, from the first. */
export function toOverflow(rejections: readonly Rejection[]): Rejection[] {
  let length = 0;
  return rejections.flatMap(({ position, record, error }) => {
    const json = lenientJson(record);
    const kept = json.length > LARGEST_OVERFLOW_RECORD ? shorten(json, LARGEST_OVERFLOW_RECORD) : JSON.parse(json);
    const rejection = { position, record: kept, error: shorten(error, 4000) };
    length += JSON.stringify(rejection).length;
    return length <= LARGEST_OVERFLOW ? [rejection] : [];
  });
}
