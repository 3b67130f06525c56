import { createHash } from "node:crypto";
import { expect, test } from "vitest";
import { z } from "zod";
import { describeInBrowser, expectText } from "../support/browser.js";
import { step, useScratch } from "../support/harness.js";
import { button, hasFocus, link, region, rows, serve, serveBehindKey, tile } from "./support.js";

const KEY = "a-made-up_key==";
const scratch = useScratch();

test("the shell needs no key, holds no data, and allows only its own script and style", async () => {
  const queue = scratch.queue([step("Confidential")]);
  await queue.enqueue("Confidential");
  const response = await fetch((await serveBehindKey(queue, KEY)).url);
  const html = await response.text();
  const hashOf = (pattern) => createHash("sha256").update(html.match(pattern)[1]).digest("base64");

  expect(response.status).toBe(200);
  expect(html).not.toContain("Confidential");
  expect(response.headers.get("content-security-policy").split("; ")).toEqual(
    expect.arrayContaining([
      "default-src 'none'",
      `script-src 'sha256-${hashOf(/<script type="module">(.*)<\/script>/s)}'`,
      `style-src 'sha256-${hashOf(/<style>(.*)<\/style>/s)}'`,
      "frame-ancestors 'none'",
    ]),
  );
});

describeInBrowser("reaching the dashboard", (open) => {
  async function enter(page, key) {
    await page.getByLabel("Function key").fill(key);
    await page.keyboard.press("Enter");
  }

  async function openWithKey(queue, fragment = "") {
    const host = await serveBehindKey(queue, KEY);
    const page = await open(host.url + fragment);
    await enter(page, KEY);
    return { host, page };
  }

  test.for(["", "/"])(
    "under a prefix, at 'dashboard%s', it asks for the key and sends it only as a header",
    async (slash) => {
      const queue = scratch.queue([step("Step")]);
      const id = await queue.enqueue("Step");
      const host = await serveBehindKey(queue, KEY);
      const page = await open(`${host.url}${slash}#/tasks/${id}`);

      expect(await hasFocus(page.getByLabel("Function key"))).toBe(true);
      expect(await page.getByRole("alert").count()).toBe(0);
      await enter(page, "wrong");
      await expectText(page.getByRole("alert")).toBe("The app refused that key.");
      await enter(page, ` ${KEY} `);
      await button(page, "Pause").click();
      await expectText(region(page, "Status")).toMatch(/^paused/);

      expect(host.requests.at(-1).key).toBe(KEY);
      const addresses = [page.url(), ...host.requests.flatMap(({ url, referrer }) => [url, referrer])];
      expect(addresses.join()).not.toContain("made-up");
    },
  );

  test("the key outlives a reload, is stored for the tab alone, and can be forgotten", async () => {
    const { page } = await openWithKey(scratch.queue([]));
    await page.getByText("No tasks yet").waitFor();
    await page.reload();
    await page.getByText("No tasks yet").waitFor();
    expect(await page.context().storageState()).toEqual({ cookies: [], origins: [] });

    await button(page, "Forget key").click();
    await page.getByLabel("Function key").waitFor();
    expect(await page.evaluate(() => sessionStorage.length)).toBe(0);
  });

  test("a key in the address is taken out of it", async () => {
    const host = await serveBehindKey(scratch.queue([]), KEY);
    const page = await open(`${host.url}?code=${KEY}#/enqueue`);
    await page.getByLabel("Function key").waitFor();
    expect(page.url()).toBe(`${host.url}#/enqueue`);
  });

  test("a renewed key is asked for, and a half-filled form is still there afterwards", async () => {
    const processor = step("Step", undefined, { parameters: z.object({ note: z.string() }) });
    const { host, page } = await openWithKey(scratch.queue([processor]), "#/enqueue");
    await page.getByLabel("note").fill("half a thou");
    host.key = "renewed";
    await enter(page, "renewed");
    await page.getByLabel("note").waitFor();
    expect(await page.getByLabel("note").inputValue()).toBe("half a thou");
  });

  test("the browser refuses to turn text into markup on the page", async () => {
    const { url } = await serve(scratch, []);
    const context = (await open(url)).context();
    // A page of its own, because the first would rightly count this as a fault.
    const page = await context.newPage();
    await page.goto(url);
    await expect(page.evaluate(() => Object.assign(document.body, { innerHTML: "<b>x</b>" }))).rejects.toThrow(
      /TrustedHTML/,
    );
  });

  test("an empty queue, an empty filter, no processors and an unknown id each say so", async () => {
    const { url } = await serve(scratch, []);
    const page = await open(url);
    const main = page.locator("main");

    await expectText(main).toContain("No tasks yet");
    await tile(page, "failed").click();
    await expectText(main).toContain("No failed tasks");
    await link(page, "Enqueue").click();
    await expectText(main).toContain("This app has no processors");
    await page.goto(`${url}#/workflows/0198c0de-0000-7000-8000-000000000000`);
    await expectText(main).toContain("Not found No workflow has the id");
  });

  test("health gives its reasons, and names the record types that nothing here handles", async () => {
    await scratch.queue([step("Stranger")]).enqueue("Stranger", { runAt: "2999-01-01T00:00:00Z" });
    const { queue, url } = await serve(scratch, []);
    const page = await open(url);

    await expectText(page.locator("main")).toContain("The drain is degraded. No drain has run yet.");
    await expectText(page.locator("main")).toContain("Queued tasks have no processor in this app: Stranger");
    await queue.drain({ repeats: "on-schedule" });
    await expectText(region(page, "Health")).toMatch(/^Last drain .* healthy$/);
    await expectText(page.locator("main")).not.toContain("No drain has run yet.");
  });

  test("a missing schema is shown with what to do about it", async () => {
    const { url } = await serve(scratch, [], { tableName: "NeverMigrated" });
    const page = await open(url);
    await expectText(page.getByRole("alert")).toContain("Run `spillway migrate`");
    await expectText(page.locator("main")).toContain("The drain is unhealthy.");
    await expectText(tile(page, "all")).toBe("all –");
  });

  test.for([404, 503])(
    "while the host answers %i the tasks stay, marked as old, and the page recovers by itself",
    async (status) => {
      const queue = scratch.queue([step("Step")]);
      await queue.enqueue("Step");
      const { host, page } = await openWithKey(queue);
      await expectText(rows(page)).toContain("queued");

      host.outage = status;
      await expectText(page.getByRole("alert")).toContain(
        `The app answered ${status}. What you see may be out of date.`,
      );
      expect([await rows(page).count(), await region(page, "Health").count()]).toEqual([1, 0]);
      await queue.drain();
      host.outage = undefined;
      await expectText(rows(page)).toContain("completed");
      expect(await page.getByRole("alert").count()).toBe(0);
    },
  );

  test("with no connection, a control warns that it may have arrived", async () => {
    const { queue, url } = await serve(scratch, [step("Step")]);
    const page = await open(`${url}#/tasks/${await queue.enqueue("Step")}`);
    await button(page, "Pause").waitFor();
    await page.context().setOffline(true);
    await button(page, "Pause").click();
    await expectText(page.getByRole("status")).toContain(
      "Could not pause it. The app did not answer. The request may still have arrived",
    );
    await expectText(page.getByRole("alert")).toContain("The app did not answer.");
  });
});
