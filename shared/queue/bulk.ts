import type { z } from "zod";
import { chunks, groupBy, halving } from "../basics/collections.js";
import { invalid, parseRequest, SpillwayError } from "../basics/errors.js";
import { counted } from "../basics/text.js";
import { commandOf } from "../store/command-tasks.js";
import type { Runtime } from "../store/runtime.js";
import { applyControl } from "../store/statements/control.js";
import { type ListFilter, listTasks } from "../store/statements/list.js";
import { readTasks } from "../store/statements/read.js";
import type { TaskState } from "../store/states.js";
import type { StoredTask } from "../store/task.js";
import { afterwards } from "./controls.js";
import { bulkOptions } from "./requests.js";
import { requireSafeRetry, saveConsent } from "./retry.js";
import { releaseFromUndo } from "./undo.js";
import type { BulkResult } from "./view.js";

export type BulkOptions = z.input<typeof bulkOptions>;
type Action = "retry" | "cancel";

/** Each transaction is short, and stays far below lock escalation. */
const TASKS_AT_ONCE = 500;
const MOST_REFUSALS_LISTED = 100;

const ALLOWING: Record<Action, TaskState[]> = {
  retry: ["failed", "cancelled"],
  cancel: ["waiting", "queued", "running", "paused", "failed", "skipped"],
};

/** A whole stands for its partitions. An alert is cancelled only by name, or a cancel of a backlog would silence it. */
async function findAll(runtime: Runtime, action: Action, states: TaskState[], filter: Omit<ListFilter, "limit">) {
  const { store, registry } = runtime;
  const spared = action === "cancel" && !filter.recordType ? registry.onFailure?.processor.recordType : undefined;
  const found = new Set<string>();
  for (const state of states) {
    for (let after: ListFilter["after"]; ; ) {
      const page = await store.run(listTasks, { ...filter, state, after, limit: TASKS_AT_ONCE });
      const ids = page.map(({ id }) => id);
      for (const { id, partitionOf, recordType } of await store.run(readTasks, ids, "DataTaskId", "outline"))
        if (!partitionOf && recordType !== spared) found.add(id);
      if (page.length < TASKS_AT_ONCE) break;
      after = page.at(-1);
    }
  }
  return [...found];
}

function requireFreeToRetry({ recordType, stopRequest }: StoredTask): void {
  const command = commandOf(recordType);
  if (command)
    throw new SpillwayError("conflict", `Only its command runs it. Run the same \`spillway ${command}\` again.`);
  if (stopRequest === "pause") throw new SpillwayError("conflict", "It is paused too, and a retry would end that.");
}

/** All of them or none. The members of a workflow are judged together, as in a retry of that. */
async function apply(runtime: Runtime, action: Action, states: TaskState[], found: readonly string[]): Promise<number> {
  const { store } = runtime;
  const ids = found.toSorted();
  if (action === "cancel") return store.transactOnce((sql) => applyControl(sql, ids, action, "task"));
  const read = await store.run(readTasks, ids, "DataTaskId", "outline");
  const tasks = read.filter(({ standing }) => states.some((state) => state === standing));
  tasks.forEach(requireFreeToRetry);
  for (const [, together] of groupBy(tasks, ({ id, workflowId }) => workflowId ?? id))
    await requireSafeRetry(runtime, together, {});
  return store.transactOnce(async (sql) => {
    await releaseFromUndo(sql, tasks, false);
    const changed = await applyControl(sql, tasks.map(({ id }) => id).sort(), action, "task");
    for (const task of tasks) await saveConsent(sql, task, {});
    return changed;
  });
}

const isRefusal = (error: unknown): error is SpillwayError =>
  error instanceof SpillwayError && ["conflict", "repeats-writes"].includes(error.code);

export async function controlAll(runtime: Runtime, action: Action, given: BulkOptions = {}): Promise<BulkResult> {
  const { preview, expected, state, ...filter } = parseRequest(bulkOptions, given);
  if (!state && !filter.recordType && !filter.search)
    throw invalid("", "Give a filter: a state, a record type or a search");
  if (state && !ALLOWING[action].includes(state))
    throw invalid("state", `To ${action}, expected one of ${ALLOWING[action].join(", ")}`);
  // Someone meant those to stop, so only a filter that names them retries cancelled tasks.
  const states = state ? [state] : ALLOWING[action].filter((each) => each !== "cancelled");
  const found = await findAll(runtime, action, states, filter);
  const result: BulkResult = { found: found.length, changed: 0, refused: [] };
  if (expected !== undefined && expected !== found.length) {
    throw new SpillwayError(
      "conflict",
      `The filter now finds ${counted(found.length, "task")}, and not ${expected.toLocaleString("en-US")}. Nothing was changed.`,
    );
  }
  if (preview) return result;

  for (const chunk of chunks(found, TASKS_AT_ONCE)) {
    await halving(chunk, async (some) => {
      try {
        result.changed += await apply(runtime, action, states, some);
      } catch (error) {
        if (!isRefusal(error)) throw error;
        if (some.length > 1) return "halve";
        if (result.refused.length < MOST_REFUSALS_LISTED)
          result.refused.push({ id: some[0] as string, reason: error.message });
      }
      return true;
    });
  }
  if (result.changed > 0) await afterwards(runtime, action, counted(result.changed, "task"));
  return result;
}
