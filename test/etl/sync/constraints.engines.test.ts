import { expect, test } from "vitest";
import { onSqlServer, range } from "../../support/harness.js";
import { numbersUpTo } from "../../support/numbers.js";
import { either } from "../support.js";
import { at, useTwoDatabases } from "./support.js";

const scratch = useTwoDatabases();
const { mirrored, sql } = scratch;
const KEY = "Id int NOT NULL PRIMARY KEY";
const NO_CASCADE_TO_ITSELF = "SQL Server lets no table cascade to itself";

/** The source has no constraints, so that any state of it can be set at once. */
async function becomes(columns, constraints, before, after, options) {
  const synced = await mirrored(columns, before, options, `${columns}, ${constraints}`);
  const { table, sync } = synced;
  expect((await sync()).error).toBeUndefined();
  await sql(`DELETE FROM ${table}; INSERT INTO ${table} VALUES (${after.join("), (")})`);
  return synced;
}

test.each([
  ["numbers", "int NOT NULL", [1, 2, 3]],
  ["text", "varchar(2) NOT NULL", ["'a'", "'b'", "'c'"]],
  ["times", "datetime2 NOT NULL", [at(1), at(2), at(3)]],
])("unique %s that go round in a circle are synced, and mended", async (_, type, [a, b, c]) => {
  const rows = (...values) => values.map((value, place) => `${place}, ${value}`);
  const { table, sync, copy, expectEqual } = await becomes(
    `${KEY}, U ${type}`,
    "UNIQUE (U)",
    rows(a, b, c),
    rows(b, c, a),
  );
  expect((await sync({}, { producerBatchSize: 1 })).result).toMatchObject({ inserted: 0, updated: 3, deleted: 0 });
  await expectEqual();
  await sql(`UPDATE ${table} SET U = ${c} WHERE Id = 0; UPDATE ${table} SET U = ${b} WHERE Id = 1`);
  expect((await scratch.compare({ table, with: copy, mend: true })).task).toMatchObject({
    state: "completed",
    result: { different: 2 },
  });
  await expectEqual();
});

test.each([
  ["number", "int NOT NULL", [1, 2, 3, 4]],
  ["date", "date NOT NULL", ["'2026-01-01'", "'2026-01-02'", "'2049-05-26'", "'2049-05-25'"]],
])("rows that move together may take the very %s that one would be parked at", async (_, type, [a, b, c, d]) => {
  const { sync, expectEqual } = await becomes(
    `${KEY}, U ${type}, V int NOT NULL`,
    "UNIQUE (U), UNIQUE (V)",
    [`1, ${a}, 1`, `2, ${b}, 2`],
    [`1, ${d}, 2`, `2, ${c}, 1`],
  );
  expect((await sync()).error).toBeUndefined();
  await expectEqual();
});

test.each([
  ["date", ["'2026-01-01'", "'2026-01-02'", "'2049-05-26'"]],
  ["datetime2", ["'2026-01-01'", "'2026-01-02'", "'2049-05-25'"]],
  ["time", ["'08:00:00'", "'09:00:00'", "'23:59:59'"]],
  ["float", ["1e21", "2", "3"]],
  ["float", ["1e17", "2", "0.5"]],
])("two rows trade a unique %s beside one that has a value to be parked at: %s", async (type, [a, b, other]) => {
  const { sync, expectEqual } = await becomes(
    `${KEY}, U ${type} NOT NULL`,
    "UNIQUE (U)",
    [`1, ${a}`, `2, ${b}`, `3, ${other}`],
    [`1, ${b}`, `2, ${a}`, `3, ${other}`],
  );
  expect((await sync()).result).toMatchObject({ updated: 2 });
  await expectEqual();
});

test.each([
  ["in another letter case", "", "COLLATE NOCASE", ["'~1~E'", "'~0~A'"]],
  ["with spaces after it", "", "COLLATE RTRIM", ["'~1~e '", "'~0~a '"]],
  ["with an accent", "COLLATE Latin1_General_CI_AI", "", ["'~1~é'", "'~0~á'"]],
])("rows that move together may take the text that one would be parked at, %s", async (_, server, sqlite, [c, d]) => {
  const { sync, expectEqual } = await becomes(
    `${KEY}, U nvarchar(9) ${either(server, sqlite)} NOT NULL, V int NOT NULL`,
    "UNIQUE (U), UNIQUE (V)",
    ["1, 'a', 1", "2, 'e', 2"],
    [`1, ${c}, 2`, `2, ${d}, 1`],
  );
  expect((await sync()).result).toMatchObject({ updated: 2 });
  await expectEqual();
});

test("two rows trade places though no other value would pass the check", async (context) => {
  await scratch.skipOnBabelfish(context, "checks a unique index at each row, and not at the end of the statement");
  const { sync, expectEqual } = await becomes(
    `${KEY}, U int NOT NULL`,
    "UNIQUE (U), CHECK (U IN (1, 2))",
    ["1, 1", "2, 2"],
    ["1, 2", "2, 1"],
  );
  expect((await sync()).error).toBeUndefined();
  await expectEqual();
});

test("a long column of unique places moves up by one", async () => {
  const { table, sync, expectEqual } = await mirrored(
    `${KEY}, U int NOT NULL`,
    [],
    {},
    `${KEY}, U int NOT NULL UNIQUE`,
  );
  await sql(`INSERT INTO ${table} SELECT n, n FROM ${numbersUpTo(either(60, 600))}`);
  await sync();
  await sql(`UPDATE ${table} SET U = U + 1`);
  expect((await sync()).error).toBeUndefined();
  await expectEqual();
});

test("a trade that the copy refuses is left whole, and keeps no other from being made", async () => {
  const before = ["1, 1, 0", "2, 2, 0", "3, 3, 0", "4, 4, 0"];
  const { sync, copied } = await becomes(`${KEY}, U int NOT NULL, N int`, "UNIQUE (U), CHECK (N < 9)", before, [
    "1, 2, 9",
    "2, 1, 0",
    "3, 4, 0",
    "4, 3, 0",
  ]);
  expect((await sync()).error).toMatch(/2 rows could not be synced/);
  expect((await copied()).map(([, u]) => u)).toEqual([1, 2, 4, 3]);
});

test.skipIf(onSqlServer).each(["UNIQUE (U) ON CONFLICT REPLACE", "UNIQUE (U) ON CONFLICT IGNORE"])(
  "a trade loses no row under %s",
  async (constraint) => {
    const { sync, expectEqual } = await becomes(
      `${KEY}, U int`,
      constraint,
      ["1, 1", "2, 2", "3, 3"],
      ["1, 1", "2, 3", "3, 2"],
    );
    expect((await sync({}, { producerBatchSize: 1 })).result).toMatchObject({ inserted: 0, updated: 2 });
    await expectEqual();
  },
);

test("a mend moves a node before it deletes the old parent of a tree that cascades", async ({ skip }) => {
  if (onSqlServer) skip(NO_CASCADE_TO_ITSELF);
  const leaves = range(99, 4).map((id) => `${id}, 3`);
  const cascading = "FOREIGN KEY (Up) REFERENCES $self (Id) ON DELETE CASCADE";
  const { table, copy, expectEqual } = await becomes(
    `${KEY}, Up int`,
    cascading,
    ["1, NULL", "2, 1", "3, 2", ...leaves],
    ["1, NULL", "200, 1", "3, 200", ...leaves],
  );
  expect((await scratch.compare({ table, with: copy, mend: true })).task.result).toEqual({
    missing: 1,
    extra: 1,
    different: 1,
  });
  await expectEqual();
});

test("a key changes while its unique value stays, and rows that refer to each other come and go", async () => {
  const { sync, expectEqual } = await becomes(
    `${KEY}, Up int, Mail varchar(20) NOT NULL`,
    "UNIQUE (Mail), CHECK (Mail LIKE '%@%'), FOREIGN KEY (Up) REFERENCES $self (Id)",
    ["1, NULL, 'a@x'", "2, 1, 'b@x'", "3, 4, 'c@x'", "4, 3, 'd@x'"],
    ["9, NULL, 'a@x'", "2, 9, 'b@x'", "5, 6, 'e@x'", "6, 5, 'f@x'"],
  );
  expect((await sync({}, { producerBatchSize: 1 })).result).toMatchObject({ inserted: 3, updated: 1, deleted: 3 });
  await expectEqual();
});

test("a key that changes only its letter case keeps its children", async () => {
  const code = `varchar(9) COLLATE ${either("Latin1_General_CI_AS", "NOCASE")}`;
  const { sync, expectEqual } = await becomes(
    `Id ${code} NOT NULL PRIMARY KEY, Up ${code}`,
    "FOREIGN KEY (Up) REFERENCES $self (Id)",
    ["'a', NULL", "'b', 'a'"],
    ["'A', NULL", "'b', 'a'"],
  );
  expect((await sync()).error).toBeUndefined();
  await expectEqual();
});

test("a child that lost its parent with no new stamp is brought, so that the parent can go", async () => {
  const rows = ["1, NULL", "2, 1", "3, NULL"].map((row, place) => `${row}, ${at(1000 * place)}`);
  const after = [`2, NULL, ${at(1000)}`, rows[2]];
  const { sync, expectEqual } = await becomes(
    `${KEY}, Up int, At datetime2 NOT NULL`,
    "FOREIGN KEY (Up) REFERENCES $self (Id)",
    rows,
    after,
    { changedBy: "At" },
  );
  expect((await sync()).result).toMatchObject({ updated: 1, deleted: 1 });
  await expectEqual();
});

test("a row that a cancelled run has left without its parent is found by the next, though no stamp shows it", async () => {
  const first = `1, NULL, ${at(0)}`;
  const after = [first, `2, 3, ${at(-9000)}`, `3, 2, ${at(-9000)}`];
  const { table, sync, expectEqual } = await becomes(
    `${KEY}, Up int, At datetime2 NOT NULL`,
    "FOREIGN KEY (Up) REFERENCES $self (Id)",
    [first],
    after,
    { changedBy: "At" },
  );
  const isBegun = async () => (await scratch.second.query(`SELECT Id FROM ${table} WHERE Id = 3`)).length > 0;
  const throttle = async () => ((await isBegun()) ? Promise.reject(new Error("Stopped.")) : undefined);
  expect((await sync({ compareEveryMilliseconds: 0 }, { throttle, producerBatchSize: 1 })).error).toBe("Stopped.");
  expect((await sync()).result).toMatchObject({ inserted: 0, updated: 1 });
  await expectEqual();
});

test.each([
  ["is gone from the source too", "DELETE FROM $child WHERE Id = 10", "completed", []],
  ["has moved", "UPDATE $child SET Parent = 2", "failed", [[10, 1]]],
])("a deletion cascades to a table outside the sync only if its row %s", async (_, change, state, left) => {
  const { table, sync } = await mirrored(KEY, ["1", "2"]);
  await sync();
  const child = await scratch.filled(`${KEY}, Parent int`, ["10, 1"]);
  const copy = await scratch.createCopy(child, `${KEY}, Parent int REFERENCES ${table} (Id) ON DELETE CASCADE`, [
    "10, 1",
  ]);
  await sql(`${change.replace("$child", child)}; DELETE FROM ${table} WHERE Id = 1`);
  expect((await sync()).state).toBe(state);
  expect(await scratch.copied(copy)).toEqual(left);
});

test.each(["ON UPDATE CASCADE", "ON UPDATE SET NULL"])(
  "%s changes no good row of a table outside the sync",
  async (rule) => {
    const { table, sync } = await becomes(`${KEY}, U int`, "UNIQUE (U)", ["1, 1", "2, 2"], ["1, 2", "2, 1"]);
    const child = await scratch.filled(`${KEY}, U int`, ["10, 1"]);
    const copy = await scratch.createCopy(child, `${KEY}, U int REFERENCES ${table} (U) ${rule}`, ["10, 1"]);
    expect((await sync()).error).toMatch(/could not be synced/);
    expect(await scratch.copied(copy)).toEqual([[10, 1]]);
  },
);

test.skipIf(onSqlServer)(
  "what a trigger of the copy does to other rows is put right, by a sync and by a mend",
  async () => {
    const { table, sync, copy, expectEqual } = await becomes(
      `${KEY}, Place int`,
      "CHECK (1)",
      ["1, 1", "2, 2", "3, 3", "4, 4"],
      ["2, 1", "3, 2", "4, 3"],
    );
    await scratch.second.query(
      `CREATE TRIGGER ${table}Up AFTER DELETE ON ${table} BEGIN UPDATE ${table} SET Place = Place - 1 WHERE Place > old.Place; END`,
    );
    expect((await sync()).state).toBe("completed");
    await expectEqual();
    await sql(`DELETE FROM ${table} WHERE Id = 2; UPDATE ${table} SET Place = Place + 9`);
    expect((await scratch.compare({ table, with: copy, mend: true })).task.state).toBe("completed");
    await expectEqual();
  },
);

test.skipIf(onSqlServer).each([
  ["a computed column", "U text, Low text AS (lower(U))", "Low", ["'A'", "'B'"]],
  ["a field of JSON", "U text", "json_extract(U, '$.e')", [`'{"e":1}'`, `'{"e":2}'`]],
  ["a flag", "U boolean", "U", [0, 1]],
])("two rows trade a value that is unique as %s", async (_, columns, indexed, [a, b]) => {
  const { table, sync, expectEqual } = await mirrored(`${KEY}, ${columns}`, [`1, ${a}`, `2, ${b}`]);
  await scratch.second.query(`CREATE UNIQUE INDEX ${table}Once ON ${table} (${indexed})`);
  await sync();
  await sql(`UPDATE ${table} SET U = CASE Id WHEN 1 THEN ${b} ELSE ${a} END`);
  expect((await sync()).error).toBeUndefined();
  await expectEqual();
});
