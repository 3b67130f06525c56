import { readFile } from "node:fs/promises";
import { expect, test } from "vitest";
import { defineProcessor, RejectRecord } from "../../shared/index.js";
import { describeInBrowser, expectText } from "../support/browser.js";
import { gate, numbers, range, step, untilAborted, useScratch } from "../support/harness.js";
import { button, link, region, rows, serve, tile } from "./support.js";

describeInBrowser("operating from the dashboard", (open) => {
  const scratch = useScratch();

  /** Counts to 30 in pages of 10, and fails at 21 until it is mended. */
  function brittle() {
    const job = { mended: false, handled: [] };
    const processor = defineProcessor({
      recordType: "Load",
      source: numbers(30),
      producerBatchSize: 10,
      handle(number) {
        if (number === 21 && !job.mended) throw new Error("The warehouse refused the login");
        job.handled.push(number);
      },
    });
    return Object.assign(job, { processor });
  }

  test("a failed workflow is found, understood, retried and seen to finish", async () => {
    const job = brittle();
    const { queue, url } = await serve(scratch, [step("Step"), job.processor], { drainSchedule: "* * * * * *" });
    await queue.enqueueWorkflow({
      tasks: {
        extract: { recordType: "Step" },
        load: { recordType: "Load", dependsOn: ["extract"] },
        report: { recordType: "Step", dependsOn: ["load"] },
      },
    });
    const page = await open(url);

    await expectText(tile(page, "failed")).toBe("failed 1");
    await tile(page, "failed").click();
    await expectText(rows(page)).toMatch(/^load .* Failed after 1 attempt\. The warehouse refused the login[^\n]*$/);
    await link(page, "workflow").click();

    const boxes = region(page, "Graph").getByRole("link");
    await expectText(boxes).toBe("extract completed\nload failed\nreport skipped");
    const colours = await boxes.evaluateAll((all) => all.map((box) => getComputedStyle(box).borderColor));
    expect(new Set(colours).size).toBe(3);
    await expectText(region(page, "Needs attention")).toContain("The warehouse refused the login");
    await expectText(rows(page).last()).toMatch(/Skipped, because task 'load' \(\w{8}\) failed/);

    job.mended = true;
    await button(page, "Retry").click();
    await button(page, "Retry task").click();
    await expectText(region(page, "Status")).toBe("completed 3 tasks: 3 completed");
    await expectText(boxes).toBe("extract completed\nload completed\nreport completed");
    expect(await region(page, "Needs attention").count()).toBe(0);
    expect(job.handled).toEqual(range(30));
  });

  test.for([
    ["the beginning", (page) => page.getByLabel("The beginning").check(), range(30)],
    ["a given cursor", (page) => page.getByLabel("Cursor", { exact: true }).fill("25"), range(5, 26)],
  ])("a retry can start from %s", async ([, choose, expected]) => {
    const job = brittle();
    const { queue, url } = await serve(scratch, [job.processor]);
    const id = await queue.enqueue("Load");
    await queue.drain();
    Object.assign(job, { mended: true, handled: [] });
    const page = await open(`${url}#/tasks/${id}`);

    await button(page, "Retry").click();
    await expectText(page.getByRole("dialog")).toContain("Its checkpoint: 20");
    await choose(page);
    await button(page, "Retry task").click();
    await expectText(region(page, "Status")).toMatch(/^queued/);
    await queue.drain();
    expect(job.handled).toEqual(expected);
  });

  test("all the failed tasks of a workflow are retried at once, though one has gone meanwhile", async () => {
    const { queue, url } = await serve(scratch, [brittle().processor]);
    const load = { recordType: "Load" };
    const { id, tasks } = await queue.enqueueWorkflow({ tasks: { a: load, b: load, c: load } });
    await queue.drain();
    const page = await open(`${url}#/workflows/${id}`);

    await button(page, "Retry all").click();
    await queue.remove(tasks.a);
    await button(page, "Retry workflow").click();
    await expectText(page.getByRole("status")).toBe(`Retrying workflow ${id.slice(-8)}.`);
    await expectText(region(page, "Status")).toBe("queued 2 tasks: 2 queued");
  });

  test("each state offers its own controls, and cancel and remove act only once confirmed", async () => {
    const { queue, url } = await serve(scratch, [step("Step")]);
    const id = await queue.enqueue("Step");
    const page = await open(`${url}#/tasks/${id}`);
    const offered = page.getByRole("group", { name: "Controls" }).getByRole("button", { disabled: false });

    await expectText(offered).toBe("Pause\nCancel\nRemove");
    await button(page, "Pause").click();
    await expectText(region(page, "Status")).toContain("Paused by an operator.");
    await expectText(offered).toBe("Resume\nCancel\nRemove");
    await button(page, "Resume").click();
    await expectText(region(page, "Status")).toContain("Due, but no drain is running. Check the app's drain function");

    for (const control of ["Cancel", "Remove"]) {
      await button(page, control).click();
      await button(page, "Go back").click();
    }
    expect((await queue.get(id)).state).toBe("queued");

    await button(page, "Cancel").click();
    await button(page, "Cancel task").click();
    await expectText(offered).toBe("Retry\nRemove");
    await button(page, "Remove").click();
    await button(page, "Remove task").click();
    await page.getByText("No tasks yet").waitFor();
    expect(await queue.get(id)).toBeUndefined();
  });

  test("a control that the server refuses says why", async () => {
    const { queue, url } = await serve(scratch, [step("Step")]);
    const id = await queue.enqueue("Step");
    const page = await open(`${url}#/tasks/${id}`);

    await button(page, "Cancel").click();
    await queue.drain();
    await button(page, "Cancel task").click();
    await expectText(page.getByRole("dialog").getByRole("alert")).toContain("it is completed");
  });

  test("a running task shows its progress, then its rate and time left, and can be paused", async () => {
    const [first, second] = [gate(), gate()];
    const processor = defineProcessor({
      recordType: "Long",
      source: { ...numbers(1000), count: () => 1000 },
      async handle(number, { signal }) {
        if (number === 101) await Promise.race([first.opened, untilAborted(signal)]);
        if (number === 201) await Promise.race([second.opened, untilAborted(signal)]);
        if (number === 301) await untilAborted(signal);
      },
    });
    const { queue, url } = await serve(scratch, [processor], { drainSchedule: "* * * * * *" });
    await queue.enqueue("Long");
    const page = await open(url);

    await expectText(rows(page)).toMatch(/running 100 of 1,000 100 handled\. On /);
    first.open();
    await expectText(rows(page)).toMatch(/running 200 of 1,000 200 handled\. On /);
    second.open();
    await expectText(rows(page)).toMatch(/running 300 of 1,000 [\d.,]+\/s · \d+ (s|min) left/);
    expect(await page.getByRole("progressbar").evaluate((bar) => bar.position)).toBe(0.3);

    await link(page, "Long").click();
    await button(page, "Pause").click();
    await expectText(region(page, "Status")).toMatch(/^paused .* 300 of 1,000 300 handled\.$/);
  });

  test("a task that is not running says why, and links to the task that it waits for", async () => {
    const { queue, url } = await serve(scratch, [step("First"), step("Second")]);
    const first = await queue.enqueue("First", { runAt: "2999-01-01T12:00:00Z" });
    await queue.enqueue("Second", { dependsOn: [first] });
    const page = await open(url, { timezoneId: "Asia/Tokyo" });

    await expectText(rows(page).first()).toContain(`Waiting on task ${first.slice(-8)}.`);
    await link(page, first.slice(-8)).click();
    await expectText(region(page, "Status")).toMatch(/Not due until 1 Jan 2999, 21:00:00/);
  });

  test("rejected records are paged, and the download has all of them", async () => {
    const processor = defineProcessor({
      recordType: "Picky",
      source: numbers(50),
      maxRejected: 50,
      handle(number) {
        if (number % 2 === 0) throw new RejectRecord(`${number} is even`);
      },
    });
    const { queue, url } = await serve(scratch, [processor]);
    const id = await queue.enqueue("Picky");
    await queue.drain();
    const page = await open(`${url}#/tasks/${id}`);
    const lines = (count, first) =>
      range(count, first)
        .map((half) => `${2 * half} ${2 * half} is even ${2 * half}`)
        .join("\n");

    await expectText(rows(page)).toBe(lines(20, 1));
    await button(page, "Next").click();
    await expectText(rows(page)).toBe(lines(5, 21));
    await button(page, "Previous").click();
    await expectText(rows(page)).toBe(lines(20, 1));

    const [download] = await Promise.all([page.waitForEvent("download"), button(page, "Download CSV").click()]);
    expect(download.suggestedFilename()).toBe(`rejected-${id}.csv`);
    expect((await readFile(await download.path(), "utf8")).match(/is even/g)).toHaveLength(25);
  });

  test("the search finds part of a record type, the short id that the list shows, and a whole id", async () => {
    const { queue, url } = await serve(scratch, [step("Wanted & more"), step("Other")]);
    const id = await queue.enqueue("Wanted & more");
    const workflow = await queue.enqueueWorkflow({ tasks: { only: { recordType: "Other" } } });
    const page = await open(url);
    async function find(text) {
      await page.getByRole("search").getByRole("combobox").fill(text);
      await button(page, "Find").click();
    }

    await find("nted & m");
    await expectText(rows(page)).toMatch(/^Wanted & more [^\n]*$/);
    await find(workflow.tasks.only.slice(-8));
    await expectText(rows(page)).toMatch(/^only [^\n]*$/);
    await find("nothing like it");
    await expectText(page.locator("main")).toContain("No tasks match 'nothing like it'");
    await find(id);
    await expectText(page.locator("h1")).toBe("Wanted & more");
    await page.goBack();
    await find(workflow.id);
    await expectText(region(page, "Graph").getByRole("link")).toBe("only queued");
  });

  test("text that looks like markup stays text wherever it is shown", async () => {
    const markup = (where) => `</script><img src=x onerror="document.title='${where}'"><b>${where}</b>`;
    const processor = defineProcessor({
      recordType: markup("type"),
      maxRejected: 1,
      source: {
        fetch({ cursor }) {
          if (cursor) throw new Error(`${markup("error")}\u202egnp.exe`);
          return { records: ["<b>record</b>"], nextCursor: markup("cursor") };
        },
      },
      handle() {
        throw new RejectRecord(markup("rejection"));
      },
    });
    const { queue, url } = await serve(scratch, [processor]);
    const task = { recordType: markup("type"), parameters: { note: "<b>parameter</b>" } };
    const { id, tasks } = await queue.enqueueWorkflow({ tasks: { [markup("name")]: task } });
    await queue.drain();
    const page = await open(url);
    async function expectShown(fragment, ...texts) {
      await page.goto(`${url}#/${fragment}`);
      for (const text of texts) await expectText(page.locator("main")).toContain(text);
      expect(await page.locator("img, b").count()).toBe(0);
    }

    await expectShown("tasks", markup("name"), markup("type"), `${markup("error")}\\u202egnp.exe`);
    await expectShown(
      `tasks/${tasks[markup("name")]}`,
      markup("cursor"),
      markup("rejection"),
      "<b>record</b>",
      "<b>parameter</b>",
    );
    await expectShown(`workflows/${id}`, `Graph ${markup("name").slice(0, 9)}`, markup("name"));
    await expectShown("enqueue", "Record type", markup("type"));
    await expectShown(`tasks?recordType=${encodeURIComponent(markup("filter"))}`, markup("filter"));
  });
});
