import { once } from "node:events";
import { readFileSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { gunzipSync } from "node:zlib";
import { expect, onTestFinished, test, vi } from "vitest";
import { runProcessor } from "../../shared/testing/index.js";
import { range, useScratch } from "../support/harness.js";
import { cli, fromRoot } from "../support/processes.js";
import { loadRecipe } from "../support/recipes.js";

const PAGE = "docs/recipes.md";
const scratch = useScratch();

async function table(columns, rows) {
  const name = await scratch.createTable(columns);
  if (rows) await scratch.database.query(`INSERT INTO ${name} VALUES ${rows}`);
  return name;
}

const indexOn = (name, column) =>
  scratch.database.query(`CREATE INDEX ${name.replace(".", "_")}_${column} ON ${name} (${column})`);

/** The two ways to follow a recipe. `names` gives the scratch tables and files that stand for the page's. */
const WAYS = {
  async command(heading, names) {
    const [, line] = /^spillway (.*)/m.exec(readFileSync(fromRoot(PAGE), "utf8").split(`# ${heading}`)[1]);
    const args = line.match(/"[^"]*"|\S+/g).map((word) => names[word] ?? word.replaceAll('"', ""));
    const { code, stderr } = await cli(scratch.env, ...args);
    expect(code, stderr).toBe(0);
    return stderr;
  },
  async processor(heading, names, parameters) {
    const quoted = Object.entries(names).map((pair) => pair.map((name) => JSON.stringify(name)));
    const { lines: _, ...exported } = await loadRecipe(PAGE, heading, Object.fromEntries(quoted));
    const [processor] = Object.values(exported);
    const queue = scratch.queue([processor]);
    const id = await queue.enqueue(processor, { parameters });
    await queue.drain();
    expect(await queue.get(id)).toMatchObject({ state: "completed" });
  },
};

test.each(Object.keys(WAYS))("a column is backfilled by the %s", async (way) => {
  const Orders = await table(
    "Id int PRIMARY KEY NOT NULL, Price int, Quantity int, Total int",
    "(1, 5, 2, NULL), (2, 7, 3, 1)",
  );
  await WAYS[way]("Backfill a column", { Orders });
  expect(await scratch.column(`SELECT Total FROM ${Orders} ORDER BY Id`)).toEqual([10, 1]);
});

test.each([
  ["command", []],
  ["processor", [10]],
])("old rows are archived by the %s", async (way, archivedLines) => {
  const [order, line] = ["Id int PRIMARY KEY NOT NULL, PlacedAt date", "Id int PRIMARY KEY NOT NULL, OrderId int"];
  const names = {
    Orders: await table(order, "(1, '2019-05-01'), (2, '2999-01-01')"),
    OldOrders: await table(order),
    Lines: await table(line, "(10, 1), (20, 2)"),
    OldLines: await table(line),
  };
  await indexOn(names.Lines, "OrderId");
  await WAYS[way]("Purge old rows", names);
  const idsIn = (name) => scratch.column(`SELECT Id FROM ${names[name]}`);
  expect([await idsIn("Orders"), await idsIn("OldOrders"), await idsIn("OldLines")]).toEqual([[2], [1], archivedLines]);
});

test.each(Object.keys(WAYS))("a purge with its children is taken back by the %s", async (way) => {
  const Customers = await table("Id int PRIMARY KEY NOT NULL, Name varchar(9)", "(7, ''), (8, NULL)");
  const orders = await table(
    `Id int PRIMARY KEY NOT NULL, Above int REFERENCES ${Customers} (Id)`,
    "(1, 7), (2, 7), (3, 8)",
  );
  const lines = await table(
    `Id int PRIMARY KEY NOT NULL, Above int REFERENCES ${orders} (Id) ON DELETE CASCADE`,
    "(1, 2), (2, 3)",
  );
  for (const child of [orders, lines]) await indexOn(child, "Above");
  const all = () =>
    Promise.all([Customers, orders, lines].map((name) => scratch.database.query(`SELECT * FROM ${name} ORDER BY Id`)));
  const before = await all();

  const said = await WAYS[way]("Take a purge back", { Customers }, { id: 7 });
  expect((await all()).map(({ length }) => length)).toEqual([1, 1, 1]);
  if (way === "command") await cli(scratch.env, ...said.match(/spillway (undo) (\S+)/).slice(1));
  else {
    const queue = scratch.queue([]);
    await (await loadRecipe(PAGE, "Take a purge back")).reopenAccount(queue, (await queue.list()).items[0].id);
    await queue.drain();
  }
  expect(await all()).toEqual(before);
});

test.each(Object.keys(WAYS))("a file is loaded by the %s, without its bad row", async (way) => {
  const Prices = await table("Sku varchar(9) PRIMARY KEY NOT NULL, Cents int", "('a', 1)");
  const file = join(scratch.folder, `${way}.csv`);
  writeFileSync(file, "Sku,Cents\na,2\nb,three\nc,4\n");
  await WAYS[way]("Load a file", { Prices, "prices.csv": file }, { file });
  expect(await scratch.column(`SELECT Cents FROM ${Prices} ORDER BY Sku`)).toEqual([2, 4]);
});

test.each(Object.keys(WAYS))("a table is exported by the %s", async (way) => {
  const Orders = await table("Id int PRIMARY KEY NOT NULL, Status varchar(9)", "(1, 'open'), (2, 'shipped')");
  const file = join(scratch.folder, `${way}.csv.gz`);
  await WAYS[way]("Export a table", { Orders, "orders.csv.gz": file });
  expect(String(gunzipSync(readFileSync(file))).split(/\r?\n/)).toEqual(["Id,Status", "2,shipped", ""]);
});

test("the source of one's own gives each invoice once, through replays and a rate limit", async () => {
  const invoices = range(9).map((n) => ({ id: `i${n}`, total: n === 4 ? -1 : n }));
  let requests = 0;
  const server = createServer(({ url }, response) => {
    const { after, limit } = Object.fromEntries(new URL(url, "http://billing").searchParams);
    const page = invoices.filter(({ id }) => id > after).slice(0, Number(limit));
    response.writeHead(++requests === 3 ? 429 : 200).end(JSON.stringify(page));
  }).listen(0, "127.0.0.1");
  await once(server, "listening");
  vi.stubEnv("BILLING_URL", `http://127.0.0.1:${server.address().port}`);
  onTestFinished(() => {
    server.close();
    vi.unstubAllEnvs();
  });
  const { importInvoices } = await loadRecipe(PAGE, "Write your own source");
  let stored;

  const { records, rejected } = await runProcessor(importInvoices, {
    arrange: (database) => database.query("CREATE TABLE Invoices (Id TEXT PRIMARY KEY, Total int)"),
    assert: async (database) => (stored = await database.query("SELECT Id AS id, Total AS total FROM Invoices")),
  });

  expect([records, rejected.length, stored]).toEqual([invoices, 1, invoices.toSpliced(3, 1)]);
});
