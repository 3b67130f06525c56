// Declarations here and in the SQL Server driver need it, and the tsconfig of `func init` asks for less.
/// <reference lib="es2022" preserve="true" />

export { type WebhookOptions, webhook } from "./alerts/webhook.js";
export {
  type ChangedFact,
  type ErrorCode,
  type FieldProblem,
  InvalidRequestError,
  SpillwayError,
  UnknownRecordTypeError,
} from "./basics/errors.js";
export type { Json } from "./basics/json.js";
export type { QueryingTransaction } from "./database/caller-transaction.js";
export type { TokenCredential } from "./database/credential.js";
export type { Database } from "./database/database.js";
export type { Engine, QueryOptions, Row, Values } from "./database/driver.js";
export { type OpenOptions, openDatabase } from "./database/open.js";
export { type SqlType, type TypedValue, typed } from "./database/typed.js";
export type { DrainOptions, DrainReport } from "./drain/drain.js";
export type { Health, HealthStatus } from "./drain/health.js";
export { type Service, type ServiceHealth, type ServiceOptions, startService } from "./drain/service.js";
export type { BlobFolder, BlobWriter } from "./etl/exports/block-blob.js";
export { type FileSinkOptions, fileSink } from "./etl/exports/file-sink.js";
export { type CsvSourceOptions, csvSource } from "./etl/files/csv/csv-source.js";
export { type ExcelSourceOptions, excelSource } from "./etl/files/excel/excel-source.js";
export { type BlobReader, blobFile, type DataFile } from "./etl/files/file.js";
export { jsonLinesSource } from "./etl/files/json-lines.js";
export { type ParquetSourceOptions, parquetSource } from "./etl/files/parquet/parquet-source.js";
export type { FileOptions } from "./etl/files/text-file.js";
export { type CopyRowsOptions, copyRows } from "./etl/ranges/copy-rows.js";
export { type DeleteRowsOptions, deleteRows } from "./etl/ranges/delete-rows.js";
export { type EachRangeOptions, eachRange } from "./etl/ranges/each-range.js";
export type { ChildOptions } from "./etl/ranges/family.js";
export { type UpdateRowsOptions, updateRows } from "./etl/ranges/update-rows.js";
export { type ChangeSourceOptions, changeSource } from "./etl/sync/change-source.js";
export { type CompareTablesOptions, compareTables } from "./etl/sync/compare-tables.js";
export type { Comparison } from "./etl/sync/run/cursor.js";
export type { Synced } from "./etl/sync/sync-run.js";
export { type SyncTableOptions, syncTable } from "./etl/sync/sync-table.js";
export type { KeyRange } from "./etl/tables/keyset.js";
export { type QuerySourceOptions, querySource } from "./etl/tables/query-source.js";
export { type TableSinkOptions, tableSink } from "./etl/tables/sink/table-sink.js";
export type { ChildTable } from "./etl/tables/sink/target.js";
export { type TableSourceOptions, tableSource } from "./etl/tables/source.js";
export { type AzureSqlLoadOptions, azureSqlLoad } from "./etl/throttles/azure-sql-load.js";
export type { BlobContainer } from "./etl/watch/container.js";
export { type WatchedFile, type WatchFilesOptions, watchFiles } from "./etl/watch/watch-files.js";
export type { Preview } from "./pipeline/preview.js";
export type { Context, FollowUpOptions, Ledger } from "./processor/context.js";
export { defineProcessor } from "./processor/define.js";
export type { Failure, FailureKind } from "./processor/failure.js";
export type { KeptEntry, KeptRows } from "./processor/kept-rows.js";
export type {
  CountWords,
  Destination,
  Facts,
  FinishContext,
  Finished,
  FlushContext,
  Flushed,
  HeldBatch,
  Lifecycle,
  LifecycleContext,
  OpenContext,
  Opened,
  SurveyContext,
  Surveyed,
} from "./processor/lifecycle.js";
export type { MaxChanged } from "./processor/max-changed.js";
export type {
  FetchContext,
  Page,
  PageInHand,
  Rejection,
  Sink,
  Source,
  Walked,
  WriteContext,
} from "./processor/parts.js";
export { RejectRecord, RejectRecords, RetryLater, TaskFault } from "./processor/signals.js";
export type {
  Change,
  CountedChange,
  Forecast,
  Statement,
  StepContext,
  Steps,
  StepTaken,
  StepTooLarge,
  StepToTake,
  TableChange,
} from "./processor/steps.js";
export type { Pool, Processor, ProcessorDefinition, TransientRetry } from "./processor/types.js";
export type { BulkOptions } from "./queue/bulk.js";
export type { DeliveryOptions, EnqueueOptions, ListedOptions } from "./queue/enqueue.js";
export type { ListOptions, PageOptions } from "./queue/lookups.js";
export {
  defineMigration,
  type Migration,
  type MigrationDefinition,
  type Verification,
} from "./queue/migrations/define.js";
export type { StartOptions as StartMigrationsOptions } from "./queue/migrations/start.js";
export { defineWorkflow, type Workflow } from "./queue/named-workflows.js";
export type { PreviewOptions } from "./queue/preview.js";
export { createQueue, type Queue, type QueueOptions } from "./queue/queue.js";
export type { RetryOptions } from "./queue/retry.js";
export type { StateListOptions } from "./queue/saved-states.js";
export type { TuneOptions } from "./queue/tune.js";
export type {
  BulkResult,
  MigrationList,
  MigrationView,
  Paged,
  SavedState,
  ScheduleView,
  TaskEvent,
  TaskView,
  WorkflowSummary,
  WorkflowView,
} from "./queue/view.js";
export type { WorkflowListOptions } from "./queue/workflow-runs.js";
export type { EnqueuedWorkflow, WorkflowDefinition, WorkflowTask } from "./queue/workflows.js";
export type { Logger } from "./reporting/logging.js";
export type { Telemetry } from "./reporting/telemetry.js";
export type { Schedule } from "./settings/schedule.js";
export { readSettings, type Settings } from "./settings/settings.js";
export { migrate } from "./store/schema.js";
export type { TaskState } from "./store/states.js";
