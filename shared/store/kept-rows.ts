import type { KeptRows, Purpose } from "../processor/kept-rows.js";
import {
  discardKeptEntries,
  findKeptEntry,
  insertKeptEntry,
  releaseKeptRows,
  saveKeptSize,
} from "./statements/kept-rows.js";
import type { TaskStore } from "./store.js";
import type { StoredTask } from "./task.js";

export function openKeptRows(store: TaskStore, { id, partitionOf }: Pick<StoredTask, "id" | "partitionOf">): KeptRows {
  const keeperFor = (purpose: Purpose) => ({ purpose, id: purpose === "record" ? id : (partitionOf ?? id) });
  return {
    table: store.sql.tables.keptRows,
    add: (purpose, shape) => store.runOnce(insertKeptEntry, keeperFor(purpose), shape),
    setSize: (entry, size) => store.run(saveKeptSize, entry, size),
    find: (purpose, from, direction) => store.run(findKeptEntry, keeperFor(purpose), from, direction),
    release: (entry, rows) => store.runOnce(releaseKeptRows, entry, rows),
    discard: (purpose) => store.run(discardKeptEntries, keeperFor(purpose)),
  };
}
