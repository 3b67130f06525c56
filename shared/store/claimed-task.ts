import type { Json } from "../basics/json.js";
import type { RequestOptions } from "../database/driver.js";
import { Transaction } from "../database/transaction.js";
import type { Turn } from "../processor/exclusive.js";
import { TooManyRejected } from "../processor/signals.js";
import type { Statement } from "../processor/steps.js";
import type { Processor } from "../processor/types.js";
import type { Bookkeeping, Positions, StepsTally } from "./bookkeeping.js";
import type { Counted } from "./counted.js";
import { newId } from "./ids.js";
import { type Lane, STATE_WRITE_TIMEOUT_MILLISECONDS } from "./lane.js";
import type { Sql } from "./sql.js";
import type { Completion, Outputs } from "./statements/claim.js";
import {
  blockAgain,
  type ClaimKey,
  type ClaimStatus,
  changeWithCheckpoint,
  clearMarker,
  type FailureRow,
  readStatus,
  saveCheckpoint,
  saveCompletion,
  saveFailure,
  saveParameters,
  saveTitle,
  waitForPartitions,
} from "./statements/claim.js";
import { clearProgress } from "./statements/control.js";
import { recordEvent, trimHistory } from "./statements/history.js";
import { insertDependencies, insertTasks } from "./statements/insert.js";
import { readChangedBySiblings, readTasks } from "./statements/read.js";
import {
  countOnWhole,
  insertRejections,
  listRejections,
  type NotedRejection,
  newAmong,
} from "./statements/rejections.js";
import { takePace } from "./statements/tuning.js";
import type { StoredTask } from "./task.js";
import { NEWER_STATE, type TurnTaken, takeTurn } from "./turn-taking.js";

/** What one step adds to its task. */
export interface Progress {
  /** Where the next step starts. The last step keeps the cursor that it was given. */
  cursor: string | null;
  last: boolean;
  readCount: number;
  completedCount: number;
  droppedCount: number;
  rejections: readonly NotedRejection[];
  /** Null keeps the stored one. */
  totalCount: number | null;
  /** JSON: the next run's state. */
  state?: string | undefined;
  /** Each replaces the stored one, if it is given. */
  tally?: StepsTally | undefined;
  soFar?: Pick<Counted, "totals" | "unlisted"> | undefined;
  result?: string | undefined;
}

export const NO_PROGRESS: Progress = {
  cursor: null,
  last: false,
  readCount: 0,
  completedCount: 0,
  droppedCount: 0,
  rejections: [],
  totalCount: null,
};

export interface Checkpoint extends Progress, Outputs {
  pageLimit: number | null;
  bookkeeping: Bookkeeping;
  positions: Positions;
}

/** One partition's share, and how many records it has, if that is known. */
export interface Range {
  range: Json;
  totalCount: number | undefined;
}

export const isOwned = ({ holdsLock, present }: ClaimStatus) => holdsLock && present;

function columnsOf(checkpoint: Checkpoint, { resetAttemptsOnProgress = false }: Processor) {
  return { ...checkpoint, rejectedCount: newAmong(checkpoint.rejections), resetAttempts: resetAttemptsOnProgress };
}

/** All that a claim may do to its task's row. Each write commits whole, and only if the fence held. */
export class ClaimedTask {
  constructor(
    readonly lane: Lane,
    readonly key: ClaimKey,
    /** As it was when it was claimed, apart from its parameters. */
    public task: StoredTask,
  ) {}

  readStatus(): Promise<ClaimStatus> {
    return readStatus(this.lane.sql(), this.key);
  }

  /** @param step the step's own transaction, which this commits. */
  checkpoint(
    checkpoint: Checkpoint,
    processor: Processor,
    step: Transaction | undefined,
    options: RequestOptions,
  ): Promise<ClaimStatus> {
    const { rejections } = checkpoint;
    const { maxRejected = 0 } = processor;
    const { partitionOf } = this.task;
    const save = async (sql: Sql) => {
      if (partitionOf && rejections.length > 0) await countOnWhole(sql, partitionOf, newAmong(rejections));
      const status = await saveCheckpoint(sql, this.key, columnsOf(checkpoint, processor));
      const latest = rejections.at(-1);
      if (
        latest &&
        isOwned(status) &&
        (await insertRejections(sql, this.task, rejections)) > maxRejected + (checkpoint.tally?.findings ?? 0) &&
        partitionOf
      ) {
        throw new TooManyRejected(
          `${latest.error} The partitions together have more bad records than \`maxRejected\`, ${maxRejected}.`,
          rejections,
        );
      }
      return status;
    };
    return step || rejections.length > 0 ? this.#atomically(save, options, step) : save(this.lane.sql(options));
  }

  /** Runs a step's statement and saves its checkpoint, all or nothing. The counts are the statement's. */
  changeWithCheckpoint(statement: Statement, checkpoint: Checkpoint, processor: Processor, options: RequestOptions) {
    return changeWithCheckpoint(this.lane.sql(options), this.key, statement, columnsOf(checkpoint, processor));
  }

  async replaceParameters(to: string, options: RequestOptions): Promise<ClaimStatus> {
    const { id, partitionOf, parameters: from } = this.task;
    const change = { wholeId: partitionOf ?? id, from, to };
    const { parameters, ...status } = await saveParameters(this.lane.sql(options), this.key, change);
    if (isOwned(status)) this.task = { ...this.task, parameters };
    return status;
  }

  async saveTitle(title: string, options: RequestOptions): Promise<void> {
    await saveTitle(this.lane.sql(options), this.key, title);
    this.task = { ...this.task, title };
  }

  /** Puts the task back at its beginning, with nothing counted, saved or set aside. */
  startOver(bookkeeping: Bookkeeping, reason: string, options: RequestOptions): Promise<ClaimStatus> {
    return this.#atomically((sql) => this.#startOver(sql, bookkeeping, reason), options);
  }

  async #startOver(sql: Sql, bookkeeping: Bookkeeping, reason: string): Promise<ClaimStatus> {
    const { id, partitionOf } = this.task;
    const beginning = {
      ...NO_PROGRESS,
      rejectedCount: 0,
      pageLimit: null,
      bookkeeping,
      positions: {},
      resetAttempts: false,
    };
    // Only to lock the whole's row first.
    if (partitionOf) await countOnWhole(sql, partitionOf, 0);
    const status = await saveCheckpoint(sql, this.key, beginning);
    if (!isOwned(status)) return status;
    await clearProgress(sql, this.task);
    await recordEvent(sql, id, "start", `Starts over. ${reason}`);
    return status;
  }

  /** @param mayStartOver whether to do that if its progress was made from a state that has been replaced since. */
  async takeTurn(
    turn: Turn,
    mayStartOver: boolean,
    options: RequestOptions,
  ): Promise<ClaimStatus & { taken: TurnTaken }> {
    const status = await this.#atomically(async (sql) => {
      const taken = await takeTurn(sql, this.task, turn, mayStartOver);
      const bookkeeping = { transformedAway: this.task.bookkeeping.transformedAway };
      if (taken.kind === "outdated" && mayStartOver) await this.#startOver(sql, bookkeeping, NEWER_STATE);
      return { ...(await readStatus(sql, this.key)), taken };
    }, options);
    this.task = { ...this.task, exclusiveKey: turn.key, turnHash: turn.hash };
    return status;
  }

  blockAgain(options: RequestOptions): Promise<ClaimStatus> {
    return blockAgain(this.lane.sql(options), this.key);
  }

  /** Adds a task for each range, and makes this one wait for them. */
  split(ranges: readonly Range[], bookkeeping: Bookkeeping, options: RequestOptions): Promise<ClaimStatus> {
    const { id, recordType, parameters, maxAttempts, traceParent, scheduledFor, exclusiveKey, turnHash } = this.task;
    const turn = turnHash ? { key: exclusiveKey ?? "", hash: turnHash } : undefined;
    return this.#atomically(async (sql) => {
      const status = await waitForPartitions(sql, this.key);
      if (!isOwned(status)) return status;
      const { stopRequest, tuning, priority } = status;
      const inherited = {
        recordType,
        title: this.task.title,
        parameters,
        maxAttempts,
        traceParent,
        bookkeeping,
        stopRequest,
        tuning,
        priority,
        turn,
        scheduledFor,
      };
      const partitions = ranges.map(({ range, totalCount }) => ({
        ...inherited,
        totalCount,
        id: newId(),
        partitionOf: id,
        partition: JSON.stringify(range),
      }));
      await insertTasks(sql, partitions);
      await insertDependencies(
        sql,
        partitions.map((partition) => ({ taskId: id, dependsOnId: partition.id })),
      );
      return status;
    }, options);
  }

  async fail(failure: FailureRow): Promise<ClaimStatus> {
    await this.trimHistory({});
    return saveFailure(this.lane.sql(), this.key, failure);
  }

  trimHistory(options: RequestOptions): Promise<void> {
    return trimHistory(this.lane.sql(options), this.task.partitionOf ?? this.task.id);
  }

  /** What its fellow partitions have changed. They take turns at this, until `transaction` ends. */
  async changedByOthers(transaction: Transaction | undefined, options: RequestOptions): Promise<number> {
    const { id, partitionOf } = this.task;
    if (!partitionOf) return 0;
    const sql = this.lane.sql(options, transaction);
    await countOnWhole(sql, partitionOf, 0);
    return readChangedBySiblings(sql, partitionOf, id);
  }

  readPartitions(options: RequestOptions): Promise<StoredTask[]> {
    return readTasks(this.lane.sql(options), [this.task.id], "PartitionOf");
  }

  readRejections(after: number, limit: number, options: RequestOptions) {
    return listRejections(this.lane.sql(options), this.task, after, limit);
  }

  takePace(milliseconds: number, options: RequestOptions): Promise<number> {
    return takePace(this.lane.sql(options), this.task.partitionOf ?? this.task.id, this.task.tuning, milliseconds);
  }

  /** Ends the claim, and releases its locks. */
  complete(
    { lastStep, ...completion }: Omit<Completion, "isWhole" | "lastStep"> & { lastStep: Checkpoint | undefined },
    processor: Processor,
  ): Promise<ClaimStatus & { hasDependents: boolean }> {
    const isWhole = this.task.partitions !== null;
    return saveCompletion(this.lane.lastSql, this.key, {
      ...completion,
      isWhole,
      lastStep: lastStep && columnsOf(lastStep, processor),
    });
  }

  /** Releases the locks, and leaves the task for a later claim, which will see no crash. */
  putBack(how: Parameters<typeof clearMarker>[2]): Promise<void> {
    return clearMarker(this.lane.lastSql, this.key, how);
  }

  async #atomically<Status extends ClaimStatus>(
    write: (sql: Sql) => Promise<Status>,
    options: RequestOptions,
    transaction = new Transaction(this.lane.session),
  ): Promise<Status> {
    try {
      const status = await write(this.lane.sql(options, transaction));
      if (isOwned(status)) await transaction.commit({ timeoutMilliseconds: STATE_WRITE_TIMEOUT_MILLISECONDS });
      return status;
    } finally {
      await transaction.rollback();
    }
  }
}
