import { unrecoverable } from "../basics/errors.js";
import type { Context } from "../processor/context.js";
import type { Finished, FlushContext, Flushed } from "../processor/lifecycle.js";
import { NO_PROGRESS } from "../store/claimed-task.js";
import type { Part, Plan } from "./plan.js";
import { lifecycleOf, moved } from "./plan.js";
import type { StepEnvironment, StepResult, Work } from "./step.js";

/** The sink first: a source may let go of its records only once they are safe. */
const PARTS = ["sink", "source"] as const;

/** A hook has found that what the task saved is of no use. */
export interface StartOver {
  by: Part;
  reason: string;
}

/** Calls the `flush` hooks. The positions that they give count only once their checkpoint has landed. */
export function flushing(
  { unsaved }: StepEnvironment,
  plan: Plan,
  latest: Pick<FlushContext, "page"> = {},
): NonNullable<Work["flush"]> {
  return async (context) => {
    let { positions } = unsaved;
    for (const part of PARTS) {
      const lifecycle = lifecycleOf(plan, part);
      if (!lifecycle?.flush) continue;
      // Once the sink has flushed, its position must be saved.
      const required = context.required || part === "source";
      const given = { ...context, page: latest.page, position: positions[part], required };
      const flushed: Flushed = Object(await lifecycle.flush(given));
      if (flushed.later && given.required) throw unrecoverable(`The ${part} put off a checkpoint that was required.`);
      if (flushed.later) return undefined;
      positions = moved(positions, part, flushed);
    }
    return positions;
  };
}

export const finishes = (plan: Plan) =>
  plan.opened.sink.publish !== undefined || PARTS.some((part) => lifecycleOf(plan, part)?.finish);

/** Each step is a call of a `finish` hook that has more to do. */
export function finishing({ session, unsaved }: StepEnvironment, plan: Plan): Work & { startOver?: StartOver } {
  const left: Part[] = [...PARTS];
  async function run(context: Context): Promise<StepResult> {
    session.activity.enter("finish");
    for (let part = left[0]; part; left.shift(), part = left[0]) {
      const given = { ...context, columns: plan.columns, types: plan.types, position: unsaved.positions[part] };
      const finished: Finished = Object(await lifecycleOf(plan, part)?.finish?.(given));
      if (finished.startOver) {
        work.startOver = { by: part, reason: finished.startOver };
        return { kind: "ended" };
      }
      const progress = { ...NO_PROGRESS, cursor: unsaved.place.cursor, last: true };
      if (finished.again === true)
        return { kind: "done", progress, positions: moved(unsaved.positions, part, finished) };
    }
    unsaved.releaseState();
    return { kind: "ended" };
  }
  const work: ReturnType<typeof finishing> = { transactional: false, next: async () => ({ records: 0, run }) };
  return work;
}
