import { turnFor } from "../processor/exclusive.js";
import { partsOf, tickAfter } from "../settings/schedule.js";
import type { Runtime, Scheduled } from "../store/runtime.js";
import { readTasks } from "../store/statements/read.js";
import { readState } from "../store/statements/saved-states.js";
import { readLastSuccess, readStoppedRuns } from "../store/statements/scheduled-runs.js";
import type { StoredTick } from "../store/statements/ticks.js";
import { STOPPED } from "../store/states.js";
import { asOfIn } from "./saved-states.js";
import type { ScheduleView } from "./view.js";

const MOST_RUNS_COUNTED = 1000;

async function outcomesOf({ store }: Runtime, scheduled: Scheduled, tick: StoredTick | undefined) {
  const kept = await store.run(readLastSuccess, scheduled);
  const prunedAt = tick?.succeededAt;
  const success =
    prunedAt && !(kept && kept.createdAt >= prunedAt)
      ? { id: null, state: "completed" as const, createdAt: prunedAt }
      : kept;
  const stopped = await store.run(readStoppedRuns, scheduled, success?.createdAt ?? new Date(0), MOST_RUNS_COUNTED);
  const last = stopped[0] ?? success;
  return {
    lastOutcome: last ? { ...last, createdAt: last.createdAt.toISOString() } : null,
    lastSuccessAt: success?.createdAt.toISOString() ?? null,
    failuresInARow: stopped.filter(({ state }) => state === "failed").length,
  };
}

/** A run that is merely under way is no obstacle, until it has cost a tick. */
async function obstacleOf({ store }: Runtime, { exclusive }: Scheduled, tick: StoredTick | undefined) {
  const [last] = exclusive && tick?.lastId ? await store.run(readTasks, [tick.lastId], "DataTaskId", "outline") : [];
  const missed = tick?.missed ?? null;
  const wasForLast = tick?.lastId && missed?.includes(tick.lastId);
  if (!last || last.standing === "completed" || STOPPED.includes(last.standing))
    return missed && !wasForLast ? `Its last tick enqueued nothing. ${missed}` : null;
  if (last.standing === "paused") return `It skips its ticks while task ${last.id} is paused.`;
  const why = last.heldBecause && !last.locked ? ` That is held: ${last.heldBecause}` : "";
  return wasForLast ? `It skips its ticks until task ${last.id} has ended.${why}` : null;
}

export async function describeSchedule(
  runtime: Runtime,
  scheduled: Scheduled,
  tick: StoredTick | undefined,
): Promise<ScheduleView> {
  const { name, kind, schedule, exclusive } = scheduled;
  const paused = tick?.paused ?? false;
  const outcomes = await outcomesOf(runtime, scheduled, tick);
  const reason = paused ? "Paused by an operator." : await obstacleOf(runtime, scheduled, tick);
  const saved = exclusive ? await runtime.store.run(readState, turnFor(name, "").hash) : undefined;
  return {
    ...{ name, kind, ...partsOf(schedule), paused },
    nextAt: paused ? null : new Date(tickAfter(schedule, Date.now())).toISOString(),
    lastId: tick?.lastId ?? null,
    state: paused ? "paused" : reason ? "held" : outcomes.failuresInARow > 0 ? "failing" : "active",
    reason,
    ...outcomes,
    asOf: saved ? asOfIn(JSON.parse(saved)) : null,
  };
}
