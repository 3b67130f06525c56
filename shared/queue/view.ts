import { z } from "zod";
import { FAILURE_KINDS } from "../processor/failure.js";
import { EVENT_KINDS } from "../store/statements/history.js";
import { TASK_STATES } from "../store/states.js";

const count = z.int().min(0);
const time = z.iso.datetime();

export const CONTROLS = ["pause", "resume", "cancel", "retry", "remove", "tune", "undo"] as const;
const controls = z.array(z.enum(CONTROLS)).describe("The controls that would do something now");

const changedFact = z.object({
  part: z.enum(["processor", "source", "sink"]),
  name: z.string(),
  was: z.string().nullable(),
  now: z.string().nullable(),
});

export const taskView = z.object({
  id: z.guid(),
  recordType: z.string(),
  title: z.string().describe("Its file, its key, or its table and what it does. Failing those, its record type"),
  state: z.enum(TASK_STATES),
  summary: z.string().nullable().describe("What it has done, in the work's own words, or why it did nothing"),
  reason: z.string().nullable().describe("Why it is not running, in words"),
  controls,
  parameters: z.unknown(),
  result: z.unknown().describe("What its processor gave to setResult, or null"),
  undo: z
    .object({ rows: count, bytes: count, until: time.describe("When it expires, unless the task goes on") })
    .nullable()
    .describe("What it has kept, so that it can be undone"),
  undoTaskId: z.guid().nullable().describe("The task that undoes it, or has undone it"),
  exclusiveKey: z.string().nullable(),
  priority: z.int(),
  tuning: z
    .object({
      maxTotalRecordsPerSecond: z.number().nullable(),
      batchSize: count.nullable(),
      maxRejected: count.nullable(),
      maxChanged: z.union([count, z.string()]).nullable(),
      priority: z.int().nullable(),
    })
    .describe("What an operator has set"),
  attempts: count,
  maxAttempts: count,
  crashes: count.describe("Claims in a row that vanished with no checkpoint"),
  readCount: count,
  completedCount: count,
  rejectedCount: count,
  rejectedHeading: z.string().describe("What its rejected records are, such as differences or conflicts"),
  droppedCount: count,
  totalCount: count.nullable(),
  cursor: z.string().nullable(),
  replacedCursor: z.string().nullable().describe("The checkpoint that a retry's cursor replaced, until the next one"),
  lastError: z
    .object({
      message: z.string(),
      phase: z.string(),
      at: time,
      code: z.string().nullable().describe("That of the error, if Spillway raised it"),
      options: z.array(z.string()).describe("The options that the message names"),
      changes: z.array(changedFact).describe("What is no longer as the task began with"),
      kind: z.enum(FAILURE_KINDS).describe("Where it came from"),
      stack: z.string().nullable(),
    })
    .nullable(),
  owner: z.string().nullable().describe("The host and process that runs it"),
  workflowId: z.guid().nullable(),
  name: z.string().nullable().describe("Its name in the workflow"),
  partitions: count.nullable(),
  partitionOf: z.guid().nullable(),
  partition: z.unknown().describe("Its range, if it is a partition"),
  partitionStates: z.record(z.enum(TASK_STATES), count).nullable().describe("How many partitions are in each state"),
  createdAt: time,
  startedAt: time.nullable(),
  dueAt: time.nullable(),
  checkpointAt: time.nullable(),
  finishedAt: time.nullable(),
});

export const workflowView = z.object({
  id: z.guid(),
  name: z.string().nullable(),
  state: z.enum(TASK_STATES),
  controls,
  tasks: z.record(z.string(), taskView),
  dependencies: z.record(z.string(), z.array(z.string())).describe("For each task, the names that it depends on"),
});

export const workflowSummary = workflowView.pick({ id: true, name: true, state: true }).extend({
  createdAt: time,
  taskStates: z.record(z.enum(TASK_STATES), count).describe("How many of its tasks are in each state"),
});

export const scheduleView = z.object({
  name: z.string().describe("A record type, or the name of a workflow"),
  kind: z.enum(["processor", "workflow"]),
  cron: z.string(),
  timeZone: z.string(),
  paused: z.boolean(),
  nextAt: time.nullable(),
  lastId: z.guid().nullable().describe("The task or workflow of its last tick"),
  state: z.enum(["active", "failing", "held", "paused"]),
  reason: z.string().nullable().describe("What makes it skip ticks, in words"),
  lastOutcome: z
    .object({ id: z.guid().nullable(), state: z.enum(["completed", "failed", "cancelled"]), createdAt: time })
    .nullable()
    .describe("The latest run that has ended. Its id is null once that is past retention"),
  lastSuccessAt: time.nullable().describe("When the latest run that completed was enqueued"),
  failuresInARow: count.describe("The runs since then that have failed, up to 1,000"),
  asOf: time.nullable().describe("For a sync: the copy has all that the source had then"),
});

export const savedState = z.object({
  recordType: z.string(),
  key: z.string().describe("Empty for a processor with one key"),
  value: z.unknown(),
  savedAt: time.nullable().describe("Null for a key with no state, which only a filter by `state` lists"),
  savedBy: z.guid().nullable().describe("The task that saved it, or null for an operator"),
  asOf: time.nullable().describe("For a sync: the copy has all that the source had then"),
  state: z
    .enum(["failing", "held"])
    .nullable()
    .describe("The last task of its key has failed, or is paused or waiting"),
  taskId: z.guid().nullable().describe("That task"),
  reason: z.string().nullable().describe("Its error, or why it waits"),
});

export const migrationView = z.object({
  name: z.string(),
  state: z.enum(["pending", "running", "failed", "done", "skipped"]),
  taskId: z.guid().nullable(),
  finishedAt: time.nullable(),
  changed: z.boolean().describe("It is done, and its code is no longer the code that ran"),
  listed: z.boolean().describe("False for one that is on record, and not in this host's list"),
  reason: z.string().nullable().describe("In words: why it is not done, or what it has left out"),
  controls: z.array(z.enum(["preview", "start", "skip", "undo"])).describe("Those that would do something now"),
});

export const migrationList = z.object({ items: z.array(migrationView) });

export const bulkResult = z.object({
  found: count.describe("The tasks that the filter finds, and that allow it"),
  changed: count,
  refused: z.array(z.object({ id: z.guid(), reason: z.string() })).describe("The first 100 that were left as they are"),
});

export const taskEvent = z.object({ at: time, kind: z.enum(EVENT_KINDS), message: z.string() });

/** The same JSON in the library, over HTTP and from the command line. */
export type TaskView = z.output<typeof taskView>;
export type WorkflowView = z.output<typeof workflowView>;

export type TaskEvent = z.output<typeof taskEvent>;

export type WorkflowSummary = z.output<typeof workflowSummary>;
export type ScheduleView = z.output<typeof scheduleView>;
export type MigrationView = z.output<typeof migrationView>;
export type MigrationList = z.output<typeof migrationList>;
export type BulkResult = z.output<typeof bulkResult>;
export type SavedState = z.output<typeof savedState>;

export interface Paged<Item> {
  items: Item[];
  /** Pass it as `after` for the next page. Null on the last. */
  next: string | null;
}
