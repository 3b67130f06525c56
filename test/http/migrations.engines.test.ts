import { expect, test } from "vitest";
import { button, link, region, rows, serve as serveDashboard } from "../dashboard/support.js";
import { appending, statesOf, useMigrations } from "../queue/migrations/support.js";
import { describeInBrowser, expectText } from "../support/browser.js";
import { NEVER, serve } from "./api.js";

const scratch = useMigrations();

test("the routes list, preview, skip and start migrations", async () => {
  const table = await scratch.accounts(3);
  const queue = scratch.host(
    [1, 2, 3].map((digit) => appending(table, digit)),
    NEVER,
  );
  const { call } = await serve(queue);
  expect((await call("POST migrations/skip", { name: "m1" })).status).toBe(200);
  expect((await call("POST migrations/preview", { limit: 1 })).body).toMatchObject({
    changes: [{ after: { Balance: 2 } }],
  });
  expect((await call("POST migrations/start", { name: "m9" })).status).toBe(404);
  expect((await call("POST migrations/start", { name: "m2" })).status).toBe(202);
  await queue.drain();
  expect([(await call("GET migrations")).body.items.map(({ state }) => state), await scratch.balances(table)]).toEqual([
    ["skipped", "done", "pending"],
    [2],
  ]);
});

describeInBrowser("the dashboard's migrations", (open) => {
  test("are previewed, started, followed and undone", async () => {
    const table = await scratch.accounts(2);
    const migrations = [appending(table, 1), appending(table, 2, { verify: { table, none: "Id = 2" } })];
    const { queue, url } = await serveDashboard(scratch, [], { migrations });
    const page = await open(url);
    await link(page, "Migrations").click();
    const [first, second] = [0, 1].map((index) => rows(page).nth(index));
    await button(first, "Preview").click();
    await expectText(region(page, "Preview of m1")).toMatch(/Would update 2 of 2 rows/);
    await button(first, "Start").click();
    await expectText(page.getByRole("dialog")).toMatch(/keeps an undo/);
    await button(page, "Start migration").click();
    await expectText(first).toMatch(/running/);
    await queue.drain();
    await expectText(first).toMatch(/done/);

    await button(first, "Undo").click();
    await button(page, "Undo task").click();
    await expect.poll(() => queue.drain().then(() => statesOf(queue))).toEqual(["pending", "pending"]);
    await link(page, "Migrations").click();
    await button(second, "Start").click();
    await expectText(page.getByRole("dialog")).toMatch(/These run first: m1/);
    await button(page, "Start migration").click();
    await expect.poll(() => queue.drain().then(() => statesOf(queue))).toEqual(["done", "failed"]);
    await expectText(second).toMatch(/deploy the writer first/);
    await link(page, "m2").click();
    await expectText(region(page, "Rows that failed verification")).toMatch(/"Id":2/);
  });
});
