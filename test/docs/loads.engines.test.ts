import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import { BlobServiceClient } from "@azure/storage-blob";
import { expect, onTestFinished, test, vi } from "vitest";
import { IDENTITY, saved, useTables } from "../etl/support.js";
import { useAzurite } from "../support/azurite.js";
import { duckdb } from "../support/duckdb.js";
import { loadRecipe } from "../support/recipes.js";
import { workbook } from "../support/workbook.js";

const PAGE = "docs/recipes.md";
const scratch = useTables();
const azurite = useAzurite("blob");

async function newContainer() {
  const container = BlobServiceClient.fromConnectionString(azurite.connectionString).getContainerClient(randomUUID());
  await container.create();
  return container;
}

async function run(queue, recordType, options) {
  await queue.enqueue(recordType, options);
  while ((await queue.drain()).claims > 0);
}

test("a workbook that lands in a container replaces a table, unless it has a bad row", async () => {
  const table = await scratch.filled("Sku varchar(9) NOT NULL PRIMARY KEY, Cents int", ["'old', 1"]);
  const names = { '"Prices"': JSON.stringify(table), "schedule, processor": "quietMilliseconds: 0, processor" };
  const uploads = await newContainer();
  const queue = scratch.queue((await loadRecipe(PAGE, "Replace a table", names)).priceList(uploads));
  for (const [cents, kept] of [
    [2, 2],
    [3, 3],
    ["many", 3],
    [2, 2],
  ]) {
    await uploads.getBlockBlobClient("prices.xlsx").uploadData(
      workbook({
        List: [
          ["Sku", "Cents"],
          ["a", 5],
          ["b", cents],
        ],
      }),
    );
    await run(queue, "WatchPrices");
    expect(await scratch.rows(table)).toEqual([
      ["a", 5],
      ["b", kept],
    ]);
  }
});

test("a paged API with nested lines is upserted", async () => {
  const invoices = await scratch.createTable(`Id ${IDENTITY}, Number varchar(9) NOT NULL UNIQUE`);
  const lines = await scratch.createTable(`InvoiceId int NOT NULL REFERENCES ${invoices} (Id), Item varchar(9)`);
  let itemsOf = { A: ["pen", "ink"], B: ["cap"] };
  const server = createServer(({ url }, response) => {
    const number = new URL(url, "http://billing").searchParams.get("page") || "A";
    const invoice = { number, lines: itemsOf[number].map((item) => ({ item })) };
    response.end(JSON.stringify({ invoices: [invoice], next: number === "A" ? "B" : null }));
  }).listen(0, "127.0.0.1");
  await once(server, "listening");
  vi.stubEnv("BILLING_URL", `http://127.0.0.1:${server.address().port}`);
  onTestFinished(() => {
    server.close();
    vi.unstubAllEnvs();
  });
  const names = { '"Invoices"': JSON.stringify(invoices), '"InvoiceLines"': JSON.stringify(lines) };
  const queue = scratch.queue([(await loadRecipe(PAGE, "Upsert a paged API", names)).pullInvoices]);
  const joined = () =>
    scratch.rows(`${lines} l JOIN ${invoices} i ON i.Id = l.InvoiceId`, "l.Item, i.Number").then(String);

  await run(queue, "PullInvoices");
  expect(await joined()).toBe("cap,B,ink,A,pen,A");
  itemsOf = { A: [], B: ["cap", "hat"] };
  await run(queue, "PullInvoices");
  expect(await joined()).toBe("cap,B,hat,B");
});

test("a join is exported to Parquet in a container, with its columns' types", async () => {
  const customers = await scratch.filled("Id int NOT NULL PRIMARY KEY, Name nvarchar(9)", ["1, 'Ada'"]);
  const orders = await scratch.filled("Id int NOT NULL PRIMARY KEY, CustomerId int, Total decimal(9, 2)", [
    "1, 1, 0.10",
    "2, 1, NULL",
    "3, 2, 1",
  ]);
  const names = { "Orders o": `${orders} o`, "Customers c": `${customers} c` };
  const container = await newContainer();
  const { exportSales } = await loadRecipe(PAGE, "Export a join", names);

  await run(scratch.queue([exportSales(container)]), "ExportSales", { parameters: { day: "2026-01-31" } });

  const file = saved(await container.getBlobClient("sales/2026-01-31.parquet").downloadToBuffer());
  expect(await duckdb(`SELECT COLUMNS(*)::VARCHAR FROM read_parquet('${file}')`)).toEqual([
    ["1", "0.10", "Ada"],
    ["2", null, "Ada"],
  ]);
});
