import { z } from "zod";
import { LARGEST_PAGE_BYTES } from "../basics/bytes.js";
import { invalid, parseRequest, SpillwayError } from "../basics/errors.js";
import type { Rejection } from "../processor/parts.js";
import type { Runtime } from "../store/runtime.js";
import { listEvents, type StoredEvent } from "../store/statements/history.js";
import { type ListPosition, listTasks } from "../store/statements/list.js";
import { readDependencies, readTasks } from "../store/statements/read.js";
import { listRejections } from "../store/statements/rejections.js";
import { readWorkflowName } from "../store/statements/workflows.js";
import { stateOf, workflowState } from "../store/states.js";
import type { Detail, StoredTask } from "../store/task.js";
import { describeTasks } from "./describe.js";
import { listOptions, pageOptions, taskId } from "./requests.js";
import { CONTROLS, type Paged, type TaskEvent, type TaskView, type WorkflowView } from "./view.js";

export type PageOptions = z.input<typeof pageOptions>;
export type ListOptions = z.input<typeof listOptions>;

export function notFound(kind: "task" | "workflow" | "task or workflow", id: string): SpillwayError {
  return new SpillwayError(
    "not-found",
    `No ${kind} has the id '${id}'. It was never enqueued, was removed, or is past retention.`,
  );
}

export async function findTask({ store }: Runtime, id: string): Promise<StoredTask | undefined> {
  const parsed = taskId.safeParse(id);
  return parsed.success ? (await store.run(readTasks, [parsed.data]))[0] : undefined;
}

export async function requireTask(runtime: Runtime, id: string): Promise<StoredTask> {
  const task = await findTask(runtime, id);
  if (!task) throw notFound("task", id);
  return task;
}

export async function getTask(runtime: Runtime, id: string): Promise<TaskView | undefined> {
  const task = await findTask(runtime, id);
  return task && (await describeTasks(runtime, [task]))[0];
}

/** The day is checked by itself, because `Date` rolls the 30th of February over where the server refuses it. */
const listPosition = z.object({
  createdAt: z
    .string()
    .regex(
      /^(?!0000).{10}([T ]([01]\d|2[0-3]):[0-5]\d(:[0-5]\d(\.\d{1,7})?)? ?(Z|[+-](0\d|1[0-3]):[0-5]\d|[+-]14:00)?)?$/,
    )
    .refine((time) => z.iso.date().safeParse(time.slice(0, 10)).success)
    .refine((time) => !/^(0001-01-01.*\+|9999-12-31.+-)/.test(time)),
  id: taskId,
});
const badAfter = () => invalid("after", "Expected the `next` of an earlier page");

export const encodePosition = ({ createdAt, id }: ListPosition) =>
  Buffer.from(`${createdAt}|${id}`).toString("base64url");

export function decodePosition(after: string): ListPosition {
  const [createdAt = "", id] = Buffer.from(after, "base64url").toString().split("|");
  const parsed = listPosition.safeParse({ createdAt, id });
  if (!parsed.success) throw badAfter();
  return parsed.data;
}

/** Newest first. */
export async function list(runtime: Runtime, options: ListOptions = {}): Promise<Paged<TaskView>> {
  const { after, limit, partitionOf, ...filter } = parseRequest(listOptions, options);
  if (partitionOf) return listPartitions(runtime, partitionOf, { ...filter, after, limit });
  const found = await runtime.store.run(listTasks, {
    ...filter,
    after: after ? decodePosition(after) : undefined,
    limit: limit + 1,
  });
  const { tasks, covered } = await readPage(runtime, found.slice(0, limit));
  const views = await describeTasks(runtime, tasks);
  const last = found.length > covered ? found[covered - 1] : undefined;
  return {
    // A task can move on between the two reads.
    items: views.filter(({ state }) => !filter.state || state === filter.state),
    next: last ? encodePosition(last) : null,
  };
}

/** A task has at most a thousand, and their ids are in the order of their ranges. */
async function listPartitions(
  runtime: Runtime,
  wholeId: string,
  { state, recordType, search, after, limit }: z.output<typeof listOptions>,
): Promise<Paged<TaskView>> {
  if (recordType || search) throw invalid("partitionOf", "It cannot be combined with recordType or search");
  if (after && !taskId.safeParse(after).success) throw badAfter();
  const all = await runtime.store.run(readTasks, [wholeId], "PartitionOf", "outline");
  const found = all
    .filter(({ id, standing, locked }) => id > (after ?? "") && (!state || stateOf(standing, locked) === state))
    .sort((a, b) => (a.id < b.id ? -1 : 1));
  const { tasks, covered } = await readPage(runtime, found.slice(0, limit));
  return {
    items: await describeTasks(runtime, tasks),
    next: found.length > covered ? String(found[covered - 1]?.id) : null,
  };
}

/** The tasks in the list's order, as far as their parameters fit in a page. */
async function readPage(
  { store }: Runtime,
  positions: { id: string }[],
): Promise<{ tasks: StoredTask[]; covered: number }> {
  const ids = positions.map(({ id }) => id);
  const read = async (ids: string[], detail: Detail) =>
    new Map((await store.run(readTasks, ids, "DataTaskId", detail)).map((task) => [task.id, task]));
  const outlines = await read(ids, "outline");
  const lengthOf = (id: string) => outlines.get(id)?.unreadLength ?? 0;
  let length = 0;
  const fitting = ids.filter((id, index) => {
    length += lengthOf(id);
    return index === 0 || length <= LARGEST_PAGE_BYTES;
  });
  const whole = await read(fitting.filter(lengthOf), "whole");
  return { tasks: fitting.flatMap((id) => (lengthOf(id) ? whole : outlines).get(id) ?? []), covered: fitting.length };
}

/** Those that were set aside, and then those of the page that passed `maxRejected`, whose places are `x1` and so on. */
export async function rejected(runtime: Runtime, id: string, options: PageOptions = {}): Promise<Paged<Rejection>> {
  const { after, limit } = parseRequest(pageOptions, options);
  const [, place, overflowSeen] = /^(?:(\d{0,15})|x(\d{1,6}))$/.exec(after ?? "") ?? [];
  if (place === undefined && overflowSeen === undefined) throw badAfter();
  const task = await requireTask(runtime, id);
  const stored = place === undefined ? [] : await runtime.store.run(listRejections, task, Number(place), limit + 1);
  const stopped = task.partitions !== null && task.skippedBy ? await findTask(runtime, task.skippedBy) : task;
  const overflow = (stopped?.bookkeeping.overflow ?? []).map((rejection, index) => ({
    place: `x${index + 1}`,
    rejection,
  }));
  const found = [...stored, ...overflow.slice(Number(overflowSeen ?? 0))];
  return {
    items: found.slice(0, limit).map(({ rejection }) => rejection),
    next: found.length > limit ? String(found[limit - 1]?.place) : null,
  };
}

/** Newest first. A whole's has its partitions' too. */
export async function history(runtime: Runtime, id: string, options: PageOptions = {}): Promise<Paged<TaskEvent>> {
  const { after, limit } = parseRequest(pageOptions, options);
  if (after && !/^\d{1,15}$/.test(after)) throw badAfter();
  const task = await requireTask(runtime, id);
  const stored = await runtime.store.run(listEvents, task, Number(after || END_OF_HISTORY), limit + 1);
  const found = [...(after ? [] : completionOf(task)), ...stored];
  return {
    items: found.slice(0, limit).map(({ taskId, at, kind, message }) => ({
      at: at.toISOString(),
      kind,
      message: taskId === task.id ? message : `Partition ${taskId}: ${message}`,
    })),
    next: found.length > limit ? String(found[limit - 1]?.place) : null,
  };
}

const END_OF_HISTORY = 999_999_999_999_999;

/** The outcome is the record of it, so completing writes no event. */
function completionOf({ id, standing, finishedAt, notNeeded }: StoredTask): StoredEvent[] {
  if (standing !== "completed" || !finishedAt) return [];
  const message = notNeeded ? "Completed, as not needed." : "Completed.";
  return [{ place: END_OF_HISTORY, taskId: id, at: finishedAt, kind: "completion", message }];
}

export async function getWorkflow(runtime: Runtime, workflowId: string): Promise<WorkflowView | undefined> {
  const id = taskId.safeParse(workflowId).data;
  const stored = id ? await runtime.store.run(readTasks, [id], "WorkflowId") : [];
  if (!id || stored.length === 0) return undefined;
  // Version 7 ids sort in the order that the tasks were defined.
  const views = await describeTasks(
    runtime,
    stored.sort((a, b) => (a.id < b.id ? -1 : 1)),
  );
  const members = new Map(views.map((view) => [view.id, { name: String(view.name), dependsOn: [] as string[] }]));
  for (const { taskId, dependsOnId } of await runtime.store.run(readDependencies, [...members.keys()], "all")) {
    const parent = members.get(dependsOnId);
    if (parent) members.get(taskId)?.dependsOn.push(parent.name);
  }
  return {
    id,
    name: await runtime.store.run(readWorkflowName, id),
    state: workflowState(views.map(({ state }) => state)),
    controls: CONTROLS.filter(
      (control) => control !== "tune" && control !== "undo" && views.some(({ controls }) => controls.includes(control)),
    ),
    tasks: Object.fromEntries(views.map((view) => [view.name, view])),
    dependencies: Object.fromEntries([...members.values()].map(({ name, dependsOn }) => [name, dependsOn.sort()])),
  };
}
