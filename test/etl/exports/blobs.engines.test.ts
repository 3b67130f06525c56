import { randomUUID } from "node:crypto";
import { gunzipSync } from "node:zlib";
import { BlobServiceClient } from "@azure/storage-blob";
import { beforeAll, expect, test, vi } from "vitest";
import { fileSink } from "../../../shared/index.js";
import { useAzurite } from "../../support/azurite.js";
import { useTables } from "../support.js";
import { boom, countedCsv, counting, onceAt } from "./support.js";

const scratch = useTables();
const azurite = useAzurite("blob");
const container = (name = "exports") =>
  BlobServiceClient.fromConnectionString(azurite.connectionString).getContainerClient(name);
const newBlob = (ending = "csv") => container().getBlockBlobClient(`out/${randomUUID()} é.${ending}`);
const textOf = async (blob) => String(await blob.downloadToBuffer());
beforeAll(() => container().create());

async function retried({ queue, id }) {
  await queue.retry(id);
  await queue.drain();
  return queue.get(id);
}

test("a blob appears only when it is whole, with no block whose checkpoint never landed", async () => {
  const file = newBlob("csv.gz");
  const stage = file.stageBlock.bind(file);
  vi.spyOn(file, "stageBlock")
    .mockImplementationOnce(stage)
    .mockImplementationOnce((...args) => stage(...args).then(boom));
  const run = await scratch.run(counting(50, fileSink({ file })));
  expect([run.error, await file.exists()]).toEqual([expect.stringContaining("boom"), false]);
  await retried(run);
  expect(String(gunzipSync(await file.downloadToBuffer()))).toBe(countedCsv(50));
  expect((await file.getProperties()).contentType).toBe("application/gzip");
});

test("a page is not a block", async () => {
  const file = newBlob();
  await scratch.run(counting(500, fileSink({ folder: container(), file: file.name })));
  expect(await textOf(file)).toBe(countedCsv(500));
  expect((await file.getBlockList("committed")).committedBlocks.length).toBeLessThan(10);
});

test.each([
  [undefined, ""],
  [["n"], "n\r\n"],
])("with no record, the blob appears all the same (columns %j)", async (columns, text) => {
  const file = newBlob();
  await scratch.run(counting(0, fileSink({ file, columns })));
  expect(await textOf(file)).toBe(text);
});

test("publishing whose reply was lost is repeated, and reads nothing again", async () => {
  const [file, transform] = [newBlob(), vi.fn((n) => ({ n }))];
  const commit = file.commitBlockList.bind(file);
  vi.spyOn(file, "commitBlockList").mockImplementationOnce((...args) => commit(...args).then(boom));
  const run = await scratch.run(counting(50, fileSink({ file }), { transform }));
  expect([run.task.state, (await retried(run)).state]).toEqual(["failed", "completed"]);
  expect([await textOf(file), transform.mock.calls.length]).toEqual([countedCsv(50), 50]);
});

test.each(["between claims", "during a claim", "just before it is published"])(
  "a blob that is deleted %s is written again from its first record",
  async (when) => {
    const file = newBlob();
    await file.uploadData(Buffer.from("earlier"));
    // Azurite keeps the uncommitted blocks of a deleted blob for its next write, so Storage's answers are played.
    const listNothing = () => void vi.spyOn(file, "getBlockList").mockResolvedValueOnce({});
    const acts = { "between claims": boom, "during a claim": listNothing };
    if (!acts[when]) vi.spyOn(file, "commitBlockList").mockRejectedValueOnce({ code: "InvalidBlockList" });
    const run = await scratch.run(
      counting(50, fileSink({ file }), { transform: onceAt(35, acts[when] ?? (() => {})) }),
    );
    if (when === "between claims") await file.delete();
    expect(when === "between claims" ? await retried(run) : run.task).toMatchObject({
      state: "completed",
      readCount: 50,
    });
    expect(await textOf(file)).toBe(countedCsv(50));
    expect(scratch.logs).toContainEqual({ level: "warn", message: expect.stringMatching(/starts over.*is gone/) });
  },
);

test("a container that has vanished is a clear error", async () => {
  const folder = container("vanishing");
  await folder.create();
  const transform = onceAt(15, () => folder.delete());
  const { error } = await scratch.run(counting(50, fileSink({ folder, file: "a.csv" }), { transform }));
  expect(error).toBe("Cannot write the blob 'vanishing/a.csv': its container does not exist.");
});

test("a blob that would need too many blocks fails, and says what to change", async () => {
  const file = newBlob();
  const real = fileSink({ file });
  // As if the task had already written all but a few.
  const flush = (context) =>
    real.lifecycle.flush(
      context.position?.segments === 1 ? { ...context, position: { ...context.position, segments: 49_998 } } : context,
    );
  const sink = { ...real, lifecycle: { ...real.lifecycle, flush } };
  const { task, error } = await scratch.run(counting(50, sink, { transactional: true, maxAttempts: 5 }));
  expect([task.state, task.readCount, error]).toEqual([
    "failed",
    20,
    expect.stringMatching(/50,000 blocks.*transactional/),
  ]);
  expect(await file.exists()).toBe(false);
});
