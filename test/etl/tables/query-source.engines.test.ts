import { expect, test } from "vitest";
import { querySource } from "../../../shared/index.js";
import { range } from "../../support/harness.js";
import { either, LONG_TEXT, useTables } from "../support.js";

const scratch = useTables();

async function read(options, producerBatchSize = 3) {
  const pages = [];
  const sink = { batchSize: 1000, write: (records) => pages.push(records) };
  const run = await scratch.run({ source: querySource(options), sink, producerBatchSize });
  return { ...run, pages, records: pages.flat() };
}

async function expectSums(where, values, limit) {
  const table = await scratch.filled(
    "a int, b varchar(9), c int",
    range(24).map((n) => `${n % 3}, 'k${n % 4}', ${n}`),
  );
  const sql = `SELECT a, b AS [the b], SUM(c) AS total FROM ${table} WHERE ${where} GROUP BY a, b -- sums`;
  const { records, task, error } = await read({ sql, key: ["A", "the b"], values }, limit);
  expect([error, task.totalCount]).toEqual([undefined, 12]);
  expect(records).toEqual(await scratch.database.query(`${sql}\nORDER BY a, b`, values));
}

test.each([1, 3, 4, 100])("a query is read once, in the order of its key, %i at a time", (limit) =>
  expectSums("c > 0", {}, limit),
);

test("a query takes values", async (context) => {
  await scratch.skipOnBabelfish(context, "cannot describe a query that has parameters");
  await expectSums("c > @least AND b <> @other", { least: 0, other: "x" }, 3);
});

test("values arrive as tableSource gives them, and any of them can be the key", async () => {
  const table = await scratch.filled(
    `id bigint PRIMARY KEY, amount ${either("decimal(38, 10)", "TEXT")}, at datetime2(6), price money, bytes varbinary(4), day date`,
    range(3).map(
      (n) =>
        `900719925474099${n + 2}, '1234567890123456789012345678.000000000${n}', '2026-01-01T00:00:00.00000${n}', 1.000${n}, ` +
        `${either(`0x0${n}`, `x'0${n}'`)}, '2026-01-0${n}'`,
    ),
  );
  const expected = (await scratch.read({ table })).records;
  expect(expected[0].amount).toBe("1234567890123456789012345678.0000000001");
  for (const key of Object.keys(expected[0])) {
    const { records, error } = await read({ sql: `SELECT * FROM ${table};`, key }, 1);
    expect([key, error, records]).toEqual([key, undefined, expected]);
  }
});

test.each([1, 2, 3, 10])(
  "a tie fails the task wherever a page of %i ends, by the server's own comparison",
  async (limit) => {
    const caseless = either("varchar(9) COLLATE SQL_Latin1_General_CP1_CI_AS", "TEXT COLLATE NOCASE");
    const table = await scratch.filled(`k ${caseless}`, ["'a'", "'b'", "'B'", "'c'"]);
    const { error, records } = await read({ sql: `SELECT k FROM ${table}`, key: "k" }, limit);
    expect(error).toMatch(/more than one row with the key \{"k":"b"\}/i);
    expect(records.filter(({ k }) => k !== "a")).toEqual([]);
  },
);

test.each([1, 2, 10])("a NULL in any part of the key fails the task, with pages of %i", async (limit) => {
  const table = await scratch.filled("a int, b int", ["1, 1", "1, 2", "2, NULL", "2, 1"]);
  expect((await read({ sql: `SELECT a, b FROM ${table}`, key: ["a", "b"] }, limit)).error).toContain(
    "NULL in the key column 'b'",
  );
});

test("a page of large rows ends early, and loses none", async () => {
  const table = await scratch.createTable(`id int, body ${LONG_TEXT}`);
  for (const id of range(4))
    await scratch.database.query(`INSERT INTO ${table} VALUES (@id, @body)`, { id, body: "x".repeat(3e6) });
  const { pages } = await read({ sql: `SELECT * FROM ${table}`, key: "id" }, 100);
  expect(pages.map((page) => page.map(({ id }) => id))).toEqual([[1, 2, 3], [4]]);
});

test("a query with no row still tells the sink its columns", async () => {
  const table = await scratch.createTable("b int, a int");
  let told;
  const sink = { write() {}, lifecycle: { finish: ({ columns }) => (told = columns) } };
  await scratch.run({ source: querySource({ sql: `SELECT b, a FROM ${table}`, key: "a" }), sink });
  expect(told).toEqual(["b", "a"]);
});

test("a task that has begun does not go on by another key", async () => {
  const table = await scratch.filled("a int, b int", ["1, 2", "2, 1"]);
  let key = "a";
  const source = () => querySource({ sql: `SELECT * FROM ${table}`, key });
  const { queue, id } = await scratch.run({
    source,
    handle: ({ a }) => a === 2 && Promise.reject("no"),
    producerBatchSize: 1,
  });
  key = "b";
  await queue.retry(id);
  await queue.drain();
  expect((await queue.get(id)).lastError.message).toContain("its key was 'a' and is now 'b'");
});

test.each([
  ["SELECT 1 AS a", "b", "no column 'b' for its key. Its columns are: a"],
  ["SELECT 1 AS a; SELECT 2", "a", "has a semicolon"],
  ["SELECT nothing AS a", "a", "The database said"],
])("%s, by %s, is refused", async (sql, key, message) => {
  expect((await read({ sql, key })).error).toContain(message);
});

test("two columns of one name are refused", async () => {
  const { task, records } = await read({ sql: "SELECT 1 AS a, 2 AS a", key: "a" });
  expect([task.state, records]).toEqual(["failed", []]);
});
