import { createHash } from "node:crypto";
import { hasCode, invalid, SpillwayError } from "../shared/basics/errors.js";
import { counted } from "../shared/basics/text.js";
import type { Database } from "../shared/database/database.js";
import type { Engine } from "../shared/database/driver.js";
import { openTable } from "../shared/etl/tables/open.js";
import { namesInAssignments, tokensOf } from "../shared/etl/tables/sql-text.js";
import { azureSqlLoad, defineProcessor, deleteRows, type Processor, updateRows } from "../shared/index.js";
import type { Queue } from "../shared/queue/queue.js";
import type { TaskView } from "../shared/queue/view.js";
import { enqueueAfter, latestTask, takeUp, withFlags } from "./own-task.js";
import { listOf } from "./workspace.js";

export type TableChange = { table: string } & (
  | { command: "backfill"; set: string; where?: string | undefined }
  | { command: "purge"; where: string; archiveTo?: string | undefined }
);

export interface ChangeOptions {
  key?: string;
  maxRejected: number;
  maxRecordsPerSecond?: number;
  maxCpuPercent?: number;
  maxLogWritePercent?: number;
  again?: boolean;
}

/** What the task's row shows. The SQL that runs comes from the arguments alone, so no host can be made to run it. */
type TaskParameters = TableChange & { key?: string | undefined };

/** One change to one table. It is its record type, which is how a second run finds the first one's task. */
export class ChangeCommand {
  readonly processor: Processor;

  private constructor(
    private readonly shown: TaskParameters,
    private readonly options: ChangeOptions,
    private readonly engine: Engine,
    given: TableChange,
  ) {
    const { table, where } = given;
    const { maxCpuPercent, maxLogWritePercent } = options;
    const key = listOf(options.key);
    this.processor = defineProcessor({
      recordType: this.#recordType(),
      steps:
        given.command === "backfill"
          ? updateRows({ table, key, set: given.set, where })
          : deleteRows({ table, key, where: given.where, archiveTo: given.archiveTo }),
      throttle: (maxCpuPercent ?? maxLogWritePercent) ? azureSqlLoad({ maxCpuPercent, maxLogWritePercent }) : undefined,
      maxRejected: options.maxRejected,
      maxRecordsPerSecond: options.maxRecordsPerSecond,
    });
  }

  static async of(given: TableChange, options: ChangeOptions, database: Database): Promise<ChangeCommand> {
    const context = { database, signal: new AbortController().signal };
    const identityOf = async (table: string) => (await openTable({ table }, context)).table.identity;
    const shown: TaskParameters = {
      ...given,
      table: await identityOf(given.table),
      key: listOf(options.key)?.join().toLowerCase(),
    };
    if (shown.command === "purge" && shown.archiveTo) shown.archiveTo = await identityOf(shown.archiveTo);
    return new ChangeCommand(shown, options, database.engine, given);
  }

  /** Finds the task that this command began earlier and makes it runnable, or enqueues a new one. */
  async enqueue(queue: Queue): Promise<string> {
    const { again } = this.options;
    const last = await latestTask(queue, this.processor);
    if (last?.state === "completed") {
      if (this.shown.command === "backfill" && !again) throw alreadyDone(last);
    } else if (last && !again) {
      this.#refuseOtherFlags(last);
      await takeUp(queue, last);
      return last.id;
    } else if (last) {
      if (last.state === "running") throw conflict(`Task ${last.id} is running on ${last.owner}. Stop it first.`);
      await queue.remove(last.id);
    }
    if (!again) await this.#refuseHalfDoneOverlap(queue);
    return enqueueAfter(queue, this.processor, last, this.shown, (other) => this.#refuseOtherFlags(other));
  }

  /** Other spaces, quotes or comments in the SQL must not add 1 to every balance again. */
  #recordType(): string {
    const { shown } = this;
    const words = (option: string, sql: string | undefined) =>
      sql === undefined ? null : tokensOf(option, sql, this.engine).map(({ name, text }) => name ?? text);
    const set = shown.command === "backfill" ? words("set", shown.set) : null;
    const hash = createHash("sha256").update(JSON.stringify([shown.table, set, words("where", shown.where)]));
    return `${shown.command === "backfill" ? "Backfill" : "Purge"}:${hash.digest("hex").slice(0, 16)}`;
  }

  /** Whoever forgets --archive-to when resuming would lose the rest of the rows for good. */
  #refuseOtherFlags({ id, parameters }: TaskView): void {
    for (const [flag, name] of Object.entries({ "--archive-to": "archiveTo", "--key": "key" })) {
      const earlier = Object(parameters)[name];
      if (earlier === Object(this.shown)[name]) continue;
      throw conflict(
        `This command began as task ${id} with ${earlier ? `${flag} ${earlier}` : `no ${flag}`}, and has not finished. ` +
          "Run it that way to go on, or add --again to start from the first row.",
      );
    }
  }

  /** Correcting the SQL after a failure makes a new task, which would change the first rows a second time. */
  async #refuseHalfDoneOverlap(queue: Queue): Promise<void> {
    const { shown } = this;
    if (shown.command !== "backfill") return;
    const writtenBy = (set: string) => namesInAssignments(tokensOf("set", set, this.engine)).written;
    for (const state of ["failed", "paused", "cancelled", "queued", "running"] as const) {
      for (const { id, recordType, parameters, completedCount } of (await queue.list({ state, limit: 1000 })).items) {
        const other = Object(parameters);
        const isOther = recordType.startsWith("Backfill:") && recordType !== this.processor.recordType;
        if (!isOther || other.table !== shown.table || completedCount === 0) continue;
        if (![...writtenBy(other.set)].some((column) => writtenBy(shown.set).has(column))) continue;
        throw conflict(
          `Task ${id}, which is ${state}, has already changed ${counted(completedCount, "row")} with "${other.set}". ` +
            "This command would start from the first row. If that is right, add --again.",
        );
      }
    }
  }
}

const conflict = (message: string) => new SpillwayError("conflict", message);

function alreadyDone({ id, finishedAt, completedCount }: TaskView): Error {
  return conflict(
    `This backfill finished at ${finishedAt} as task ${id}, and changed ${counted(completedCount, "row")}. ` +
      "To run it over the whole table once more, add --again.",
  );
}

/** Until a row has been walked, what cannot be mended by trying again is a fault in the arguments. */
export function asBadArguments(error: unknown): never {
  throw hasCode(error, "unrecoverable") ? invalid("", withFlags(error.message)) : error;
}
