import { expect, test } from "vitest";
import { z } from "zod";
import { defineProcessor, RejectRecord } from "../../shared/index.js";
import { describeInBrowser, expectText } from "../support/browser.js";
import { numbers, range, step, useScratch } from "../support/harness.js";
import { button, fill, hasFocus, link, region, rows, serve, tabTo, tile } from "./support.js";

const parameters = z.object({
  since: z.iso.date().describe("The first day"),
  tenant: z.int().min(1),
  region: z.enum(["north", "south"]).default("north"),
  dryRun: z.boolean().optional(),
  until: z.iso.datetime().optional(),
  note: z.string().nullable(),
  tags: z.array(z.string()).optional(),
  limits: z.object({ share: z.number() }).optional(),
});
const backfill = step("Backfill", undefined, { parameters });

describeInBrowser("the dashboard's forms, keyboard and phone layout", (open) => {
  const scratch = useScratch();

  async function submit(page, queue) {
    await button(page, "Enqueue").click();
    await page.waitForURL(/#\/tasks\/./);
    return queue.get(page.url().split("/").at(-1));
  }

  test("the enqueue form follows the processor's schema, and sends each value as its own type", async () => {
    const { queue, url } = await serve(scratch, [step("Plain"), backfill]);
    const page = await open(`${url}#/enqueue`, { timezoneId: "Asia/Tokyo" });
    await page.getByLabel("Record type").selectOption("Backfill");
    await expectText(page.locator("form")).toMatch(/The first day.*Default: north/);

    await page.getByLabel("region").selectOption("south");
    await page.getByLabel("dryRun").selectOption("false");
    await page.getByText("More options").click();
    await fill(page, {
      since: "2026-01-31",
      tenant: "7",
      until: "2026-02-01T09:00",
      note: "007",
      tags: '["a"]',
      share: "0.5",
      Priority: "4",
    });
    const task = await submit(page, queue);

    expect(task).toMatchObject({ recordType: "Backfill", priority: 4 });
    expect(task.parameters).toEqual({
      since: "2026-01-31",
      tenant: 7,
      region: "south",
      dryRun: false,
      until: "2026-02-01T00:00:00.000Z",
      note: "007",
      tags: ["a"],
      limits: { share: 0.5 },
    });
  });

  test("a refusal is shown at its field and keeps what was typed, and empty fields take their defaults", async () => {
    const { queue, url } = await serve(scratch, [backfill]);
    const page = await open(`${url}#/enqueue`);
    async function expectRefusal(label, message) {
      await button(page, "Enqueue").click();
      await expectText(page.locator(".field:has([aria-invalid]:focus)")).toMatch(new RegExp(`^${label} .*${message}`));
    }

    await fill(page, { tenant: "7", tags: "[oops" });
    await expectRefusal("since", "This is required");
    await fill(page, { since: "2026-01-31" });
    await expectRefusal("tags", "Expected JSON");
    await fill(page, { tags: "[1]" });
    await expectRefusal("tags", "expected string");
    await fill(page, { tags: "" });

    expect((await submit(page, queue)).parameters).toEqual({
      since: "2026-01-31",
      tenant: 7,
      region: "north",
      note: null,
    });
    expect((await queue.list()).items).toHaveLength(1);
  });

  test("named, recursive and inexpressible schemas each get a form", async () => {
    const tree = z
      .object({
        size: z.union([z.literal(1), z.literal(2)]),
        get child() {
          return tree.optional();
        },
      })
      .meta({ id: "tree" });
    const clashing = z.object({ a: z.string().meta({ id: "same" }), b: z.int().meta({ id: "same" }) });
    const { queue, url } = await serve(scratch, [
      step("Tree", undefined, { parameters: tree }),
      step("Clashing", undefined, { parameters: clashing }),
    ]);
    const page = await open(`${url}#/enqueue`);
    await page.getByLabel("size").selectOption("2");
    await fill(page, { child: '{"size": 1}' });
    expect((await submit(page, queue)).parameters).toEqual({ size: 2, child: { size: 1 } });

    await link(page, "Enqueue").click();
    await page.getByLabel("Record type").selectOption("Clashing");
    await fill(page, { Parameters: '{"a": "x", "b": 1}' });
    expect((await submit(page, queue)).parameters).toEqual({ a: "x", b: 1 });
  });

  test("a processor with no schema takes any JSON, and a double click enqueues once", async () => {
    const { queue, url } = await serve(scratch, [step("Plain")]);
    const page = await open(`${url}#/enqueue`);
    await fill(page, { Parameters: '[1, {"a": null}]' });
    await button(page, "Enqueue").evaluate((element) => [element.click(), element.click()]);
    await expectText(region(page, "Status")).toMatch(/^queued/);
    expect((await queue.list()).items.map((task) => task.parameters)).toEqual([[1, { a: null }]]);
  });

  test("a failed task is found and retried by keyboard alone, and focus is never dropped", async () => {
    const { queue, url } = await serve(scratch, [step("Broken", () => Promise.reject(new Error("No luck")))]);
    const { tasks } = await queue.enqueueWorkflow({ tasks: { only: { recordType: "Broken" } } });
    await queue.drain();
    const page = await open(url);
    async function choose(target) {
      await tabTo(page, target);
      await page.keyboard.press("Enter");
    }

    await choose(tile(page, "failed"));
    await expect.poll(() => tile(page, "failed").getAttribute("aria-current")).toBe("true");
    expect(await hasFocus(tile(page, "failed"))).toBe(true);
    await choose(link(page, "workflow"));
    await choose(button(page, "Retry"));
    await page.keyboard.press("Escape");
    expect(await hasFocus(button(page, "Retry"))).toBe(true);
    await page.keyboard.press("Enter");
    await choose(button(page, "Retry task"));
    await expectText(region(page, "Status")).toMatch(/^queued/);
    expect(await hasFocus(page.locator("h1"))).toBe(true);

    await choose(region(page, "Graph").getByRole("link"));
    await choose(button(page, "Remove"));
    expect(await hasFocus(button(page, "Go back"))).toBe(true);
    await page.keyboard.press("Enter");
    expect((await queue.get(tasks.only)).state).toBe("queued");
  });

  test("focus returns to the heading when the button that opened a dialog has gone", async () => {
    const { queue, url } = await serve(scratch, [step("Step")]);
    const { id, tasks } = await queue.enqueueWorkflow({ tasks: { only: { recordType: "Step" } } });
    await queue.cancel(tasks.only);
    const page = await open(`${url}#/workflows/${id}`);

    await button(page, "Retry").press("Enter");
    await queue.retry(tasks.only);
    await region(page, "Needs attention").waitFor({ state: "detached" });
    await page.keyboard.press("Escape");
    await expect.poll(() => hasFocus(page.locator("h1"))).toBe(true);
  });

  test("a refresh leaves focus, the caret and typed text alone, as rows and warnings come and go", async () => {
    const { queue, url } = await serve(scratch, [step("Old"), step("New")]);
    await queue.enqueue("Old");
    const page = await open(url);
    const search = page.getByRole("search").getByRole("combobox");

    await search.pressSequentially("abd");
    await page.keyboard.press("ArrowLeft");
    await queue.drain();
    await expectText(rows(page)).toContain("completed");
    await page.keyboard.type("c");
    expect(await search.inputValue()).toBe("abcd");

    await link(page, "Old").focus();
    await queue.enqueue("New");
    await expectText(rows(page)).toMatch(/^New .*\nOld /);
    expect(await hasFocus(link(page, "Old"))).toBe(true);
  });

  test("on a phone every screen fits the width, however long its texts are", async () => {
    const long = "W".repeat(120);
    const processor = defineProcessor({
      recordType: long,
      parameters: z.object({ [long]: z.enum([long]).default(long) }),
      source: numbers(2),
      producerBatchSize: 1,
      maxRejected: 1,
      handle(number) {
        throw number === 1 ? new RejectRecord(long) : new Error(long);
      },
    });
    const { queue, url } = await serve(scratch, [processor]);
    const chain = range(5).map((n) => [long + n, { recordType: long, dependsOn: n > 1 ? [long + (n - 1)] : [] }]);
    const { id, tasks } = await queue.enqueueWorkflow({ tasks: Object.fromEntries(chain) });
    await queue.drain();
    const page = await open(url, { viewport: { width: 360, height: 740 }, isMobile: true, hasTouch: true });
    expect((await link(page, `${long}1`).boundingBox()).width).toBeGreaterThan(150);

    for (const [fragment, landmark] of [
      ["tasks", link(page, `${long}1`)],
      ["enqueue", button(page, "Enqueue")],
      [`workflows/${id}`, region(page, "Graph")],
      [`tasks/${tasks[`${long}1`]}`, region(page, "Rejected records")],
    ]) {
      await page.goto(`${url}#/${fragment}`);
      await landmark.waitFor();
      expect(await page.evaluate(() => document.documentElement.scrollWidth), fragment).toBe(360);
    }
    expect((await button(page, "Retry").boundingBox()).height).toBeGreaterThanOrEqual(44);
    await button(page, "Retry").tap();
    const dialog = await page.getByRole("dialog").boundingBox();
    expect(dialog.x + dialog.width).toBeLessThanOrEqual(360);
    await button(page, "Retry task").tap();
    await expectText(region(page, "Status")).toMatch(/^queued/);
  });
});
