import { expect, test } from "vitest";
import { z } from "zod";
import { labelsFor } from "../../shared/dashboard/labels.js";
import { stagesOf } from "../../shared/dashboard/stages.js";
import { RejectRecord } from "../../shared/index.js";
import { PaceMeter } from "../../shared/reporting/pace.js";
import { describeInBrowser, expectText } from "../support/browser.js";
import { numbers, range, step, useScratch } from "../support/harness.js";
import { button, fill, HANDS, holdRequests, link, region, rows, serve } from "./support.js";

const PHONE = { viewport: { width: 375, height: 740 } };
const NEVER = "0 0 0 29 2 *";
const boom = () => Promise.reject(new Error("boom"));
const overflows = (page) => page.evaluate(() => document.documentElement.scrollWidth > innerWidth);

describeInBrowser("the morning after", (open) => {
  const scratch = useScratch();

  test("by keyboard on a phone, a file's tasks are found and retried, and a count that has changed asks again", async () => {
    const { queue, url } = await serve(scratch, [step("Load", boom)]);
    const fail = (file) => queue.enqueue("Load", { parameters: { file } }).then(() => queue.drain());
    for (const file of ["prices-1.csv", "prices-2.csv", "stock.csv"]) await fail(file);
    const page = await open(url, PHONE);
    await page.getByRole("search").getByRole("combobox").fill("prices");
    expect(await button(page, "Retry all").count()).toBe(0);
    await page.keyboard.press("Enter");
    await expectText(rows(page)).toMatch(/^Load: prices-2\.csv .*\nLoad: prices-1\.csv [^\n]*$/);

    await HANDS.keyboard(page, button(page, "Retry all"));
    await expectText(page.getByRole("dialog")).toContain("2 failed tasks matching 'prices'");
    await fail("prices-3.csv");
    await HANDS.keyboard(page, button(page, "Retry them"));
    await expectText(page.getByRole("dialog")).toMatch(/3 failed tasks.*The count has changed/);
    expect([(await queue.health()).tasks.failed, await overflows(page)]).toEqual([4, false]);
    await HANDS.keyboard(page, button(page, "Retry them"));
    await expectText(page.getByRole("status")).toBe("Retried 3 tasks.");
    expect((await queue.health()).tasks).toMatchObject({ failed: 1, queued: 3 });
  });

  test("on a phone, a schedule shows its failures, and the key that is failing is found", async () => {
    const pull = step("Pull", boom, { exclusive: ({ tenant }) => tenant });
    const { queue, url } = await serve(scratch, [step("Nightly", boom, { schedule: NEVER }), pull]);
    for (const _ of range(5)) await queue.runSchedule("Nightly");
    for (const tenant of ["acme", "bolt"]) await queue.setState("Pull", tenant, 1);
    await queue.enqueue("Pull", { parameters: { tenant: "bolt" } });
    await queue.drain();
    const page = await open(`${url}#/schedules`, PHONE);
    await expectText(rows(page)).toMatch(/failed .*5 runs in a row failed\. No success yet/);
    expect(await overflows(page)).toBe(false);
    await link(page, "State").click();
    await region(page, "All record types").getByRole("navigation").getByRole("link", { name: "failing" }).click();
    await expectText(rows(page)).toMatch(/^Pull key bolt failing boom [^\n]*$/);
    expect(await overflows(page)).toBe(false);
  });

  test("Run now makes one run after a lost answer, and another from a new dialog", async () => {
    const { queue, url } = await serve(scratch, [step("Nightly", undefined, { schedule: NEVER })]);
    const page = await open(`${url}#/schedules`);
    async function loseAnAnswer() {
      await page.route("**/schedules/run", (route) => route.fetch().then(() => route.abort()), { times: 1 });
      await button(page, "Run now").click();
      await button(page, "Enqueue it").click();
      await expectText(page.getByRole("dialog")).toContain("did not answer");
    }
    await loseAnAnswer();
    await button(page, "Go back").click();
    await loseAnAnswer();
    await button(page, "Enqueue it").click();
    await region(page, "Status").waitFor();
    expect((await queue.list()).items).toHaveLength(2);
  });

  test("an answer that comes after a long hang does not pass for live", async () => {
    const { queue, url } = await serve(scratch, [step("Job")]);
    const id = await queue.enqueue("Job");
    const prepare = (page) => page.clock.install({ time: 0 }).then(() => page.clock.pauseAt(Date.now()));
    const page = await open(`${url}#/tasks/${id}`, { prepare });
    await region(page, "Status").waitFor();
    const hang = await holdRequests(page, () => true);
    await page.clock.runFor(14_000);
    hang.release();
    await expectText(page.getByRole("alert")).toContain("answering slowly");
    await queue.pause(id);
    await page.clock.runFor(10);
    await expectText(region(page, "Status")).toMatch(/^paused/);
    expect(await page.getByRole("alert").count()).toBe(0);
  });

  test("after a start from the beginning, the list of rejected records is back at its first page", async () => {
    let bad = 30;
    const handle = (n) => n <= bad && Promise.reject(new RejectRecord("bad"));
    const job = { recordType: "Job", source: numbers(50), handle, maxRejected: 29 };
    const { queue, url } = await serve(scratch, [job]);
    const id = await queue.enqueue("Job");
    await queue.drain();
    const page = await open(`${url}#/tasks/${id}`);
    await expectText(region(page, "Status")).toContain("30 rejected.");
    await button(region(page, "Rejected records"), "Next").click();
    await expect.poll(() => rows(page).count()).toBe(10);
    bad = 2;
    await queue.retry(id, { cursor: null });
    await queue.drain();
    await expect.poll(() => rows(page).count()).toBe(2);
    expect(await button(region(page, "Rejected records"), "Previous").count()).toBe(0);
    await expectText(region(page, "History")).toContain("Completed.");
  });

  test("the form shows every error at its field, rounds no number, and writes a time as the schema wants", async () => {
    const shape = {
      a: z.string(),
      b: z.string(),
      price: z.number(),
      day: z.iso.date(),
      at: z.iso.datetime({ precision: 0 }),
    };
    const { queue, url } = await serve(scratch, [step("Job", undefined, { parameters: z.object(shape) })]);
    const page = await open(`${url}#/enqueue`, { timezoneId: "UTC" });
    await fill(page, { price: "12345678901234.5678", day: "202612-01-01", at: "2026-01-31T09:00" });
    await button(page, "Enqueue").click();
    await expectText(page.locator(".field:has([aria-invalid])")).toMatch(
      /^a This is required\nb This is required\nprice .*would lose digits.*\nday .+$/,
    );
    await fill(page, { a: "a", b: "b", price: ".5", day: "2026-12-01" });
    await button(page, "Enqueue").click();
    await region(page, "Status").waitFor();
    expect((await queue.list()).items[0].parameters).toMatchObject({ price: 0.5, at: "2026-01-31T09:00:00Z" });
  });
});

test("long names in a graph are told apart, wherever they differ", () => {
  const names = ["north", "south"].flatMap((region) =>
    [1, 2].map((n) => `load-the-orders-of-the-${region}-region-part-${n}-into-the-warehouse`),
  );
  const labels = [...labelsFor([...names, "short"]).values()];
  expect([new Set(labels).size, labels.at(-1), labels.filter(({ length }) => length > 22)]).toEqual([5, "short", []]);
});

test("a folded chain that is running is one line", () => {
  const stateOf = (n) => (n < 40 ? "completed" : n === 40 ? "running" : "waiting");
  const tasks = Object.fromEntries(range(100).map((n) => [n, { id: `${n}`, name: `${n}`, state: stateOf(n) }]));
  const dependencies = Object.fromEntries(range(100).map((n) => [n, n > 1 ? [`${n - 1}`] : []]));
  expect(
    stagesOf({ tasks, dependencies })
      .flat()
      .map(({ parents }) => parents.size),
  ).toEqual([0, 1, 1, 1]);
});

test("the rate after a throttle leaves the wait out", () => {
  const meter = new PaceMeter();
  const at = (second) => new Date(second * 1000).toISOString();
  const sightings = [
    [1, 100],
    [3, 300],
    [5, 500],
    [5, 500, "queued", 20],
    [21, 600],
    [23, 800],
  ];
  const samples = sightings.map(([second, readCount, state = "running", due = 0]) => ({
    ...{ id: "a", state, readCount, totalCount: null, checkpointAt: at(second), dueAt: at(due) },
  }));
  for (const sample of samples) meter.observe([sample], 0);
  expect(meter.paceOf(samples.at(-1), 0).perSecond).toBe(100);
});
