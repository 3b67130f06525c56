import type { Failure } from "../processor/failure.js";
import type { Parent } from "../store/statements/parents.js";
import { readTasks } from "../store/statements/read.js";
import type { TaskStore } from "../store/store.js";
import type { StoredTask } from "../store/task.js";

/** What a handler is told: for a dependency that was skipped, the task whose failure that follows from. */
export async function failuresAmong(store: TaskStore, parents: Parent[]): Promise<Failure[]> {
  const broken = parents.filter(({ standing }) => standing === "failed" || standing === "skipped");
  if (broken.length === 0) return [];
  const known = new Map<string | null, StoredTask>();
  async function read(ids: (string | null)[]): Promise<void> {
    const unread = [...new Set(ids)].filter((id): id is string => id !== null && !known.has(id));
    for (const task of await store.run(readTasks, unread, "DataTaskId", "outline")) known.set(task.id, task);
  }
  await read(broken.flatMap(({ id, skippedBy }) => [id, skippedBy]));
  // A partition's failure is its whole's.
  await read([...known.values()].map(({ partitionOf }) => partitionOf));

  const failures = broken.flatMap(({ id, name, skippedBy }): Failure[] => {
    const cause = known.get(skippedBy ?? id);
    const error = cause?.standing === "failed" ? cause.lastError : null;
    const task = known.get(cause && error ? (cause.partitionOf ?? cause.id) : id);
    if (!task) return [];
    return [
      {
        id: task.id,
        name: task.id === id ? name : (task.name ?? task.id),
        recordType: task.recordType,
        title: task.title ?? task.recordType,
        state: error || task.standing !== "skipped" ? "failed" : "skipped",
        kind: error?.kind ?? "check",
        message: error?.message ?? "A task that it needs was cancelled or removed.",
      },
    ];
  });
  return [...new Map(failures.map((failure) => [failure.id, failure])).values()];
}
