import { expect, test } from "vitest";
import { describeInBrowser, expectText } from "../support/browser.js";
import { range, step, useScratch } from "../support/harness.js";
import { button, link, region, rows, serve, tile } from "./support.js";

describeInBrowser("the dashboard at scale", (open) => {
  const scratch = useScratch();

  /** The page's clock stands still, so it asks only when the test acts or moves the clock on. */
  async function openStill(url) {
    const asked = [];
    const page = await open(url, {
      async prepare(page) {
        await page.clock.install({ time: 0 });
        await page.clock.pauseAt(Date.now());
        page.on(
          "request",
          (request) => request.resourceType() === "fetch" && asked.push(request.url().split("/api/")[1]),
        );
      },
    });
    return { page, asked };
  }

  test("with 100,000 tasks it draws 50 rows, and makes two requests for each refresh", async () => {
    await scratch.database.query(`
      WITH RECURSIVE Counter(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM Counter WHERE n < 100000)
      INSERT INTO ${scratch.tasks} (DataTaskId, CreatedAt, RecordType, Name, Attempts)
      SELECT printf('00000000-0000-7000-8000-%012d', n), '2026-01-01T00:00:00.000Z', 'Step', 'n' || n,
        CASE WHEN n = 7 THEN 3 ELSE 0 END FROM Counter`);
    const { url } = await serve(scratch, [step("Step")]);
    const { page, asked } = await openStill(url);
    const names = page.locator("tbody .name");
    const fiftyDownFrom = (first) =>
      range(50, 0)
        .map((offset) => `n${first - offset}`)
        .join("\n");

    await expectText(names).toBe(fiftyDownFrom(100_000));
    await expectText(tile(page, "all")).toBe("all 100,000");
    expect(await page.locator("*").count()).toBeLessThan(1500);
    await link(page, "Older").click();
    await expectText(names).toBe(fiftyDownFrom(99_950));
    await tile(page, "failed").click();
    await expectText(names).toBe("n7");

    await scratch.database.query(`UPDATE ${scratch.tasks} SET Attempts = 3 WHERE Name = 'n8'`);
    await page.clock.runFor(2000);
    await expectText(names).toBe("n8\nn7");
    expect(asked.filter((path) => path === "overview")).toHaveLength(4);
    expect(asked.filter((path) => path !== "overview")).toEqual(
      Array(4).fill(expect.stringMatching(/^tasks\?.*limit=50$/)),
    );
  });

  test("a hidden tab asks nothing, and catches up when it is shown", async () => {
    const { queue, url } = await serve(scratch, [step("Step")]);
    const { page, asked } = await openStill(url);
    // A headless browser never hides a tab by itself.
    const setHidden = (value) =>
      page.evaluate((value) => {
        Object.defineProperty(document, "hidden", { value, configurable: true });
        document.dispatchEvent(new Event("visibilitychange"));
      }, value);

    await page.getByText("No tasks yet").waitFor();
    await setHidden(true);
    await page.clock.runFor(60_000);
    await queue.enqueue("Step");
    await setHidden(false);
    await expectText(rows(page)).toContain("Step");
    expect(asked).toHaveLength(4);
  });

  test("a workflow of 10,000 tasks is a few boxes, and the one that blocks it is named", async () => {
    const { queue, url } = await serve(scratch, [step("Step")]);
    const shards = range(9998).map((n) => `shard${n}`);
    const { id, tasks } = await queue.enqueueWorkflow({
      tasks: {
        start: { recordType: "Step" },
        ...Object.fromEntries(shards.map((name) => [name, { recordType: "Step", dependsOn: ["start"] }])),
        end: { recordType: "Step", dependsOn: shards },
      },
    });
    await queue.cancel(tasks.shard5000);
    const { page } = await openStill(`${url}#/workflows/${id}`);

    await expectText(page.locator(".box")).toBe("start queued\n9,997 tasks waiting\nshard5000 cancelled\nend skipped");
    await expectText(region(page, "Needs attention")).toContain("shard5000");
    await button(page, "9,997 tasks waiting").click();
    await button(page, "Next").click();
    await expectText(page.locator("tbody .name")).toBe(shards.slice(50, 100).join("\n"));
    expect(await page.locator("*").count()).toBeLessThan(1500);
  });
});
