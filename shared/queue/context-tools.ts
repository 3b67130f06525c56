import type { DatabaseHandle } from "../database/database.js";
import type { QueueTools } from "../processor/context.js";
import { openKeptRows } from "../store/kept-rows.js";
import { openLedger } from "../store/ledger.js";
import type { Runtime } from "../store/runtime.js";
import type { StoredTask } from "../store/task.js";
import { enqueue } from "./enqueue.js";

/** What a context offers of the queue. It goes through the context's `database`, to share its signal and its end. */
export function contextTools(
  runtime: Runtime,
  database: DatabaseHandle,
  task: Pick<StoredTask, "id" | "partitionOf">,
): QueueTools {
  // Made when it is asked for, since most claims use no tool.
  const store = () => runtime.store.through(database);
  return {
    enqueue(type, options) {
      database.noteWrite({ repeatable: options?.idempotencyKey !== undefined, sparesSource: true });
      return enqueue({ ...runtime, store: store() }, type, options);
    },
    ledger: (name) => openLedger(store(), name),
    keptRows: () => openKeptRows(runtime.store.through(database, { repeats: true }), task),
  };
}
