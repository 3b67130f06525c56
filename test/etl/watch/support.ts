import { randomUUID } from "node:crypto";
import { mkdirSync, rmSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { BlobServiceClient } from "@azure/storage-blob";
import { expect } from "vitest";
import { z } from "zod";
import { blobFile, csvSource, defineProcessor, RetryLater, tableSink, watchFiles } from "../../../shared/index.js";
import { step } from "../../support/harness.js";

export const csv = (...values) => `Item\n${values.join("\n")}\n`;

/**
 * A watcher, and a plain loader that inserts each file's rows.
 * @param place has `folder` or `container`, and `open` to make a file of the loader's parameter.
 */
export async function watching(
  scratch,
  { open = (file) => file, ...place },
  { loader, sink, columns = "Item nvarchar(100)", settings, ...options } = {},
) {
  const table = await scratch.createTable(columns);
  const processor = defineProcessor({
    recordType: "Load",
    parameters: z.object({ file: z.string(), version: z.string() }),
    source: ({ parameters }) => csvSource({ file: open(parameters.file) }),
    sink: tableSink({ table, mode: "insert", ...sink }),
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

  /** Gives the errors of the tasks that have failed. */
  async function attempt() {
    await scratch.database.query(`UPDATE ${scratch.tasks} SET DueAt = CreatedAt`);
    while ((await queue.drain()).claims > 0);
    return (await queue.list({ state: "failed" })).items.map(({ lastError }) => lastError.message).reverse();
  }
  const drain = async () => expect(await attempt()).toEqual([]);
  return {
    queue,
    table,
    drain,
    attempt,
    /** As `tick`, where a load may fail. */
    tryTick: () => queue.enqueue(watcher).then(attempt),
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

/** Each makes an empty place for a watcher, with ways to put and remove a file. */
export const inboxesIn = (scratch, azurite) => ({
  folder() {
    const folder = join(scratch.folder, randomUUID());
    mkdirSync(folder);
    return {
      place: { folder },
      put(name, text) {
        mkdirSync(dirname(join(folder, name)), { recursive: true });
        writeFileSync(join(folder, name), text);
      },
      remove: (name) => rmSync(join(folder, name)),
    };
  },
  async container() {
    const container = BlobServiceClient.fromConnectionString(azurite.connectionString).getContainerClient(randomUUID());
    await container.create();
    return {
      place: { container, open: (name) => blobFile(container.getBlobClient(name)) },
      put: (name, text) => container.getBlockBlobClient(name).uploadData(Buffer.from(text)),
      remove: (name) => container.deleteBlob(name),
    };
  },
});
