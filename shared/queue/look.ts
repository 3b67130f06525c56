import { randomUUID } from "node:crypto";
import { NIL } from "uuid";
import type { DatabaseHandle } from "../database/database.js";
import type { Tools } from "../pipeline/context.js";
import { CleanUps, setUp } from "../pipeline/context.js";
import type { Plan } from "../pipeline/plan.js";
import { openPlan } from "../pipeline/plan.js";
import { UnsavedProgress } from "../pipeline/progress.js";
import type { Awaitable, Context } from "../processor/context.js";
import { turnOf } from "../processor/exclusive.js";
import type { Processor } from "../processor/types.js";
import type { Runtime } from "../store/runtime.js";
import { readState } from "../store/statements/saved-states.js";
import type { StoredTask } from "../store/task.js";
import { hasBegun } from "../store/task.js";

/** A task as it is stored, or one that has yet to be enqueued. */
type Subject = StoredTask | Pick<StoredTask, "parameters"> | undefined;

export const NO_TASK = { id: NIL, parameters: null, partition: null, scheduledFor: null };

/** For a processor's code outside any claim. It sees the saved state, and what it sets is dropped. */
export async function toolsWithoutClaim(
  { store, log, toolsFor }: Runtime,
  processor: Processor,
  parameters: string | null,
  { signal, database }: { signal: AbortSignal; database: DatabaseHandle },
): Promise<Tools> {
  const turn = turnOf(processor, parameters);
  const saved = turn && (await store.run(readState, turn.hash));
  const { setState, setResult } = new UnsavedProgress(processor, NOT_BEGUN);
  const inherited = { exclusiveKey: turn?.key, state: saved && JSON.parse(saved), results: {}, failures: [] };
  return {
    signal,
    sliceOver: signal,
    log,
    database,
    setState,
    setResult,
    ...inherited,
    ...toolsFor(database, { id: randomUUID(), partitionOf: null }),
  };
}

const NOT_BEGUN = {
  cursor: null,
  sourceExhausted: false,
  readCount: 0,
  completedCount: 0,
  rejectedCount: 0,
  partitionOf: null,
  positions: {},
  bookkeeping: {},
  counted: {},
  writes: null,
};

/** Opens a processor's parts as a claim of the task would, only to read. `cleanUps` must run afterwards. */
export async function openLook(
  runtime: Runtime,
  processor: Processor,
  task: Subject,
  cleanUps: CleanUps,
): Promise<{ plan: Plan; context: Context }> {
  const { signal } = new AbortController();
  const tools = await toolsWithoutClaim(runtime, processor, task?.parameters ?? null, {
    signal,
    database: runtime.store.database,
  });
  const context = await setUp(processor, { ...NO_TASK, ...task }, tools, cleanUps);
  const begun = task && "id" in task && hasBegun(task) ? task : undefined;
  // No page follows, so nothing has to get back to the cursor.
  return {
    context,
    plan: await openPlan(processor, context, { isRun: false, begun, offTheClock: async () => undefined }),
  };
}

export async function lookAt<Result>(
  runtime: Runtime,
  processor: Processor,
  task: Subject,
  use: (plan: Plan, context: Context) => Awaitable<Result>,
): Promise<Result> {
  const cleanUps = new CleanUps();
  try {
    const { plan, context } = await openLook(runtime, processor, task, cleanUps);
    return await use(plan, context);
  } finally {
    await cleanUps.run();
  }
}
