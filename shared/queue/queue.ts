import { hasCode } from "../basics/errors.js";
import type { Json } from "../basics/json.js";
import type { Database } from "../database/database.js";
import { chooseDatabase } from "../database/open.js";
import { type DrainOptions, type DrainReport, drain } from "../drain/drain.js";
import { type Health, HealthMonitor } from "../drain/health.js";
import type { Preview } from "../pipeline/preview.js";
import type { Rejection } from "../processor/parts.js";
import { Registry } from "../processor/registry.js";
import type { GivenItsParameters, Naming, ParametersOption } from "../processor/required-parameters.js";
import type { Processor } from "../processor/types.js";
import { consoleLogger, invocationLogger, type Logger } from "../reporting/logging.js";
import { Reporter, type Telemetry } from "../reporting/telemetry.js";
import { parseSettings, type Settings } from "../settings/settings.js";
import type { Runtime } from "../store/runtime.js";
import type { Control } from "../store/statements/control.js";
import { TaskStore } from "../store/store.js";
import { type BulkOptions, controlAll } from "./bulk.js";
import { contextTools } from "./context-tools.js";
import { control, remove } from "./controls.js";
import { type DeliveryOptions, type EnqueueOptions, enqueue, enqueueMany, type ListedOptions } from "./enqueue.js";
import { rejectedAsSource } from "./excerpt.js";
import { getTask, getWorkflow, history, type ListOptions, list, type PageOptions, rejected } from "./lookups.js";
import { checkList, type Migration } from "./migrations/define.js";
import { builtInFor, Migrations } from "./migrations/migrations.js";
import type { StartOptions } from "./migrations/start.js";
import { NamedWorkflows, type Workflow } from "./named-workflows.js";
import { type PreviewOptions, preview } from "./preview.js";
import type { RetryOptions } from "./retry.js";
import { getState, listStates, type StateListOptions, setState } from "./saved-states.js";
import { listSchedules, runSchedule, setSchedulePaused, timetableOf } from "./schedules.js";
import { type TuneOptions, tune } from "./tune.js";
import { previewUndo, undo } from "./undo.js";
import { undoProcessor } from "./undo-steps.js";
import type {
  BulkResult,
  MigrationList,
  Paged,
  SavedState,
  ScheduleView,
  TaskEvent,
  TaskView,
  WorkflowSummary,
  WorkflowView,
} from "./view.js";
import { listWorkflows, type WorkflowListOptions } from "./workflow-runs.js";
import { type EnqueuedWorkflow, enqueueWorkflow, type WorkflowDefinition } from "./workflows.js";

export interface QueueOptions extends Partial<Settings> {
  /** Without it, the queue opens `connectionString`, and `queue.database.close()` closes that. */
  database?: Database | undefined;
  processors: readonly Processor[];
  /** What `defineWorkflow` gives. */
  workflows?: readonly Workflow[] | undefined;
  /** What `defineMigration` gives, in the order in which they are to run. */
  migrations?: readonly Migration[] | undefined;
  /** Is enqueued when a task fails for good, with that task in `context.failures`. `webhook` gives one. */
  onFailure?: Processor | undefined;
  /** The console by default. Inside an Azure function, the invocation's context is used instead. */
  logger?: Logger | undefined;
  telemetry?: Telemetry | undefined;
}

type Controlled = TaskView | WorkflowView;

/** It takes a task's id, or a workflow's, and resolves to the view of that: `pause<WorkflowView>(id)`. */
interface ControlMethod<Options extends unknown[] = []> {
  <View extends Controlled = TaskView>(id: string, ...options: Options): Promise<NoInfer<View>>;
  // The one that `ReturnType` sees.
  (id: string, ...options: Options): Promise<TaskView>;
}

export interface Queue {
  readonly settings: Settings;
  readonly processors: readonly Processor[];
  readonly workflows: readonly Workflow[];
  readonly migrations: readonly Migration[] | undefined;
  readonly database: Database;
  readonly log: Logger;

  /** Resolves to the task's id. It joins an ambient transaction. */
  enqueue<Input, Fields extends keyof EnqueueOptions = never>(
    processor: Processor<Input> & GivenItsParameters<Input, Fields>,
    options?: EnqueueOptions<NoInfer<Input>> & Naming<Fields>,
  ): Promise<string>;
  enqueue(recordType: string, options?: EnqueueOptions): Promise<string>;
  /** Writes up to 10,000 tasks, all or none, and resolves to their ids in order. */
  enqueueMany<Input>(
    processor: Processor<Input>,
    list: readonly NoInfer<ListedOptions<Input> & ParametersOption<Input>>[],
    options?: Pick<DeliveryOptions, "transaction">,
  ): Promise<string[]>;
  enqueueMany(
    recordType: string,
    list: readonly ListedOptions[],
    options?: Pick<DeliveryOptions, "transaction">,
  ): Promise<string[]>;
  /** Writes every task or none. It takes a definition, or the name of one of `workflows`. */
  enqueueWorkflow<Name extends string>(
    workflow: WorkflowDefinition<Name> | string,
    options?: DeliveryOptions,
  ): Promise<EnqueuedWorkflow<Name>>;
  /** Shows what a task would do to its first records, and leaves nothing behind. */
  preview<Input, Fields extends keyof PreviewOptions = never>(
    processor: Processor<Input> & GivenItsParameters<Input, Fields>,
    options?: PreviewOptions<NoInfer<Input>> & Naming<Fields>,
  ): Promise<Preview>;
  preview(recordType: string, options?: PreviewOptions): Promise<Preview>;

  /** Undefined if the task was never enqueued, was removed, or is past retention. */
  get(id: string): Promise<TaskView | undefined>;
  getWorkflow(id: string): Promise<WorkflowView | undefined>;
  /** Newest first. */
  list(options?: ListOptions): Promise<Paged<TaskView>>;
  /** Past and present runs, newest first. */
  listWorkflows(options?: WorkflowListOptions): Promise<Paged<WorkflowSummary>>;
  rejected(id: string, options?: PageOptions): Promise<Paged<Rejection>>;
  /** The bytes of a file that has only the task's bad rows, in that file's own form. */
  rejectedAsSource(id: string): AsyncIterable<Uint8Array>;

  /** Starts, failures, crashes, controls, tunings and its completion, newest first. */
  history(id: string, options?: PageOptions): Promise<Paged<TaskEvent>>;

  pause: ControlMethod;
  resume: ControlMethod;
  cancel: ControlMethod;
  /** Gives a failed or cancelled task its attempts back. It goes on from its checkpoint, or from `cursor`. */
  retry: ControlMethod<[options?: RetryOptions]>;
  /** Retries the failed tasks that a filter finds, each from its checkpoint. For cancelled ones, give that `state`. */
  retryAll(options: BulkOptions): Promise<BulkResult>;
  /** Cancels the unfinished tasks that a filter finds. */
  cancelAll(options: BulkOptions): Promise<BulkResult>;
  remove(id: string): Promise<void>;
  /** Resolves to the id of a task that puts back what this one changed. Asked again, it gives the same id. */
  undo(id: string): Promise<string>;
  previewUndo(id: string, options?: Pick<PreviewOptions, "limit">): Promise<Preview>;
  /** Changes a task's speed and limits, within seconds if it is running. `null` gives a value back. */
  tune(id: string, options: TuneOptions): Promise<TaskView>;

  /** What the runs of an exclusive processor and key have saved. */
  getState(type: Processor | string, key?: string | number): Promise<Json | undefined>;
  /** Replaces it, and `undefined` resets it. It is a conflict while a task has the turn. */
  setState(type: Processor | string, key: string | number | undefined, value: Json | undefined): Promise<void>;
  listStates(options?: StateListOptions): Promise<Paged<SavedState>>;

  /** A schedule has the name of its processor or its workflow. */
  listSchedules(): Promise<ScheduleView[]>;
  pauseSchedule(name: string): Promise<ScheduleView>;
  resumeSchedule(name: string): Promise<ScheduleView>;
  /** Enqueues now what a tick would, and resolves to the id of that task or workflow. */
  runSchedule(name: string, options?: Pick<DeliveryOptions, "idempotencyKey">): Promise<string>;

  /** The list in its order, and then any others that this database has on record. */
  listMigrations(): Promise<MigrationList>;
  /** Enqueues those that are not done, up to this name, and retries any that has failed. A drain runs them. */
  startMigrations(name?: string, options?: StartOptions): Promise<MigrationList>;
  /** Rejects unless it is done or skipped. */
  requireMigration(name: string): Promise<void>;
  /** Marks it as not needed in this database, for good. */
  skipMigration(name: string): Promise<MigrationList>;
  /** By default, of the one that would run next. */
  previewMigration(name?: string, options?: Pick<PreviewOptions, "limit">): Promise<Preview>;

  /** Runs due tasks until none is left or the budget is spent. A processor's failure does not reject it. */
  drain(options?: DrainOptions): Promise<DrainReport>;
  /** Never rejects. `statusOnly` leaves out the counts, which cost more. */
  health(options?: { statusOnly?: boolean }): Promise<Health>;
}

const insides = new WeakMap<Queue, { runtime: Runtime; migrations: Migrations }>();

/** For the command line, which does more with tasks of its own than the queue's methods allow. */
export const runtimeOf = (queue: Queue) => insides.get(queue)?.runtime as Runtime;
export const migrationsOf = (queue: Queue) => insides.get(queue)?.migrations as Migrations;

/** Checks the settings and the processors. It does not touch the database. */
export function createQueue({
  database: opened,
  processors: listedProcessors,
  workflows = [],
  migrations: defined,
  onFailure,
  logger = consoleLogger,
  telemetry,
  ...given
}: QueueOptions): Queue {
  const settings = parseSettings(given);
  // Kept out of what gets printed when someone logs the queue or its settings.
  Object.defineProperty(settings, "connectionString", { enumerable: false });
  const log = invocationLogger(logger);
  const database = chooseDatabase(opened, given.connectionString, log);
  const store = new TaskStore(database, settings);
  const listed = defined === undefined ? undefined : checkList(defined);
  const builtIn = [{ processor: undoProcessor(store) }, ...builtInFor(listed ?? [], { store, settings })];
  const isUnlisted = onFailure && Array.isArray(listedProcessors) && !listedProcessors.includes(onFailure);
  const processors = isUnlisted ? [...listedProcessors, onFailure] : listedProcessors;
  const runtime: Runtime = {
    store,
    registry: new Registry(processors, settings, builtIn),
    settings,
    log,
    reporter: new Reporter(telemetry),
    timetable: [],
    toolsFor: (database, task) => contextTools(runtime, database, task),
  };
  if (onFailure) runtime.registry.tellOfFailures(onFailure.recordType);
  const named = new NamedWorkflows(workflows, runtime.registry);
  runtime.timetable = timetableOf(runtime, workflows);
  const migrations = new Migrations(runtime, listed);
  const monitor = new HealthMonitor(runtime);
  const controlBy =
    (action: Control) =>
    <View extends Controlled>(id: string, options?: RetryOptions) =>
      control(runtime, action, id, action === "retry" ? options : undefined) as Promise<View>;
  const queue: Queue = {
    settings,
    processors,
    workflows,
    migrations: defined,
    database,
    log,
    enqueue: (type: string | Processor, options?: EnqueueOptions) => enqueue(runtime, type, options),
    enqueueMany: (type: string | Processor, list: readonly ListedOptions[], options?: DeliveryOptions) =>
      enqueueMany(runtime, type, list, options),
    enqueueWorkflow: async (workflow, options) => enqueueWorkflow(runtime, named.resolve(workflow), options),
    listWorkflows: (options) => listWorkflows(runtime, options),
    getState: (type, key) => getState(runtime, type, key),
    setState: (type, key, value) => setState(runtime, type, key, value),
    listStates: (options) => listStates(runtime, options),
    listSchedules: () => listSchedules(runtime),
    pauseSchedule: (name) => setSchedulePaused(runtime, name, true),
    resumeSchedule: (name) => setSchedulePaused(runtime, name, false),
    runSchedule: (name, options) => runSchedule(runtime, name, options),
    listMigrations: () => migrations.list(),
    startMigrations: (name, options) => migrations.start(name, options),
    requireMigration: (name) => migrations.require(name),
    skipMigration: (name) => migrations.skip(name),
    previewMigration: (name, options) => migrations.preview(name, options),
    preview: (type: string | Processor, options?: PreviewOptions) => preview(runtime, type, options),
    get: (id) => getTask(runtime, id),
    getWorkflow: (id) => getWorkflow(runtime, id),
    list: (options) => list(runtime, options),
    rejected: (id, options) => rejected(runtime, id, options),
    rejectedAsSource: (id) => rejectedAsSource(runtime, id),
    history: (id, options) => history(runtime, id, options),
    pause: controlBy("pause"),
    resume: controlBy("resume"),
    cancel: controlBy("cancel"),
    retry: controlBy("retry"),
    retryAll: (options) => controlAll(runtime, "retry", options),
    cancelAll: (options) => controlAll(runtime, "cancel", options),
    undo: (id) => undo(runtime, id),
    previewUndo: (id, options) => previewUndo(runtime, id, options),
    tune: (id, options) => tune(runtime, id, options),
    remove: (id) => remove(runtime, id),
    health: (options) => monitor.check(options?.statusOnly ?? false),
    async drain(options = {}) {
      try {
        const report = await drain(runtime, options);
        monitor.recordCycle(true);
        return report;
      } catch (error) {
        if (!hasCode(error, "ambient-transaction")) monitor.recordCycle(false);
        throw error;
      }
    },
  };
  insides.set(queue, { runtime, migrations });
  return queue;
}
