import { buffer } from "node:stream/consumers";
import { gzipSync } from "node:zlib";
import { describe, expect, test } from "vitest";
import { csvSource } from "../../../shared/index.js";
import { useAzurite } from "../../support/azurite.js";
import { useScratch } from "../../support/harness.js";
import { csv, inboxesIn, watching } from "./support.js";

const scratch = useScratch();
const azurite = useAzurite("blob");

const INBOXES = inboxesIn(scratch, azurite);

describe.each(Object.keys(INBOXES))("a watched %s", (kind) => {
  async function arrange(options) {
    const inbox = await INBOXES[kind]();
    return { ...inbox, ...(await watching(scratch, inbox.place, options)) };
  }

  test("loads a file once, even if it lands again after its task was pruned", async () => {
    const { put, remove, tick, loaded, loads } = await arrange({ settings: { outcomeRetentionDays: 0 } });
    await put("a.csv", csv("a"));
    await tick();
    expect([await loaded(), await loads()]).toEqual([["a"], []]);

    await remove("a.csv");
    await tick();
    await put("a.csv", csv("a"));
    await tick();
    expect(await loaded()).toEqual(["a"]);
  });

  test("takes other content or another name as new, and earlier content as old", async () => {
    const { put, tick, loaded } = await arrange();
    for (const [name, item] of [
      ["a.csv", "1"],
      ["a.csv", "2"],
      ["a.csv", "1"],
      ["A.csv", "2"],
    ]) {
      await put(name, csv(item));
      await tick();
    }
    expect(await loaded()).toEqual(["1", "2", "2"]);
  });

  test("takes only the names that match, whatever characters they have", async () => {
    const { put, tick, loaded } = await arrange({ pattern: "in/*.{csv,txt}" });
    const names = ["in/o'neil; -- é 100%.csv", "in/b.txt", "in/b.csv.part", "in/.b.csv", "in/sub/b.csv", "b.csv"];
    for (const [index, name] of names.entries()) await put(name, csv(index));
    await tick();
    expect(await loaded()).toEqual(["0", "1"]);
  });

  test("passes over a file that is empty, or has only just changed", async () => {
    const { put, tick, loads, place } = await arrange({ quietMilliseconds: 3_600_000 });
    await put("young.csv", csv("a"));
    await put("empty.csv", "");
    await tick();
    expect(await loads()).toEqual([]);

    const later = await watching(scratch, place);
    await later.tick();
    expect([await later.loaded(), (await loads()).length]).toEqual([["a"], 1]);
  });

  test.each([
    ["before the next look", false],
    ["and seen again", true],
  ])("loads a file once when it is replaced before its task runs, %s", async (_, looksAgain) => {
    const { put, look, drain, tick, loaded } = await arrange();
    await put("a.csv", csv("old"));
    await look();
    await put("a.csv", csv("newer"));
    if (looksAgain) await look();
    await drain();
    await tick();
    expect(await loaded()).toEqual(["newer"]);

    // It was enqueued, but never loaded.
    await put("a.csv", csv("old"));
    await tick();
    expect(await loaded()).toEqual(["newer", "old"]);
  });

  test("keeps a waiting task when the same bytes land again", async () => {
    const { put, look, drain, loaded, loads } = await arrange();
    await put("a.csv", csv("a"));
    await look();
    await put("a.csv", csv("a"));
    await look();
    await drain();
    expect([await loaded(), (await loads()).length]).toEqual([["a"], 1]);
  });

  test("loads a file once when it is replaced between the task's check and its first read", async () => {
    const inbox = await INBOXES[kind]();
    const { open = (file) => file } = inbox.place;
    let replacements = 1;
    async function source({ parameters }) {
      if (replacements-- > 0) await inbox.put("a.csv", csv("newer"));
      return csvSource({ file: open(parameters.file) });
    }
    const { tick, loaded } = await watching(scratch, inbox.place, { loader: { source } });
    await inbox.put("a.csv", csv("old"));
    await tick();
    await tick();
    expect(await loaded()).toEqual(["newer"]);
  });

  test("fails with the reason, and runs none of the loader, for a file that has gone, and loads it when it comes back", async () => {
    let setUps = 0;
    const { put, remove, look, attempt, tryTick, loaded } = await arrange({ loader: { setup: () => setUps++ } });
    await put("a.csv", csv("a"));
    await look();
    await remove("a.csv");
    expect([await attempt(), setUps]).toEqual([[expect.stringContaining("'a.csv' was gone before it was loaded")], 0]);

    await put("a.csv", csv("a"));
    await tryTick();
    expect(await loaded()).toEqual(["a"]);
  });
});

test("a gzipped file in a container is loaded once, and its bad rows are mended and imported", async () => {
  const { place, put, remove } = await INBOXES.container();
  const options = { pattern: "*.csv{,.gz}", loader: { maxRejected: 5 } };
  const { queue, tick, loaded, loads } = await watching(scratch, place, options);
  const file = gzipSync(csv("a", "b,too many", "c"));
  await put("items.csv.gz", file);
  await tick();
  const [{ id }] = await loads();
  const badRows = String(await buffer(queue.rejectedAsSource(id)));
  expect([await loaded(), badRows]).toEqual([["a", "c"], csv("b,too many")]);

  await put("mended.csv", badRows.replace(",too many", ""));
  await tick();
  await scratch.queue([], { outcomeRetentionDays: 0 }).drain();
  await remove("items.csv.gz");
  await put("items.csv.gz", file);
  await tick();
  expect([await loaded(), await loads()]).toEqual([["a", "b", "c"], []]);
});
