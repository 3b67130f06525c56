import type { DatabaseHandle } from "../database/database.js";
import type { QueueTools } from "../processor/context.js";
import { openLedger } from "../store/ledger.js";
import type { Runtime } from "../store/runtime.js";
import { TaskStore } from "../store/store.js";
import { enqueue } from "./enqueue.js";

/** What a context offers of the queue. It goes through the context's `database`, to share its signal and its end. */
export function contextTools(runtime: Runtime, database: DatabaseHandle): QueueTools {
  const { names, databaseName } = runtime.store;
  // Made when it is asked for, since most claims use neither tool.
  const store = () => new TaskStore(database, names, undefined, { databaseName });
  return {
    enqueue(type, options) {
      database.noteWrite({ repeatable: options?.idempotencyKey !== undefined, sparesSource: true });
      return enqueue({ ...runtime, store: store() }, type, options);
    },
    ledger: (name) => openLedger(store(), name),
  };
}
