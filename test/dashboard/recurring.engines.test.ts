import { expect, test } from "vitest";
import { z } from "zod";
import { defineWorkflow } from "../../shared/index.js";
import { describeInBrowser, expectText } from "../support/browser.js";
import { range, step, useScratch } from "../support/harness.js";
import { button, HANDS, hasFocus, holdRequests, link, region, rows, serve } from "./support.js";

const LEAP_NIGHTS = { cron: "0 0 2 29 2 *", timeZone: "Europe/Oslo" };

const group = (page, name) => page.getByRole("group", { name, exact: true });
const heading = (page) => page.getByRole("heading", { level: 1 });

function countRuns({ state, setState, setResult }) {
  const runs = (state?.runs ?? 0) + 1;
  setState({ runs });
  setResult({ runs });
}

describeInBrowser("work that comes back, on the dashboard", (open) => {
  const scratch = useScratch();

  async function serveApp() {
    const night = { fails: false };
    const sync = step("Sync", countRuns, { exclusive: true, schedule: LEAP_NIGHTS.cron });
    const pull = step("Pull", countRuns, {
      parameters: z.object({ tenant: z.string() }),
      exclusive: ({ tenant }) => tenant,
    });
    const report = step("Report", () => {
      if (night.fails) throw new Error("The printer is on fire");
    });
    const alert = step("Alert");
    const nightly = defineWorkflow({
      name: "Nightly",
      schedule: LEAP_NIGHTS,
      tasks: {
        pull: { processor: pull, parameters: { tenant: "acme" } },
        report: { processor: report, dependsOn: ["pull"] },
        alert: { processor: alert, dependsOn: ["report"], when: "failed" },
      },
    });
    return { night, ...(await serve(scratch, [sync, pull, report, alert], { workflows: [nightly] })) };
  }

  test.for(Object.keys(HANDS))(
    "by %s, a workflow is started and read, its schedule is paused and run, its runs are listed, and its state is reset",
    { timeout: 180_000 },
    async (hand) => {
      const { queue, url, night } = await serveApp();
      const page = await open(url, { timezoneId: "UTC" });
      const choose = (target) => HANDS[hand](page, target);
      const status = region(page, "Status");

      await choose(link(page, "Workflows"));
      await page.getByText("No runs yet").waitFor();
      await choose(button(page, "Start"));
      await choose(button(page, "Start workflow"));
      await expectText(heading(page)).toMatch(/^Nightly \w{8}$/);
      await queue.drain();
      await expectText(status).toBe("completed 3 tasks: 3 completed");
      await expectText(region(page, "Graph")).toContain("alert not needed");

      await choose(link(page, "alert"));
      await expectText(status).toMatch(/^completed Not needed/);
      expect(await region(page, "Result").count()).toBe(0);
      await page.goBack();
      await choose(link(page, "pull"));
      await expectText(region(page, "Result")).toBe('Result { "runs": 1 }');
      await expectText(region(page, "About")).toContain("Exclusive key acme");

      await choose(link(page, "Schedules"));
      const schedule = rows(page).filter({ hasText: "Nightly" });
      await expectText(schedule).toMatch(/0 0 2 29 2 \* Europe\/Oslo completed .* 29 Feb \d{4}, 01:00:00 UTC in /);
      await choose(button(schedule, "Pause"));
      await expectText(schedule).toContain(" paused ");
      expect((await queue.listSchedules()).map(({ paused }) => paused)).toEqual([false, true]);
      night.fails = true;
      await choose(button(schedule, "Run now"));
      await choose(button(page, "Enqueue it"));
      await status.waitFor();
      await queue.drain();
      await expectText(status).toBe("failed 3 tasks: 2 completed, 1 failed");

      await choose(link(page, "All runs"));
      await expectText(rows(region(page, "Runs of Nightly"))).toMatch(
        /^Nightly \w+ failed .*\nNightly \w+ completed .*$/,
      );
      await choose(link(page, "completed"));
      await expectText(rows(page)).toMatch(/^Nightly \w+ completed 3 tasks: 3 completed .*$/);
      await choose(link(page, "Schedules"));
      await choose(button(schedule, "Resume"));
      await expectText(schedule).toContain("29 Feb");

      await choose(link(page, "State"));
      await expectText(rows(page)).toMatch(/^Pull key acme \{"runs":2\} .* by task \w{8} Reset$/);
      await choose(button(page, "Reset"));
      expect(await hasFocus(button(page, "Go back"))).toBe(true);
      await choose(button(page, "Reset state"));
      await page.getByText("No saved state here").waitFor();
      await expect.poll(() => hasFocus(heading(page))).toBe(true);
      expect(await queue.getState("Pull", "acme")).toBeUndefined();
    },
  );

  test("a schedule's Pause shows that it is being sent, and acts once", async () => {
    const { url } = await serveApp();
    const page = await open(`${url}#/schedules`);
    const posts = await holdRequests(page, (request) => request.method() === "POST");
    const usable = (name) => group(page, name).getByRole("button", { disabled: false });

    await button(group(page, "Sync"), "Pause").dblclick();
    await button(page, "Pausing…").press("Enter");
    expect([await usable("Sync").count(), await usable("Nightly").count()]).toEqual([0, 2]);
    posts.release();
    await expectText(usable("Sync")).toBe("Resume\nRun now");
    expect(posts.seen).toHaveLength(1);
  });

  test("Start after a lost answer makes no second run", async () => {
    const { queue, url } = await serveApp();
    const page = await open(`${url}#/workflows`);
    await page.route("**/workflows", (route) => route.fetch().then(() => route.abort()), { times: 1 });

    await button(page, "Start").click();
    await button(page, "Start workflow").click();
    await expectText(page.getByRole("dialog")).toContain("will not make a second one");
    await button(page, "Start workflow").click();
    await expectText(heading(page)).toMatch(/^Nightly/);
    expect((await queue.listWorkflows()).items).toHaveLength(1);
  });

  test("Reset is refused while a task has the turn, and works once that task is cancelled", async () => {
    const { queue, url } = await serve(
      scratch,
      [step("Sync", () => Promise.reject(new Error("Not now")), { exclusive: true })],
      { maxAttempts: 2, retryDelayMilliseconds: 600_000 },
    );
    await queue.setState("Sync", undefined, { since: 7 });
    const id = await queue.enqueue("Sync");
    await queue.drain();
    const page = await open(`${url}#/tasks/${id}`);

    await expectText(region(page, "About")).toContain("Exclusive key One for the record type");
    await link(page, "saved state").click();
    await expectText(rows(page)).toMatch(/^Sync held Backing off .* \{"since":7\} .* by an operator/);
    await button(page, "Reset").click();
    await button(page, "Reset state").click();
    await expectText(page.getByRole("dialog")).toContain(`Task ${id.slice(-8)} has the turn`);
    expect(await page.getByRole("dialog").getByRole("link").getAttribute("href")).toBe(`#/tasks/${id}`);
    expect(await queue.getState("Sync")).toEqual({ since: 7 });
    await queue.cancel(id);
    await button(page, "Reset state").click();
    await page.getByText("No saved state here").waitFor();
  });

  test("keys and values stay text, a long value is folded, and every state is on some page", async () => {
    const { queue, url } = await serveApp();
    const key = "<img src=x>/?#\u202e";
    await queue.setState("Pull", key, { token: `<b>${"x".repeat(60_000)}</b>` });
    const page = await open(`${url}#/states`, { viewport: { width: 375, height: 700 } });

    await expectText(rows(page)).toMatch(/^Pull key <img src=x>\/\?#\\u202e \{"token":"<b>x+… /);
    await page.locator("summary").press("Enter");
    await expectText(group(page, "Value")).toContain("x</b>");
    expect(await page.evaluate(() => document.documentElement.scrollWidth)).toBe(375);
    await button(page, "Reset").click();
    await button(page, "Reset state").click();
    await page.getByText("No saved state here").waitFor();

    for (const tenant of range(52)) await queue.setState("Pull", `${tenant}`, tenant);
    await expect.poll(() => rows(page).count()).toBe(50);
    await button(page, "Next").click();
    await expect.poll(() => rows(page).count()).toBe(2);
  });
});
