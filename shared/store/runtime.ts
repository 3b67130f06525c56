import type { DatabaseHandle } from "../database/database.js";
import type { QueueTools } from "../processor/context.js";
import type { Registry } from "../processor/registry.js";
import { currentTraceParent, type Logger } from "../reporting/logging.js";
import type { Reporter } from "../reporting/telemetry.js";
import type { Schedule } from "../settings/schedule.js";
import type { Settings } from "../settings/settings.js";
import type { TaskStore } from "./store.js";
import type { StoredTask } from "./task.js";

/** What one queue is made of. Both its operations and its drains work from this. */
export interface Runtime {
  store: TaskStore;
  registry: Registry;
  settings: Settings;
  log: Logger;
  reporter: Reporter;
  timetable: readonly Scheduled[];
  /** For a context. The queue supplies it, because a drain is below `enqueue` and cannot import it. */
  toolsFor(database: DatabaseHandle, task: Pick<StoredTask, "id" | "partitionOf">): QueueTools;
}

/** A processor or a workflow that has a schedule. */
export interface Scheduled {
  name: string;
  kind: "processor" | "workflow";
  schedule: Schedule;
  /** A tick enqueues nothing while the task of the last one has not ended. */
  exclusive: boolean;
  /** Runs the user's code, such as defaults. Gives the function that writes the task or workflow, and gives its id. */
  prepare(scheduledFor: Date, idempotencyKey?: string): Promise<() => Promise<string>>;
}

export const tickNameOf = ({ kind, name }: Pick<Scheduled, "kind" | "name">) =>
  `${kind === "processor" ? "schedule" : "workflow"}:${name.toLowerCase()}`;

export interface Landing {
  transaction: "none" | "ambient" | "the caller's";
  /** As the server names it. A caller's transaction may be on another database than the queue's. */
  database?: string;
}

/** The line that answers "where did my task go?". */
export function announceEnqueue(
  { log, reporter, store }: Runtime,
  { id, recordType }: { id: string; recordType: string },
  { transaction, database = store.databaseName }: Landing,
): void {
  const table = store.sql.tables.tasks.replaceAll("`", "");
  log.info(`Enqueued task ${id} (${recordType}) in ${table} on database '${database}'. Transaction: ${transaction}.`);
  reporter.enqueued({ taskId: id, recordType, enqueuedBy: currentTraceParent() });
}
