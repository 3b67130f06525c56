import { join } from "node:path";
import { afterAll, beforeAll, expect, onTestFinished } from "vitest";
import { changeSource, compareTables, defineProcessor, openDatabase, syncTable } from "../../../shared/index.js";
import { onSqlServer } from "../../support/harness.js";
import { useTables } from "../support.js";

/** A time this many seconds into 2026, as SQL. */
export const at = (seconds) => `'${new Date(Date.UTC(2026, 0, 1, 0, 0, seconds)).toJSON().slice(0, 19)}'`;

/** A scratch database, and a second one in which the same table names can be used. */
export function useTwoDatabases() {
  const scratch = useTables();
  const made = [];
  let syncs = 0;
  beforeAll(async () => {
    scratch.second = await openDatabase(
      onSqlServer
        ? scratch.connectionString.replace(/(Database|Initial Catalog)\s*=[^;]*/i, "Database=tempdb")
        : `sqlite:${join(scratch.folder, "second.db")}`,
    );
    if (onSqlServer) await scratch.second.query(`CREATE SCHEMA ${scratch.schemaName}`);
  });
  afterAll(async () => {
    for (const table of made.reverse()) await scratch.second.query(`DROP TABLE IF EXISTS ${table}`);
    if (onSqlServer) await scratch.second.query(`DROP SCHEMA ${scratch.schemaName}`);
    await scratch.second.close();
  });

  return Object.assign(scratch, {
    sql: (sql) => scratch.database.query(sql),

    /** Creates a table of this name in the second database. */
    async createCopy(table, columns, rows = []) {
      await scratch.second.query(`CREATE TABLE ${table} (${columns.replaceAll("$self", table)})`);
      made.push(table);
      if (rows.length > 0) await scratch.second.query(`INSERT INTO ${table} VALUES (${rows.join("), (")})`);
      return { table, database: scratch.second };
    },

    copied: async ({ table, database }) =>
      (await database.query(`SELECT * FROM ${table} ORDER BY 1`)).map(Object.values),

    dropLater: (table) => made.push(table),

    async sqliteFile() {
      const database = await openDatabase(`sqlite:${join(scratch.folder, `file${++syncs}.db`)}`);
      onTestFinished(() => database.close());
      return database;
    },

    /** Ways to run one `syncTable` of this table to the second database, and to look at its copy. */
    syncing(table, options) {
      const copy = { table, database: scratch.second };
      const read = (database, columns) => database.query(`SELECT ${columns} FROM ${table} ORDER BY 1`);
      return {
        ...{ table, copy, copied: () => scratch.copied(copy) },
        expectEqual: async (columns = "*") =>
          expect(await read(scratch.second, columns)).toEqual(await read(scratch.database, columns)),
        async sync(changed, settings) {
          const made = syncTable({ table, to: { database: scratch.second }, ...options, ...changed });
          const queue = scratch.queue([{ ...made, maxAttempts: 1, ...settings }]);
          const id = await queue.enqueue(made.recordType);
          await queue.drain();
          const task = await queue.get(id);
          return { ...task, queue, error: task.lastError?.message };
        },
      };
    },

    /** As `syncing`, for a new table with these rows and an empty copy. */
    async mirrored(columns, rows, options, copyColumns = columns) {
      const table = rows.length > 0 ? await scratch.filled(columns, rows) : await scratch.createTable(columns);
      await scratch.createCopy(table, copyColumns);
      return scratch.syncing(table, options);
    },

    compare: (options, definition) => scratch.run({ steps: compareTables(options), ...definition }),

    /** Gives a function that runs one sync of one record type, and tells the records that it gave. */
    syncer(options, definition) {
      const recordType = `Sync ${++syncs}`;
      return async (changed, more) => {
        const records = [];
        const processor = defineProcessor({
          recordType,
          exclusive: true,
          maxAttempts: 1,
          source: changeSource({ ...options, ...changed }),
          handle: (record) => void records.push(record),
          ...definition,
          ...more,
        });
        const queue = scratch.queue([processor]);
        const id = await queue.enqueue(processor);
        await queue.drain();
        const task = await queue.get(id);
        return { queue, task, records, ids: records.map(({ Id }) => Id), error: task.lastError?.message };
      };
    },
  });
}
