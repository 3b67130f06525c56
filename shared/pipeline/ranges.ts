import { lenientJson } from "../basics/json.js";
import type { Transaction } from "../database/transaction.js";
import { carryOut } from "../processor/carry-out.js";
import type { Context } from "../processor/context.js";
import type { StepContext, Steps, StepTaken } from "../processor/steps.js";
import type { Progress } from "../store/claimed-task.js";
import { ChangeLimit } from "./change-limit.js";
import { checkCursor } from "./cursor.js";
import { flushing } from "./lifecycle.js";
import type { Plan } from "./plan.js";
import type { Place } from "./progress.js";
import { PageRejections } from "./rejections.js";
import { despiteDeadlocks } from "./retry.js";
import type { StepEnvironment, StepResult, Work } from "./step.js";
import { StepSize } from "./step-size.js";
import { resultOf, withStep } from "./tally.js";
import type { Total } from "./total.js";

/** Nothing is known yet of what a row costs, and the application may be waiting behind the first step. */
const FIRST_STEP = 500;

/** Each step is a range of keys, which the server changes by itself. */
export function serverSteps(environment: StepEnvironment, plan: Plan, steps: Steps, total: Total): Work {
  const { registration, task, session, rate, unsaved } = environment;
  const { processor, settings } = registration;
  const { maxRejected = 0 } = processor;
  const { transactional = true } = plan;
  const largest = Math.min(plan.opened.source.mostRecords ?? Infinity, settings.producerBatchSize ?? Infinity);
  const size = new StepSize({
    settings,
    rate,
    largest,
    first: task.pageLimit ?? FIRST_STEP,
    crashes: task.crashes,
    holdsLocks: true,
  });
  const changeLimit = ChangeLimit.of(plan, task.tuning.maxChanged);

  /** The loop paces and retries only the steps whose transaction it owns. */
  async function ask(context: StepContext) {
    if (transactional) return steps.step(context);
    await rate.admit(context.limit);
    return despiteDeadlocks(processor, context.signal, () => steps.step(context));
  }

  function progressOf(taken: StepTaken, place: Place): Progress {
    const { nextCursor, readCount, completedCount, rejected, findings = [], totals, unlisted } = taken;
    const before = unsaved.positions.tally ?? {
      alsoChanged: [],
      findings: 0,
      partial: place.completedCount > 0 || undefined,
    };
    checkCursor(nextCursor, place.cursor);
    const rejections = new PageRejections(
      {},
      { ...place, rejectedCount: place.rejectedCount - before.findings },
      maxRejected,
      task.partitionOf !== null,
      unsaved.earlierRejections,
    );
    if (rejected) rejections.reject(0, rejected.record, rejected.error, `The row ${lenientJson(rejected.record)}`);
    for (const [index, { record, error }] of findings.entries()) rejections.note(index, record, error);
    const last = nextCursor === null;
    const { counts } = plan.opened.source;
    const tally = withStep(before, taken);
    const own = last && counts && { ...counts, rows: place.completedCount + completedCount };
    return {
      tally,
      soFar: totals && { totals, unlisted },
      result: own ? JSON.stringify(resultOf(own, tally, task.partitionOf !== null)) : undefined,
      cursor: nextCursor ?? place.cursor,
      last,
      readCount,
      completedCount,
      droppedCount: Math.max(0, readCount - completedCount - rejections.all.length),
      rejections: rejections.all,
      totalCount: total.after(place, { last, readCount }),
    };
  }

  async function run(
    context: Context,
    transaction: Transaction | undefined,
    place: Place,
    limit: number,
  ): Promise<StepResult> {
    session.activity.enter("write", limit);
    const step = await ask({
      ...context,
      position: unsaved.positions.source,
      cursor: place.cursor,
      limit,
      maxRejected,
    });
    // The last step's total is made of its counts, so those are needed beforehand.
    const needsCounts = "statement" in step && (step.nextCursor === null || changeLimit);
    if ("statement" in step && session.takesStatements && transaction?.pristine && !needsCounts)
      return {
        kind: "done",
        progress: progressOf({ ...step, completedCount: step.readCount }, place),
        statement: step,
      };
    const taken = await carryOut(step, context.database);
    if ("retryWith" in taken) return { kind: "smaller", limit: taken.retryWith };
    changeLimit?.check(place.completedCount + (await session.changedByOthers(transaction)), taken.completedCount);
    return { kind: "done", progress: progressOf(taken, place) };
  }

  return {
    transactional,
    holdsLocks: transactional,
    size,
    async next(place) {
      const { limit } = size;
      await changeLimit?.prepare(
        environment.context,
        place.completedCount + (await session.changedByOthers(undefined)),
      );
      return { records: limit, run: (context, transaction) => run(context, transaction, place, limit) };
    },
    flush: flushing(environment, plan),
  };
}
