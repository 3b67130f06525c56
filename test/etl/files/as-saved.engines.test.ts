import { describe, expect, test } from "vitest";
import { jsonLinesSource } from "../../../shared/index.js";
import { IDENTITY, saved, useTables } from "../support.js";

const scratch = useTables();

describe("a file as people save it", () => {
  const COLUMNS = "Id int NOT NULL PRIMARY KEY, PostCode varchar(9), PlacedOn date, Total decimal(9, 2), Paid bit";
  const CLEAN = "Id,PostCode,PlacedOn,Total,Paid\n1,01234,2026-01-25,1234.25,true\n2,,2026-12-31,-7.25,false\n";
  const [SEMICOLONS, TABS] = [";", "\t"].map((delimiter) => CLEAN.replaceAll(",", delimiter));

  test.for([
    ["nothing unusual", CLEAN],
    ["a byte-order mark", `\ufeff${CLEAN}`],
    ["CRLF", CLEAN.replaceAll("\n", "\r\n")],
    ["CR alone", CLEAN.replaceAll("\n", "\r")],
    ["semicolons", SEMICOLONS],
    ["tabs", TABS],
    ["blank rows", CLEAN.replaceAll("\n", "\n\n,,,,\n")],
    ["a title above the header", `Orders of 2026\n\n${CLEAN}`],
    ["headers in another case and spacing", CLEAN.replace(/.*/, " ID ,post code,placed_on,TOTAL,paid")],
    ["quotes around everything", CLEAN.replace(/[^,\n]+/g, '"$&"')],
    [
      "all that German Excel does",
      "\ufeffOrders;;;;\r\n;;;;\r\nId;Post Code;Placed On;Total;Paid\r\n1;01234;25.01.2026;1.234,25;TRUE\r\n2;;31.12.2026;-7,25;FALSE",
    ],
  ])("with %s gives the same table, leading zeros included", async ([, text]) => {
    const table = await scratch.createTable(COLUMNS);
    expect((await scratch.loadCsv(text, { table })).task).toMatchObject({ state: "completed", readCount: 2 });
    const { records } = await scratch.read({ table });
    expect(records.map((row) => [row.Id, row.PostCode, row.PlacedOn, Number(row.Total), Number(row.Paid)])).toEqual([
      [1, "01234", "2026-01-25", 1234.25, 1],
      [2, null, "2026-12-31", -7.25, 0],
    ]);
  });
});

/** Loads one value a row into a column of this type, and gives what is stored. */
async function load(type, values, { sink, ...options } = {}) {
  const table = await scratch.createTable(`Id int NOT NULL PRIMARY KEY, Amount ${type}`);
  const text = `Id;Amount\n${values.map((value, index) => `${index};${value}\n`).join("")}`;
  const { error, rejected } = await scratch.loadCsv(text, { table, ...sink }, options);
  return { error, rejected, stored: (await scratch.read({ table })).records.map(({ Amount }) => Amount) };
}

describe("values are read by the column's type", () => {
  test.for([
    ["float", -1234.5, ["-1234.5", "-1234,5", "-1,234.50", "-1.234,50", "-1 234,5", "-1'234.5", "(1234.50)"]],
    ["float", -1234.5, ["\u22121234.5", "1234.50-", " -1.2345E3 ", "-1\u00a0234,5"]],
    ["int", 1234567, ["1234567", "+01234567", "1,234,567", "1.234.567", "12,34,567", "1234567.00"]],
    ["date", "2026-03-25", ["2026-03-25", "2026/3/25", "20260325", "25/03/2026", "25.3.2026"]],
    ["date", "2026-03-04", ["4 Mar 2026", "04-MAR-2026", "March 4, 2026", "2026-03-04 00:00:00"]],
    ["datetime2(3)", "2026-03-25T14:30:05.123", ["3/25/2026 2:30:05.123 PM", "2026-03-25T15:30:05,1230+01:00"]],
    ["nvarchar(9)", " 1,234 ", [" 1,234 "]],
  ])("%s reads %j from each spelling", async ([type, value, spellings]) => {
    expect(await load(type, spellings)).toMatchObject({ error: undefined, stored: spellings.map(() => value) });
  });

  test.for([
    ["int", "1.23E+5", "scientific notation"],
    ["float", "n/a", "is not a number"],
    ["float", "12%", "is not a number"],
    ["float", "1,2,3", "is not a number"],
    ["float", "-5-", "is not a number"],
    ["date", "25/03/26", "needs a year of four digits"],
    ["date", "46085", "a spreadsheet's day number"],
    ["date", "2026-03-04 10:00", "has a time of day"],
    ["datetime2", "2026-03-04 25:00", "is not a date or time"],
  ])("%s rejects %s by its line and column", async ([type, value, why]) => {
    const { rejected, stored } = await load(type, [value], { maxRejected: 1 });
    expect(rejected).toMatchObject([{ position: 2, error: expect.stringMatching(`^Column 'Amount'.*${why}`) }]);
    expect(stored).toEqual([]);
  });

  test("an empty field is NULL, or else the default, or else empty text", async () => {
    const table = await scratch.createTable(
      `Id ${IDENTITY}, A int, B nvarchar(5), C int NOT NULL DEFAULT 7, D nvarchar(5) NOT NULL, E int, F nvarchar(5)`,
    );
    await scratch.loadCsv("Id,A,B,C,D,E,F\n,,,,,NULL,NULL\n", { table });
    expect(await scratch.rows(table)).toEqual([[1, null, null, 7, "", null, "NULL"]]);
  });

  test("JSON Lines keeps every digit, empty text, and an object as JSON", async () => {
    const table = await scratch.createTable("Id bigint NOT NULL PRIMARY KEY, Name nvarchar(5), Tags nvarchar(20)");
    const file = saved('{"id":9007199254740993,"name":"","tags":{"a":[1]}}\n');
    await scratch.load(jsonLinesSource({ file }), { table });
    const [{ Id, ...rest }] = (await scratch.read({ table })).records;
    expect([String(Id), rest]).toEqual(["9007199254740993", { Name: "", Tags: '{"a":[1]}' }]);
  });
});

describe("an ambiguous value", () => {
  test.for([
    ["date", "03/04/2026", "dateOrder", { dmy: "2026-04-03", mdy: "2026-03-04" }],
    ["float", "1,234", "decimalSeparator", { ",": 1.234, ".": 1234 }],
    ["int", "1.000", "decimalSeparator", { ",": 1000, ".": 1 }],
  ])("in %s, %s, names its line, its column and %s, which settles it", async ([type, value, option, readings]) => {
    const { error, stored } = await load(type, ["", value], { maxRejected: 10 });
    expect(error).toMatch(new RegExp(`^Line 3: Column 'Amount' .* is ambiguous. Set \`${option}\``));
    expect(stored).toEqual([]);
    for (const [choice, expected] of Object.entries(readings)) {
      expect((await load(type, [value], { csv: { [option]: choice } })).stored).toEqual([expected]);
      expect((await load(type, [value], { sink: { [option]: choice } })).stored).toEqual([expected]);
    }
  });

  test("1.234 is one and a bit in a file with commas between its fields, unless some field has a decimal comma", async () => {
    const table = await scratch.createTable("Amount float, Other nvarchar(9)");
    expect((await scratch.loadCsv('Amount,Other\n1.234,a\n1.235,"2,5"\n', { table })).error).toMatch(
      /^Line 2: .* is ambiguous/,
    );
    await scratch.loadCsv("Amount,Other\n1.234,a\n", { table });
    expect(await scratch.rows(table)).toEqual([[1.234, "a"]]);
  });

  test("a value that contradicts the option is rejected, and not read the other way", async () => {
    expect((await load("date", ["12/31/2026"], { csv: { dateOrder: "dmy" } })).error).toMatch(/not a date/);
    expect((await load("float", ["1.5"], { csv: { decimalSeparator: "," } })).error).toMatch(/not a number/);
    expect((await load("float", ["1,5"], { csv: { decimalSeparator: "." } })).error).toMatch(/not a number/);
  });
});

test("a header that names no column fails the task at once, whatever maxRejected allows", async () => {
  const table = await scratch.createTable("Id int");
  const { task, error } = await scratch.loadCsv("Id,Remarks\n1,a\n", { table }, { maxRejected: 10 });
  expect(task).toMatchObject({ state: "failed", rejectedCount: 0 });
  expect(error).toMatch(/no column 'Remarks'.*`ignore`/);
});

test.each([
  [
    ["2.000", "17,25"],
    [17.25, 2000],
  ],
  [
    ["2.000", "17.25"],
    [2, 17.25],
  ],
])("the texts %j in one field of JSON Lines are read alike", async (texts, prices) => {
  const table = await scratch.createTable("Price float");
  const file = saved(texts.map((Price) => JSON.stringify({ Price })).join("\n"));
  await scratch.load(jsonLinesSource({ file }), { table }, { producerBatchSize: 1 });
  expect((await scratch.rows(table)).flat()).toEqual(prices);
});
