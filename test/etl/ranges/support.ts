import { range } from "../../support/harness.js";
import { useTables } from "../support.js";

/** A scratch database, with short ways to run steps on it as real tasks. */
export function useRanges() {
  const scratch = useTables();
  return Object.assign(scratch, {
    /** A table with a row for each number up to `count`. */
    async numbered(columns, count, rowOf) {
      const table = await scratch.createTable(columns);
      await scratch.insert(table, range(count).map(rowOf));
      return table;
    },

    async insert(table, rows) {
      for (let at = 0; at < rows.length; at += 500) {
        await scratch.database.query(`INSERT INTO ${table} VALUES (${rows.slice(at, at + 500).join("), (")})`);
      }
    },

    index: (table, column) => scratch.database.query(`CREATE INDEX ${bare(table)}_${column} ON ${table} (${column})`),

    accounts: (count) => scratch.numbered("Id int NOT NULL PRIMARY KEY, Balance int NOT NULL", count, (n) => `${n}, 0`),

    take: (steps, { partitions, parameters, ...more } = {}) =>
      scratch.run({ steps, producerBatchSize: 7, ...more }, { partitions, parameters }),

    count: async (from) => Number((await scratch.column(`SELECT COUNT(*) FROM ${from}`))[0]),
  });
}

/** The table's name without its schema, as a condition names it. */
export const bare = (table) => table.split(".").at(-1);
