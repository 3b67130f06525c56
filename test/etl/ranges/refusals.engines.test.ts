import { describe, expect, test } from "vitest";
import { defineProcessor, deleteRows, tableSource, updateRows } from "../../../shared/index.js";
import { onSqlServer } from "../../support/harness.js";
import { useRanges } from "./support.js";

const scratch = useRanges();
const { accounts, take, count } = scratch;

describe("a child's `on` that could mean other parents' rows", () => {
  test("is refused when its foreign key is on another column", async () => {
    const table = await accounts(9);
    const lines = await scratch.filled(`Id int PRIMARY KEY, OrderId int REFERENCES ${table} (Id)`, ["1, 9"]);
    const { error } = await take(deleteRows({ table, where: "Id = 1", children: [{ table: lines, on: "Id" }] }));
    expect([error, await count(lines)]).toEqual([expect.stringMatching(/is on \(OrderId\)/i), 1]);
  });

  test.each([[["Id", "Tenant"]], [undefined]])("is refused with no foreign key, and the key %j", async (key) => {
    const table = await scratch.filled("Tenant int NOT NULL, Id int NOT NULL, PRIMARY KEY (Tenant, Id)", [
      "1, 2",
      "2, 1",
    ]);
    const lines = await scratch.filled("OrderId int, Tenant int", ["2, 1", "1, 2"]);
    const children = [{ table: lines, on: ["OrderId", "Tenant"] }];
    const { error } = await take(deleteRows({ table, key, where: "Tenant = 1", children }));
    expect([error, await count(lines)]).toEqual([expect.stringContaining("No foreign key"), 2]);
  });
});

test("a purge that was archiving does not go on without its archive", async () => {
  const [table, archiveTo] = [await accounts(20), await scratch.createTable("Id int, Balance int CHECK (Balance = 0)")];
  await scratch.database.query(`UPDATE ${table} SET Balance = 1 WHERE Id = 15`);
  const { id, task } = await take(deleteRows({ table, where: "1 = 1", archiveTo }));
  const steps = deleteRows({ table, where: "1 = 1" });
  const deployed = scratch.queue([defineProcessor({ recordType: task.recordType, steps })]);
  await deployed.retry(id);
  await deployed.drain();
  expect((await deployed.get(id)).lastError.message).toMatch(/its archive was '.+' and is now ''/);
  expect((await count(table)) + (await count(archiveTo))).toBe(20);
});

test("a partition is not retried from a cursor among another one's rows", async () => {
  const table = await scratch.numbered(
    "Id int PRIMARY KEY, Balance int CHECK (Balance < 9)",
    20,
    (n) => `${n}, ${n === 20 ? 8 : 0}`,
  );
  const { queue } = await take(updateRows({ table, set: "Balance = Balance + 1" }), { partitions: 2 });
  const { id } = (await queue.list({ state: "failed" })).items.find(({ partitionOf }) => partitionOf);
  await queue.retry(id, { cursor: "[5]", repeatWrites: true });
  await queue.drain();
  expect((await queue.get(id)).lastError.message).toMatch(/lies before this partition's rows/);
  expect(await count(`${table} WHERE Balance = 2`)).toBe(0);
});

describe.skipIf(onSqlServer)("on SQLite", () => {
  test("a key that is not UTF-8 fails the task, and skips no row", async () => {
    const table = await scratch.numbered(
      "Code TEXT NOT NULL PRIMARY KEY, N",
      20,
      (n) => `CAST(x'fc' AS TEXT) || ${n}, 0`,
    );
    expect((await take(updateRows({ table, set: "N = 1" }))).error).toMatch(/not valid text/);
    const read = await scratch.run({ source: tableSource({ table }), handle() {}, producerBatchSize: 7 });
    expect(read.error).toMatch(/not valid text/);
  });

  test("an archive that would replace its own rows loses none", async () => {
    const table = await accounts(5);
    const archiveTo = await scratch.createTable("Id int, Balance int UNIQUE ON CONFLICT REPLACE");
    const { task } = await take(deleteRows({ table, where: "1 = 1", archiveTo }), { maxRejected: 9 });
    expect([task.rejectedCount, await count(table), await count(archiveTo)]).toEqual([4, 4, 1]);
  });
});
