import type { Turn } from "../processor/exclusive.js";
import type { Sql } from "./sql.js";
import type { StateSeen, StoredTurn } from "./statements/turns.js";
import {
  lockTurn,
  parkBehind,
  readNextInLine,
  readStateSeen,
  saveStateSeen,
  setHolder,
  storeKey,
  unpark,
} from "./statements/turns.js";
import type { StoredTask } from "./task.js";
import { hasBegun } from "./task.js";

export type TurnTaken =
  | { kind: "parked" }
  | { kind: "taken"; state: string | null; hadIt: boolean }
  /** The task's progress was made from a state that has been replaced since. */
  | { kind: "outdated" };

export const NEWER_STATE = "Another run or an operator has saved a newer state.";

/** Every claim of an exclusive task begins with this, in one transaction. A partition takes the turn for its whole. */
export async function takeTurn(sql: Sql, task: StoredTask, turn: Turn, mayStartOver: boolean): Promise<TurnTaken> {
  const wholeId = task.partitionOf ?? task.id;
  const stored = await lockTurn(sql, turn);
  if (!task.turnHash) await storeKey(sql, [...new Set([wholeId, task.id])], turn);
  const next = stored.heldBy ? undefined : await readNextInLine(sql, turn.hash);
  const first = stored.heldBy ?? next?.wholeId ?? wholeId;
  if (first !== wholeId) {
    if (next) {
      // Or a retry could make the last holder one again after it has been parked.
      await setHolder(sql, turn.hash, null);
      await unpark(sql, next.id);
    }
    await parkBehind(sql, turn.hash, task.id, first);
    return { kind: "parked" };
  }
  await setHolder(sql, turn.hash, wholeId);

  const hadIt = stored.heldBy === wholeId;
  const seen = await readStateSeen(sql, wholeId);
  if (seen && standsOn(task, seen, stored)) return { kind: "taken", state: seen.state, hadIt };
  const isOutdated = seen && hasBegun(task);
  if (!isOutdated || mayStartOver) await saveStateSeen(sql, wholeId, stored);
  return isOutdated ? { kind: "outdated" } : { kind: "taken", state: stored.state, hadIt };
}

/** The task may go on from the state that it saw. */
export function standsOn(task: StoredTask, seen: StateSeen, stored: Pick<StoredTurn, "version" | "savedBy">): boolean {
  // Partitions save no state, so they cannot undo a newer one, and they keep to the one that they were cut by.
  const isSplit = task.partitionOf !== null || (task.partitions !== null && task.sourceExhausted);
  return isSplit || seen.version === stored.version || stored.savedBy === task.id;
}
