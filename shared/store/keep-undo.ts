import { unrecoverable } from "../basics/errors.js";
import { insertUndo, readUndo } from "./statements/undos.js";
import type { TaskStore } from "./store.js";

export const hasBeenUndone = (id: string, undoTaskId: string | null) =>
  `Task ${undoTaskId} has put back what task ${id} changed, or is doing so, so its checkpoint is of no use any more.`;

/** For each claim of a task that keeps an undo, before its first step. */
export async function keepUndo(store: TaskStore, id: string): Promise<void> {
  const undo = await store.run(readUndo, id);
  if (undo && undo.standing !== "kept") throw unrecoverable(hasBeenUndone(id, undo.undoTaskId));
  const { isDuplicateKey } = store.database.driver.errors;
  if (!undo) await store.run(insertUndo, id).catch((error) => isDuplicateKey(error) || Promise.reject(error));
}
