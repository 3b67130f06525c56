import { describe, expect, test } from "vitest";
import { csvSource, fileSink, jsonLinesSource, tableSource } from "../../../shared/index.js";
import { onSqlServer } from "../../support/harness.js";
import { either, LONG_TEXT, saved, useTables } from "../support.js";

const scratch = useTables();

const text = (...values) => values.map((value) => [`${either("N", "")}'${value}'`, value]);
const digits = (...values) => values.map((value) => [value, either(value, Number(value))]);
const bytes = (...values) => values.map((hex) => [either(`0x${hex}`, `x'${hex}'`), Buffer.from(hex, "hex")]);
const plain = (...values) => values.map((value) => [value, value]);

/** For each type, in the order of the engine: a SQL literal, and what a record holds for it. */
const KEYS = {
  tinyint: plain(0, 255),
  smallint: plain(-32768, 32767),
  int: plain(-2147483648, 0, 2147483647),
  bigint: [-(2n ** 63n) + 1n, 2n ** 53n, 2n ** 53n + 1n, 2n ** 63n - 1n].map((n) => [n, either(String(n), n)]),
  "decimal(15, 4)": digits("-99999999999.9999", "0.0001", "0.0002", "99999999999.9999"),
  money: digits("-0.0001", "1.2345", "1.2346"),
  float: [-1.7976931348623157e308, 0.1, 0.30000000000000004, 1e300].map((n) => [n.toExponential(), n]),
  bit: [0, 1].map((bit) => [bit, either(Boolean(bit), bit)]),
  date: text("0001-01-01", "2024-02-29", "9999-12-31"),
  "time(6)": text("00:00:00.000001", "00:00:00.000002", "23:59:59.999999"),
  datetime: text("2026-01-01T10:00:00.833", "2026-01-01T10:00:00.837", "2026-01-01T23:59:59.997"),
  "datetime2(6)": text("2026-01-01T10:00:00.000001", "2026-01-01T10:00:00.000002", "2026-01-01T10:00:00.000999"),
  "datetimeoffset(6)": ["2026-01-01T10:00:00.000001+05:30", "2026-01-01T10:00:00.000002-08:00"].map((at) => [
    either(`CAST('${at}' AS datetimeoffset(6))`, `'${at}'`),
    at,
  ]),
  uniqueidentifier: text("00000000-0000-0000-0000-000000000001", "ABCDEF01-2345-6789-ABCD-EF0123456789"),
  "varbinary(8)": bytes("00ff", "01", "ff00ff"),
  "varchar(8)": text("007", "a b", "zé"),
  "nvarchar(20)": text(" a", "b👩‍🔧", "ce\u0301", "d日本語"),
};

describe.for(Object.entries(KEYS))("%s", ([type, cases]) => {
  const expected = cases.map(([, value]) => value);

  test("as a key, with pages of one, gives each row once and exactly as stored", async () => {
    const table = await scratch.filled(
      `Value ${type} NOT NULL PRIMARY KEY`,
      cases.map(([literal]) => literal),
    );
    const { records, error } = await scratch.read({ table }, 1);
    expect(error).toBeUndefined();
    expect(records.map(({ Value }) => Value)).toEqual(expected);
  });

  test("is copied exactly, NULL included", async () => {
    const columns = `Id int NOT NULL PRIMARY KEY, Value ${type} NULL`;
    const rows = [...cases.map(([literal]) => literal), "NULL"].map((literal, id) => `${id}, ${literal}`);
    const [from, table] = [await scratch.filled(columns, rows), await scratch.createTable(columns)];
    expect((await scratch.load(tableSource({ table: from }), { table })).error).toBeUndefined();
    expect(await scratch.column(`SELECT Id FROM (SELECT * FROM ${from} EXCEPT SELECT * FROM ${table}) lost`)).toEqual(
      [],
    );
    expect((await scratch.read({ table })).records.map(({ Value }) => Value)).toEqual([...expected, null]);
  });

  test("finds its own row as the key of an upsert", async () => {
    const table = await scratch.filled(
      `Value ${type} NOT NULL PRIMARY KEY, Place int`,
      cases.map(([literal]) => `${literal}, -1`),
    );
    const records = expected.map((Value, Place) => ({ Value, Place }));
    await scratch.write(records, { table, mode: "upsert" });
    expect((await scratch.read({ table })).records).toEqual(records);
  });
});

test.for(["csv", "jsonl", "csv.gz"])("a table of every type goes out to %s and comes back equal", async (ending) => {
  const types = Object.entries({
    ...KEYS,
    [LONG_TEXT]: text("", "NULL", ' "a", b;\r\n=c ', "03/04/2026"),
    "varbinary(9)": bytes("", "00"),
  });
  const columns = `Id int NOT NULL PRIMARY KEY, ${types.map(([type], index) => `C${index} ${type} NULL`).join(", ")}`;
  const rows = [0, 1, 2, 3, 4].map((id) => [id, ...types.map(([, cases]) => cases[id]?.[0] ?? "NULL")].join(", "));
  const [from, table] = [await scratch.createTable(columns), await scratch.createTable(columns)];
  for (const row of rows) await scratch.database.query(`INSERT INTO ${from} VALUES (${row})`);
  const file = saved("", `out.${ending}`);

  expect((await scratch.run({ source: tableSource({ table: from }), sink: fileSink({ file }) })).error).toBeUndefined();
  const source = ending === "jsonl" ? jsonLinesSource({ file }) : csvSource({ file, nullText: "" });
  expect((await scratch.load(source, { table })).error).toBeUndefined();

  const { records } = await scratch.read({ table });
  expect([records.length, records]).toEqual([rows.length, (await scratch.read({ table: from })).records]);
});

test("1000 in decimal(38, 20) and 19 in decimal(38, 18) arrive with the same digits", async () => {
  const table = await scratch.createTable("A decimal(38, 20), B decimal(38, 18)");
  await scratch.write(
    [
      { A: 1000, B: 19 },
      { A: "1000", B: "19" },
    ],
    { table },
  );
  expect(await scratch.column(`SELECT COUNT(*) FROM ${table} WHERE A = 1000 AND B = 19`)).toEqual([2]);
});

test("long, empty and oddly spaced text and bytes are copied exactly", async () => {
  const table = await scratch.createTable(
    `Id int NOT NULL PRIMARY KEY, Words ${LONG_TEXT}, Bytes ${either("varbinary(max)", "BLOB")}`,
  );
  const records = [
    { Id: 1, Words: "é😀\r\n".repeat(20_000), Bytes: Buffer.alloc(70_000, "\x00\xfe\x01", "latin1") },
    { Id: 2, Words: "", Bytes: Buffer.alloc(0) },
    { Id: 3, Words: "\ufeff both ends\t ", Bytes: Buffer.from([0]) },
    { Id: 4, Words: null, Bytes: null },
  ];
  await scratch.write(records, { table });
  expect((await scratch.read({ table })).records).toEqual(records);
});

test("a Date, or text with an offset, is stored as the same instant in UTC", async () => {
  const table = await scratch.createTable("Id int NOT NULL PRIMARY KEY, At datetime2(3)");
  await scratch.write([{ Id: 1, At: new Date("2026-03-04T23:30:00.123-02:00") }], { table });
  await scratch.loadCsv("Id,At\n2,2026-03-04 23:30:00.123 -02:00\n", { table });
  const { records } = await scratch.read({ table });
  expect(records.map(({ At }) => At)).toEqual(["2026-03-05T01:30:00.123", "2026-03-05T01:30:00.123"]);
});

describe.skipIf(onSqlServer)("SQLite", () => {
  test("a column with no type keeps each value's own, also as a key", async () => {
    const values = ["1", "1.5", "9007199254740993", "'007'", "x'00ff'"];
    const from = await scratch.filled("Value NOT NULL PRIMARY KEY", values);
    const table = await scratch.createTable("Value");
    await scratch.load(tableSource({ table: from }), { table }, { producerBatchSize: 1 });
    expect(await scratch.column(`SELECT quote(Value) FROM ${table}`)).toEqual(values.with(4, "X'00FF'"));
  });

  test.for([
    ["decimal(38, 20)", "0.12345678901234567891", /more digits than SQLite keeps/],
    ["STRING", "007", /would be changed into a number/],
    ["", Number.NaN, /would be changed into NULL/],
    ["date", Number.NaN, /is not a date/],
    ["TEXT", "half \ud83d", /half a character/],
  ])("a '%s' column refuses %s, which SQLite would change", async ([type, Value, message]) => {
    const table = await scratch.createTable(`Value ${type}`);
    expect((await scratch.write([{ Value }], { table })).error).toMatch(message);
    expect(await scratch.rows(table)).toEqual([]);
  });

  test("a key is paged by the collation of its unique index, and not the column's", async () => {
    const table = await scratch.filled("Name TEXT NOT NULL COLLATE NOCASE", ["'a'", "'A'", "'b'"]);
    await scratch.database.query(`CREATE UNIQUE INDEX ExactNames ON ${table} (Name COLLATE BINARY)`);
    const { records } = await scratch.read({ table, key: "Name" }, 1);
    expect(records.map(({ Name }) => Name)).toEqual(["A", "a", "b"]);
  });
});
