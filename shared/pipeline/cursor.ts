import { unrecoverable } from "../basics/errors.js";
import { isStorable, shorten } from "../basics/text.js";
import { LONGEST_CURSOR } from "../processor/context.js";
import type { Page } from "../processor/parts.js";
import type { Trail } from "../store/bookkeeping.js";

/** Refuses a cursor that could not be stored as it is, or that would never end. */
export function checkCursor(next: unknown, cursor: string | null): void {
  if (next === null) return;
  if (typeof next !== "string" || !isStorable(next)) {
    const kind = typeof next === "string" ? "a string with a NUL or half a character" : typeof next;
    throw unrecoverable(
      `The cursor is not text: nextCursor was ${kind}. Return a string, or null after the last page.`,
    );
  }
  if (next.length > LONGEST_CURSOR) {
    throw unrecoverable(`The cursor has ${next.length} characters, and at most ${LONGEST_CURSOR} can be stored.`);
  }
  if (next === cursor) throw endless("did not move: fetch returned the cursor it was given", next);
}

export function checkPage(page: Page<unknown>, cursor: string | null): void {
  if (!Array.isArray(page?.records)) throw unrecoverable("fetch must resolve to { records: [...], nextCursor }.");
  checkCursor(page.nextCursor, cursor);
}

/**
 * Finds a circle of cursors of any length, in constant memory and over any number of claims: it remembers the cursor
 * of each step whose number is a power of two.
 * @param trail counts only if it ends at `from`. Otherwise an operator has moved the cursor since.
 */
export function follow(trail: Trail | undefined, from: string | null, to: string | null): Trail | undefined {
  if (to === null || to === from) return trail;
  const { steps, landmark } = trail?.end === from ? trail : { steps: 0, landmark: from };
  if (to === landmark) throw endless("went round in a circle", to);
  return { steps: steps + 1, landmark: Number.isInteger(Math.log2(steps + 1)) ? to : landmark, end: to };
}

function endless(how: string, cursor: string): Error {
  return unrecoverable(`The cursor ${how} ('${shorten(cursor, 80)}'). Return null after the last page.`);
}
