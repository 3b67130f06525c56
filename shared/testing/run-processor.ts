import { ignore } from "../basics/waiting.js";
import { type Database, handleOf } from "../database/database.js";
import { openDatabase } from "../database/open.js";
import type { Rejection } from "../processor/parts.js";
import type { GivenItsParameters, Naming } from "../processor/required-parameters.js";
import type { Processor } from "../processor/types.js";
import { createQueue, type Queue } from "../queue/queue.js";
import type { TaskView } from "../queue/view.js";
import { type Logger, loggerFrom } from "../reporting/logging.js";
import { migrate } from "../store/schema.js";
import { makeDue } from "../store/statements/control.js";
import { TaskStore } from "../store/store.js";
import { Interruptions } from "./interruptions.js";

export interface RunProcessorOptions<Input = unknown> {
  parameters?: Input;
  partitions?: number;
  /** Creates and fills the tables that the processor uses. */
  arrange?(database: Database): unknown;
  /** Looks at the database after the task has completed, before it is thrown away. */
  assert?(database: Database, result: RunProcessorResult): unknown;
  /** Others that its tasks enqueue, which run to their end afterwards. A watcher brings its own. */
  processors?: readonly Processor[];
  /** The values of `limit`, used in turn. Small and uneven, to find a cursor that depends on it. */
  limits?: readonly number[];
  /** Whether each page is also cut off once just before its checkpoint, and so handled twice. True by default. */
  replay?: boolean;
  /** Fails a source that never ends. 10,000 by default. */
  maxPages?: number;
  /** Use this database, and leave it open. By default, a SQLite file that is deleted afterwards. */
  database?: Database;
  /** The queue's schema in `database`, if not the default. */
  schemaName?: string | undefined;
  logger?: Logger;
}

export interface RunProcessorResult {
  task: TaskView;
  /** What the source gave, in order and without the replays. Compare it with what it should have given. */
  records: unknown[];
  rejected: Rejection[];
  claims: number;
}

/** Fails a processor that only ever asks to run later. */
const MOST_WAITS_IN_A_ROW = 200;

/**
 * Runs a processor as production will on a bad day: each page in a claim of its own, resumed from the stored cursor,
 * with a different `limit`, and replayed once. The wait of a `RetryLater` or a throttle is skipped. Rejects with the
 * task's error if it does not complete.
 */
export function runProcessor<Input, Fields extends keyof RunProcessorOptions = never>(
  processor: Processor<Input> & GivenItsParameters<Input, Fields>,
  options?: RunProcessorOptions<NoInfer<Input>> & Naming<Fields>,
): Promise<RunProcessorResult>;
export async function runProcessor(
  processor: Processor,
  options: RunProcessorOptions = {},
): Promise<RunProcessorResult> {
  const { parameters, partitions, schemaName, limits = [3, 1, 7, 2], replay = true, maxPages = 10_000 } = options;
  const database = options.database ?? (await openDatabase("sqlite::memory:"));
  try {
    await migrate(database, { schemaName });
    await options.arrange?.(database);
    const interruptions = new Interruptions({ limits, replay, maxPages });
    const logger = options.logger ?? loggerFrom(ignore);
    const others = new Set([
      ...(options.processors ?? []),
      ...(processor.wraps?.processor ? [processor.wraps.processor] : []),
    ]);
    const queue = createQueue({
      database,
      schemaName,
      processors: [interruptions.applyTo(processor), ...others],
      lanes: 1,
      logger,
    });
    const id = await queue.enqueue(processor.recordType, { parameters, partitions, maxAttempts: 1 });
    let claims = 0;
    let task = await queue.get(id);
    const store = new TaskStore(handleOf(database), queue.settings);
    for (let waits = 0; task?.state === "queued" && waits < MOST_WAITS_IN_A_ROW; ) {
      const before = interruptions.pagesMet;
      await store.run(makeDue, id);
      const report = await queue.drain();
      if (report.claims === 0) break;
      claims += report.claims;
      task = await queue.get(id);
      waits = interruptions.pagesMet === before ? waits + 1 : 0;
    }
    if (task?.state !== "completed") {
      const hint = interruptions.replaying
        ? " This was a replay: a handler must tolerate one, or be transactional."
        : "";
      throw new Error(`${processor.recordType} did not complete: ${task?.lastError?.message ?? task?.reason}${hint}`);
    }
    while (others.size > 0 && (await queue.drain()).claims > 0);
    const [failed] = others.size > 0 ? (await queue.list({ state: "failed", limit: 1 })).items : [];
    if (failed && failed.createdAt >= task.createdAt)
      throw new Error(`${failed.recordType} did not complete: ${failed.lastError?.message}`);
    const result = { task, records: interruptions.records, rejected: await allRejected(queue, id), claims };
    await options.assert?.(database, result);
    return result;
  } finally {
    if (!options.database) await database.close();
  }
}

async function allRejected(queue: Queue, id: string, after: string | null = null): Promise<Rejection[]> {
  const { items, next } = await queue.rejected(id, { after, limit: 1000 });
  return next ? [...items, ...(await allRejected(queue, id, next))] : items;
}
