import { expect, test } from "vitest";
import { z } from "zod";
import { defineProcessor, updateRows } from "../../shared/index.js";
import { button, region, serve as serveDashboard } from "../dashboard/support.js";
import { useRanges } from "../etl/ranges/support.js";
import { describeInBrowser, expectText } from "../support/browser.js";
import { cli } from "../support/processes.js";
import { NEVER, serve } from "./api.js";

const scratch = useRanges();
const adding = (table, set = "Balance = Balance + @amount") =>
  defineProcessor({
    recordType: "Add",
    parameters: z.object({ amount: z.int() }),
    steps: ({ parameters }) => updateRows({ table, set, values: parameters }),
  });
const ADD_FIVE = { recordType: "Add", parameters: { amount: 5 } };

test("the route gives the first changes, and changes nothing", async () => {
  const table = await scratch.accounts(3);
  const { call } = await serve(scratch.queue([adding(table)], NEVER));
  expect(await call("POST tasks/preview", { ...ADD_FIVE, limit: 1 })).toMatchObject({
    status: 200,
    body: { totalCount: 3, stoppedEarly: true, changes: [{ before: { Balance: 0 }, after: { Id: 1, Balance: 5 } }] },
  });
  expect([await scratch.count(`${table} WHERE Balance = 0`), (await call("GET tasks")).body.items]).toEqual([3, []]);
});

test("wrong parameters are a 400, and a task that would fail is a 422 that says why", async () => {
  const { call } = await serve(scratch.queue([adding(await scratch.accounts(3), "Missing = 1")], NEVER));
  expect(await call("POST tasks/preview", { recordType: "Add", parameters: {} })).toMatchObject({
    status: 400,
    body: { errors: [{ field: "parameters.amount" }] },
  });
  expect(await call("POST tasks/preview", ADD_FIVE)).toMatchObject({
    status: 422,
    body: { detail: expect.stringMatching(/would fail.*Missing/i) },
  });
});

test("bytes and large integers reach the caller as text", async () => {
  const source = { fetch: () => ({ records: [{ big: 2n ** 60n, bytes: Buffer.of(255) }], nextCursor: null }) };
  const { call } = await serve(scratch.queue([defineProcessor({ recordType: "Odd", source, handle() {} })], NEVER));
  const { body } = await call("POST tasks/preview", { recordType: "Odd" });
  expect(body.changes[0].before).toEqual({ big: "1152921504606846976", bytes: "0xff" });
});

test("enqueue --preview adds no task", async () => {
  const { stdout } = await cli(scratch.env, "enqueue", "CountTo", "--parameters", '{"to":3}', "--preview", "--json");
  expect(JSON.parse(stdout)).toMatchObject({ readCount: 3, stoppedEarly: false });
  expect((await scratch.queue([]).list()).items).toEqual([]);
});

describeInBrowser("the enqueue form", (open) => {
  test("Preview shows the changes until the form is edited, and adds no task", async () => {
    const { queue, url } = await serveDashboard(scratch, [adding(await scratch.accounts(2))]);
    const page = await open(`${url}#/enqueue`);
    await page.getByLabel("amount").fill("5");
    await button(page, "Preview").click();
    await expectText(region(page, "Preview")).toMatch(/Would update 2 of 2 rows.*Balance: 0 -> 5/s);
    await page.getByLabel("amount").fill("6");
    await expect.poll(() => region(page, "Preview").count()).toBe(0);
    expect((await queue.list()).items).toEqual([]);
  });
});
