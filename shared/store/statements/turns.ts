import type { Turn } from "../../processor/exclusive.js";
import type { Sql } from "../sql.js";
import type { StoredTask } from "../task.js";
import { maybe, toId } from "../task.js";

/*
 * A turn's row names the task that took it last. Whether that task still holds it is derived from the task, so nothing
 * has to be released when it fails, is cancelled or is removed. Due tasks that cannot have the turn are parked, which
 * takes them out of the search for work, and each round of a drain unparks the next in line of every free turn.
 */

/** Under lock escalation. A longer line is parked over several claims. */
const PARKED_AT_ONCE = 2000;
const FORGOTTEN_AT_ONCE = 500;

/** 1 if the holder of the turn `u` has not ended, or a session still has it or one of its partitions. */
function isHeld({ dialect, tables }: Sql): string {
  return `CASE WHEN u.HolderId IS NULL THEN 0
    WHEN EXISTS (SELECT 1 FROM ${tables.tasks} h ${dialect.noWait}
      WHERE h.DataTaskId = u.HolderId AND h.Standing IN ('queued', 'split', 'paused')) THEN 1
    WHEN EXISTS (SELECT 1 FROM ${tables.tasks} p ${dialect.noWait}
      WHERE p.PartitionOf = u.HolderId AND p.PartitionOf IS NOT NULL
        AND (p.Standing IN ('queued', 'paused') OR ${dialect.isLocked("p.DataTaskId")})) THEN 1
    WHEN ${dialect.isLocked("u.HolderId")} THEN 1 ELSE 0 END`;
}

export interface StoredTurn {
  /** Null if the turn is free. */
  heldBy: string | null;
  /** JSON. */
  state: string | null;
  version: number;
  /** Null if an operator saved it. */
  savedBy: string | null;
}

/** Creates the turn if it is new, and locks it until the transaction ends. A rival's insert may be a duplicate key. */
export async function lockTurn(sql: Sql, turn: Turn): Promise<StoredTurn> {
  const { dialect, tables } = sql;
  const [row] = await sql.batch(
    [
      `INSERT INTO ${tables.turns} (TurnHash, RecordType, ExclusiveKey)
       SELECT @hash, @recordType, @key WHERE NOT EXISTS (SELECT 1 FROM ${tables.turns} ${dialect.seek} WHERE TurnHash = @hash)`,
      `${dialect.updateBySeek(tables.turns, "RecordType = @recordType")} WHERE TurnHash = @hash`,
      `SELECT HolderId, SavedState, StateVersion, SavedBy, ${dialect.rowsChanged} AS Locked, ${isHeld(sql)} AS Held
       FROM ${tables.turns} u ${dialect.seek} WHERE TurnHash = @hash`,
    ],
    { ...turn },
  );
  // It was forgotten between the first two statements.
  if (Number(row?.Locked) !== 1) return lockTurn(sql, turn);
  return {
    heldBy: row?.Held === 1 ? toId(row.HolderId) : null,
    state: maybe(String, row?.SavedState),
    version: Number(row?.StateVersion),
    savedBy: maybe(toId, row?.SavedBy),
  };
}

/** For tasks that were enqueued without one. */
export async function storeKey(sql: Sql, ids: readonly string[], { key, hash }: Turn): Promise<void> {
  const update = sql.dialect.updateBySeek(sql.tables.tasks, "ExclusiveKey = @key, TurnHash = @hash");
  await sql.forIds(ids, (list) => `${update} WHERE DataTaskId IN (${list}) AND TurnHash IS NULL`, { key, hash });
}

/** The due task of a key that is first in the usual order, and its whole. */
export async function readNextInLine(sql: Sql, hash: string): Promise<{ id: string; wholeId: string } | undefined> {
  const { dialect, tables } = sql;
  const [row] = await sql.query(
    `SELECT DataTaskId, PartitionOf FROM ${tables.tasks} t ${dialect.noWait}
     WHERE TurnHash = @hash AND TurnHash IS NOT NULL AND Standing = 'queued' AND DueAt <= ${dialect.now}
       AND ${dialect.isCommitted("t")}
     ORDER BY Priority DESC, DueAt, DataTaskId ${dialect.firstRows(1)}`,
    { hash },
  );
  return row && { id: toId(row.DataTaskId), wholeId: toId(row.PartitionOf ?? row.DataTaskId) };
}

/** Parks a claimed task, which has not started after all, and the others that wait behind `firstId`. */
export async function parkBehind(sql: Sql, hash: string, id: string, firstId: string): Promise<void> {
  const { dialect, tables } = sql;
  const own = dialect.id("@id");
  const hasNotRun = "CheckpointAt IS NULL AND LastErrorAt IS NULL AND Crashes = 0";
  await sql.batch(
    [
      `${dialect.updateBySeek(tables.tasks, `Parked = 1, StartedAt = CASE WHEN ${hasNotRun} THEN NULL ELSE StartedAt END`)}
       WHERE DataTaskId = ${own}`,
      `UPDATE ${tables.tasks} SET Parked = 1 WHERE DataTaskId IN (
         SELECT DataTaskId FROM ${tables.tasks} ${dialect.skipLocked}
         WHERE TurnHash = @hash AND TurnHash IS NOT NULL AND Standing = 'queued' AND Parked = 0 AND Owner IS NULL AND DueAt <= ${dialect.now}
           AND COALESCE(PartitionOf, DataTaskId) <> ${dialect.id("@firstId")}
         ORDER BY Parked ${dialect.firstRows(PARKED_AT_ONCE)})`,
      `${dialect.deleteBySeek(tables.history)} WHERE WholeId = ${own} AND Kind = 'start'
         AND EXISTS (SELECT 1 FROM ${tables.tasks} c WHERE c.DataTaskId = ${own} AND c.StartedAt IS NULL)`,
    ],
    { hash, id, firstId },
  );
}

export async function unpark(sql: Sql, id: string): Promise<boolean> {
  const { dialect, tables } = sql;
  const update = `${dialect.updateBySeek(tables.tasks, "Parked = 0")} WHERE DataTaskId = ${dialect.id("@id")} AND Parked = 1`;
  return (await sql.change(update, { id })) > 0;
}

/** Null frees the turn. A holder's partitions may have been parked before it had the turn. */
export async function setHolder(sql: Sql, hash: string, wholeId: string | null): Promise<void> {
  const { dialect, tables } = sql;
  const whole = dialect.id("@wholeId");
  const unparking = dialect.updateBySeek(tables.tasks, "Parked = 0");
  await sql.batch(
    [
      `${dialect.updateBySeek(tables.turns, `HolderId = ${whole}`)} WHERE TurnHash = @hash`,
      `${unparking} WHERE PartitionOf = ${whole} AND PartitionOf IS NOT NULL AND Parked = 1`,
    ],
    { hash, wholeId },
  );
}

export type StateSeen = Pick<StoredTurn, "state" | "version">;

/** Undefined until the task has had its turn. */
export async function readStateSeen(sql: Sql, wholeId: string): Promise<StateSeen | undefined> {
  const { dialect, tables } = sql;
  const [row] = await sql.query(
    `SELECT StateSeen, StateSeenVersion FROM ${tables.tasks} ${dialect.seek}
     WHERE DataTaskId = ${dialect.id("@wholeId")} AND StateSeenVersion IS NOT NULL`,
    { wholeId },
  );
  return row && { state: maybe(String, row.StateSeen), version: Number(row.StateSeenVersion) };
}

export async function saveStateSeen(sql: Sql, wholeId: string, { state, version }: StateSeen): Promise<void> {
  const { dialect, tables } = sql;
  const update = dialect.updateBySeek(tables.tasks, "StateSeen = @state, StateSeenVersion = @version");
  await sql.query(`${update} WHERE DataTaskId = ${dialect.id("@wholeId")}`, { wholeId, state, version });
}

/** Unparks the next in line of each free turn, and forgets turns with no state and no task. True if any was unparked. */
export async function passTurns(sql: Sql): Promise<boolean> {
  const { dialect, tables } = sql;
  const withKey = `SELECT 1 FROM ${tables.tasks} k ${dialect.noWait} WHERE k.TurnHash = u.TurnHash AND k.TurnHash IS NOT NULL`;
  const hasParked = `EXISTS (${withKey} AND k.Standing = 'queued' AND k.Parked = 1)`;
  const rows = await sql.query(
    `SELECT TurnHash, HolderId, CASE WHEN ${hasParked} THEN 1 ELSE 0 END AS HasParked FROM ${tables.turns} u ${dialect.noWait}
     WHERE CASE WHEN ${hasParked} OR (StateVersion = 0 AND NOT EXISTS (${withKey})) THEN ${isHeld(sql)} ELSE 1 END = 0`,
  );
  let unparked = false;
  for (const row of rows.filter((row) => row.HasParked === 1)) {
    const next = await readNextInLine(sql, String(row.TurnHash));
    if (next && (await unpark(sql, next.id))) unparked = true;
  }
  const unused = rows
    .filter((row) => row.HasParked !== 1 && row.HolderId !== null)
    .slice(0, FORGOTTEN_AT_ONCE)
    .map((row) => ({ hash: String(row.TurnHash), holderId: toId(row.HolderId) }));
  return (await forgetTurns(sql, unused)) || unparked;
}

/**
 * Deletes turns by the holder that was seen, so that one which has been taken since stays. A task may also have been
 * parked behind that holder since, and nothing finds it without its turn, so it is unparked. True if any was.
 */
export async function forgetTurns(sql: Sql, seen: readonly { hash: string; holderId: string }[]): Promise<boolean> {
  const { dialect, tables } = sql;
  const hashes = seen.map((_, index) => `@hash${index}`).join(", ");
  const rows = await sql.forIds(
    seen.map(({ holderId }) => holderId),
    (holders) => [
      `DELETE FROM ${tables.turns} ${dialect.skipLocked} WHERE HolderId IN (${holders}) AND StateVersion = 0`,
      `UPDATE ${tables.tasks} SET Parked = 0 WHERE DataTaskId IN (
         SELECT k.DataTaskId FROM ${tables.tasks} k ${dialect.noWait}
         WHERE k.TurnHash IN (${hashes}) AND k.TurnHash IS NOT NULL AND k.Parked = 1
           AND NOT EXISTS (SELECT 1 FROM ${tables.turns} u ${dialect.noWait} WHERE u.TurnHash = k.TurnHash))`,
      `SELECT ${dialect.rowsChanged} AS Unparked`,
    ],
    Object.fromEntries(seen.map(({ hash }, index) => [`hash${index}`, hash])),
  );
  return rows.some((row) => Number(row.Unparked) > 0);
}

/** The holders of these turns, by hash. */
export async function readHolders(sql: Sql, hashes: readonly string[]): Promise<Map<string, string>> {
  const { dialect, tables } = sql;
  const rows = await sql.forValues(
    hashes,
    (list) =>
      `SELECT TurnHash, HolderId FROM ${tables.turns} u ${dialect.noWait} WHERE TurnHash IN (${list}) AND ${isHeld(sql)} = 1`,
  );
  return new Map(rows.map((row) => [String(row.TurnHash), toId(row.HolderId)]));
}

export async function readStateVersion(sql: Sql, hash: string): Promise<Pick<StoredTurn, "version" | "savedBy">> {
  const { dialect, tables } = sql;
  const [row] = await sql.query(
    `SELECT StateVersion, SavedBy FROM ${tables.turns} ${dialect.seek} WHERE TurnHash = @hash`,
    { hash },
  );
  return { version: Number(row?.StateVersion ?? 0), savedBy: maybe(toId, row?.SavedBy) };
}

/**
 * The tasks of a record type that are under way with another turn: running, or between two claims.
 * @param waiting the reason of one that has a turn and is only waiting for another such task.
 */
export async function readOtherHolders(
  sql: Sql,
  { recordType, turnHash }: Pick<StoredTask, "recordType" | "turnHash">,
  waiting: string,
): Promise<Pick<StoredTask, "id" | "parameters">[]> {
  const { dialect, tables } = sql;
  const rows = await sql.query(
    `SELECT t.DataTaskId, t.Parameters FROM ${tables.tasks} t ${dialect.noWait}
       JOIN ${tables.turns} u ${dialect.noWait} ON u.TurnHash = t.TurnHash AND u.HolderId = t.DataTaskId
     WHERE t.RecordType = @recordType AND t.StateSeenVersion IS NOT NULL AND t.TurnHash <> @turnHash AND ${isHeld(sql)} = 1
       AND (${dialect.isLocked("t.DataTaskId")}
         OR ((t.CheckpointAt IS NOT NULL OR t.SourceExhausted = 1) AND COALESCE(t.HeldBecause, '') <> @waiting))`,
    { recordType, turnHash, waiting },
  );
  return rows.map((row) => ({ id: toId(row.DataTaskId), parameters: maybe(String, row.Parameters) }));
}
