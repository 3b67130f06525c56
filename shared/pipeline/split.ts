import { isDeepStrictEqual } from "node:util";
import { unrecoverable } from "../basics/errors.js";
import { findJsonFault, type Json } from "../basics/json.js";
import { ignore, unlessAborted } from "../basics/waiting.js";
import type { Context } from "../processor/context.js";
import { MOST_PARTITIONS } from "../processor/context.js";
import type { Processor } from "../processor/types.js";
import type { Range } from "../store/claimed-task.js";
import { NO_PROGRESS } from "../store/claimed-task.js";
import type { Plan } from "./plan.js";
import { makePart, openPlan } from "./plan.js";
import { despitePassingErrors } from "./retry.js";
import type { StepEnvironment, StepResult, Work } from "./step.js";

/** Each step is a stretch of the source's survey. Once that is done, `ranges` are what it has divided its records into. */
export function surveying(environment: StepEnvironment, { walked }: Plan): Work & { ranges?: Range[] } {
  const { registration, task, session, unsaved } = environment;
  const partitions = Number(task.partitions);
  let position = task.positions.survey;

  async function run(context: Context): Promise<StepResult> {
    const asking = <Result>(ask: () => Result | PromiseLike<Result>) =>
      despitePassingErrors(registration.processor, context.signal, ask);
    session.activity.enter("split");
    if (!walked.split) throw unrecoverable("The task was enqueued with partitions, and its source has no split.");
    const surveyed = await asking(() => walked.lifecycle?.survey?.({ ...context, partitions, position }));
    position = surveyed?.position;
    if (surveyed && !surveyed.done) return { kind: "done", progress: NO_PROGRESS, positions: { survey: position } };
    const ranges = await asking(() => walked.split?.(partitions, { ...context, position }));
    if (!Array.isArray(ranges) || ranges.length > MOST_PARTITIONS) {
      throw unrecoverable(`split must return an array of at most ${MOST_PARTITIONS} ranges.`);
    }
    const fault = findJsonFault(ranges);
    if (fault) throw unrecoverable(`split returned a range that cannot be stored: ${fault.message}.`);
    const plan = await planOfAll(registration.processor, context, ranges);
    const { bookkeeping } = unsaved;
    const origin = plan?.origin ?? { version: registration.processor.version };
    unsaved.bookkeeping = { ...bookkeeping, origin, kept: { ...bookkeeping.kept, sink: plan?.opened.sink.kept } };
    const counts = await countEach(environment, ranges);
    work.ranges = ranges.map((range, index) => ({ range, totalCount: counts[index] }));
    return { kind: "ended" };
  }
  const work: ReturnType<typeof surveying> = { transactional: false, next: async () => ({ records: 0, run }) };
  return work;
}

/** What every partition is held to. Parts that differ from one partition to another are held from its first checkpoint. */
async function planOfAll(processor: Processor, context: Context, ranges: readonly Json[]): Promise<Plan | undefined> {
  const planOf = (partition: Json | undefined) =>
    openPlan(processor, { ...context, partition }, { isRun: false }).catch(ignore);
  const [first, last] = [await planOf(ranges[0]), await planOf(ranges.at(-1))];
  return first && isDeepStrictEqual(first.origin, last?.origin) ? first : undefined;
}

const LONGEST_COUNTING_MILLISECONDS = 2000;

/** So that the whole has a total from the start. A range that this has no time for is counted by its own claim. */
async function countEach(
  { registration: { processor, settings }, context, session }: StepEnvironment,
  ranges: readonly Json[],
) {
  const time = Math.min(LONGEST_COUNTING_MILLISECONDS, Math.ceil(settings.dispatcherTimeoutMilliseconds / 8));
  const hurried = session.narrow(context, AbortSignal.any([context.signal, AbortSignal.timeout(time)]));
  const counts: number[] = [];
  for (const partition of ranges) {
    const ofRange = { ...hurried, partition };
    const count = async () =>
      (await makePart(processor.steps ? "steps" : "source", processor, ofRange)).count?.(ofRange);
    const total = Number(await unlessAborted(hurried.signal, count).catch(ignore));
    if (!Number.isSafeInteger(total) || total < 0) break;
    counts.push(total);
  }
  return counts;
}
