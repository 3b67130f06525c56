import { expect, test } from "vitest";
import { describeInBrowser, expectText } from "../support/browser.js";
import { range, step, useScratch } from "../support/harness.js";
import { button, link, region, serve } from "./support.js";

describeInBrowser("finding one's way in a workflow", (open) => {
  const scratch = useScratch();
  const processors = [step("Step"), step("Broken", () => Promise.reject(new Error("No luck")))];

  function chain(length, broken = 0) {
    const stage = (n) => ({ recordType: n === broken ? "Broken" : "Step", dependsOn: n > 1 ? [`s${n - 1}`] : [] });
    return { tasks: Object.fromEntries(range(length).map((n) => [`s${n}`, stage(n)])) };
  }

  test.for([22, 100])("%i stages deep, the failure is in view, with what it blocks", async (length) => {
    const { queue, url } = await serve(scratch, processors);
    const { id } = await queue.enqueueWorkflow(chain(length, 17));
    await queue.drain();
    const page = await open(`${url}#/workflows/${id}`);

    await expectText(region(page, "Needs attention")).toContain(`Blocks ${length - 17} tasks: s18, s19, s20 and`);
    for (const name of ["s17 failed", "s18 skipped"]) {
      const { x, width } = await link(page, name).boundingBox();
      expect([x > 0, x + width < page.viewportSize().width], name).toEqual([true, true]);
    }
    expect(await link(page, "s18 skipped").getAttribute("title")).toBe("s18, after s17");
  });

  test("Back from a task returns to the same group and page", async () => {
    const { queue, url } = await serve(scratch, processors);
    const shards = range(60).map((n) => [`shard${n}`, { recordType: "Step", dependsOn: ["start"] }]);
    const { id } = await queue.enqueueWorkflow({
      tasks: { start: { recordType: "Step" }, ...Object.fromEntries(shards) },
    });
    const page = await open(`${url}#/workflows/${id}`);

    await button(page, "60 tasks waiting").click();
    await button(page, "Next").click();
    await link(page, "shard55").click();
    await expectText(page.locator("h1")).toBe("shard55");
    await page.goBack();
    await expectText(region(page, "Tasks waiting in column 2")).toMatch(/shard55.*Page 2 of 2/);
  });

  test("the order outlives the removal of a task in the middle, and the whole can be removed", async () => {
    const { queue, url } = await serve(scratch, processors);
    const { id, tasks } = await queue.enqueueWorkflow(chain(3));
    await queue.drain();
    await queue.remove(tasks.s2);
    const page = await open(`${url}#/workflows/${id}`);

    expect(await link(page, "s3 completed").getAttribute("title")).toBe("s3, after s1");
    await button(page, "Remove all").click();
    await button(page, "Remove workflow").click();
    await page.getByText("No tasks yet").waitFor();
  });
});
