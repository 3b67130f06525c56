import { useRanges } from "../ranges/support.js";

/** A scratch database, with a short way to undo a task that `take` has run. */
export function useUndo() {
  const scratch = useRanges();
  return Object.assign(scratch, {
    async undo({ queue, id }) {
      const undoId = await queue.undo(id);
      await queue.drain();
      const task = await queue.get(undoId);
      return { task, error: task.lastError?.message, conflicts: (await queue.rejected(undoId, { limit: 1000 })).items };
    },

    async execute(...statements) {
      for (const sql of statements) await scratch.database.query(sql);
    },

    keptRows: () => scratch.count(`${scratch.tasks}KeptRows`),
  });
}
