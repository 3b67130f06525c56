import { forgetTasks, selectExpired } from "../store/statements/forget.js";
import type { Retention } from "../store/statements/heartbeat.js";
import { deleteSomeDiscarded } from "../store/statements/kept-rows.js";
import { deleteSomeRejections } from "../store/statements/rejections.js";
import { rememberSuccesses } from "../store/statements/scheduled-runs.js";
import { expireUndo, selectExpiredUndos } from "../store/statements/undos.js";
import { forgetEmptyWorkflows } from "../store/statements/workflows.js";
import type { TaskStore } from "../store/store.js";

/** Deletes what is past its retention, a little at a time, for as long as `mayGoOn` allows. */
export async function prune(store: TaskStore, retention: Retention, mayGoOn: () => Promise<boolean>): Promise<void> {
  async function deleteRejections(ids: string[]): Promise<boolean> {
    for (const id of ids) while (await store.run(deleteSomeRejections, id)) if (!(await mayGoOn())) return false;
    return true;
  }
  while (await mayGoOn()) {
    const undos = await store.run(selectExpiredUndos, retention.undos);
    // The conflicts of an undo show old values too.
    if (!(await deleteRejections(undos.flatMap(({ undoTaskId }) => undoTaskId ?? [])))) return;
    for (const { id } of undos) await store.run(expireUndo, id);
    const outcomes = await store.run(selectExpired, retention.outcomes);
    if (undos.length + outcomes.length === 0) {
      await store.run(forgetEmptyWorkflows, retention.outcomes);
      while ((await store.run(deleteSomeDiscarded)) && (await mayGoOn()));
      return;
    }
    if (!(await deleteRejections(outcomes.flatMap(({ id, hasRejections }) => (hasRejections ? id : []))))) return;
    const ids = outcomes.map(({ id }) => id);
    await store.run(rememberSuccesses, ids);
    if (ids.length > 0) await store.run((sql) => store.database.transaction(() => forgetTasks(sql, ids)));
  }
}
