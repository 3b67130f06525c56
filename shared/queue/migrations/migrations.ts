import { invalid, parseRequest, SpillwayError } from "../../basics/errors.js";
import { shorten } from "../../basics/text.js";
import type { Preview } from "../../pipeline/preview.js";
import type { BuiltIn } from "../../processor/registry.js";
import type { Processor } from "../../processor/types.js";
import type { Runtime } from "../../store/runtime.js";
import { applyControl } from "../../store/statements/control.js";
import { forgetTasks } from "../../store/statements/forget.js";
import { replaceMigration } from "../../store/statements/migrations.js";
import { hasBegun } from "../../store/task.js";
import type { PreviewOptions } from "../preview.js";
import { rehearse } from "../preview.js";
import { previewOptions, startOptions } from "../requests.js";
import type { MigrationList } from "../view.js";
import { MigrationConditions } from "./conditions.js";
import type { Listed } from "./define.js";
import { keyOf } from "./define.js";
import { describeMigration, describeMigrations } from "./describe.js";
import { changeMigrations } from "./line-up.js";
import type { StartOptions } from "./start.js";
import { start, wantedUpTo } from "./start.js";
import type { Status } from "./status.js";
import { readStatuses } from "./status.js";
import { openVerifications } from "./verify.js";

/** The processors that a queue needs for a list. */
export function builtInFor(list: readonly Listed[], queue: Pick<Runtime, "store" | "settings">): BuiltIn[] {
  return list.map((listed) => ({
    processor: listed.processor,
    keepsReceipts: true,
    conditions: new MigrationConditions(listed, list, queue),
  }));
}

/** What a queue does with its list of migrations. */
export class Migrations {
  /** @param given undefined if the queue has no list, which is not the same as an empty one. */
  constructor(
    private readonly runtime: Runtime,
    private readonly given: readonly Listed[] | undefined,
  ) {}

  get #list(): readonly Listed[] {
    if (this.given) return this.given;
    throw new SpillwayError(
      "not-found",
      "There is no list of migrations. Export it as `migrations`, and give it to the queue.",
    );
  }

  async list(): Promise<MigrationList> {
    return describeMigrations(await this.runtime.store.run(readStatuses, this.given ?? []));
  }

  /** All of them as they stand, and those that a start up to this name would be about. */
  async survey(name: string | undefined): Promise<{ all: Status[]; wanted: Status[] }> {
    const all = await this.runtime.store.run(readStatuses, this.#list);
    return { all, wanted: wantedIn(all, name) };
  }

  async start(name: string | undefined, given: StartOptions = {}): Promise<MigrationList> {
    const options = parseRequest(startOptions, given);
    const { all, wanted } = await this.survey(name);
    if (wanted.length === 0) return describeMigrations(all);
    await changeMigrations(this.runtime, this.#list, (sql, all) =>
      start(this.runtime, sql, wantedIn(all, name), all, options),
    );
    return this.list();
  }

  async require(name: string): Promise<void> {
    const { all } = await this.survey(undefined);
    const status = named(all, name);
    if (status.isSettled) return;
    throw new SpillwayError(
      "conflict",
      `Migration '${status.name}' is ${status.state}. ${describeMigration(status, all).reason}`,
    );
  }

  async skip(name: string): Promise<MigrationList> {
    await changeMigrations(this.runtime, this.#list, async (sql, all) => {
      const status = named(all, name);
      const { key, record, task } = status;
      if (status.isSettled) return;
      if (status.state === "running" && status.isHalfDone)
        throw new SpillwayError("conflict", `Migration '${status.name}' is running. Cancel its task first.`);
      // One that has begun stays, since it may keep an undo.
      const isKept = task ? hasBegun(task) : Boolean(record?.undo);
      if (task) await (isKept ? applyControl(sql, [task.id], "cancel", "task") : forgetTasks(sql, [task.id]));
      const taskId = (isKept && record?.taskId) || null;
      await replaceMigration(sql, {
        key,
        name: status.name,
        stage: "skipped",
        taskId,
        follows: record?.follows ?? null,
        code: null,
        workedAt: null,
      });
      this.runtime.log.info(`An operator asked to skip migration '${status.name}'.`);
    });
    return this.list();
  }

  /** By default, of the one that would run next. */
  async preview(name: string | undefined, options: Pick<PreviewOptions, "limit"> = {}): Promise<Preview> {
    const { limit } = parseRequest(previewOptions.pick({ limit: true }), options);
    const { all, wanted } = await this.survey(undefined);
    const listed = (name === undefined ? wanted[0] : named(all, name))?.listed;
    if (!listed)
      throw name === undefined ? new SpillwayError("conflict", "No migration is left to run.") : notListed(name);
    const { processor, verifications } = listed;
    const setup: Processor["setup"] = async (context) => {
      await openVerifications(verifications, context);
      return processor.setup?.(context);
    };
    return rehearse(this.runtime, { ...processor, setup }, null, limit);
  }
}

const notListed = (name: string) =>
  new SpillwayError("not-found", `No migration in the list has the name '${shorten(name, 200)}'.`);

/** One that has left the list is still known by its record. */
export function named(all: readonly Status[], name: string): Status {
  if (typeof name !== "string") throw invalid("name", "Expected the name of a migration");
  const status = all.find(({ key }) => key === keyOf(name));
  if (!status) throw notListed(name);
  return status;
}

function wantedIn(all: readonly Status[], name: string | undefined): Status[] {
  if (name === undefined) return wantedUpTo(undefined, all);
  const last = named(all, name);
  if (last.listed) return wantedUpTo(last, all);
  if (last.isSettled) return [];
  throw notListed(name);
}
