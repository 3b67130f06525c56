import {
  chmodSync,
  existsSync,
  readdirSync,
  readFileSync,
  rmSync,
  statSync,
  truncateSync,
  writeFileSync,
} from "node:fs";
import { open } from "node:fs/promises";
import { join } from "node:path";
import { gunzipSync } from "node:zlib";
import { expect, onTestFinished, test, vi } from "vitest";
import { segmentFolderOf } from "../../../shared/etl/exports/local-file.js";
import { fileSink, RejectRecord, tableSource } from "../../../shared/index.js";
import { numbers, range } from "../../support/harness.js";
import { either, useTables } from "../support.js";
import { boom, countedCsv, counting, newFolder, onceAt } from "./support.js";

const scratch = useTables();
const newPath = (name = "a.csv") => join(newFolder(), name);
const textOf = (file) => readFileSync(file, "utf8");
const beside = (file) => readdirSync(join(file, ".."));

async function retried({ queue, id }) {
  await queue.retry(id);
  await queue.drain();
  return queue.get(id);
}

/** The sink, with `after` run on what each call of one hook gives. */
const hooked = (sink, hook, after) => ({
  ...sink,
  lifecycle: { ...sink.lifecycle, [hook]: async (context) => after(await sink.lifecycle[hook](context)) },
});

const failingOnce = (when) => {
  const fail = vi.fn((result) => result).mockImplementationOnce(boom);
  return (result) => (when(result) ? fail(result) : result);
};

test("a table's values reach the file whole, in the order of its columns, and an empty one gives its header", async () => {
  const table = await scratch.filled(
    `id bigint PRIMARY KEY, [2026] ${either("decimal(38, 10)", "TEXT")}, note nvarchar(9), bytes varbinary(9)`,
    [
      `9223372036854775807, '1234567890123456789012345678.0123456789', '', ${either("0x00ff", "x'00ff'")}`,
      "1, NULL, NULL, NULL",
    ],
  );
  const file = newPath();
  await scratch.run({ source: tableSource({ table }), sink: fileSink({ file }) });
  expect(textOf(file)).toBe(
    'id,2026,note,bytes\r\n1,,,\r\n9223372036854775807,1234567890123456789012345678.0123456789,"",0x00ff\r\n',
  );
  await scratch.run({ source: tableSource({ table, where: "id < 0" }), sink: fileSink({ file }) });
  expect([textOf(file), beside(file)]).toEqual(["id,2026,note,bytes\r\n", ["a.csv"]]);
});

test("the earlier file stays until the new one is whole, which then has its mode", async () => {
  const file = newPath();
  writeFileSync(file, "earlier");
  chmodSync(file, 0o600);
  const run = await scratch.run(counting(50, fileSink({ file }), { transform: onceAt(35, boom) }));
  expect([run.task.state, run.task.readCount > 0, textOf(file)]).toEqual(["failed", true, "earlier"]);
  await retried(run);
  expect([textOf(file), statSync(file).mode & 0o777, beside(file)]).toEqual([countedCsv(50), 0o600, ["a.csv"]]);
});

test("a segment whose checkpoint never landed is not published", async () => {
  const file = newPath("a.csv.gz");
  const sink = hooked(
    fileSink({ file }),
    "flush",
    failingOnce(({ position }) => position?.segments === 2),
  );
  const run = await scratch.run(counting(50, sink));
  expect([run.error, readdirSync(segmentFolderOf(file, run.id)).length]).toEqual(["boom", 2]);
  await retried(run);
  expect(String(gunzipSync(readFileSync(file)))).toBe(countedCsv(50));
});

test.each([
  ["before its checkpoint", ({ position }) => position?.published],
  ["after the segments have gone", ({ again }) => !again],
])("a crash after publishing, %s, reads nothing again", async (_, when) => {
  const [file, transform] = [newPath(), vi.fn((n) => ({ n }))];
  const run = await scratch.run(counting(50, hooked(fileSink({ file }), "finish", failingOnce(when)), { transform }));
  expect([run.error, textOf(file)]).toEqual(["boom", countedCsv(50)]);
  expect((await retried(run)).state).toBe("completed");
  expect([textOf(file), beside(file), transform.mock.calls.length]).toEqual([countedCsv(50), ["a.csv"], 50]);
});

test("a large file is joined in several steps, and goes on from the last of them", async () => {
  const file = newPath("a.jsonl");
  const line = (n) => String(n % 10).repeat(2 ** 20);
  const steps = [];
  const failAtSecond = (result) => (steps.push(result.position?.progress?.joined ?? "done") === 2 ? boom() : result);
  const sink = hooked(fileSink({ file }), "finish", failAtSecond);
  const run = await scratch.run({ source: numbers(132), transform: line, sink, producerBatchSize: 4 });
  expect([run.error, existsSync(file)]).toEqual(["boom", false]);
  await retried(run);
  expect(steps).toEqual([16, 32, 32, "done", "done"]);
  expect(
    textOf(file) ===
      range(132)
        .map((n) => `"${line(n)}"\n`)
        .join(""),
  ).toBe(true);
});

test.each([
  ["is cut short", (folder) => truncateSync(join(folder, readdirSync(folder)[0]), 3)],
  ["has gone with its folder", (folder) => rmSync(folder, { recursive: true })],
])("a segment that %s between claims starts the export over", async (_, damage) => {
  const file = newPath();
  const run = await scratch.run(counting(50, fileSink({ file }), { transform: onceAt(35, boom) }));
  damage(segmentFolderOf(file, run.id));
  expect(await retried(run)).toMatchObject({ state: "completed", readCount: 50 });
  expect(textOf(file)).toBe(countedCsv(50));
});

test("a segment that goes during a claim starts the export over", async () => {
  const file = newPath();
  const removeSegment = () => {
    const folder = join(file, "..", beside(file)[0]);
    rmSync(join(folder, readdirSync(folder)[0]));
  };
  const { task } = await scratch.run(counting(50, fileSink({ file }), { transform: onceAt(15, removeSegment) }));
  expect([task.state, task.readCount, textOf(file)]).toEqual(["completed", 50, countedCsv(50)]);
});

test("new code that writes another format stops the export, which starts over once that is accepted", async () => {
  const file = newPath();
  let format = "jsonl";
  const run = await scratch.run(counting(50, () => fileSink({ file, format }), { transform: onceAt(35, boom) }));
  format = "csv";
  expect((await retried(run)).lastError.changes).toEqual([{ part: "sink", name: "format", was: "jsonl", now: "csv" }]);
  await run.queue.retry(run.id, { acceptChange: true });
  await run.queue.drain();
  expect(textOf(file)).toBe(countedCsv(50));
});

test("a transactional page that rolls back leaves nothing in the file", async () => {
  const [file, table] = [newPath(), await scratch.createTable("n int")];
  const real = fileSink({ file });
  async function write(records, context) {
    await context.database.query(`INSERT INTO ${table} VALUES (1)`);
    if (records[0].n === 20) throw new RejectRecord("bad");
    await real.write(records, context);
  }
  await scratch.run(counting(20, { ...real, write }, { transactional: true, consumerBatchSize: 1, maxRejected: 1 }));
  expect(textOf(file)).toBe(countedCsv(19));
});

test.each([
  ["a segment", 2, 1],
  ["the file", 4, 2],
])("a disk that fills while %s is written gives a clear error and no file", async (_, failingWrite, segmentsLeft) => {
  const file = newPath();
  const handle = await open(join(file, ".."));
  await handle.close();
  const { write } = Object.getPrototypeOf(handle);
  let writes = 0;
  const disk = vi.spyOn(Object.getPrototypeOf(handle), "write").mockImplementation(function (bytes, from, length, at) {
    if (++writes > failingWrite) return Promise.reject(Object.assign(new Error("no space"), { code: "ENOSPC" }));
    return write.call(this, bytes, from, writes === failingWrite ? 1 : length, at);
  });
  onTestFinished(() => disk.mockRestore());
  const run = await scratch.run(counting(20, fileSink({ file })));
  expect(run.error).toContain(`Cannot write '${file}': the disk is full`);
  expect([existsSync(file), readdirSync(segmentFolderOf(file, run.id)).length]).toEqual([false, segmentsLeft]);
  disk.mockRestore();
  await retried(run);
  expect(textOf(file)).toBe(countedCsv(20));
});

test("partitions, concurrency and a wrapper without the lifecycle are refused", async () => {
  const file = newPath();
  const sink = fileSink({ file });
  expect((await scratch.run(counting(5, sink, { concurrency: 2 }))).error).toContain("concurrency at 1");
  expect((await scratch.run(counting(5, { write: sink.write }))).error).toContain("pass on its lifecycle");
  const { queue } = await scratch.run({ source: { ...numbers(5), split: () => [1, 2] }, sink }, { partitions: 2 });
  const failed = (await queue.list({ state: "failed" })).items.filter(({ partitionOf }) => partitionOf);
  expect(failed.map(({ lastError }) => lastError.message)).toEqual(
    Array(2).fill(expect.stringContaining("without partitions")),
  );
  expect(beside(file)).toEqual([]);
});

test("a source that has lost a column since the checkpoint does not leave it empty in the rest of the file", async () => {
  const table = await scratch.filled("Id int NOT NULL PRIMARY KEY, Name nvarchar(9)", ["1, 'a'", "2, 'b'"]);
  const [columns, file] = [["Id", "Name"], join(newFolder(), "a.csv")];
  const losingAColumn = () => {
    const source = tableSource({ table, columns: [...columns] });
    return {
      ...source,
      fetch: (context) => (context.cursor && columns.length > 1 ? columns.pop() && boom() : source.fetch(context)),
    };
  };
  const run = await scratch.run({ source: losingAColumn, sink: fileSink({ file }), producerBatchSize: 1 });
  await run.queue.retry(run.id, { acceptChange: true });
  await run.queue.drain();
  expect((await run.queue.get(run.id)).lastError.message).toContain("no longer has the column 'Name'");
});
