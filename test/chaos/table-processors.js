import { setTimeout } from "node:timers/promises";
import { copyRows, defineProcessor, deleteRows, tableSink, tableSource, updateRows } from "../../dist/shared/index.js";
import { doomedProcessor } from "./alerts.js";
import { replaceProcessor } from "./replace.js";
import { syncProcessors } from "./sync.js";

export const isPurged = (id) => id % 3 !== 0;

/** Each changes the table in its parameters, slowly enough for faults to find it at work. */
export function tableProcessors({ withoutLock = false } = {}) {
  const paced = (recordType, definition) => defineProcessor({ recordType, maxRecordsPerSecond: 300, ...definition });
  return [
    paced("Update", { steps: ({ parameters: { table } }) => updateRows({ table, set: "N = N + 1" }) }),
    paced("Purge", {
      steps: ({ parameters: { table, copy } }) => deleteRows({ table, where: "Id % 3 <> 0", archiveTo: copy }),
    }),
    paced("Copy", { steps: ({ parameters: { table, copy } }) => copyRows({ table, into: copy }) }),
    paced("UndoneUpdate", {
      steps: ({ parameters: { table } }) => updateRows({ table, set: "N = N + 1", undo: true }),
    }),
    paced("UndonePurge", {
      // The subquery makes it record its rows first.
      steps: ({ parameters: { table, copy } }) =>
        deleteRows({
          table,
          where: `Id % 3 <> 0 AND Id >= (SELECT MIN(Id) FROM ${table})`,
          archiveTo: copy,
          undo: true,
        }),
    }),
    paced("Locked", {
      source: ({ parameters: { table } }) => tableSource({ table, lock: withoutLock ? false : undefined }),
      // The wait gives the application time to write a row that has been read.
      transform: ({ Id, N }) => setTimeout(Math.random()).then(() => ({ Id, N: N + 1 })),
      sink: ({ parameters: { table } }) => tableSink({ table, mode: "update" }),
      transactional: true,
    }),
    ...syncProcessors(),
    replaceProcessor(),
    doomedProcessor(),
  ];
}
