import { describe, expect, test } from "vitest";
import { RejectRecord, RetryLater } from "../../../shared/index.js";
import { useAzurite } from "../../support/azurite.js";
import { range, useScratch } from "../../support/harness.js";
import { csv, inboxesIn, watching } from "./support.js";

const scratch = useScratch();
const azurite = useAzurite("blob");
const INBOXES = inboxesIn(scratch, azurite);

const items = (count, first = 1) => range(count, first).map((n) => `i${String(n).padStart(2, "0")}`);
const refusing = (record) => (record.Item.startsWith("bad") ? Promise.reject(new RejectRecord("It is bad.")) : record);
const prices = (price) =>
  `Item,Price\n${items(9)
    .map((item) => `${item},${price}\n`)
    .join("")}`;
const PRICED = { columns: "Item nvarchar(9) NOT NULL PRIMARY KEY, Price int", sink: { mode: "upsert" } };

/** Has a loader do something once, after its second page. With `stops`, its claim ends there. */
function midway(act, { stops = false } = {}) {
  let steps = 0;
  return async () => {
    if (++steps !== 3) return;
    await act();
    if (stops) throw new RetryLater({ at: "9000-01-01" });
  };
}

describe.each(Object.keys(INBOXES))("a watcher of a %s", (kind) => {
  async function arrange({ loader, ...options } = {}) {
    const inbox = await INBOXES[kind]();
    const small = { producerBatchSize: 2, queueSize: 10, consumerBatchSize: 2, maxAttempts: 1 };
    const watcher = await watching(scratch, inbox.place, { ...options, loader: { ...small, ...loader } });
    const upload = (text) => Promise.resolve(inbox.put("a.csv", text)).then(watcher.tryTick);
    return {
      ...inbox,
      ...watcher,
      upload,
      pricesNow: () => scratch.column(`SELECT DISTINCT Price FROM ${watcher.table}`),
    };
  }

  test("goes on after the records of a file that is appended to, though they are alike", async () => {
    const { upload, loaded } = await arrange();
    for (const content of [
      ["x", "x", "y"],
      ["x", "x", "y", "x"],
      ["x", "x", "y", "x", "z", "y"],
    ]) {
      expect(await upload(csv(...content))).toEqual([]);
      expect(await loaded()).toEqual(content.toSorted());
    }
  });

  test.each([{}, { atomic: true }])("tries a record again that a constraint has refused, with %j", async (sink) => {
    const columns = "Item nvarchar(9) CHECK (Item <> 'bad')";
    const { upload, loaded } = await arrange({ sink, columns, loader: { maxRejected: 1 } });
    expect(await upload(csv("a", "b", "bad", "d"))).toEqual([]);
    expect(await upload(csv("a", "b", "c", "d", "e"))).toEqual([]);
    expect(await loaded()).toEqual(["a", "b", "c", "d", "e"]);
  });

  test.each([{}, { atomic: true }])(
    "has each row once when a file fails halfway and is mended, with %j",
    async (sink) => {
      const { upload, loaded } = await arrange({ sink, loader: { transform: refusing, maxRejected: 1 } });
      const spoilt = items(9).map((item, at) => ([1, 6].includes(at) ? `bad ${item}` : item));
      expect(await upload(csv(...spoilt))).toEqual([expect.stringContaining("Line 8")]);
      expect(await loaded()).toHaveLength(sink.atomic ? 0 : 5);
      await upload(csv(...items(9)));
      await upload(csv(...items(11)));
      expect(await loaded()).toEqual(items(11));
    },
  );

  test("inserts other records whole, and nothing when earlier content comes back", async () => {
    const { upload, loaded } = await arrange();
    for (const content of [items(3), items(3, 4), items(3), [...items(3), "i07"]])
      expect(await upload(csv(...content))).toEqual([]);
    expect(await loaded()).toEqual(items(7));
  });

  test.each([
    ["one was changed", ["i01", "new", "i03", "i04"]],
    ["the first has gone", ["i02", "i03", "i04"]],
    ["a new one stands before them", ["new", ...items(3)]],
  ])("stops at content that would repeat records, where %s, until that is allowed", async (_, content) => {
    const { upload, loaded, loads, queue, table, drain } = await arrange();
    await upload(csv(...items(3)));
    expect(await upload(csv(...content))).toEqual([expect.stringMatching(/'a.csv' has \d records that its earlier/)]);
    expect(await loaded()).toEqual(items(3));

    await scratch.database.query(`DELETE FROM ${table}`);
    await queue.retry((await loads()).at(-1).id, { repeatWrites: true });
    await drain();
    await upload(csv(...content, "last"));
    expect(await loaded()).toEqual([...content, "last"].toSorted());
  });

  test("upserts the newest content, though it has had that before", async () => {
    const { upload, pricesNow } = await arrange(PRICED);
    for (const price of [1, 2, 1]) expect([await upload(prices(price)), await pricesNow()]).toEqual([[], [price]]);
  });

  test("lets the newest content win over one that was replaced while it loaded, even if that is retried", async () => {
    const throttle = midway(() => inbox.put("a.csv", prices(2)), { stops: true });
    const inbox = await arrange({ ...PRICED, loader: { throttle } });
    await inbox.upload(prices(1));
    const replaced = [expect.stringContaining("was replaced while it was being loaded")];
    expect([await inbox.tryTick(), await inbox.pricesNow()]).toEqual([replaced, [2]]);
    await inbox.queue.retry((await inbox.loads())[0].id);
    expect([await inbox.attempt(), await inbox.pricesNow()]).toEqual([replaced, [2]]);
  });

  test.each([true, false])(
    "goes on with a file that is uploaded again unchanged (between claims: %s)",
    async (stops) => {
      const throttle = midway(() => inbox.put("a.csv", csv(...items(30))), { stops });
      const inbox = await arrange({ loader: { throttle } });
      await inbox.upload(csv(...items(30)));
      await inbox.tick();
      expect([await inbox.loaded(), (await inbox.loads()).length]).toEqual([items(30), 1]);
    },
  );

  test("does not publish an atomic load that is retried after newer content has been", async () => {
    const { upload, loads, queue, attempt, pricesNow, table } = await arrange({ ...PRICED, sink: { mode: "replace" } });
    expect(await upload(`${prices(1)}i01,1\n`)).toHaveLength(1);
    await upload(prices(2));
    await queue.tune((await loads())[0].id, { maxRejected: 1 });
    await queue.retry((await loads())[0].id);
    expect(await attempt()).toEqual([expect.stringContaining("began after this one")]);
    await queue.retry((await loads())[0].id, { repeatWrites: true });
    expect(await attempt()).toEqual([expect.stringContaining("was replaced")]);
    expect([await pricesNow(), await scratch.column(`SELECT COUNT(*) FROM ${table}`)]).toEqual([[2], [9]]);
  });

  test("fails with the reason while a half-loaded file is gone, and goes on once it is back", async () => {
    const inbox = await arrange({ loader: { throttle: midway(() => inbox.remove("a.csv"), { stops: true }) } });
    await inbox.upload(csv(...items(30)));
    expect(await inbox.attempt()).toEqual([expect.stringContaining("is gone, and has been loaded only in part")]);
    await inbox.put("a.csv", csv(...items(30)));
    await inbox.queue.retry((await inbox.loads())[0].id);
    await inbox.tick();
    expect(await inbox.loaded()).toEqual(items(30));
  });
});
