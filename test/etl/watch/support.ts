import { expect } from "vitest";
import { z } from "zod";
import { csvSource, defineProcessor, RetryLater, tableSink, watchFiles } from "../../../shared/index.js";
import { step } from "../../support/harness.js";

export const csv = (...values) => `Item\n${values.join("\n")}\n`;

/**
 * A watcher, and a plain loader that inserts each file's rows.
 * @param place has `folder` or `container`, and `open` to make a file of the loader's parameter.
 */
export async function watching(scratch, { open = (file) => file, ...place }, { loader, settings, ...options } = {}) {
  const table = await scratch.createTable("Item nvarchar(100)");
  const processor = defineProcessor({
    recordType: "Load",
    parameters: z.object({ file: z.string(), version: z.string() }),
    source: ({ parameters }) => csvSource({ file: open(parameters.file) }),
    sink: tableSink({ table, mode: "insert" }),
    transactional: true,
    ...loader,
  });
  const watcher = watchFiles({
    recordType: "Watch",
    pattern: "**/*.csv",
    quietMilliseconds: 0,
    processor,
    ...place,
    ...options,
  });
  const queue = scratch.queue([watcher, processor], settings);
  // This queue puts every load off, so that a test can change a file between the look and the load.
  const putOff = step("Load", () => Promise.reject(new RetryLater({ at: "9000-01-01" })));
  const holding = scratch.queue([{ ...watcher, wraps: undefined }, putOff], settings);

  async function drain() {
    await scratch.database.query(`UPDATE ${scratch.tasks} SET DueAt = CreatedAt`);
    while ((await queue.drain()).claims > 0);
    expect((await queue.list({ state: "failed" })).items.map(({ lastError }) => lastError)).toEqual([]);
  }
  return {
    queue,
    drain,
    loaded: async () => (await scratch.column(`SELECT Item FROM ${table}`)).sort(),
    loads: async () => (await queue.list({ recordType: "Load", limit: 1000 })).items.reverse(),
    /** Looks, and loads what is found. Gives the watcher's task. */
    async tick() {
      const id = await queue.enqueue(watcher);
      await drain();
      return queue.get(id);
    },
    /** Looks, and leaves the loads waiting. */
    async look() {
      const id = await holding.enqueue(watcher);
      await holding.drain();
      expect((await queue.get(id)).state).toBe("completed");
    },
  };
}
