import { once } from "node:events";
import { createServer } from "node:http";
import { expect, onTestFinished, test, vi } from "vitest";
import { range, useScratch } from "../support/harness.js";
import { loadRecipe } from "../support/recipes.js";

const scratch = useScratch();

/** Gives two invoices a page, under tokens of 1,224 characters, and refuses every fourth request. */
async function billingApi(invoices) {
  const served = [];
  let requests = 0;
  const server = createServer((request, response) => {
    if (++requests % 4 === 0) return response.writeHead(429).end();
    const { tenant, since, page } = Object.fromEntries(new URL(request.url, "http://api").searchParams);
    const all = invoices.filter(({ Id, Tenant }) => Tenant === Number(tenant) && Id > Number(since));
    const [from, to] = [Number(page), Number(page) + 2];
    served.push(...all.slice(from, to).map(({ Id }) => Id));
    const next = to < all.length ? String(to).padStart(1224, "0") : undefined;
    response.end(JSON.stringify({ invoices: all.slice(from, to), next, asOf: String(invoices.length) }));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  vi.stubEnv("BILLING_URL", `http://127.0.0.1:${server.address().port}`);
  onTestFinished(() => {
    vi.unstubAllEnvs();
    server.close().closeAllConnections();
  });
  return served;
}

test("a paged, rate-limited API is pulled for each tenant, and the next run asks only for what is new", async () => {
  const table = await scratch.createTable("Id int NOT NULL PRIMARY KEY, Tenant int");
  const invoice = (Id) => ({ Id, Tenant: 1 + (Id % 3) });
  const invoices = range(15).map(invoice);
  const served = await billingApi(invoices);
  const { pullInvoices, pullAll, lines } = await loadRecipe("docs/recurring.md", "Recipe: pull", {
    '"Invoices"': JSON.stringify(table),
  });
  const queue = scratch.queue([pullInvoices, { ...pullAll, schedule: "0 0 0 29 2 *" }]);
  async function pull() {
    await queue.runSchedule("PullAll");
    while ((await queue.drain()).claims > 0)
      await scratch.database.query(`UPDATE ${scratch.tasks} SET DueAt = CreatedAt`);
    return scratch.column(`SELECT Id FROM ${table} ORDER BY Id`);
  }
  expect(await pull()).toEqual(range(15));
  served.length = 0;
  invoices.push(invoice(16), invoice(17));
  expect([await pull(), served.sort(), await queue.getState(pullInvoices, 2)]).toEqual([range(17), [16, 17], "17"]);
  expect(lines).toBeLessThan(30);
});

test("a nightly workflow passes a result on, and alerts only in the night that it fails", async () => {
  const table = await scratch.createTable("Expired int");
  await scratch.database.query(`INSERT INTO ${table} VALUES (1), (1), (0)`);
  const { processors, nightly, lines } = await loadRecipe("docs/recurring.md", "Recipe: a nightly", {
    "FROM Sessions": `FROM ${table}`,
  });
  const queue = scratch.queue(processors, { workflows: [nightly] });
  onTestFinished(() => vi.useRealTimers());
  const drainAt = (time) => vi.setSystemTime(time) && queue.drain();
  const alerts = () => scratch.logs.filter(({ message }) => message.startsWith("purge:"));
  await drainAt("2030-01-01T00:00Z");
  await drainAt("2030-01-01T01:31Z");
  expect([scratch.logs, alerts()]).toEqual([
    expect.arrayContaining([{ level: "info", message: "Purged 2 sessions." }]),
    [],
  ]);
  await scratch.database.query(`DROP TABLE ${table}`);
  await drainAt("2030-01-02T01:31Z");
  expect(alerts()).toEqual([
    { level: "error", message: expect.stringMatching(/no such table|does not exist|Invalid object/) },
  ]);
  expect((await queue.listWorkflows({ name: "nightly" })).items).toMatchObject([
    { name: "Nightly", state: "failed", taskStates: { failed: 1, skipped: 1, completed: 1 } },
    { name: "Nightly", state: "completed" },
  ]);
  expect(lines).toBeLessThan(30);
});
