import type { z } from "zod";
import { parseRequest } from "../basics/errors.js";
import type { Runtime } from "../store/runtime.js";
import { countMembers, listWorkflowRows, type StoredWorkflow } from "../store/statements/workflows.js";
import { noTasks, workflowState } from "../store/states.js";
import { decodePosition, encodePosition } from "./lookups.js";
import { workflowListOptions } from "./requests.js";
import type { Paged, WorkflowSummary } from "./view.js";

export type WorkflowListOptions = z.input<typeof workflowListOptions>;

/** A workflow's state is derived, so a rare one is looked for this far before the caller is asked to page on. */
const MOST_LOOKS = 10;
const ROWS_A_LOOK = 500;

/** Newest first. */
export async function listWorkflows(
  runtime: Runtime,
  options: WorkflowListOptions = {},
): Promise<Paged<WorkflowSummary>> {
  const { name, state, limit, after } = parseRequest(workflowListOptions, options);
  const wanted = state ? ROWS_A_LOOK : limit + 1;
  const items: WorkflowSummary[] = [];
  let position = after ? decodePosition(after) : undefined;
  for (let looks = 0; looks < MOST_LOOKS; looks++) {
    const rows = await runtime.store.run(listWorkflowRows, name, position, wanted);
    const summaries = await summarize(runtime, rows);
    for (const row of rows) {
      const summary = summaries.get(row.id);
      if (summary && (!state || summary.state === state)) {
        if (items.length === limit) return { items, next: position ? encodePosition(position) : null };
        items.push(summary);
      }
      position = row;
    }
    if (rows.length < wanted) return { items, next: null };
  }
  return { items, next: position ? encodePosition(position) : null };
}

/** Those that still have a task. */
async function summarize({ store }: Runtime, rows: StoredWorkflow[]): Promise<Map<string, WorkflowSummary>> {
  const counts = await store.run(
    countMembers,
    rows.map(({ id }) => id),
  );
  const summaries = new Map<string, WorkflowSummary>();
  for (const { id, name, startedAt } of rows) {
    const own = counts.filter((count) => count.id === id);
    if (own.length === 0) continue;
    const taskStates = noTasks();
    for (const { state, count } of own) taskStates[state] += count;
    summaries.set(id, {
      id,
      name,
      state: workflowState(own.map(({ state }) => state)),
      createdAt: startedAt.toISOString(),
      taskStates,
    });
  }
  return summaries;
}
