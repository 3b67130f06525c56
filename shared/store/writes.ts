import { SpillwayError } from "../basics/errors.js";
import type { Processor } from "../processor/types.js";

/**
 * The `Writes` column: what it would do to repeat a task's checkpointed work. From the safest:
 * - `none`: it has written nothing to a database.
 * - `repeatable`: nothing more would change.
 * - `restartable`: the same, but only from the beginning, as for a file that is written anew.
 * - `undeclared`: its sink or its steps have not said.
 * - `once`: it would be written twice.
 */
const WRITES = ["none", "repeatable", "restartable", "undeclared", "once"] as const;
export type Writes = (typeof WRITES)[number];

export const isWithin = (writes: Writes, most: Writes) => WRITES.indexOf(writes) <= WRITES.indexOf(most);
export const worseOf = (one: Writes, other: Writes) => (isWithin(one, other) ? other : one);

/** Code that is not transactional is repeated after any crash, so it must bear that already. */
export const bearsRepeats = (processor: Processor | undefined) =>
  Boolean((processor?.handle ?? processor?.run) && !processor?.transactional);

/** @param ifUnknown for a task whose checkpoints were made before the column existed. */
export function writesOf(
  task: { writes: Writes | null; cursor: string | null; sourceExhausted: boolean },
  ifUnknown: Writes,
): Writes {
  return task.writes ?? (task.cursor === null && !task.sourceExhausted ? "none" : ifUnknown);
}

export function wouldRepeatWrites(why: string, wayOn: string, ...options: string[]): SpillwayError {
  return new SpillwayError("repeats-writes", `${why} ${wayOn} with \`repeatWrites\`.`, {
    options: [...options, "repeatWrites"],
  });
}

export function cannotStartOver(reason: string): SpillwayError {
  return wouldRepeatWrites(
    `${reason} The task would have to start over, and it is not known to be safe to repeat what it has written.`,
    "If those writes have been undone or may be repeated, retry it",
  );
}
