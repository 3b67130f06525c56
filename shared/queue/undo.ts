import { hasCode, parseRequest, SpillwayError } from "../basics/errors.js";
import type { Preview } from "../pipeline/preview.js";
import { Registry } from "../processor/registry.js";
import { hasBeenUndone } from "../store/keep-undo.js";
import type { Runtime } from "../store/runtime.js";
import type { Sql } from "../store/sql.js";
import { applyControl } from "../store/statements/control.js";
import { recordEvent } from "../store/statements/history.js";
import { readTasks } from "../store/statements/read.js";
import type { StoredUndo } from "../store/statements/undos.js";
import { beginUndoing, forgetUndos, lockUndos, readUndo, readUndos } from "../store/statements/undos.js";
import type { StoredTask } from "../store/task.js";
import { hasStopped } from "../store/task.js";
import { enqueue } from "./enqueue.js";
import { lookAt } from "./look.js";
import { requireTask } from "./lookups.js";
import { requireNoOtherHalfDone } from "./migrations/line-up.js";
import type { PreviewOptions } from "./preview.js";
import { rehearse } from "./preview.js";
import { previewOptions } from "./requests.js";
import { isRetryable } from "./retry.js";
import { undoProcessor } from "./undo-steps.js";

const refusal = (id: string, why: string) => new SpillwayError("conflict", `Cannot undo task ${id}: ${why}.`);

/** Gives the task's undo, and the task that is doing it or has done it, if that is still there. */
async function requireUndo(
  sql: Sql,
  { id, partitionOf }: StoredTask,
): Promise<{ undo: StoredUndo; undoTask: StoredTask | undefined }> {
  if (partitionOf) throw refusal(id, `it is a partition. Undo its whole, ${partitionOf}`);
  const undo = await readUndo(sql, id);
  const [undoTask] = undo?.undoTaskId ? await readTasks(sql, [undo.undoTaskId], "DataTaskId", "outline") : [];
  const tasks = [
    ...(await readTasks(sql, [id], "DataTaskId", "outline")),
    ...(await readTasks(sql, [id], "PartitionOf", "outline")),
  ];
  if (undo && undoTask?.standing === "completed") return { undo, undoTask };
  if (!tasks.every(hasStopped)) throw refusal(id, "it may still run. Cancel it first, and wait until it has stopped");
  if (!undo) throw refusal(id, "it kept no undo");
  if (undo.expired) throw refusal(id, "its undo has expired");
  if (undo.standing === "undone" || undo.standing === "conflicted") throw refusal(id, "it has been undone already");
  return { undo, undoTask };
}

/** What the tables no longer allow is a refusal, and not a task that fails. */
const asRefusal = (id: string) => (error: unknown) => {
  throw hasCode(error, "unrecoverable")
    ? new SpillwayError("conflict", error.message.replace(/^It cannot be undone/, `Cannot undo task ${id}`))
    : error;
};

/** Resolves to the id of the task that puts it back. Asked again, it gives the same one, and retries that if it has stopped halfway. */
export async function undo(runtime: Runtime, given: string): Promise<string> {
  const { store, settings, log } = runtime;
  const task = await requireTask(runtime, given);
  const { id } = task;
  const found = await store.run(requireUndo, task);
  if (found.undoTask?.standing === "completed") return found.undoTask.id;
  const parameters = { taskId: id };
  const processor = undoProcessor(store);
  await lookAt(runtime, processor, { parameters: JSON.stringify(parameters) }, () => undefined).catch(asRefusal(id));

  const undoTaskId = await store.transactOnce(async (sql) => {
    await requireNoOtherHalfDone(sql, task);
    await lockUndos(sql, [id]);
    const { undoTask } = await requireUndo(sql, task);
    if (undoTask && isRetryable(undoTask)) await applyControl(sql, [undoTask.id], "retry", "task");
    if (undoTask) return undoTask.id;
    const titled = { ...processor, title: `Undo: ${task.title ?? task.recordType}` };
    const undoTaskId = await enqueue({ ...runtime, registry: new Registry([titled], settings) }, titled, {
      parameters,
    });
    await beginUndoing(sql, id, undoTaskId);
    await recordEvent(sql, id, "control", `An operator asked to undo it, which is task ${undoTaskId}.`);
    return undoTaskId;
  });
  log.info(`An operator asked to undo task ${id}, which is task ${undoTaskId}.`);
  return undoTaskId;
}

export async function previewUndo(
  runtime: Runtime,
  given: string,
  options: Pick<PreviewOptions, "limit"> = {},
): Promise<Preview> {
  const { limit } = parseRequest(previewOptions.pick({ limit: true }), options);
  const task = await requireTask(runtime, given);
  await runtime.store.run(requireUndo, task);
  const processor = undoProcessor(runtime.store);
  return rehearse(runtime, processor, JSON.stringify({ taskId: task.id }), limit).catch(asRefusal(task.id));
}

/**
 * For the transaction of a retry: throws if these tasks' undos have begun, unless they start over once that has ended.
 * Those then keep a new undo.
 */
export async function releaseFromUndo(sql: Sql, tasks: StoredTask[], startsOver: boolean): Promise<void> {
  const ids = [...new Set(tasks.map(({ id, partitionOf }) => partitionOf ?? id))];
  await lockUndos(sql, ids);
  for (const { id, standing, undoTaskId, expired } of await readUndos(sql, ids)) {
    const isWhole = startsOver && tasks.some((task) => task.id === id);
    const [undoTask] = undoTaskId ? await readTasks(sql, [undoTaskId], "DataTaskId", "outline") : [];
    if (undoTask && !hasStopped(undoTask))
      throw new SpillwayError("conflict", `Task ${undoTaskId} is undoing task ${id}. Wait until it has ended.`);
    if (standing !== "kept" && !isWhole) {
      const wayOn = `${hasBeenUndone(id, undoTaskId)} Retry task ${id} with \`cursor: null\``;
      const partly = ". Some rows still have its change, so that may also need `repeatWrites`";
      throw new SpillwayError("conflict", `${wayOn}${standing === "undone" ? "" : partly}.`, {
        options: ["cursor: null", "repeatWrites"],
      });
    }
    if (isWhole && (standing !== "kept" || expired)) await forgetUndos(sql, [id]);
  }
}
