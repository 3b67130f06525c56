/*
 * What the page reads from the API. Importing the server's own types would bring Node's globals into the browser's
 * type check, so they are restated here, and test/dashboard/wire.types.ts holds the two together.
 */

export type State = "waiting" | "queued" | "running" | "paused" | "completed" | "failed" | "skipped" | "cancelled";

export type Control = "pause" | "resume" | "retry" | "cancel" | "remove" | "tune" | "undo";

/** Each is null unless an operator has set it. */
export type Tuning = Record<"maxTotalRecordsPerSecond" | "batchSize" | "maxRejected" | "priority", number | null> & {
  maxChanged: number | string | null;
};

export interface Task {
  id: string;
  recordType: string;
  title: string;
  state: State;
  summary: string | null;
  reason: string | null;
  controls: Control[];
  tuning: Tuning;
  parameters?: unknown;
  result?: unknown;
  undo: { rows: number; bytes: number; until: string } | null;
  undoTaskId: string | null;
  /** Empty if its processor has one key, and null if it is not exclusive. */
  exclusiveKey: string | null;
  priority: number;
  attempts: number;
  maxAttempts: number;
  crashes: number;
  readCount: number;
  rejectedCount: number;
  rejectedHeading: string;
  totalCount: number | null;
  cursor: string | null;
  replacedCursor: string | null;
  lastError: {
    message: string;
    phase: string;
    at: string;
    code: string | null;
    options: string[];
    stack: string | null;
  } | null;
  owner: string | null;
  workflowId: string | null;
  name: string | null;
  partitions: number | null;
  partitionOf: string | null;
  partition?: unknown;
  partitionStates: Record<State, number> | null;
  createdAt: string;
  startedAt: string | null;
  dueAt: string | null;
  checkpointAt: string | null;
  finishedAt: string | null;
}

export interface Workflow {
  id: string;
  name: string | null;
  state: State;
  controls: Control[];
  tasks: Record<string, Task>;
  dependencies: Record<string, string[]>;
}

export interface WorkflowRun extends Pick<Workflow, "id" | "name" | "state"> {
  createdAt: string;
  taskStates: Record<State, number>;
}

export interface Schedule {
  name: string;
  kind: "processor" | "workflow";
  cron: string;
  timeZone: string;
  paused: boolean;
  nextAt: string | null;
  state: "active" | "failing" | "held" | "paused";
  reason: string | null;
  lastOutcome: { id: string | null; state: State; createdAt: string } | null;
  lastSuccessAt: string | null;
  failuresInARow: number;
  asOf: string | null;
  lastId: string | null;
}

export interface Migration {
  name: string;
  state: "pending" | "running" | "failed" | "done" | "skipped";
  taskId: string | null;
  finishedAt: string | null;
  changed: boolean;
  listed: boolean;
  reason: string | null;
  controls: ("preview" | "start" | "skip" | "undo")[];
}

export interface SavedState {
  recordType: string;
  key: string;
  value?: unknown;
  savedAt: string | null;
  savedBy: string | null;
  asOf: string | null;
  state: "failing" | "held" | null;
  taskId: string | null;
  reason: string | null;
}

export interface HistoryEntry {
  at: string;
  kind: "start" | "failure" | "crash" | "control" | "tuning" | "completion";
  message: string;
}

export interface Rejection {
  position: number;
  record: unknown;
  error: string;
}

export interface Preview {
  summary: string;
  tables: { table: string; action: string; rows: number; exact: boolean }[];
  wouldFail: string | null;
  undoBytes: number | null;
  totalCount: number | null;
  readCount: number;
  changes: { before: unknown; after: unknown }[];
  rejected: Rejection[];
  reason: string | null;
}

export interface BulkResult {
  found: number;
  changed: number;
  refused: { id: string; reason: string }[];
}

export interface Paged<Item> {
  items: Item[];
  next: string | null;
}

export interface Health {
  status: "healthy" | "degraded" | "unhealthy";
  reasons: string[];
  lastDrainAt: string | null;
  tasks: Record<State, number> | null;
  oldestDueMilliseconds: number | null;
  unknownRecordTypes: string[];
}

export interface Overview {
  health: Health;
  processors: { recordType: string; parameters: object | null; hasSteps: boolean }[];
  workflows: { name: string }[];
}

export interface FieldProblem {
  field: string;
  message: string;
}

export interface Problem {
  detail: string;
  code?: string;
  errors?: FieldProblem[];
}
