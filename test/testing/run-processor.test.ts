import { dirname } from "node:path";
import { expect, test } from "vitest";
import { defineProcessor, RejectRecord, RetryLater, tableSink, watchFiles } from "../../shared/index.js";
import { runProcessor } from "../../shared/testing/index.js";
import { saved } from "../etl/support.js";
import { numbers, range } from "../support/harness.js";

const processor = (definition) => defineProcessor({ recordType: "Job", source: numbers(20), ...definition });
const arrange = (database) => database.query("CREATE TABLE Seen (N int PRIMARY KEY)");
const insert = (n, { database }) => database.query("INSERT INTO Seen VALUES (@n)", { n });

test.each([
  ["handler", { handle: insert }],
  ["sink", { transform: (N) => ({ N }), sink: tableSink({ table: "Seen", mode: "insert" }) }],
])("a sound %s passes, one page a claim", async (_, definition) => {
  let stored;
  const assert = async (database) => (stored = await database.query("SELECT N FROM Seen"));
  const result = await runProcessor(processor({ ...definition, transactional: true }), {
    arrange,
    assert,
    limits: [5],
  });
  expect(result).toMatchObject({ records: range(20), claims: 8, task: { state: "completed", completedCount: 20 } });
  expect(stored.map(({ N }) => N)).toEqual(range(20));
});

test.each([
  ["handler", { handle: insert }],
  ["step", { source: undefined, run: (context) => insert(1, context) }],
])("it finds a %s that cannot replay", async (_, definition) => {
  await expect(runProcessor(processor(definition), { arrange })).rejects.toThrow(/UNIQUE.*This was a replay/);
});

test("it shows up a cursor that is a page number", async () => {
  const fetch = ({ cursor, limit }) => {
    const page = Number(cursor ?? 0);
    const records = range(20).slice(page * limit, (page + 1) * limit);
    return { records, nextCursor: records.length === limit ? String(page + 1) : null };
  };
  const paged = processor({ source: { fetch }, handle() {} });
  expect((await runProcessor(paged, { limits: [3] })).records).toEqual(range(20));
  expect((await runProcessor(paged)).records).not.toEqual(range(20));
});

test("it stops a source that keeps its place in memory, and so never ends", async () => {
  const source = () => {
    let place = 0;
    return { fetch: () => ({ records: [++place], nextCursor: place < 5 ? `${Math.random()}` : null }) };
  };
  await expect(runProcessor(processor({ source, handle() {} }), { maxPages: 20 })).rejects.toThrow("no null cursor");
});

test("it gives each rejected record once", async () => {
  const handle = (n) => n === 7 && Promise.reject(new RejectRecord("seven"));
  const { rejected } = await runProcessor(processor({ handle, maxRejected: 1 }));
  expect(rejected).toEqual([{ position: 7, record: 7, error: "seven" }]);
});

test("it skips the wait of a RetryLater and of a throttle, and gives each record once", async () => {
  const waits = [5, 5, 5, 12];
  const holds = ["Busy", "Busy"];
  const handle = (n) => n === waits[0] && waits.shift() && Promise.reject(new RetryLater({ at: "2999-01-01" }));
  const { records, task } = await runProcessor(processor({ handle, throttle: () => holds.pop() }));
  expect([records, task.state, waits, holds]).toEqual([range(20), "completed", [], []]);
});

test("it fails a processor that only ever asks to run later, with its reason", async () => {
  await expect(runProcessor(processor({ handle() {}, throttle: () => "Never free" }))).rejects.toThrow("Never free");
});

test("it runs a watcher, and the tasks that the watcher enqueues", async () => {
  const [file, loaded] = [saved("Id\n1\n"), []];
  const loader = defineProcessor({ recordType: "Load", run: ({ parameters }) => loaded.push(parameters.file) });
  await runProcessor(
    watchFiles({
      recordType: "Watch",
      folder: dirname(file),
      pattern: "*.csv",
      quietMilliseconds: 0,
      processor: loader,
    }),
  );
  expect(loaded).toEqual([file]);
});
