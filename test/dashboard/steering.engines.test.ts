import { expect, test } from "vitest";
import { defineProcessor } from "../../shared/index.js";
import { describeInBrowser, expectText } from "../support/browser.js";
import { gate, numbers, range, step, untilAborted, useScratch } from "../support/harness.js";
import { button, fill, HANDS, link, region, rows, serve } from "./support.js";

const EVERY_SECOND = { drainSchedule: "* * * * * *" };

describeInBrowser("steering from the dashboard", (open) => {
  const scratch = useScratch();

  test.for(Object.keys(HANDS))(
    "by %s, a backfill is previewed, started, slowed and seen held, its workflow is restarted, and its history is read",
    { timeout: 180_000 },
    async (hand) => {
      const night = { load: undefined, hasFailed: false };
      const backfill = defineProcessor({
        recordType: "Backfill",
        source: { ...numbers(1_000_000), count: () => 1_000_000 },
        producerBatchSize: 20,
        maxRecordsPerSecond: 100,
        throttle: () => night.load,
        handle(number) {
          if (number < 30 || night.hasFailed) return;
          night.hasFailed = true;
          throw new Error("The warehouse went away");
        },
      });
      const { queue, url } = await serve(scratch, [backfill, step("Report")], { ...EVERY_SECOND, maxAttempts: 3 });
      const page = await open(url);
      const choose = (target) => HANDS[hand](page, target);
      const status = region(page, "Status");

      await choose(link(page, "Enqueue"));
      await choose(button(page, "Preview"));
      await expectText(region(page, "Preview")).toContain("Nothing was changed.");
      await choose(button(page, "Enqueue"));
      await expectText(status).toMatch(/^running .*\/s · .* left/);
      const id = page.url().split("/").at(-1);

      await choose(button(page, "Halve speed"));
      await expectText(region(page, "Speed")).toContain("Most records a second");
      expect((await queue.get(id)).tuning.maxTotalRecordsPerSecond).toBeLessThan(80);

      night.load = "The database's CPU is at 93%.";
      await expectText(status).toMatch(/^queued .*The database's CPU is at 93%\./);
      await expectText(region(page, "History")).toMatch(/tuning .* failure .*The warehouse went away/);

      // The form makes single tasks, so the workflow comes from the library, and its backfill is held too.
      const workflow = await queue.enqueueWorkflow({
        tasks: { fill: { recordType: "Backfill" }, report: { recordType: "Report", dependsOn: ["fill"] } },
      });
      await choose(link(page, "Tasks"));
      await choose(link(page, "workflow").first());
      await choose(button(page, "Pause all"));
      await expectText(status).toBe("paused 2 tasks: 2 paused");
      await choose(button(page, "Resume all"));
      await choose(button(page, "Cancel all"));
      await choose(button(page, "Cancel workflow"));
      await expectText(status).toBe("cancelled 2 tasks: 2 cancelled");
      night.load = undefined;
      await choose(button(page, "Retry all"));
      await choose(button(page, "Retry workflow"));
      await expectText(status).toBe("running 2 tasks: 1 waiting, 1 running");
      await expect.poll(async () => (await queue.get(workflow.tasks.fill)).readCount).toBeGreaterThan(0);
    },
  );

  test("a tuning is refused at its field, applied, and undone by emptying the field", async () => {
    const { queue, url } = await serve(scratch, [
      defineProcessor({ recordType: "Load", source: numbers(1), handle() {} }),
    ]);
    const id = await queue.enqueue("Load");
    const page = await open(`${url}#/tasks/${id}`);
    async function apply(values) {
      await fill(page, values);
      await button(page, "Apply").click();
    }

    await button(page, "Tune").click();
    await apply({ "Most records a second": "0", "Batch size": "5" });
    await expectText(page.locator(".field:has([aria-invalid]:focus)")).toContain("Expected a rate above 0");
    await apply({ "Most records a second": "40" });
    await expectText(region(page, "Speed")).toContain("Most records a second: 40 · Batch size: 5");
    await button(page, "Halve speed").dblclick();
    await expectText(region(page, "Speed")).toContain("Most records a second: 20 ·");

    await button(page, "Tune").click();
    await apply({ "Most records a second": "" });
    await expectText(region(page, "Speed")).toContain("Tuned. Batch size: 5");
  });

  test("the checkpoint that a mistyped cursor replaced is offered back", async () => {
    const job = { mended: false, handled: [] };
    const processor = defineProcessor({
      recordType: "Load",
      producerBatchSize: 10,
      source: {
        fetch(request) {
          if (request.cursor === "2o" || (request.cursor === "20" && !job.mended)) throw new Error("Cannot read on");
          return numbers(30).fetch(request);
        },
      },
      handle: (number) => void job.handled.push(number),
    });
    const { queue, url } = await serve(scratch, [processor]);
    const id = await queue.enqueue("Load");
    await queue.drain();
    await queue.retry(id, { cursor: "2o" });
    await queue.drain();
    job.mended = true;
    const page = await open(`${url}#/tasks/${id}`);

    await button(page, "Retry").click();
    await page.getByLabel("The checkpoint that a retry replaced: 20").check();
    await button(page, "Retry task").click();
    await expectText(region(page, "Status")).toMatch(/^queued/);
    await queue.drain();
    expect(job.handled).toEqual(range(30));
  });

  test("going back over writes is refused in the dialog, until the operator agrees to repeat them", async () => {
    const table = await scratch.createTable("N int");
    const night = { hasFailed: false };
    const processor = defineProcessor({
      recordType: "Load",
      producerBatchSize: 2,
      source: numbers(3),
      transactional: true,
      async handle(n, { database }) {
        await database.execute(`INSERT INTO ${table} VALUES (${n})`);
        if (n < 3 || night.hasFailed) return;
        night.hasFailed = true;
        throw new Error("The warehouse went away");
      },
    });
    const { queue, url } = await serve(scratch, [processor]);
    const id = await queue.enqueue("Load");
    await queue.drain();
    const page = await open(`${url}#/tasks/${id}`);

    await button(page, "Retry").click();
    await page.getByLabel("The beginning").check();
    await button(page, "Retry task").click();
    await expectText(page.getByRole("dialog").getByRole("alert")).toContain("repeatWrites");
    expect((await queue.get(id)).state).toBe("failed");
    await page.getByLabel("Go back even if").check();
    await button(page, "Retry task").click();
    await expectText(region(page, "Status")).toMatch(/^queued/);
    await queue.drain();
    expect(await scratch.column(`SELECT N FROM ${table} ORDER BY N`)).toEqual([1, 1, 2, 2, 3]);
  });

  test("each failed partition is named, and is retried while another still runs", async () => {
    const broken = new Set([2, 3]);
    const slow = gate();
    const processor = defineProcessor({
      recordType: "Split",
      source: {
        split: (count) => range(count).map((part) => ({ part })),
        fetch: ({ partition }) => ({ records: [partition.part], nextCursor: null }),
      },
      async handle(part, { signal }) {
        if (broken.has(part)) throw new Error(`Part ${part} is broken`);
        if (part === 4) await Promise.race([slow.opened, untilAborted(signal)]);
      },
    });
    const { queue, url } = await serve(scratch, [processor], EVERY_SECOND);
    const { id } = await queue.enqueueWorkflow({ tasks: { split: { recordType: "Split", partitions: 4 } } });
    const page = await open(`${url}#/workflows/${id}`);
    const stopped = region(page, "Needs attention").getByRole("listitem");
    const bothFailures = /^Split partition \w{8} \{"part": 2\} .*Part 2 is broken Retry\n.*Part 3 is broken Retry$/;

    await expectText(stopped).toMatch(bothFailures);
    await link(page, "split").click();
    await expectText(region(page, "Partitions")).toContain("1 of 4 done, 2 failed");
    await expectText(stopped).toMatch(bothFailures);
    await expectText(rows(page)).toMatch(
      /completed \{"part": 1\}.*\n.*failed .*Part 2 is broken\n.*\n.*running \{"part": 4\}/,
    );
    expect(await button(page, "Pause").isEnabled()).toBe(true);

    broken.clear();
    await button(stopped.first(), "Retry").click();
    await button(page, "Retry task").click();
    await expectText(region(page, "Status")).toMatch(/^running .*2 of 4 done, 1 failed/);
    slow.open();
  });
});
