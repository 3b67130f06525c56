import { statSync, utimesSync, writeFileSync } from "node:fs";
import { expect, test } from "vitest";
import { saved, useTables } from "../etl/support.js";
import { range } from "../support/harness.js";
import { cli } from "../support/processes.js";
import { workbook } from "../support/workbook.js";

const scratch = useTables();
const runImport = (file, table, ...options) => cli(scratch.env, "import", file, "--table", table, ...options);
const ids = async (table) => (await scratch.rows(table, "Id")).flat();
const prices = (price, count = 2, last = "") =>
  `Id,Price\n${range(count)
    .map((id) => `${id},${price}\n`)
    .join("")}${last}`;
const unkeyed = () => scratch.createTable("Id int, Price int");
const keyed = () => scratch.createTable("Id int NOT NULL PRIMARY KEY, Price int");
const pricesIn = (table) => scratch.column(`SELECT DISTINCT Price FROM ${table}`);

test("the same bytes are inserted once whatever their path, and other bytes whatever their size and age", async () => {
  const [table, file] = [await unkeyed(), saved("Id\n1\n")];
  utimesSync(file, 1e9, 1e9);
  await runImport(file, table);
  expect((await runImport(saved("Id\n1\n", "copy (1).csv"), table)).stderr).toMatch(/already been imported/);
  writeFileSync(file, "Id\n2\n");
  utimesSync(file, 1e9, 1e9);
  await runImport(file, table);
  expect([statSync(file).mtimeMs, await ids(table)]).toEqual([1e12, [1, 2]]);
});

test("a copy goes on with the unfinished import of its original", async () => {
  const [table, text] = [await unkeyed(), prices(1, 1500, "x,1\n")];
  await runImport(saved(text), table);
  expect((await runImport(saved(text, "copy.csv"), table, "--max-rejected", "1")).stderr).toMatch(/Resuming task/);
  expect(await ids(table)).toEqual(range(1500));
});

test("each sheet of a workbook is a file of its own, however it is named", async () => {
  const table = await unkeyed();
  const one = saved(workbook({ First: [["Id"], [1]] }), "one.xlsx");
  const two = saved(workbook({ A: [["Id"], [2]], B: [["Id"], [3]] }), "two.xlsx");
  for (const [file, ...flags] of [
    [one],
    [one, "--sheet", "FIRST"],
    [two, "--sheet", "A"],
    [two, "--sheet", "B"],
    [two, "--sheet", "a"],
  ])
    expect((await runImport(file, table, ...flags)).code).toBe(0);
  expect(await runImport(two, table)).toMatchObject({
    code: 2,
    stderr: expect.stringMatching(/'A', 'B'. Name one with --sheet/),
  });
  expect(await ids(table)).toEqual([1, 2, 3]);
});

test.each(["upsert", "replace"])("under %s, the file that was given last wins", async (mode) => {
  const table = await keyed();
  for (const price of [1, 2, 1]) {
    await runImport(saved(prices(price)), table, "--mode", mode);
    expect(await pricesIn(table)).toEqual([price]);
  }
});

test("an unfinished upsert starts over once another file has been given, and makes way for its mended self", async () => {
  const [table, file] = [await keyed(), saved(prices(1, 1500, "x,1\n"))];
  const upsert = (file, ...flags) => runImport(file, table, "--mode", "upsert", ...flags);
  await upsert(file);
  await upsert(saved(prices(2, 1500)));
  await upsert(file, "--max-rejected", "1");
  expect(await pricesIn(table)).toEqual([1]);
  for (const text of [prices(3, 1500, "x,1\n"), prices(4, 1500)]) {
    writeFileSync(file, text);
    await upsert(file);
  }
  expect([await pricesIn(table), (await scratch.queue([]).list({ state: "failed" })).items]).toEqual([[4], []]);
});

test("an atomic insert that fails writes nothing, so its mended file simply loads", async () => {
  const [table, file] = [await unkeyed(), saved(prices(1, 1500, "x,1\n"))];
  expect([(await runImport(file, table, "--atomic")).code, await ids(table)]).toEqual([1, []]);
  writeFileSync(file, prices(1, 1501));
  expect((await runImport(file, table, "--atomic")).stdout).toBe("1,501 written.\n");
  expect([await ids(table), await scratch.column(`SELECT COUNT(*) FROM ${scratch.tasks}KeptRows`)]).toEqual([
    range(1501),
    [0],
  ]);
});

test("a file whose rows a replace has removed does not pass for imported", async () => {
  const [table, file] = [await unkeyed(), saved(prices(1))];
  await runImport(file, table);
  await runImport(saved(prices(2)), table, "--mode", "replace");
  expect(await runImport(file, table)).toMatchObject({ code: 4, stderr: expect.stringContaining("emptied since") });
});

test("only a replace that has finished counts as having emptied the table", async () => {
  const [table, file] = [await unkeyed(), saved(prices(1))];
  await runImport(file, table);
  expect((await runImport(saved("Id\nx\n", "bad.csv"), table, "--mode", "replace")).code).toBe(1);
  expect((await runImport(file, table)).stderr).toMatch(/already been imported/);
  await runImport(saved("Id\n9\n", "good.csv"), table, "--mode", "replace");
  await runImport(saved("Id\ny\n", "worse.csv"), table, "--mode", "replace");
  expect((await runImport(file, table)).stderr).toMatch(/emptied since/);
  expect(await ids(table)).toEqual([9]);
});
