import { unrecoverable } from "../../basics/errors.js";
import { carryOut } from "../../processor/carry-out.js";
import type { Context } from "../../processor/context.js";
import { RejectRecord } from "../../processor/signals.js";
import type { StepContext, StepTaken, StepTooLarge } from "../../processor/steps.js";
import type { Condition, Relation } from "../tables/relation.js";
import type { ChosenRows, RangeAction } from "./action.js";
import { removesRows } from "./action.js";
import { BadRowSearch } from "./bad-row.js";
import { RangeWalk } from "./range-walk.js";
import type { Recording } from "./recording.js";

/** One pass over the record. Rows that must wait for others are put off to the next, which goes the other way. */
type Pass = {
  pass: number;
  /** Where it has got to. With no `place`, that entry is still to begin. */
  entry: number | null;
  place: number | null;
  hasApplied?: boolean | undefined;
  /** Nothing is put off in it. */
  isLast?: boolean | undefined;
};

type Cursor = { recordedThrough: string } | Pass;

export const isRecordedCursor = (cursor: string | null) => cursor?.startsWith("{") ?? false;

const START_OVER = { options: ["cursor: null"] };

/**
 * Steps for work whose earlier steps would change the answer for later ones, or must wait for them. They first walk the
 * table and only record its rows, and then apply that record. A row counts as read once nothing is left to do to it.
 */
export class RecordedWalk {
  /** The cursor that the last step gave, for the checkpoint to save a second time. */
  lastCursor: string | null = null;
  readonly #recorder: RangeWalk;
  readonly #rehearsal: RangeWalk;
  readonly #search = new BadRowSearch();

  constructor(
    relation: Relation,
    private readonly action: RangeAction,
    private readonly recording: Recording,
    filter: Condition,
  ) {
    const record = async (rows: ChosenRows, context: Context) => ({
      completedCount: 0,
      readCount: Math.max(0, Number(rows.range?.rows) - (await recording.record(rows, context)).rows),
    });
    this.#recorder = new RangeWalk(relation, { apply: record }, filter);
    const resultOf: RangeAction["resultOf"] = action.order && removesRows(action) ? () => null : action.resultOf;
    this.#rehearsal = new RangeWalk(
      relation,
      { resultOf, apply: (rows, context) => this.#rehearse(rows, context) },
      filter,
    );
  }

  async step(context: StepContext): Promise<StepTaken | StepTooLarge> {
    const cursor = this.#parse(context);
    if (context.cursor === null) await context.keptRows().discard("record");
    const taken = await ("pass" in cursor
      ? this.#applyNext(cursor, context)
      : this.#recordNext(cursor.recordedThrough, context));
    if ("nextCursor" in taken) this.lastCursor = taken.nextCursor;
    return taken;
  }

  /** Each step of a preview is rolled back, so each finds the table as the recording would. */
  preview(context: StepContext, wanted: number) {
    return this.#rehearsal.preview(context, wanted);
  }

  /** A range that is recorded twice would be changed twice, and one that is skipped would be lost unseen. */
  #parse({ cursor, position }: StepContext): Cursor | { recordedThrough: string | null } {
    if (cursor === null || (!isRecordedCursor(cursor) && !Object(position).cursor)) return { recordedThrough: cursor };
    if (cursor === Object(position).cursor) return JSON.parse(cursor);
    throw unrecoverable(
      `This task records its rows before it changes them, so it goes on only from its checkpoint, ${Object(position).cursor}, or with \`cursor: null\`.`,
      START_OVER,
    );
  }

  async #recordNext(through: string | null, context: StepContext): Promise<StepTaken | StepTooLarge> {
    const taken = await carryOut(await this.#recorder.step({ ...context, cursor: through }), context.database);
    if ("retryWith" in taken) return taken;
    const next: Cursor = taken.nextCursor
      ? { recordedThrough: taken.nextCursor }
      : { pass: 0, entry: null, place: null, isLast: !this.action.order };
    return { ...taken, nextCursor: JSON.stringify(next) };
  }

  async #applyNext(pass: Pass, context: StepContext): Promise<StepTaken | StepTooLarge> {
    const { action, recording } = this;
    // A row most often refers to an older one, so a purge takes the highest keys first.
    const direction = action.order && pass.pass % 2 === (removesRows(action) ? 0 : 1) ? "down" : "up";
    const entry = await context.keptRows().find("record", pass.entry, direction);
    if (!entry) return { nextCursor: await this.#nextPass(pass, context), readCount: 0, completedCount: 0 };
    if (entry.shape !== recording.shape)
      throw unrecoverable(
        "The task has recorded its rows for other SQL or other columns. Deploy the earlier code, or retry it with `cursor: null`.",
        START_OVER,
      );

    const batch = await recording.newBatch(context);
    const place = await batch.loadNext(entry.id, entry.id === pass.entry ? pass.place : null, direction, context.limit);
    const { size } = batch;
    const moved =
      size < context.limit
        ? { entry: entry.id + (direction === "up" ? 1 : -1), place: null }
        : { entry: entry.id, place };
    const passing = (readCount: number) => ({
      nextCursor: JSON.stringify({ ...pass, ...moved, hasApplied: pass.hasApplied || readCount > 0 }),
      readCount,
      completedCount: 0,
    });
    const name = `${pass.pass} ${entry.id} ${place}`;
    const error = this.#search.errorOf(size, name);
    if (size === 0 || (error !== undefined && !pass.isLast && action.order?.throughOthers)) return passing(0);
    if (error !== undefined) {
      const [bad] = await batch.show("1 = 1", "k");
      return { ...passing(await batch.forget()), rejected: { record: bad?.groups.k, error } };
    }

    if (pass.isLast) await recording.addAwaited(batch);
    await recording.markConflicts(batch);
    if (!pass.isLast) await recording.putOffWaiting(batch);
    const findings = await recording.conflictsIn(batch);
    if (findings.length > 0 && recording.unsureOf) {
      const doubt = `It has changed since the task chose it, and the task itself may have changed its '${recording.unsureOf.name}', by a trigger or a foreign key`;
      return this.#search.failed(new RejectRecord(doubt), size, name, context);
    }
    const applied = await action
      .apply({ ...recording.chosenIn(batch), isIndivisible: size === 1 && batch.size > 1 }, context)
      .catch((error) => this.#search.failed(error, size, name, context));
    if ("retryWith" in applied) return applied;
    return { ...applied, ...passing(await batch.forget()), completedCount: applied.completedCount, findings };
  }

  async #nextPass({ pass, hasApplied }: Pass, context: Context): Promise<string | null> {
    if (!(await context.keptRows().find("record", null, "up"))) return null;
    return JSON.stringify({ pass: pass + 1, entry: null, place: null, isLast: !hasApplied } satisfies Pass);
  }

  /** Where rows wait for others, one range alone would fail although the task would not, so nothing is applied. */
  async #rehearse(rows: ChosenRows, context: Context) {
    const { action, recording } = this;
    const recorded = await recording.record(rows, context);
    if (recorded.entry === undefined || action.order) return { completedCount: recorded.rows };
    const batch = await recording.newBatch(context);
    await batch.loadNext(recorded.entry, null, "up", recorded.rows);
    return action.apply(recording.chosenIn(batch), context);
  }
}
