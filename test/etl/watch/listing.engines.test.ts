import { createHash, randomUUID } from "node:crypto";
import { mkdirSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { BlobServiceClient } from "@azure/storage-blob";
import { describe, expect, test } from "vitest";
import { z } from "zod";
import { folderInbox } from "../../../shared/etl/watch/folder.js";
import { compilePattern } from "../../../shared/etl/watch/pattern.js";
import { blobFile, watchFiles } from "../../../shared/index.js";
import { useAzurite } from "../../support/azurite.js";
import { gate, range, step, untilAborted, useScratch } from "../../support/harness.js";
import { csv, watching } from "./support.js";

const scratch = useScratch();
const azurite = useAzurite("blob");
const sha256 = (bytes) => createHash("sha256").update(bytes).digest("hex");

/** A real container, as the watcher sees it through `hooks`. The loader reads it directly. */
async function observed(hooks = {}, options = {}) {
  const real = BlobServiceClient.fromConnectionString(azurite.connectionString).getContainerClient(randomUUID());
  await real.create();
  const downloads = [];
  const container = {
    listBlobsFlat: (listing) => ({
      async *byPage(settings) {
        for await (const page of real.listBlobsFlat(listing).byPage({ ...settings, ...hooks.page })) {
          await hooks.afterListing?.(page, real);
          yield page;
        }
      },
    }),
    getBlobClient: (name) => ({
      name,
      getProperties: (request) => real.getBlobClient(name).getProperties(request),
      async downloadToBuffer(offset, ...rest) {
        downloads.push(`${name}@${offset}`);
        await hooks.beforeDownload?.(name, real);
        return real.getBlobClient(name).downloadToBuffer(offset, ...rest);
      },
    }),
  };
  const put = (name, bytes) => real.getBlockBlobClient(name).uploadData(Buffer.from(bytes));
  const open = (name) => blobFile(real.getBlobClient(name));
  return { put, downloads, container, ...(await watching(scratch, { container, open }, options)) };
}

/** The watcher, with downloads that each last until its slice is over. */
function sliced(container, hooks) {
  const load = step("Load");
  const watcher = watchFiles({ recordType: "Watch", container, pattern: "**", quietMilliseconds: 0, processor: load });
  function setup(context) {
    hooks.beforeDownload = () => untilAborted(context.sliceOver).catch(() => {});
    return watcher.setup(context);
  }
  return scratch.queue([{ ...watcher, setup, sliceMilliseconds: 200 }, load]);
}

async function finish(queue) {
  const id = await queue.enqueue("Watch");
  let yields = 0;
  await expect
    .poll(async () => {
      const { ends } = await queue.drain();
      yields += ends.yielded + ends.postponed;
      return (await queue.get(id)).state;
    })
    .toBe("completed");
  const { items } = await queue.list({ recordType: "Load" });
  return { yields, attempts: (await queue.get(id)).attempts, enqueued: items.map(({ parameters }) => parameters) };
}

describe("a container", () => {
  test("has each blob downloaded once, and again only when it has been written again", async () => {
    const { put, tick, downloads, loads } = await observed();
    await put("a.csv", csv("a"));
    await tick();
    expect([(await tick()).readCount, downloads]).toEqual([0, ["a.csv@0"]]);

    await put("a.csv", csv("a"));
    await tick();
    await tick();
    expect(downloads).toEqual(["a.csv@0", "a.csv@0"]);
    expect((await loads()).map(({ parameters }) => parameters)).toEqual([{ file: "a.csv", version: sha256(csv("a")) }]);
  });

  test("is listed over many claims, however long its markers are", async () => {
    const hooks = { page: { maxPageSize: 2 } };
    const { put, container, downloads } = await observed(hooks);
    const names = range(6).map((n) => `${n}${"x".repeat(n % 4 === 0 ? 0 : 700)}`);
    for (const name of names) await put(name, "text");
    const queue = sliced(container, hooks);
    expect((await queue.preview("Watch")).changes.map(({ after }) => after.name)).toEqual(names);
    const { yields, attempts, enqueued } = await finish(queue);

    expect([enqueued.map(({ file }) => file).sort(), downloads.length, attempts]).toEqual([names, 6, 0]);
    expect(yields).toBeGreaterThanOrEqual(5);
  });

  test("has a large blob hashed over several claims, each piece once", async () => {
    const hooks = {};
    const { put, container, downloads } = await observed(hooks);
    const piece = Buffer.alloc(8 * 1024 * 1024, "a");
    await put("large", Buffer.concat([piece, Buffer.from("end")]));
    const { yields, enqueued } = await finish(sliced(container, hooks));

    expect(enqueued).toEqual([{ file: "large", version: sha256(`${sha256(piece)}end`) }]);
    expect(downloads).toEqual(["large@0", `large@${piece.length}`]);
    expect(yields).toBeGreaterThanOrEqual(1);
  });

  test("may lose or change a blob between the listing and the download", async () => {
    const changes = {
      "gone.csv": (real) => real.deleteBlob("gone.csv"),
      "growing.csv": (real) => real.getBlockBlobClient("growing.csv").uploadData(Buffer.from(csv("g", "h"))),
    };
    const hooks = { beforeDownload: (name, real) => changes[name]?.(real) };
    const { put, tick, loaded } = await observed(hooks);
    for (const name of ["gone.csv", "growing.csv", "still.csv"]) await put(name, csv(name));
    expect(await tick()).toMatchObject({ state: "completed", attempts: 0, rejectedCount: 0 });
    expect(await loaded()).toEqual(["still.csv"]);

    hooks.beforeDownload = undefined;
    await tick();
    expect(await loaded()).toEqual(["g", "h", "still.csv"]);
  });

  test("has a blob that cannot be read set aside, and tried again at the next tick", async () => {
    const hooks = { beforeDownload: (name) => name === "a.csv" && Promise.reject(new Error("It is archived.")) };
    const { put, tick, loaded, queue } = await observed(hooks);
    for (const name of ["a", "b"]) await put(`${name}.csv`, csv(name));
    const { items } = await queue.rejected((await tick()).id);
    expect([items, await loaded()]).toMatchObject([[{ record: { name: "a.csv" }, error: "It is archived." }], ["b"]]);

    hooks.beforeDownload = undefined;
    await tick();
    expect(await loaded()).toEqual(["a", "b"]);
  });

  test("never has a name with .. requested or enqueued", async () => {
    const afterListing = (page) => Object.assign(page.segment.blobItems[0], { name: "in\\..\\..\\other\\a.csv" });
    const { put, tick, downloads, loads } = await observed({ afterListing });
    await put("a.csv", csv("a"));
    expect([(await tick()).rejectedCount, downloads, await loads()]).toEqual([1, [], []]);
  });

  test("has a blob enqueued once by two watcher tasks that hash it at the same time", async () => {
    const both = gate();
    const { put, queue, drain, downloads, loaded, loads } = await observed({
      beforeDownload: () => (downloads.length === 2 ? both.open() : both.opened),
    });
    await put("a.csv", csv("a"));
    const ids = await queue.enqueueMany("Watch", [{}, {}]);
    await drain();

    expect([downloads.length, (await loads()).length, await loaded()]).toEqual([2, 1, ["a"]]);
    for (const id of ids) expect(await queue.get(id)).toMatchObject({ state: "completed", attempts: 0 });
  });
});

describe("a folder", () => {
  function folderWith(files) {
    const folder = join(scratch.folder, randomUUID());
    mkdirSync(folder);
    for (const [name, text] of Object.entries(files)) {
      mkdirSync(join(folder, name, ".."), { recursive: true });
      writeFileSync(join(folder, name), text);
    }
    return folder;
  }

  test("gives each file once, whether a listing goes on in the same claim or in a new one", async () => {
    const names = ["a", "a/b", "a-b", "a.b/c"].flatMap((inside) => range(600).map((n) => `${inside}/${n}.csv`));
    const inbox = folderInbox(folderWith(Object.fromEntries(names.map((name) => [name, "x"]))));
    const pattern = await compilePattern("**/*.csv");
    const kept = inbox.lister(pattern);
    for (const lister of [() => kept, () => inbox.lister(pattern)]) {
      const pages = [];
      do pages.push(await lister()(pages.at(-1)?.next ?? null, new AbortController().signal));
      while (pages.at(-1).next !== null);

      expect(pages.map(({ files }) => files.length)).toEqual([1000, 1000, 400]);
      expect(pages.flatMap(({ files }) => files.map(({ name }) => name)).sort()).toEqual(names.toSorted());
    }
  });

  test("is never left by a link", async () => {
    const [outside, folder] = [folderWith({ "b.csv": csv("outside") }), folderWith({ "a.csv": csv("inside") })];
    symlinkSync(join(outside, "b.csv"), join(folder, "b.csv"));
    symlinkSync(outside, join(folder, "linked"));
    const { tick, loaded } = await watching(scratch, { folder });
    await tick();
    expect(await loaded()).toEqual(["inside"]);
  });

  test("that does not exist fails the watcher, and is named", async () => {
    const folder = join(scratch.folder, "missing");
    const { queue } = await watching(scratch, { folder });
    const id = await queue.enqueue("Watch", { maxAttempts: 1 });
    await queue.drain();
    expect(await queue.get(id)).toMatchObject({
      state: "failed",
      lastError: { message: expect.stringContaining(folder) },
    });
  });

  test("keeps no mark of a file whose enqueue was refused", async () => {
    const folder = folderWith({ "a.csv": csv("a") });
    const picky = await watching(
      scratch,
      { folder },
      { loader: { parameters: z.object({ file: z.string().max(1) }) } },
    );
    expect((await picky.tick()).rejectedCount).toBe(1);

    const { tick, loaded } = await watching(scratch, { folder });
    await tick();
    expect(await loaded()).toEqual(["a"]);
  });

  test("leaves alone a task of the loader that someone else has enqueued", async () => {
    const file = join(folderWith({ "a.csv": csv("by hand") }), "a.csv");
    const { queue, drain, loaded } = await watching(scratch, { folder: folderWith({}) });
    await queue.enqueue("Load", { parameters: { file, version: "any" } });
    await drain();
    expect(await loaded()).toEqual(["by hand"]);
  });

  test("is looked at on its schedule", async () => {
    const folder = folderWith({ "a.csv": csv("a") });
    const { drain, loaded } = await watching(scratch, { folder }, { schedule: "0 0 0 1 1 *" });
    await drain();
    await scratch.database.query(`UPDATE ${scratch.tasks}Marks SET MarkedAt = 0`);
    await drain();
    expect(await loaded()).toEqual(["a"]);
  });
});

describe("watchFiles", () => {
  const options = { recordType: "Watch", folder: "in", pattern: "*.csv", processor: step("Load") };

  test.each([
    [{ folder: undefined }, /exactly one of folder and container/],
    [{ pattern: "../*.csv" }, /pattern/],
    [{ pattern: "/in/*.csv" }, /pattern/],
    [{ processor: "Load" }, /Expected a processor/],
    [{ schedule: "often" }, /schedule/],
    [{ quietSeconds: 1 }, /quietSeconds: Unknown name/],
  ])("refuses %j", (wrong, message) => {
    expect(() => watchFiles({ ...options, ...wrong })).toThrow(message);
  });

  test("needs its loader in the queue", () => {
    expect(() => scratch.queue([watchFiles(options)])).toThrow("It needs 'Load'. Add that to the processors.");
  });
});
