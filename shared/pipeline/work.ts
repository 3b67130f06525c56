import type { Context } from "../processor/context.js";
import { asTitle, titleOfParts } from "../processor/title.js";
import type { Processor } from "../processor/types.js";
import type { Range } from "../store/claimed-task.js";
import { NO_PROGRESS } from "../store/claimed-task.js";
import { countedOfWhole } from "../store/counted.js";
import { hasBegun } from "../store/task.js";
import { cannotStartOver, isWithin } from "../store/writes.js";
import { ChangeLimit } from "./change-limit.js";
import { describeChanges, remarksOn, requireNoWalkBegun, requireSameTask } from "./identity.js";
import type { StartOver } from "./lifecycle.js";
import { finishes, finishing } from "./lifecycle.js";
import { askThrottle, StepLoop } from "./loop.js";
import { lockedPages, prefetchedPages } from "./pages.js";
import type { Plan } from "./plan.js";
import { openPlan } from "./plan.js";
import { publishing } from "./publish.js";
import { serverSteps } from "./ranges.js";
import { despitePassingErrors } from "./retry.js";
import { surveying } from "./split.js";
import type { StepEnvironment, StepResult, Work } from "./step.js";
import { resultOfWhole } from "./tally.js";
import { Total } from "./total.js";

export type WorkEnd =
  | { kind: "exhausted" | "yielded" }
  | { kind: "split"; ranges: readonly Range[] }
  | { kind: "start-over"; reason: string };

/** Takes as many of a task's steps as the claim has time for. */
export async function doWork(environment: StepEnvironment): Promise<WorkEnd> {
  const { task, session, registration, unsaved } = environment;
  const yields = async (work: Work) => (await new StepLoop(environment, work).run()) === "yielded";
  // Only clean-up and completion are left from an earlier claim.
  if (task.sourceExhausted && !task.bookkeeping.finishes) {
    await (task.partitions === null ? requireSameDestination : sumUpPartitions)(environment);
    return { kind: "exhausted" };
  }
  await askThrottle(environment);
  session.activity.enter("setup");
  if (registration.processor.run) {
    requireNoWalkBegun(task);
    await settleUndo(environment, false);
    return { kind: (await yields(singleStep(environment))) ? "yielded" : "exhausted" };
  }

  const plan = await resume(environment);
  const by = (["sink", "source"] as const).find((part) => plan.opened[part].startOver);
  if (by) return startOver(environment, { by, reason: String(plan.opened[by].startOver) });

  if (!hasBegun(task) && !task.positions.survey) await refuseOverLimit(environment, plan);
  await settleUndo(environment, Boolean(plan.opened.source.keepsUndo || plan.opened.sink.keepsUndo));

  if (task.partitions !== null) {
    const survey = surveying(environment, plan);
    if (await yields(survey)) return { kind: "yielded" };
    if (survey.ranges?.length) return { kind: "split", ranges: survey.ranges };
    // With no partition to complete, nothing would ever release the whole.
    const { counts } = plan.opened.source;
    if (counts) unsaved.setResult({ tables: [{ ...counts, rows: 0, exact: true }] });
    unsaved.setCounted({ words: plan.words });
    return { kind: "exhausted" };
  }
  for await (const records of walking(environment, plan)) if (await yields(records)) return { kind: "yielded" };
  const { publish } = plan.opened.sink;
  if (publish && (await yields(publishing(environment, plan, publish)))) return { kind: "yielded" };
  const finish = finishing(environment, plan);
  if (await yields(finish)) return { kind: "yielded" };
  return finish.startOver ? startOver(environment, finish.startOver) : { kind: "exhausted" };
}

async function sumUpPartitions({ session, unsaved }: StepEnvironment): Promise<void> {
  const partitions = await session.readPartitions();
  const result = resultOfWhole(partitions);
  if (result) unsaved.setResult(result);
  unsaved.setCounted(countedOfWhole(partitions));
}

/** A task that starts over and keeps no undo gives up any that it kept before, which would pass for all of its writes. */
async function settleUndo({ task, session }: StepEnvironment, keepsUndo: boolean): Promise<void> {
  if (keepsUndo) await session.keepUndo();
  else if (task.bookkeeping.origin && !hasBegun(task)) await session.dropUndo();
}

/** Opens the processor's parts, and holds them to what the task began with. */
async function resume({
  registration: { processor },
  task,
  context,
  session,
  unsaved,
}: StepEnvironment): Promise<Plan> {
  const begun = hasBegun(task) ? task : undefined;
  const isRun = task.partitions === null;
  // A whole only divides its source, and its sink may depend on the partition.
  const opening = isRun ? processor : { ...processor, sink: undefined, transactional: true };
  const plan = await openPlan(opening, context, {
    ...{ isRun, begun, offTheClock: session.offTheClock },
    mayRepeatWrites: task.bookkeeping.consent?.repeatWrites,
  });
  const title = task.title === null && asTitle(titleOfParts(processor.recordType, plan) ?? "");
  if (title) await session.saveTitle(title);
  requireSameTask(plan, task);
  for (const remark of remarksOn(plan, task))
    context.log.warn(
      `Task ${task.id} goes on from its checkpoint, though ${describeChanges([remark])}. Earlier records stay as they are.`,
    );
  const { transformedAway, startsOver, countsBegun, locks, mostPutOff, rereadsUpTo } = task.bookkeeping;
  if (rereadsUpTo) await unsaved.earlierRejections.load(session, rereadsUpTo);
  unsaved.begin(plan, {
    ...{ transformedAway, startsOver, countsBegun, locks, mostPutOff, rereadsUpTo },
    origin: plan.origin,
    kept: { source: plan.opened.source.kept, sink: plan.opened.sink.kept },
    finishes: (isRun && finishes(plan)) || undefined,
  });
  return plan;
}

/** A table may have been made again while the task waited after its last step. Its source may well be gone by now. */
async function requireSameDestination({ registration: { processor }, task, context }: StepEnvironment): Promise<void> {
  const { origin: before } = task.bookkeeping;
  if (!before?.options || !(processor.sink || processor.steps)) return;
  const source = processor.source && { fetch: () => ({ records: [], nextCursor: null }) };
  const plan = await openPlan({ ...processor, source } as Processor, context, { isRun: false, begun: task });
  const { sink, options } = plan.origin;
  const now = source ? { ...before, sink, options: { ...before.options, sink: options?.sink } } : plan.origin;
  requireSameTask({ ...plan, origin: { ...now, version: before.version } }, task);
}

const LONGEST_FORECAST_MILLISECONDS = 5000;

async function refuseOverLimit({ registration, task, context, session }: StepEnvironment, plan: Plan): Promise<void> {
  const limit = ChangeLimit.of(plan, task.tuning.maxChanged);
  if (!limit) return;
  session.activity.enter("fetch");
  const { processor, settings } = registration;
  const time = Math.min(LONGEST_FORECAST_MILLISECONDS, settings.dispatcherTimeoutMilliseconds / 8);
  const given = {
    ...session.onSession(context),
    position: plan.positions.source,
    maxRejected: processor.maxRejected ?? 0,
  };
  const refusal = await limit.refusalOf(await plan.steps?.forecast?.(given, time), context);
  if (refusal) throw refusal;
}

/** The work on the records. Pages that were fetched ahead give way to locked ones once they may write to their source. */
async function* walking(environment: StepEnvironment, plan: Plan): AsyncGenerator<Work> {
  const { unsaved } = environment;
  if (unsaved.place.sourceExhausted) return;
  const total = await Total.start(environment, plan.walked);
  try {
    const { lock } = plan.opened.source;
    if (plan.steps) return yield serverSteps(environment, plan, plan.steps, total);
    if (lock !== true && !(lock && unsaved.bookkeeping.locks)) yield prefetchedPages(environment, plan, total);
    if (!unsaved.place.sourceExhausted) yield lockedPages(environment, plan, total);
  } finally {
    await total.close();
  }
}

/** A sink that asks for it has lost its own writes, so only others could be repeated. */
function startOver({ task, unsaved }: StepEnvironment, { by, reason }: StartOver): WorkEnd {
  const isSafe = isWithin(unsaved.writes ?? "once", by === "sink" ? "undeclared" : "restartable");
  if (isSafe || task.bookkeeping.consent?.repeatWrites) return { kind: "start-over", reason };
  throw cannotStartOver(reason);
}

/** A processor's `run`. */
function singleStep({ registration: { processor }, session }: StepEnvironment): Work {
  const { transactional = false } = processor;
  async function run(context: Context, cursor: string | null): Promise<StepResult> {
    session.activity.enter("run");
    // The loop retries a transactional step, once it has rolled back.
    await despitePassingErrors(transactional ? {} : processor, context.signal, () => processor.run?.(context));
    return { kind: "done", progress: { ...NO_PROGRESS, cursor, last: true } };
  }
  return { transactional, next: async ({ cursor }) => ({ records: 0, run: (context) => run(context, cursor) }) };
}
