import { gzipSync } from "node:zlib";
import { expect, test } from "vitest";
import { either, saved, useTables } from "../etl/support.js";
import { cli } from "../support/processes.js";

const scratch = useTables();
const run = (...args) => cli(scratch.env, ...args);

test("what bcp writes loads in the table's order, with NULL and empty text apart", async () => {
  const table = await scratch.createTable("Id int, Name nvarchar(9)");
  const file = saved('1\t"a\r\n2\t\r\n3\t\0\r\n', "out.txt");
  expect((await run("import", file, "--table", table, "--no-header", "--no-quote", "--null-text", "")).code).toBe(0);
  expect(await scratch.rows(table)).toEqual([
    [1, '"a'],
    [2, null],
    [3, ""],
  ]);
});

test("--as-source gives the bad rows as the file has them, to be mended and imported", async () => {
  const table = await scratch.createTable("Id int, Name nvarchar(20)");
  const [head, bad, foot] = ["Export\r\n\r\nId;Name\r\n", 'x;"two\r\nlines"\r\n4;d;e\r\n', "4 rows\r\n"];
  const file = saved(gzipSync(`${head}1;a\r\n${bad}5;e\r\n${foot}`), "data.csv.gz");
  const options = ["--table", table, "--footer-lines", "1"];
  const { id } = JSON.parse((await run("import", file, ...options, "--max-rejected", "2", "--json")).stdout);
  const { stdout } = await run("rejected", id, "--as-source");
  expect(stdout).toBe(head + bad + foot);
  await run("import", saved(stdout.replace("x;", "2;").replace(";e", "")), ...options);
  expect((await scratch.rows(table, "Id")).flat()).toEqual([1, 2, 4, 5]);
});

test("a resume may not read dates another way than the rows before it", async () => {
  const table = await scratch.createTable("Day date");
  const file = saved(`Day\n${"03/04/2026\n".repeat(1500)}25/04/2026\n`);
  expect((await run("import", file, "--table", table, "--date-order", "mdy")).code).toBe(1);
  expect(await run("import", file, "--table", table, "--date-order", "dmy")).toMatchObject({
    code: 4,
    stderr: expect.stringMatching(/written 1,000 rows.*--date-order was .*mdy/),
  });
});

test("--as-source reads the file as the run that loaded it did", async () => {
  const table = await scratch.createTable("Id int, Name nvarchar(9)");
  const file = saved("1,Ann\nx,Bob\n3,Cy\n");
  await run("import", file, "--table", table);
  const { stdout } = await run("import", file, "--table", table, "--no-header", "--max-rejected", "5", "--json");
  expect((await run("rejected", JSON.parse(stdout).id, "--as-source")).stdout).toBe("x,Bob\n");
});

test("bytes come back from an export and from bcp, and a first row of dashes is a row", async () => {
  const columns = `T nvarchar(9) NOT NULL PRIMARY KEY, B ${either("varbinary(9)", "BLOB")}`;
  const from = await scratch.filled(columns, [`'-', ${either("0x00ff", "x'00ff'")}`]);
  const file = saved("", "out.csv");
  for (const wanted of ["T", "T,B"]) {
    const table = await scratch.createTable(columns);
    await run("export", from, "--to", file, "--columns", wanted);
    await run("import", file, "--table", table, "--null-text", "");
    expect(await scratch.rows(table, wanted)).toEqual(await scratch.rows(from, wanted));
  }
  const table = await scratch.createTable("Id int, B varbinary(9)");
  await run("import", saved("1\t00ff\n2\t\0\n"), "--table", table, "--no-header", "--no-quote", "--null-text", "");
  expect(await scratch.rows(table)).toEqual([
    [1, Buffer.from([0, 255])],
    [2, Buffer.alloc(0)],
  ]);
});
