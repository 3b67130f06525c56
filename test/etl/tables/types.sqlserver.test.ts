import { describe, expect, test } from "vitest";
import { tableSource } from "../../../shared/index.js";
import { useTables } from "../support.js";

const scratch = useTables();
const values = ({ records }) => records.map(({ Value }) => Value);
const quoted = (...texts) => texts.map((text) => [`'${text}'`, text]);
const SIX_DIGITS = "keeps six digits of a second";

/** A type, its literals with what a record holds for each, and why Babelfish cannot show it. */
const KEYS = [
  ["decimal(38, 0)", quoted(`-${"9".repeat(38)}`, `${"9".repeat(37)}8`, "9".repeat(38))],
  ["decimal(38, 20)", quoted("0.00000000000000000001", "123456789012345678.12345678901234567891")],
  ["money", quoted("-922337203685477.5807", "922337203685477.5806", "922337203685477.5807")],
  ["smallmoney", quoted("-214748.3647", "214748.3647")],
  ["real", [0.1, 0.3, 3e38].map((number) => [number.toExponential(), Math.fround(number)])],
  ["char(3)", quoted("a  ", "bé ")],
  ["nchar(3)", quoted("a  ", "bcd")],
  ["binary(2)", ["0001", "0100"].map((hex) => [`0x${hex}`, Buffer.from(hex, "hex")])],
  ["smalldatetime", ["1900-01-01T00:01:00", "2079-06-06T23:59:00"].map((at) => [`'${at}'`, expect.stringMatching(at)])],
  ["time(7)", quoted("10:00:00.0000001", "10:00:00.0000002"), SIX_DIGITS],
  ["datetime2(7)", quoted("0001-01-01T00:00:00.0000001", "9999-12-31T23:59:59.9999999"), SIX_DIGITS],
  ["datetimeoffset(7)", quoted("2026-01-01T10:00:00.0000001+14:00", "2026-01-01T10:00:00.0000002+14:00"), SIX_DIGITS],
];

test.for(KEYS)("%s is exact as a key and in a copy", async ([type, cases, why], context) => {
  if (why) await scratch.skipOnBabelfish(context, why);
  const columns = `Value ${type} NOT NULL PRIMARY KEY`;
  const from = await scratch.filled(
    columns,
    cases.map(([literal]) => `CAST(${literal} AS ${type})`),
  );
  const table = await scratch.createTable(columns);
  const { error } = await scratch.load(tableSource({ table: from }), { table }, { producerBatchSize: 1 });
  expect(error).toBeUndefined();
  expect(values(await scratch.read({ table }))).toEqual(cases.map(([, value]) => value));
});

test.for([
  ["xml", '<a b="1">é</a>'],
  ["text", "é".repeat(9000)],
  ["ntext", "日本".repeat(5000)],
  ["varchar(max)", "é".repeat(9000)],
  ["varchar(5000)", "é".repeat(5000)],
  ["image", Buffer.alloc(9000, 7)],
])("%s is written and read whole", async ([type, Value]) => {
  const table = await scratch.createTable(`Id int PRIMARY KEY, Value ${type}`);
  expect((await scratch.write([{ Id: 1, Value }], { table })).error).toBeUndefined();
  expect(values(await scratch.read({ table }))).toEqual([Value]);
});

test.for([
  ["tinyint", -1, "outside the range 0 to 255"],
  ["smallint", 32768, "outside the range"],
  ["int", "2147483648", "outside the range"],
  ["smallmoney", "214748.3648", "out of range"],
  ["money", "0.00001", "would be rounded"],
  ["real", 1e39, "out of range"],
  ["datetime", "1752-12-31", "outside the range"],
  ["datetime", "2026-12-31T23:59:59.999", "would be rounded"],
  ["smalldatetime", "2026-01-01T10:00:30", "would be rounded"],
  ["datetime2(0)", "2026-01-01T10:00:00.5", "would be rounded"],
])("%s refuses %s by the column's name", async ([type, Value, why]) => {
  const table = await scratch.createTable(`Value ${type}`);
  expect((await scratch.write([{ Value }], { table })).error).toMatch(new RegExp(`Column 'Value'.*${why}`));
  expect(await scratch.rows(table)).toEqual([]);
});

test("a Date goes to the nearest tick of a datetime", async () => {
  const table = await scratch.createTable("Id int PRIMARY KEY, Value datetime");
  await scratch.write([{ Id: 1, Value: new Date("2026-01-01T10:00:00.834Z") }], { table });
  expect(values(await scratch.read({ table }))).toEqual([expect.stringMatching(/^2026-01-01T10:00:00.83[34]$/)]);
});

test("a sql_variant is refused by name, and `columns` can leave it out", async () => {
  const table = await scratch.filled("Id int PRIMARY KEY, Value sql_variant", ["1, 1"]);
  expect((await scratch.read({ table })).error).toMatch(/Column 'Value' is a sql_variant/);
  expect((await scratch.read({ table, columns: ["Id"] })).records).toEqual([{ Id: 1 }]);
});

describe("code pages", () => {
  const LATIN = "Value varchar(9) COLLATE Latin1_General_CI_AS NOT NULL PRIMARY KEY";

  test("a character that a varchar lacks is rejected, and does not become a question mark", async (context) => {
    await scratch.skipOnBabelfish(context, "keeps any Unicode in a varchar");
    const table = await scratch.createTable(LATIN);
    const { rejected } = await scratch.write([{ Value: "é€" }, { Value: "Łódź" }], { table }, { maxRejected: 1 });
    expect(rejected).toMatchObject([{ position: 2, error: expect.stringMatching(/Column 'Value'.*code page/) }]);
    expect(values(await scratch.read({ table }))).toEqual(["é€"]);
  });

  test("bytes that Windows-1252 leaves undefined survive a copy", async (context) => {
    await scratch.skipOnBabelfish(context, "has no code pages");
    const [from, table] = [await scratch.filled(LATIN, ["0x619d", "0x6281"]), await scratch.createTable(LATIN)];
    await scratch.load(tableSource({ table: from }), { table }, { producerBatchSize: 1 });
    const stored = await scratch.rows(table, "CAST(Value AS varbinary(9))");
    expect(stored.map(([bytes]) => bytes.toString("hex"))).toEqual(["619d", "6281"]);
  });
});

describe("columns that the server alone writes", () => {
  test("a rowversion is read as bytes, and a copy gets its own", async (context) => {
    await scratch.skipOnBabelfish(context, "has no rowversion");
    const columns = "Id int PRIMARY KEY, Value rowversion";
    const [from, table] = [await scratch.createTable(columns), await scratch.createTable(columns)];
    await scratch.write([{ Id: 1 }], { table: from });
    await scratch.load(tableSource({ table: from }), { table });
    const [[original], [copy]] = [values(await scratch.read({ table: from })), values(await scratch.read({ table }))];
    expect([original.length, copy.length, original.equals(copy)]).toEqual([8, 8, false]);
  });

  test("a hidden period is left out, as by SELECT *", async (context) => {
    await scratch.skipOnBabelfish(context, "has no temporal tables");
    const table = await scratch.createTable(`Id int PRIMARY KEY,
      Since datetime2 GENERATED ALWAYS AS ROW START HIDDEN NOT NULL,
      Till datetime2 GENERATED ALWAYS AS ROW END HIDDEN NOT NULL, PERIOD FOR SYSTEM_TIME (Since, Till)`);
    await scratch.write([{ Id: 1 }], { table });
    expect((await scratch.read({ table })).records).toEqual([{ Id: 1 }]);
  });
});
