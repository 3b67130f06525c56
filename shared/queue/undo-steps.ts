import { isDeepStrictEqual } from "node:util";
import { z } from "zod";
import { handleOf } from "../database/database.js";
import { perClaim } from "../etl/parts/per-claim.js";
import { BadRowSearch } from "../etl/ranges/bad-row.js";
import { Catalog } from "../etl/tables/catalog.js";
import type { UndoShape } from "../etl/tables/kept/shape.js";
import { loadLast, putBack } from "../etl/undo/put-back.js";
import type { Reversal } from "../etl/undo/reversal.js";
import { cannotUndo, planReversal } from "../etl/undo/reversal.js";
import type { Context } from "../processor/context.js";
import type { Change, StepContext, Steps, StepTaken, StepTooLarge } from "../processor/steps.js";
import { summed } from "../processor/table-changes.js";
import type { Processor } from "../processor/types.js";
import { openKeptRows } from "../store/kept-rows.js";
import { readKeptShapes } from "../store/statements/kept-rows.js";
import { saveUndone } from "../store/statements/migrations.js";
import type { UndoResult } from "../store/statements/undos.js";
import { countUndone, endUndoing, readUndo } from "../store/statements/undos.js";
import type { TaskStore } from "../store/store.js";
import { taskId } from "./requests.js";

const UNDO_RECORD_TYPE = "Spillway.Undo";

/** A preview puts back about this many rows, in one transaction that it rolls back. */
const MOST_REHEARSED = 2000;

const parameters = z.strictObject({ taskId });

const WORDS = { completed: "put back", listed: "Conflicts", nothing: "There was nothing to put back." };

type Taken = (StepTaken & { changes: Change[] }) | StepTooLarge;

/** One claim's steps. Each takes the last rows out of the undo, so what is left there is all the progress that it needs. */
class Undoing {
  readonly #search = new BadRowSearch();
  /** An entry whose rows may refer to each other goes in one step, unless that has failed. */
  #failedWhole: number | undefined;

  private constructor(
    private readonly store: TaskStore,
    private readonly of: { taskId: string; salt: string },
    readonly shapes: { reversal: Reversal; rows: number }[],
  ) {}

  static async open(store: TaskStore, context: Context): Promise<Undoing> {
    const { taskId } = parameters.parse(context.parameters);
    const joined = store.through(handleOf(context.database));
    const of = { taskId, salt: (await joined.run(readUndo, taskId))?.salt ?? "" };
    const catalog = new Catalog(context);
    const shapes: Undoing["shapes"] = [];
    for (const { shape, rows } of await joined.run(readKeptShapes, { id: of.taskId, purpose: "undo" })) {
      const isLatest = !shapes.some(({ reversal }) => reversal.shape.table === (shape as UndoShape).table);
      shapes.push({ reversal: await planReversal(shape as UndoShape, isLatest, catalog, context), rows });
    }
    return new Undoing(store, of, shapes);
  }

  async step(context: StepContext): Promise<StepTaken | StepTooLarge> {
    const store = this.store.through(handleOf(context.database), { repeats: true });
    const count = async (added: UndoResult) => {
      const sums = await store.runOnce(countUndone, { id: this.of.taskId, undoTaskId: context.taskId }, added);
      if (!sums) throw cannotUndo("its task has been removed or started over, or what it kept has expired");
      return sums;
    };
    // This also locks the undo, so that nothing can take it away during the step.
    const before = await count({ restored: 0, conflicts: 0 });
    const taken = await this.take(context, before.conflicts > 0, 0);
    if ("retryWith" in taken) return taken;
    const sums = await count({ restored: taken.completedCount, conflicts: taken.findings?.length ?? 0 });
    context.setResult(sums);
    const isLast = taken.nextCursor === null;
    if (isLast) await store.run(endUndoing, this.of.taskId, sums);
    if (isLast || before.restored + before.conflicts === 0)
      await store.run(saveUndone, this.of.taskId, isLast && sums.conflicts === 0 ? "wholly" : "partly");
    return taken;
  }

  /** Later steps need the rows that earlier ones have put back, so they are all one step of the preview. */
  async preview(context: StepContext, wanted: number): Promise<Taken> {
    const sum = {
      nextCursor: null,
      readCount: 0,
      completedCount: 0,
      findings: [] as NonNullable<StepTaken["findings"]>[number][],
      changes: [] as Change[],
    };
    while (sum.readCount < MOST_REHEARSED) {
      const taken = await this.take(context, sum.findings.length > 0, Math.max(0, wanted - sum.changes.length));
      // The database has refused some row, and the transaction may be over.
      if ("retryWith" in taken || taken.nextCursor === null) break;
      sum.readCount += taken.readCount;
      sum.completedCount += taken.completedCount;
      sum.findings.push(...(taken.findings ?? []));
      sum.changes.push(...taken.changes);
    }
    return sum;
  }

  async take(given: StepContext, hasNotes: boolean, wanted: number): Promise<Taken> {
    const keptRows = () =>
      openKeptRows(this.store.through(handleOf(given.database), { repeats: true }), {
        id: this.of.taskId,
        partitionOf: null,
      });
    const context = { ...given, keptRows };
    const entry = await keptRows().find("undo", null, "down");
    if (!entry) return { nextCursor: null, readCount: 0, completedCount: 0, changes: [] };
    const { reversal } = this.shapes.find((each) =>
      isDeepStrictEqual(each.reversal.shape, entry.shape),
    ) as Undoing["shapes"][number];
    const isWhole =
      entry.id !== this.#failedWhole &&
      reversal.shape.action !== "update" &&
      reversal.linksTo.some(({ child, parent }) => child === parent);
    const limit = isWhole
      ? entry.rows
      : Math.min(context.limit, reversal.layout.dialect.mostRowsLocked(reversal.table));
    const batch = await loadLast(entry, Math.max(1, limit), reversal, context);
    if (batch.size === 0) await keptRows().release(entry.id, entry.rows);
    const name = JSON.stringify([entry.id, entry.rows - batch.size]);
    try {
      const { restored, conflicts, changes } = await putBack(batch, reversal, {
        salt: this.of.salt,
        hasNotes,
        wanted,
        refusal: this.#search.errorOf(batch.size, name),
      });
      return {
        nextCursor: name,
        readCount: restored + conflicts.length,
        completedCount: restored,
        findings: conflicts,
        changes,
      };
    } catch (error) {
      this.#failedWhole = entry.id;
      return this.#search.failed(error, batch.size, name, context);
    }
  }
}

/** Every queue has this processor. It runs no code and no SQL of the task that it undoes. */
export function undoProcessor(store: TaskStore): Processor {
  const claimOf = perClaim((context) => Undoing.open(store, context));
  const steps: Steps = {
    lifecycle: { open: async (context) => (await claimOf(context)) && { repeatable: true, words: WORDS } },
    step: async (context) => (await claimOf(context)).step(context),
    preview: async (context, wanted) => (await claimOf(context)).preview(context, wanted),
    count: async (context) =>
      (await claimOf(context)).shapes.reduce(
        (sum, { reversal, rows }) => sum + (reversal.shape.action === "archive" ? 0 : rows),
        0,
      ),
    async forecast(context) {
      const changes = summed(
        (await claimOf(context)).shapes.map(({ reversal, rows }) => ({ ...reversal.change, rows, exact: false })),
      );
      return { tables: changes, notes: changes.length > 0 ? ["A row that has changed since is left as it is."] : [] };
    },
  };
  return { recordType: UNDO_RECORD_TYPE, parameters, steps } as Processor;
}
