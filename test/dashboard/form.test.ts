import { expect, test } from "vitest";
import { z } from "zod";
import { describeInBrowser, expectText } from "../support/browser.js";
import { step, useScratch } from "../support/harness.js";
import { button, fill, region, serve } from "./support.js";

describeInBrowser("mistakes and repeats in the enqueue form", (open) => {
  const scratch = useScratch();

  async function openForm(shape = {}, others = []) {
    const { queue, url } = await serve(scratch, [step("Job", undefined, { parameters: z.object(shape) }), ...others]);
    return { queue, page: await open(`${url}#/enqueue`) };
  }

  /** Sends the form, and gives the text of the field that it then points at. */
  async function refusedField(page) {
    await button(page, "Enqueue").click();
    return expectText(page.locator(".field:has([aria-invalid]:focus), fieldset[aria-invalid]:focus"));
  }

  test("a repeat after a lost answer makes one task", async () => {
    const { queue, page } = await openForm();
    await page.route("**/tasks", (route) => route.fetch().then(() => route.abort()), { times: 1 });

    await button(page, "Enqueue").click();
    await expectText(page.getByRole("alert")).toContain("will not make a second one");
    await button(page, "Enqueue").click();
    await region(page, "Status").waitFor();
    expect((await queue.list()).items).toHaveLength(1);
  });

  test("a key that has a task leads to it, and says that it was already there", async () => {
    const { queue, page } = await openForm();
    const id = await queue.enqueue("Job", { parameters: {}, idempotencyKey: "night" });

    await page.getByText("More options").click();
    await fill(page, { "Idempotency key": "night" });
    await button(page, "Enqueue").click();
    await expectText(page.getByRole("status")).toContain("already there");
    await page.waitForURL(`**/tasks/${id}`);
  });

  test.for([
    ["the browser", "Most attempts", "0"],
    ["the server", "Depends on", '["nonsense"]'],
  ])("a value that %s refuses in the closed options opens them", async ([, label, value]) => {
    const { page } = await openForm();
    await page.getByText("More options").click();
    await fill(page, { [label]: value });
    await page.getByText("More options").click();
    await (await refusedField(page)).toMatch(new RegExp(`^${label} (Value must be|Item 1: Expected a task id)`));
  });

  test("the refusal of a whole object is shown at its group", async () => {
    const span = z.object({ low: z.int(), high: z.int() }).refine(({ low, high }) => low < high, "Low comes first");
    const { page } = await openForm({ span });
    await fill(page, { low: "2", high: "1" });
    await (await refusedField(page)).toMatch(/^span Low comes first/);
  });

  test("a wrong item of a list is named", async () => {
    const { page } = await openForm({ people: z.array(z.object({ age: z.int() })) });
    await fill(page, { people: '[{"age": 1}, {"age": "old"}]' });
    await (await refusedField(page)).toMatch(/^people Item 2, age: .*expected number/);
  });

  test.for([
    ["z.date()", z.date()],
    ["z.coerce.date()", z.coerce.date()],
  ])("a %s says what to declare instead", async ([, since]) => {
    const { page } = await openForm({ since });
    await fill(page, { since: "2026-01-31" });
    await (await refusedField(page)).toContain("Declare it as z.iso.date() or z.iso.datetime()");
  });

  test("a time that has passed gets a warning", async () => {
    const { page } = await openForm();
    await page.getByText("More options").click();
    await fill(page, { "Run at": "2001-01-01T09:00" });
    await expectText(page.getByRole("alert")).toBe("This time has passed, so the task will be due at once.");
    await fill(page, { "Run at": "2999-01-01T09:00" });
    await expectText(page.getByRole("alert")).toBe("");
  });

  test("each record type keeps what was typed for it", async () => {
    const shape = { note: z.string(), side: z.enum(["left", "right"]), share: z.number() };
    const { page } = await openForm(shape, [step("Other", undefined, { parameters: z.object(shape) })]);
    const values = () => Promise.all(Object.keys(shape).map((label) => page.getByLabel(label).inputValue()));

    await page.getByLabel("note").pressSequentially("half a thought");
    await page.getByLabel("side").selectOption("right");
    await page.getByLabel("share").pressSequentially("-0.05");
    await page.getByLabel("Record type").selectOption("Other");
    expect(await values()).toEqual(["", "", ""]);
    await page.getByLabel("Record type").selectOption("Job");
    expect(await values()).toEqual(["half a thought", '"right"', "-0.05"]);
  });
});
