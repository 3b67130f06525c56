import type { ChangedFact, ErrorCode } from "../basics/errors.js";
import { SpillwayError, stackOf } from "../basics/errors.js";
import { shorten } from "../basics/text.js";
import type { Row } from "../database/driver.js";
import { type FailureKind, kindOf } from "../processor/failure.js";
import type { Bookkeeping, Positions } from "./bookkeeping.js";
import type { Counted } from "./counted.js";
import type { Dialect } from "./dialect.js";
import type { Standing, StopRequest } from "./states.js";
import type { Tuning } from "./tuning.js";
import type { Writes } from "./writes.js";

export interface Counts {
  readCount: number;
  completedCount: number;
  rejectedCount: number;
  droppedCount: number;
}

/** The `LastErrorDetail` column. */
export interface ErrorDetail {
  /** Null unless Spillway raised it. */
  code: ErrorCode | null;
  options: string[];
  changes: ChangedFact[];
  kind: FailureKind;
  stack: string | null;
}

/** An error that was stored with no kind may quote a row. */
const NO_DETAIL: ErrorDetail = { code: null, options: [], changes: [], kind: "check", stack: null };

export function detailOf(error: unknown, phase: string): ErrorDetail {
  const kind = kindOf(error, phase);
  // The stacks of these two are those of Spillway's own timers.
  const general = { ...NO_DETAIL, kind, stack: kind === "timeout" || kind === "crash" ? null : stackOf(error) };
  if (!(error instanceof SpillwayError)) return general;
  const shown = (fact: string | null) => fact && shorten(fact, 1000);
  const changes = error.changes.map((change) => ({ ...change, was: shown(change.was), now: shown(change.now) }));
  return { ...general, code: error.code, options: [...error.options], changes };
}

export interface StoredError extends ErrorDetail {
  message: string;
  phase: string;
  at: Date;
}

export interface StoredTask extends Counts {
  id: string;
  recordType: string;
  title: string | null;
  standing: Standing;
  stopRequest: StopRequest | null;
  /** Another session holds its lock. */
  locked: boolean;
  /** JSON. */
  parameters: string | null;
  /** JSON. */
  result: string | null;
  /** In an outline: the length of what was left out. */
  unreadLength: number;
  exclusiveKey: string | null;
  turnHash: string | null;
  /** It is due, and waits for its turn. */
  parked: boolean;
  runsWhen: "failed" | "always" | null;
  notNeeded: boolean;
  /** Known only to a claim. */
  hasParents: boolean;
  scheduledFor: Date | null;
  priority: number;
  attempts: number;
  maxAttempts: number;
  crashes: number;
  totalCount: number | null;
  cursor: string | null;
  sourceExhausted: boolean;
  pageLimit: number | null;
  bookkeeping: Bookkeeping;
  positions: Positions;
  counted: Counted;
  writes: Writes | null;
  tuning: Tuning;
  /** Why its last claim asked to run again later. */
  heldBecause: string | null;
  lastError: StoredError | null;
  owner: string | null;
  traceParent: string | null;
  workflowId: string | null;
  name: string | null;
  skippedBy: string | null;
  partitions: number | null;
  partitionOf: string | null;
  /** JSON. */
  partition: string | null;
  createdAt: Date;
  startedAt: Date | null;
  dueAt: Date | null;
  checkpointAt: Date | null;
  finishedAt: Date | null;
  /** The database's clock when the row was read. */
  readAt: Date;
}

/** The columns that an outcome keeps from its task, apart from times. */
export const KEPT_COLUMNS = `DataTaskId, RecordType, Parameters, Priority, Attempts, MaxAttempts, Crashes, ProcessedCursor,
  ReadCount, CompletedCount, RejectedCount, DroppedCount, TotalCount, WorkflowId, Name, Partitions, PartitionOf, PartitionRange,
  ExclusiveKey, NotNeeded, Writes, RunsWhen, Title, Counted, Result`;

function times({ instant, now }: Dialect, ...columns: string[]): string {
  return [...columns.map((column) => `${instant(column)} AS ${column}`), `${now} AS ReadAt`].join(", ");
}

/** An outline leaves out the parameters, the result and a long cursor, since a task may have a thousand partitions. */
export type Detail = "whole" | "outline";

function keptColumns(dialect: Dialect, detail: Detail): string {
  if (detail === "whole") return KEPT_COLUMNS;
  const lengthOf = (column: string) => `COALESCE(${dialect.lengthOf(column)}, 0)`;
  const isShort = `${lengthOf("ProcessedCursor")} <= 512`;
  return KEPT_COLUMNS.replace(" Parameters,", "")
    .replace("ProcessedCursor", `CASE WHEN ${isShort} THEN ProcessedCursor END AS ProcessedCursor`)
    .replace(
      "Result",
      `${lengthOf("Parameters")} + ${lengthOf("Result")} + CASE WHEN ${isShort} THEN 0 ELSE ${lengthOf("ProcessedCursor")} END AS UnreadLength`,
    );
}

export function taskColumns(dialect: Dialect, detail: Detail = "whole"): string {
  return `${keptColumns(dialect, detail)}, Standing, SourceExhausted, PageLimit, LastError, LastErrorPhase, LastErrorDetail, Owner, TraceParent,
    SkippedBy, Wish, Basis, Positions, Tuning, HeldBecause, TurnHash, Parked,
    ${times(dialect, "CreatedAt", "StartedAt", "ScheduledFor", "DueAt", "CheckpointAt", "LastErrorAt", "WishAt")}`;
}

export function outcomeColumns(dialect: Dialect, detail: Detail): string {
  return `${keptColumns(dialect, detail)}, 'completed' AS Standing, ${times(dialect, "CreatedAt", "StartedAt", "CheckpointAt", "FinishedAt")}`;
}

/** SQL Server spells a GUID in upper case. */
export const toId = (value: unknown) => String(value).toLowerCase();
export const toDate = (value: unknown) => new Date(value as string | Date);

export function maybe<Value>(convert: (value: unknown) => Value, value: unknown): Value | null {
  return value === null || value === undefined ? null : convert(value);
}

export const countsIn = (row: Row): Counts => ({
  readCount: Number(row.ReadCount),
  completedCount: Number(row.CompletedCount),
  rejectedCount: Number(row.RejectedCount),
  droppedCount: Number(row.DroppedCount),
});

export function toTask(row: Row): StoredTask {
  const standing = row.Standing as Standing;
  const stoppedAt = standing === "cancelled" ? row.WishAt : standing === "failed" ? row.LastErrorAt : row.FinishedAt;
  return {
    id: toId(row.DataTaskId),
    recordType: String(row.RecordType),
    title: maybe(String, row.Title),
    standing,
    stopRequest: maybe((stopRequest) => stopRequest as StopRequest, row.Wish),
    locked: Boolean(row.Locked),
    parameters: maybe(String, row.Parameters),
    result: maybe(String, row.Result),
    unreadLength: Number(row.UnreadLength ?? 0),
    exclusiveKey: maybe(String, row.ExclusiveKey),
    turnHash: maybe(String, row.TurnHash),
    parked: Boolean(row.Parked),
    runsWhen: maybe((when) => when as StoredTask["runsWhen"], row.RunsWhen),
    notNeeded: Boolean(row.NotNeeded),
    hasParents: row.HasParents === 1,
    scheduledFor: maybe(toDate, row.ScheduledFor),
    priority: Number(row.Priority),
    attempts: Number(row.Attempts),
    maxAttempts: Number(row.MaxAttempts),
    crashes: Number(row.Crashes),
    ...countsIn(row),
    totalCount: maybe(Number, row.TotalCount),
    cursor: maybe(String, row.ProcessedCursor),
    sourceExhausted: Boolean(row.SourceExhausted),
    pageLimit: maybe(Number, row.PageLimit),
    bookkeeping: JSON.parse(String(row.Basis ?? "{}")),
    positions: JSON.parse(String(row.Positions ?? "{}")),
    counted: JSON.parse(String(row.Counted ?? "{}")),
    writes: maybe((writes) => writes as Writes, row.Writes),
    tuning: JSON.parse(String(row.Tuning ?? "{}")),
    heldBecause: maybe(String, row.HeldBecause),
    lastError: maybe(
      (message) => ({
        message: String(message),
        phase: String(row.LastErrorPhase),
        at: toDate(row.LastErrorAt),
        ...NO_DETAIL,
        ...JSON.parse(String(row.LastErrorDetail ?? "{}")),
      }),
      row.LastError,
    ),
    owner: maybe(String, row.Owner),
    traceParent: maybe(String, row.TraceParent),
    workflowId: maybe(toId, row.WorkflowId),
    name: maybe(String, row.Name),
    skippedBy: maybe(toId, row.SkippedBy),
    partitions: maybe(Number, row.Partitions),
    partitionOf: maybe(toId, row.PartitionOf),
    partition: maybe(String, row.PartitionRange),
    createdAt: toDate(row.CreatedAt),
    startedAt: maybe(toDate, row.StartedAt),
    dueAt: maybe(toDate, row.DueAt),
    checkpointAt: maybe(toDate, row.CheckpointAt),
    finishedAt: maybe(toDate, stoppedAt),
    readAt: toDate(row.ReadAt),
  };
}

/** A partition has begun as soon as it exists, because its range is made of keys too. */
export function hasBegun({
  cursor,
  sourceExhausted,
  partitionOf,
}: Pick<StoredTask, "cursor" | "sourceExhausted" | "partitionOf">): boolean {
  return cursor !== null || sourceExhausted || partitionOf !== null;
}

/** It will write nothing more, unless it is retried. */
export const hasStopped = ({ standing, locked }: StoredTask) =>
  !locked && ["completed", "failed", "cancelled", "skipped"].includes(standing);
