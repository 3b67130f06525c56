import { storable } from "../../basics/text.js";
import type { Row } from "../../database/driver.js";
import type { Statement } from "../../processor/steps.js";
import { type Bookkeeping, type Positions, toColumn } from "../bookkeeping.js";
import type { Sql } from "../sql.js";
import { fencedChange } from "../sqlserver/fenced-change.js";
import type { StopRequest } from "../states.js";
import type { ErrorDetail } from "../task.js";
import { type Counts, KEPT_COLUMNS, maybe, type StoredTask, taskColumns, toId, toTask } from "../task.js";
import type { Tuning } from "../tuning.js";
import type { Writes } from "../writes.js";
import { failureFor } from "./failures.js";
import { eventFor } from "./history.js";
import { RECEIPT_COLUMNS } from "./receipts.js";

/** Names one claim. `owner` is unique to it. */
export interface ClaimKey {
  id: string;
  lock: string;
  owner: string;
}

/** Where a claim stands after a statement. Unless it `holdsLock` and is `present`, the statement changed nothing. */
export interface ClaimStatus {
  holdsLock: boolean;
  present: boolean;
  stopRequest: StopRequest | null;
  tuning: Tuning;
  priority: number;
}

/** What a processor has left beside its cursor. */
export interface Outputs {
  /** JSON. Each replaces the stored one, if it is given. */
  state?: string | undefined;
  result?: string | undefined;
  counted?: string | undefined;
  writes?: Writes | undefined;
}

export interface CheckpointRow extends Counts, Outputs {
  cursor: string | null;
  last: boolean;
  totalCount: number | null;
  pageLimit: number | null;
  bookkeeping: Bookkeeping;
  positions: Positions;
  resetAttempts: boolean;
}

export interface FailureRow {
  message: string;
  phase: string;
  detail: ErrorDetail;
  costsAttempt: boolean;
  /** Fails the task even if it has attempts left. */
  halt: boolean;
  /** If it fails for good, that is put on record for `onFailure`. */
  alerts: boolean;
  delayMilliseconds: number;
  /** Each replaces the stored one, if it is given. */
  pageLimit?: number | null | undefined;
  bookkeeping?: Bookkeeping | undefined;
}

/*
 * The order of locks, here and in every other statement: a whole's row, then its partitions' rows, then side tables.
 * Taking a turn locks the turn's row first, and waits for no row of the task that holds it.
 */

/** Every write of a claim carries this condition, which the server checks on the lock's own session. */
function fence({ dialect }: Sql): string {
  return `DataTaskId = ${dialect.id("@id")} AND Owner = @owner AND ${dialect.holdsLock}`;
}

function statusQuery({ dialect, tables }: Sql, { lockHeld = dialect.holdsLock, more = "" } = {}): string {
  return `
    SELECT CASE WHEN ${lockHeld} THEN 1 ELSE 0 END AS HoldsLock, t.Owner, t.Wish, t.Tuning, t.Priority${more}
    FROM (SELECT 1 AS One) one LEFT JOIN ${tables.tasks} t ${dialect.noWait} ON t.DataTaskId = ${dialect.id("@id")}`;
}

function toStatus(key: ClaimKey, [row]: Row[]): ClaimStatus {
  return {
    holdsLock: row?.HoldsLock === 1,
    present: row?.Owner === key.owner,
    stopRequest: maybe((stopRequest) => stopRequest as StopRequest, row?.Wish),
    tuning: JSON.parse(String(row?.Tuning ?? "{}")),
    priority: Number(row?.Priority),
  };
}

/** With the lock in hand, reads eligibility again and leaves the claim's marker. A marker already there was a crash. */
export async function startClaim(sql: Sql, key: ClaimKey): Promise<StoredTask | undefined> {
  const { dialect, tables } = sql;
  const [host] = key.owner.split("/");
  const eligible = `DataTaskId = ${dialect.id("@id")} AND Standing = 'queued' AND Parked = 0 AND DueAt <= ${dialect.now} AND ${dialect.holdsLock}`;
  const [row] = await sql.batch(
    [
      // A thousand partitions' starts would push their failures out of the whole's history.
      eventFor(
        sql,
        "CASE WHEN Owner IS NULL THEN 'start' ELSE 'crash' END",
        "CASE WHEN Owner IS NULL THEN @started ELSE @crashed END",
        `${eligible}\nAND (Owner IS NOT NULL OR (StartedAt IS NULL AND PartitionOf IS NULL))`,
      ),
      `UPDATE ${tables.tasks} SET Crashes = Crashes + CASE WHEN Owner IS NULL THEN 0 ELSE 1 END, Owner = @owner,
         StartedAt = COALESCE(StartedAt, ${dialect.now})
       WHERE ${eligible}`,
      `SELECT ${taskColumns(dialect)}, CASE WHEN EXISTS (
         SELECT 1 FROM ${tables.dependencies} d ${dialect.noWait} WHERE d.DataTaskId = COALESCE(t.PartitionOf, t.DataTaskId))
         THEN 1 ELSE 0 END AS HasParents
       FROM ${tables.tasks} t WHERE ${fence(sql)}`,
    ],
    { ...key, started: `Started on ${host}.`, crashed: `Its worker vanished. Resumed on ${host}.` },
  );
  return row && toTask(row);
}

export async function readStatus(sql: Sql, key: ClaimKey): Promise<ClaimStatus> {
  return toStatus(key, await sql.query(statusQuery(sql), { ...key }));
}

/** As `readStatus`, from another connection, which can tell only that someone holds the lock. */
export async function readStatusFromOutside(sql: Sql, key: ClaimKey): Promise<ClaimStatus> {
  return toStatus(
    key,
    await sql.query(statusQuery(sql, { lockHeld: sql.dialect.isLocked(sql.dialect.id("@id")) }), { ...key }),
  );
}

const OUTPUTS =
  "Result = COALESCE(@result, Result), Counted = COALESCE(@counted, Counted), Writes = COALESCE(@writes, Writes)";

function checkpointAssignments({ dialect }: Sql): string {
  return `ProcessedCursor = @cursor, FetchCursor = @cursor, SourceExhausted = @last, Basis = @bookkeeping, Positions = @positions,
    ReadCount = ReadCount + @readCount, CompletedCount = CompletedCount + @completedCount,
    RejectedCount = RejectedCount + @rejectedCount, DroppedCount = DroppedCount + @droppedCount,
    TotalCount = COALESCE(CAST(@totalCount AS bigint), TotalCount), PageLimit = CAST(@pageLimit AS int),
    Attempts = CASE WHEN @resetAttempts = 1 THEN 0 ELSE Attempts END, Crashes = 0, CheckpointAt = ${dialect.now},
    ${OUTPUTS}`;
}

function stateStatements(sql: Sql, { state }: Outputs): string[] {
  const { dialect, tables } = sql;
  if (state === undefined) return [];
  const saved = `SavedState = @state, StateVersion = StateVersion + 1, SavedBy = ${dialect.id("@id")}, SavedAt = ${dialect.now}`;
  return [
    `${dialect.updateBySeek(tables.turns, saved)}\nWHERE TurnHash = (SELECT c.TurnHash FROM ${tables.tasks} c WHERE ${fence(sql)})`,
  ];
}

function checkpointValues(checkpoint: CheckpointRow) {
  return {
    ...checkpoint,
    result: checkpoint.result,
    counted: checkpoint.counted,
    writes: checkpoint.writes,
    bookkeeping: toColumn(checkpoint.bookkeeping),
    positions: toColumn(checkpoint.positions),
  };
}

export async function saveCheckpoint(sql: Sql, key: ClaimKey, checkpoint: CheckpointRow): Promise<ClaimStatus> {
  const statements = [checkpointStatement(sql), ...stateStatements(sql, checkpoint), statusQuery(sql)];
  return toStatus(key, await sql.batch(statements, { ...key, ...checkpointValues(checkpoint) }));
}

const checkpointStatement = (sql: Sql) =>
  `UPDATE ${sql.tables.tasks} SET ${checkpointAssignments(sql)}\nWHERE ${fence(sql)}`;

/** A step's statement and its checkpoint, in one request and one transaction. Gives the counts that were saved. */
export async function changeWithCheckpoint(
  sql: Sql,
  key: ClaimKey,
  statement: Statement,
  checkpoint: CheckpointRow,
): Promise<ClaimStatus & Pick<Counts, "readCount" | "completedCount">> {
  const { text, values } = fencedChange(statement, {
    fenced: checkpointStatement(sql),
    afterwards: stateStatements(sql, checkpoint),
    status: statusQuery(sql),
    values: { ...key, ...checkpointValues(checkpoint) },
  });
  // A trigger may have sent rows of its own before these.
  const [counts, ...status] = (await sql.query(text, values)).slice(-2);
  const saved = { readCount: Number(counts?.ReadCount), completedCount: Number(counts?.CompletedCount) };
  return { ...toStatus(key, status), ...saved };
}

/**
 * Replaces the stored parameters, and gives what is stored afterwards. Partitions must agree on a default such as
 * "now", so the first of them stores its value on the whole, and each takes the whole's.
 */
export async function saveParameters(
  sql: Sql,
  key: ClaimKey,
  change: { wholeId: string; from: string | null; to: string },
): Promise<ClaimStatus & { parameters: string }> {
  const { dialect, tables } = sql;
  const whole = `DataTaskId = ${dialect.id("@wholeId")}`;
  const rows = await sql.batch(
    [
      `UPDATE ${tables.tasks} SET Parameters = @to
       WHERE ${whole} AND (Parameters IS NULL OR Parameters = @from) AND EXISTS (SELECT 1 FROM ${tables.tasks} WHERE ${fence(sql)})`,
      `UPDATE ${tables.tasks} SET Parameters = COALESCE((SELECT Parameters FROM ${tables.tasks} WHERE ${whole}), @to)
       WHERE ${fence(sql)}`,
      statusQuery(sql),
      `SELECT Parameters FROM ${tables.tasks} WHERE ${fence(sql)}`,
    ],
    { ...key, ...change },
  );
  return { ...toStatus(key, rows), parameters: String(rows[1]?.Parameters) };
}

export async function saveTitle(sql: Sql, key: ClaimKey, title: string): Promise<void> {
  await sql.query(`UPDATE ${sql.tables.tasks} SET Title = @title WHERE ${fence(sql)}`, { ...key, title });
}

/** Makes a whole wait for the partitions that are inserted in the same transaction. */
export async function waitForPartitions(sql: Sql, key: ClaimKey): Promise<ClaimStatus> {
  const split = `UPDATE ${sql.tables.tasks} SET SourceExhausted = 1, Blocked = 1, Crashes = 0 WHERE ${fence(sql)}`;
  return toStatus(key, await sql.batch([split, statusQuery(sql)], { ...key }));
}

/** Makes a handler wait again, because a task that it depends on has been retried since it was released. */
export async function blockAgain(sql: Sql, key: ClaimKey): Promise<ClaimStatus> {
  const { tables } = sql;
  const block = `UPDATE ${tables.tasks} SET Blocked = 1 WHERE ${fence(sql)}`;
  const note = `INSERT INTO ${tables.changes} (DataTaskId) SELECT DataTaskId FROM ${tables.tasks} WHERE ${fence(sql)}`;
  return toStatus(key, await sql.batch([block, note, statusQuery(sql)], { ...key }));
}

/** Keeps the marker, since after a timeout the processor may still be running. */
export async function saveFailure(sql: Sql, key: ClaimKey, failure: FailureRow): Promise<ClaimStatus> {
  const { dialect, tables } = sql;
  const rows = await sql.batch(
    [
      `UPDATE ${tables.tasks} SET
         Attempts = Attempts + CASE WHEN @costsAttempt = 1 THEN 1 ELSE 0 END,
         Crashes = CASE WHEN @costsAttempt = 1 THEN 0 ELSE Crashes END,
         PageLimit = COALESCE(CAST(@pageLimit AS int), PageLimit), Basis = COALESCE(@bookkeeping, Basis),
         Halted = @halt, DueAt = ${dialect.later("@delayMilliseconds")},
         LastError = @message, LastErrorPhase = @phase, LastErrorDetail = @detail, LastErrorAt = ${dialect.now}
       WHERE ${fence(sql)}`,
      `INSERT INTO ${tables.changes} (DataTaskId)
       SELECT DataTaskId FROM ${tables.tasks} WHERE ${fence(sql)} AND Standing = 'failed'`,
      ...(failure.alerts ? [failureFor(sql, `${fence(sql)} AND Standing = 'failed'`)] : []),
      eventFor(sql, "'failure'", "@event", fence(sql)),
      statusQuery(sql),
    ],
    {
      ...key,
      ...failure,
      event: storable(
        `${failure.phase === "crash" ? "Gave up" : `Failed in ${failure.phase}`}: ${failure.message}`,
        4000,
      ),
      kind: failure.detail.kind,
      pageLimit: failure.pageLimit,
      detail: JSON.stringify(failure.detail),
      bookkeeping: toColumn(failure.bookkeeping),
      message: storable(failure.message, 4000),
    },
  );
  return toStatus(key, rows);
}

export type Due = Date | "now" | "unchanged";

/** Removes the marker, so that the next claim sees no crash. A state is saved only with a checkpoint. */
export async function clearMarker(
  sql: Sql,
  key: ClaimKey,
  { due, reason, result, counted, writes }: { due: Due; reason?: string | undefined } & Omit<Outputs, "state">,
): Promise<void> {
  const { dialect, tables } = sql;
  const dueAt = due === "now" ? dialect.now : due === "unchanged" ? "DueAt" : dialect.timeFromText("@dueAt");
  await sql.batch(
    [
      `UPDATE ${tables.tasks} SET Owner = NULL, DueAt = ${dueAt}, HeldBecause = @reason, ${OUTPUTS} WHERE ${fence(sql)}`,
    ],
    {
      ...{ ...key, result, counted, writes },
      reason: reason ? storable(reason, 1000) : null,
      dueAt: due instanceof Date ? due.toISOString() : null,
    },
  );
}

const KEPT_TIMES = "CreatedAt, ScheduledFor, StartedAt, CheckpointAt";

export interface Completion extends Outputs {
  isWhole: boolean;
  notNeeded: boolean;
  /** A checkpoint that has not been saved yet. */
  lastStep?: CheckpointRow | undefined;
  keepsReceipt?: boolean | undefined;
}

/**
 * Swaps the row for its outcome. If an operator's stop request got there first, it only removes the marker. The status
 * is from just before.
 */
export async function saveCompletion(
  sql: Sql,
  key: ClaimKey,
  { isWhole, notNeeded, lastStep, keepsReceipt, state, result, counted, writes }: Completion,
): Promise<ClaimStatus & { hasDependents: boolean }> {
  const { dialect, tables } = sql;
  const id = dialect.id("@id");
  const sum = (column: string) =>
    `(SELECT SUM(p.${column}) FROM ${tables.outcomes} p WHERE p.PartitionOf = ${id} AND p.PartitionOf IS NOT NULL)`;
  const sums = ["ReadCount", "CompletedCount", "DroppedCount"].map(
    (column) => `${column} = COALESCE(${sum(column)}, 0)`,
  );
  const own = lastStep ? checkpointAssignments(sql) : OUTPUTS;
  const completing = `${tables.tasks} WHERE ${fence(sql)} AND Wish IS NULL`;
  // Asked for an equal id, a planner that has seen one parent with many children expects a scan to find one at once.
  const nextParent = `SELECT DependsOnId FROM ${tables.dependencies} ${dialect.noWait} WHERE DependsOnId >= ${id}
    ORDER BY DependsOnId ${dialect.firstRows(1)}`;
  const receipt = `INSERT INTO ${tables.receipts} (${RECEIPT_COLUMNS}, FinishedAt)
    SELECT ${RECEIPT_COLUMNS}, ${dialect.now} FROM ${completing}`;
  const rows = await sql.batch(
    [
      // Always a write, so that the row stays locked between reading the stop request and acting on it.
      `UPDATE ${tables.tasks} SET ${isWhole ? `${sums.join(", ")}, TotalCount = ${sum("TotalCount")}, ${OUTPUTS}` : own},
         NotNeeded = @notNeeded
       WHERE ${fence(sql)}`,
      ...stateStatements(sql, { state }),
      statusQuery(sql, { more: `, (${nextParent}) AS NextParent` }),
      `INSERT INTO ${tables.outcomes} (${KEPT_COLUMNS}, ${KEPT_TIMES}, FinishedAt)
       SELECT ${KEPT_COLUMNS}, ${KEPT_TIMES}, ${dialect.now} FROM ${completing}`,
      ...(keepsReceipt ? [receipt] : []),
      `INSERT INTO ${tables.changes} (DataTaskId) SELECT DataTaskId FROM ${completing}`,
      `DELETE FROM ${completing}`,
      `UPDATE ${tables.tasks} SET Owner = NULL WHERE ${fence(sql)}`,
    ],
    { ...key, ...(lastStep && checkpointValues(lastStep)), notNeeded, state, result, counted, writes },
  );
  return { ...toStatus(key, rows), hasDependents: toId(rows[0]?.NextParent) === key.id };
}
