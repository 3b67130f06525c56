import type { z } from "zod";
import type * as wire from "../../shared/dashboard/wire.js";
import type { Overview } from "../../shared/http/overview.js";
import type { problemView } from "../../shared/http/problem.js";
import type {
  BulkResult,
  MigrationView,
  Paged,
  Preview,
  Rejection,
  SavedState,
  ScheduleView,
  TaskEvent,
  TaskView,
  WorkflowSummary,
  WorkflowView,
} from "../../shared/index.js";

type Fits<Sent extends Read, Read> = [Sent, Read];

/** The type check fails here when the server stops sending what the dashboard reads. */
export type Agreement = [
  Fits<Paged<TaskView>, wire.Paged<wire.Task>>,
  Fits<WorkflowView, wire.Workflow>,
  Fits<WorkflowSummary, wire.WorkflowRun>,
  Fits<ScheduleView, wire.Schedule>,
  Fits<MigrationView, wire.Migration>,
  Fits<SavedState, wire.SavedState>,
  Fits<BulkResult, wire.BulkResult>,
  Fits<TaskEvent, wire.HistoryEntry>,
  Fits<Rejection, wire.Rejection>,
  Fits<Preview, wire.Preview>,
  Fits<Overview, wire.Overview>,
  Fits<z.output<typeof problemView>, wire.Problem>,
];
