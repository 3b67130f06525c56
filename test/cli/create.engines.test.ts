import { readFileSync } from "node:fs";
import { gzipSync } from "node:zlib";
import { expect, test } from "vitest";
import { either, saved, useTables } from "../etl/support.js";
import { duckdb } from "../support/duckdb.js";
import { range } from "../support/harness.js";
import { cli } from "../support/processes.js";
import { workbook } from "../support/workbook.js";

const scratch = useTables();
const run = (...args) => cli(scratch.env, ...args);
let tables = 0;

async function create(file, ...flags) {
  const table = scratch.table(`Made${++tables}`);
  return { table, ...(await run("import", file, "--table", table, "--create", ...flags)) };
}

async function typesFor(file, ...flags) {
  const { stdout } = await create(file, "--print", ...flags);
  return [...stdout.matchAll(/^ {2}\S+ (.+?)(?: NOT)? NULL/gm)].map(([, type]) =>
    type.replace(/^(TEXT|nvarchar\(50\))$/, "text"),
  );
}

async function exported(table, name = "out.csv") {
  const file = saved("", name);
  expect(await run("export", table, "--to", file)).toMatchObject({ code: 0 });
  return file;
}

const COLUMNS = {
  Whole: [["1", "-20", ""], "int"],
  Large: [["9007199254740993", "1", "2"], "bigint"],
  Money: [["1.25", "-0.75", "100.05"], "decimal(18, 2)"],
  Measure: [["1.1", "1.12", "3"], "float"],
  Day: [["2026-01-31", "", "0001-01-01"], "date"],
  Code: [["7", "007", "8"], "text"],
  Version: [["1.10", "1.1", "2"], "text"],
  Mixed: [["9007199254740993", "2e-05", "1"], "text"],
  List: [['"101,102"', '"7,8"', "9"], "text"],
  Zero: [["-0", "1", "2"], "text"],
  Local: [["03/04/2026", "31/01/2026", "01/01/2026"], "text"],
  Ip: [["192.168.100.200", "10.0.0.1", "1.2.3.4"], "text"],
};

test("every value comes back as it was written, and the columns that are text for that are named", async () => {
  const rows = [
    Object.keys(COLUMNS),
    ...range(3, 0).map((row) => Object.values(COLUMNS).map(([values]) => values[row])),
  ];
  const text = rows.map((cells) => `${cells}\r\n`).join("");
  expect(await typesFor(saved(text))).toEqual(Object.values(COLUMNS).map(([, type]) => type));
  const { table, stderr } = await create(saved(text));
  expect(stderr).toMatch(/Kept as text.*: Version, Mixed, List, Zero, Local, Ip\. .*--type/);
  expect(readFileSync(await exported(table), "utf8")).toBe(text);
});

test("the whole file decides, --print makes nothing, and options say what the text means", async () => {
  const rows = range(1500).map((n) => `${n};7;1,5;03/04/2026;true;2026-01-31 09:00;1\n`);
  const file = saved(
    gzipSync(`Id;Code;Price;Day;Paid;At;N\n${rows.join("")}0;007;12,25;31/01/2026;;;2\n`),
    "new.csv.gz",
  );
  const flags = ["--key", "Id", "--decimal-separator", ",", "--date-order", "dmy", "--type", "n=decimal(9, 1)"];
  expect(await typesFor(file, ...flags)).toEqual([
    "int",
    "text",
    "decimal(18, 2)",
    "date",
    "bit",
    "datetime2",
    "decimal(9, 1)",
  ]);
  await expect(scratch.rows(scratch.table(`Made${tables}`))).rejects.toThrow();
  const { table } = await create(file, ...flags);
  expect((await scratch.read({ table, where: "Id < 2", columns: ["Code", "Day"] })).records).toEqual([
    { Code: "007", Day: "2026-01-31" },
    { Code: "7", Day: "2026-04-03" },
  ]);
});

test("the table works with backfill, purge and export, and is filled again once it has been dropped", async () => {
  const file = saved("Town,Rain\nAyr,1\nAyr,1\nOban,12\n");
  const { table } = await create(file);
  await run("backfill", table, "--set", "Rain = Rain + 1");
  await run("purge", table, "--where", "Town = 'Oban'");
  expect(readFileSync(await exported(table), "utf8")).toBe("Town,Rain\r\nAyr,2\r\nAyr,2\r\n");
  await scratch.database.query(`DROP TABLE ${table}`);
  await run("import", file, "--table", table, "--create");
  await run("import", saved("Wick,3\n"), "--table", table, "--no-header");
  expect((await scratch.rows(table, "Rain")).flat()).toEqual([1, 1, 3, 12]);
});

test.each([
  ["two title lines", "Rain\nin millimetres\nTown,Rain\nAyr,1\nOban,12\n", []],
  ["row labels", '"","Town","Rain"\n"1","Ayr",1\n"2","Oban",12\n', ["--columns", ",Town,Rain"]],
  ["a header of numbers", "Town,2026-01-31\nAyr,1\nOban,12\n", ["--header-line", "1"]],
  ["no header", "Ayr,1\nOban,12\n", ["--no-header", "--columns", "Town,Rain"]],
])("a file with %s loses no row", async (_, text, flags) => {
  const { table } = await create(saved(text), ...flags);
  expect((await scratch.rows(table)).map((row) => row.slice(0, 2))).toEqual([
    ["Ayr", 1],
    ["Oban", 12],
  ]);
});

test.each([
  ["101,2026-03-04,Ayr\n102,2026-03-05,Oban\n", "a.csv", /--no-header/],
  ["Ayr,Scotland\nOban,Scotland\n", "a.csv", /--no-header/],
  ["AL,Alabama\nAK,Alaska\n", "a.csv", /--no-header/],
  ["1,1,a\n2,3,b\n", "a.csv", /--no-header/],
  ['"","town","rain"\n"1","Ayr",NA\n"2","Oban",12\n', "a.csv", /header on line 1.*--columns/],
  [",a\n0,x\n1,5\n", "a.csv", /header on line 1.*--columns/],
  ["a,b,a\n1,2,3\n", "a.csv", /'a' twice.*--columns/],
  ["a,A\n1,2\n", "a.csv", /only in case.*--ignore/],
  ['[{"a":1},{"a":2}]', "a.json", /no array around them/],
  ['[\n{"a":1},\n{"a":2}\n]', "a.json", /no array around them/],
  [
    `Id,N\n${range(1500).join(",1\n")},1\n7,1\n`,
    "a.csv",
    /Line 1502.*dropped again|dropped again.*Line 1502/s,
    "--key",
    "Id",
  ],
  ["Id,N\n1,x\n", "a.csv", /Line 2/, "--type", "N=int"],
  ["Id,N\n1,x\n", "a.csv", /no field 'M'/, "--type", "M=int"],
  ["Id,N\n1,x\n", "a.csv", /Expected a column and a type/, "--type", "N=int); DROP TABLE x --"],
])(
  "a create that cannot keep %#. file names the cause, and leaves no table and no task",
  async (text, name, message, ...flags) => {
    const { table, code, stderr } = await create(saved(text, name), ...flags);
    expect([code > 0, stderr]).toEqual([true, expect.stringMatching(message)]);
    await expect(scratch.rows(table)).rejects.toThrow();
    expect((await scratch.queue([]).list()).items).toEqual([]);
  },
);

test("a workbook's cells give their types, and text stays text", async () => {
  const file = saved(
    workbook({
      Only: [
        ["Id", "Price", "Code", "Paid"],
        [1, 1.5, "7", true],
        [2, 2.25, "8", null],
      ],
    }),
    "a.xlsx",
  );
  expect(await typesFor(file)).toEqual(["int", "float", "text", "bit"]);
});

test("a Parquet file gives its own types, and goes out again equal", async () => {
  const file = saved("", "in.parquet");
  await duckdb(`COPY (SELECT n AS id, (n / 8)::DECIMAL(9, 3) AS price, n::VARCHAR AS code, DATE '2026-01-31' + n::INT AS day,
    TIMESTAMP '2026-01-31 10:00:00.000001' AS taken, '\\x00'::BLOB AS bytes FROM range(1200) numbers(n)) TO '${file}'`);
  expect(await typesFor(file)).toEqual([
    "bigint",
    "decimal(9, 3)",
    "text",
    "date",
    "datetime2(6)",
    either("varbinary(max)", "varbinary"),
  ]);
  const out = await exported((await create(file)).table, "out.parquet");
  for (const sql of ["DESCRIBE SELECT * FROM", "SELECT * FROM"])
    expect(await duckdb(`${sql} '${out}'`)).toEqual(await duckdb(`${sql} '${file}'`));
});

test("text that only looks like no value stays text in a file that marks NULL", async () => {
  const { table } = await create(saved('k,v\na,"NULL"\nb,5\nc,""\nd,\n'), "--null-text", "");
  expect(await scratch.column(`SELECT v FROM ${table} ORDER BY k`)).toEqual(["NULL", "5", "", null]);
});

test.each([
  ["in.csv", "Name,\nAnn,\nBob,\nCy,left\nDi,2024\nEd,2025\n"],
  ["in.xlsx", workbook({ A: [["Name"], ["Ann"], ["Bob"], ["Cy", "left"], ["Di", 2024], ["Ed", 2025]] })],
])("a row of %s with a note beside it is not taken for the header", async (name, content) => {
  expect(await create(saved(content, name))).toMatchObject({
    code: 2,
    stderr: expect.stringMatching(/could be line 1, or line 4.*--header-line/),
  });
});

test("a file's own SpillwayId comes back", async () => {
  const { table } = await create(saved("k,SpillwayId\na,7\n"));
  expect(readFileSync(await exported(table), "utf8")).toBe("k,SpillwayId\r\na,7\r\n");
});

test("it says when an upsert has merged records", async () => {
  const { stderr } = await create(saved("k,v\na,1\nb,2\na,3\n"), "--key", "k", "--mode", "upsert");
  expect(stderr).toMatch(/1 record had the key of an earlier one/);
});
