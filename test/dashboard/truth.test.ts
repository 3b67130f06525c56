import { expect, test } from "vitest";
import { describeInBrowser, expectText } from "../support/browser.js";
import { step, useScratch } from "../support/harness.js";
import { button, holdRequests, region, serve } from "./support.js";

describeInBrowser("what the dashboard claims", (open) => {
  const scratch = useScratch();

  /** The page of a new task. Its clock moves only when the test moves it. */
  async function openTask(prepareTask = (_queue, _id) => {}) {
    const { queue, url } = await serve(scratch, [step("Step")]);
    const id = await queue.enqueue("Step");
    await prepareTask(queue, id);
    const page = await open(`${url}#/tasks/${id}`, {
      async prepare(page) {
        await page.clock.install({ time: 0 });
        await page.clock.pauseAt(Date.now());
      },
    });
    await region(page, "Status").waitFor();
    return { queue, id, page };
  }

  test("six seconds after the host hangs, the page is marked as out of date and shows no health", async () => {
    const { page } = await openTask();
    const hang = await holdRequests(page, () => true);

    await page.clock.runFor(6000);
    await expectText(page.getByRole("alert")).toMatch(
      /not answered yet\. What you see may be out of date\. It is from/,
    );
    expect(await region(page, "Health").count()).toBe(0);
    hang.release();
    await region(page, "Health").waitFor();
    expect(await page.getByRole("alert").count()).toBe(0);
  });

  test("Resume shows that it is being sent, and acts once however it is clicked", async () => {
    const { queue, id, page } = await openTask((queue, id) => queue.pause(id));
    const posts = await holdRequests(page, (request) => request.method() === "POST");
    const controls = page.getByRole("group", { name: "Controls" });

    await button(page, "Resume").dblclick();
    await button(page, "Resuming…").press("Enter");
    expect(await controls.getByRole("button", { disabled: false }).count()).toBe(0);
    posts.release();
    await expectText(controls.getByRole("button", { disabled: false })).toBe("Pause\nCancel\nRemove");
    await expectText(page.getByRole("status")).toBe("Resumed Step.");
    expect([posts.seen.length, (await queue.get(id)).state]).toEqual([1, "queued"]);
  });

  test("while Remove is being sent, its dialog cannot be left or answered again", async () => {
    const { page } = await openTask();
    const deletes = await holdRequests(page, (request) => request.method() === "DELETE");

    await button(page, "Remove").click();
    await button(page, "Remove task").click();
    expect(await button(page, "Go back").isDisabled()).toBe(true);
    await button(page, "Sending…").press("Enter");
    for (const key of ["Enter", "Escape", "Escape"]) await button(page, "Go back").press(key);
    expect(await page.getByRole("dialog").isVisible()).toBe(true);
    deletes.release();
    await page.getByText("No tasks yet").waitFor();
    expect(deletes.seen).toHaveLength(1);
  });

  test("the rate after a pause leaves the pause out, and is charted", async () => {
    const { id, page } = await openTask();
    let sighting;
    await page.route(`**/tasks/${id}`, async (route) => {
      const task = await (await route.fetch()).json();
      await route.fulfill({ json: { ...task, totalCount: 10_000, ...sighting } });
    });
    async function show(state, readCount, second) {
      sighting = { state, readCount, checkpointAt: new Date(second * 1000).toISOString() };
      await page.clock.runFor(2000);
      await expectText(region(page, "Status")).toMatch(new RegExp(`^${state} .* ${readCount} of 10,000`));
    }

    await show("running", 100, 1);
    await show("paused", 100, 1);
    await show("running", 100, 1);
    await show("running", 300, 27);
    await show("running", 500, 29);
    await expectText(region(page, "Status")).toContain("100/s · 2 min left");
    await region(page, "Speed")
      .getByRole("img", { name: /lately 100\/s$/ })
      .waitFor();
  });
});
