import { expect, test } from "vitest";
import { defineProcessor, updateRows } from "../../shared/index.js";
import { button, region, serve as serveDashboard } from "../dashboard/support.js";
import { useRanges } from "../etl/ranges/support.js";
import { describeInBrowser, expectText } from "../support/browser.js";
import { NEVER, serve } from "./api.js";

const scratch = useRanges();
const adding = (table) =>
  defineProcessor({ recordType: "Add", steps: updateRows({ table, set: "Balance = Balance + 1", undo: true }) });
const changed = (table) => scratch.count(`${table} WHERE Balance = 1`);

test("the routes preview an undo and start it, once the task has stopped", async () => {
  const table = await scratch.accounts(3);
  const queue = scratch.queue([adding(table)], NEVER);
  const { call } = await serve(queue);
  const id = await queue.enqueue("Add");
  expect(await call(`POST tasks/${id}/undo`)).toMatchObject({
    status: 409,
    body: { detail: expect.stringContaining("may still run") },
  });
  await queue.drain();
  expect(await call(`POST tasks/${id}/undo/preview`, { limit: 1 })).toMatchObject({
    status: 200,
    body: { tables: [{ rows: 3 }], changes: [{ after: { Balance: 0 } }] },
  });
  expect(await changed(table)).toBe(3);

  const { status, body } = await call(`POST tasks/${id}/undo`);
  await queue.drain();
  expect([status, (await call(`GET tasks/${body.id}`)).body.result]).toEqual([202, { restored: 3, conflicts: 0 }]);
  expect(await changed(table)).toBe(0);
});

test("the undo's own record type cannot be enqueued, or previewed to read old values", async () => {
  const queue = scratch.queue([adding(await scratch.accounts(3))], NEVER);
  const { call } = await serve(queue);
  const body = { recordType: "Spillway.Undo", parameters: { taskId: await queue.enqueue("Add") } };
  await queue.drain();
  expect([(await call("POST tasks", body)).status, (await call("POST tasks/preview", body)).status]).toEqual([
    400, 400,
  ]);
});

describeInBrowser("the dashboard", (open) => {
  test("shows the plan before it starts a backfill, and before it undoes one", async () => {
    const table = await scratch.accounts(2);
    const { queue, url } = await serveDashboard(scratch, [adding(table)]);
    const page = await open(`${url}#/enqueue`);
    await button(page, "Enqueue").click();
    await expectText(page.getByRole("dialog")).toMatch(/Would update 2 of 2 rows.*keeps an undo/s);
    expect((await queue.list()).items).toEqual([]);
    await button(page, "Start").click();
    await expect.poll(async () => (await queue.list()).items).toHaveLength(1);
    await queue.drain();

    await expectText(region(page, "Undo")).toMatch(/It keeps 2 rows/);
    await button(page, "Undo").click();
    await expectText(page.getByRole("dialog")).toMatch(/Would update about 2 rows/);
    await button(page, "Undo task").click();
    await expect.poll(async () => (await queue.list()).items).toHaveLength(2);
    await queue.drain();
    expect(await changed(table)).toBe(0);
  });
});
