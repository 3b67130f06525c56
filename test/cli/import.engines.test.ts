import { appendFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { IDENTITY, saved, useTables } from "../etl/support.js";
import { range } from "../support/harness.js";
import { cli, startCli } from "../support/processes.js";

const scratch = useTables();
// No key, so that a row written twice would show.
const newTable = () => scratch.createTable("Id int NOT NULL, Name nvarchar(300)");
const runImport = (file, table, ...options) => cli(scratch.env, "import", file, "--table", table, ...options);
const ids = async (table) => (await scratch.rows(table, "Id")).flat();
const onlyTask = async () => (await scratch.queue([]).list()).items[0];

test("a file is loaded once, however often the command runs, until --again", async () => {
  const [file, table] = [saved("Id,Name\n1,a\n2,b\n"), await newTable()];
  const first = await runImport(file, table);
  expect(first).toMatchObject({ code: 0, stdout: "2 written.\n" });
  expect(first.stderr).toMatch(/\[#{24}\] completed \| 2 records/);
  expect(await runImport(file, table)).toMatchObject({
    code: 0,
    stderr: expect.stringMatching(/already been imported/),
  });
  expect(await ids(table)).toEqual([1, 2]);
  await runImport(file, table, "--again");
  expect(await ids(table)).toEqual([1, 1, 2, 2]);
});

test("a file that was upserted is not then inserted, and an import prunes no outcome", async () => {
  const [file, table] = [saved("Id,Name\n1,a\n"), await newTable()];
  const env = { ...scratch.env, DataProcessing__OutcomeRetentionDays: "0" };
  await cli(env, "import", file, "--table", table, "--mode", "upsert", "--key", "Id");
  expect((await runImport(file, table)).stderr).toMatch(/already been imported/);
  expect(await ids(table)).toEqual([1]);
});

test("an upsert of a file that lacks the key is refused, because it could only insert", async () => {
  const table = await scratch.createTable(`Id ${IDENTITY}, Name nvarchar(9)`);
  const { code, stderr } = await runImport(saved("Name\nAda\n"), table, "--mode", "upsert");
  expect([code, stderr]).toEqual([1, expect.stringContaining("no field for the key column 'Id'")]);
  expect(await ids(table)).toEqual([]);
});

test("JSON Lines is known by its name, and --mode and --key say how to match", async () => {
  const table = await scratch.filled("Id int NOT NULL, Name nvarchar(9)", ["1, 'old'"]);
  const file = saved('{"Id":1,"Name":"new"}\n{"Id":2,"Name":"none"}\n', "data.NDJSON");
  const { stdout } = await runImport(file, table, "--mode", "update", "--key", "id");
  expect(stdout).toBe("1 updated, 1 left out.\n");
  expect(await scratch.rows(table)).toEqual([[1, "new"]]);
});

test("the options for reading a file reach the source and the sink", async () => {
  const table = await scratch.createTable("Id int PRIMARY KEY, Name nvarchar(9), Day date, Total float");
  const text = "a\tb\tc\td\te\nId\tName\tDay\tTotal\tRemarks\n1\tZoë\t03/04/2026\t1,234\tx\n";
  const options = "--format csv --encoding latin1 --delimiter tab --header-line 2 --date-order dmy --ignore Remarks";
  await runImport(
    saved(Buffer.from(text, "latin1"), "a.txt"),
    table,
    ...options.split(" "),
    "--decimal-separator",
    ",",
  );
  expect((await scratch.read({ table })).records).toEqual([{ Id: 1, Name: "Zoë", Day: "2026-04-03", Total: 1.234 }]);
});

test("a bad row fails the import by its line, and a second run with --max-rejected finishes it", async () => {
  const [file, table] = [saved("Id,Name\n1,a\nx,b\n3,c\n"), await newTable()];
  const failed = await runImport(file, table);
  expect(failed.code).toBe(1);
  expect(failed.stderr).toMatch(/The import failed. Line 3: Column 'Id' \(int\): 'x' is not a number. --max-rejected/);

  const { code, stdout, stderr } = await runImport(file, table, "--max-rejected", "1");
  expect([code, stdout, await ids(table)]).toEqual([0, "2 written, 1 rejected.\n", [1, 3]]);
  const [, id] = stderr.match(/spillway rejected (\S+)/);
  const { items } = JSON.parse((await cli(scratch.env, "rejected", id, "--json")).stdout);
  expect(items).toMatchObject([{ position: 3, record: { Id: "x", Name: "b" } }]);
});

test("a file that was mended before any row was written is simply imported", async () => {
  const [file, table] = [saved("Id,Name\nx,a\n"), await newTable()];
  expect((await runImport(file, table)).code).toBe(1);
  writeFileSync(file, "Id,Name\n10,a\n");
  expect([(await runImport(file, table)).code, await ids(table)]).toEqual([0, [10]]);
});

describe("an import that is stopped", () => {
  const ROWS = 20_000;

  /** With a checkpoint for each record, it is still far from its end when the signal comes. */
  async function stoppedBy(signal) {
    const file = saved(`Id,Name\n${range(ROWS).join(",a\n")},a\n`);
    const table = await newTable();
    const run = startCli({ ...scratch.env, DataProcessing__ProducerBatchSize: "1" }, "import", file, "--table", table);
    await expect.poll(async () => (await onlyTask())?.readCount).toBeGreaterThan(0);
    run.child.kill(signal);
    return { file, table, ...(await run.exited) };
  }

  test.for([
    ["SIGINT", 130, /\] \w+ \| [\d,]+\/20,000 records.*The import was interrupted.*again resumes/s],
    ["SIGKILL", null, /\[-{24}\]/],
  ])("by %s resumes, and writes each row once", async ([signal, exitCode, said]) => {
    const { file, table, code, stderr } = await stoppedBy(signal);
    expect([code, stderr]).toEqual([exitCode, expect.stringMatching(said)]);
    const { id, completedCount } = await onlyTask();
    expect(completedCount).toBeLessThan(ROWS);

    const resumed = await runImport(file, table);
    expect(resumed).toMatchObject({ code: 0, stdout: "20,000 written.\n" });
    expect(resumed.stderr).toContain(`Resuming task ${id}.`);
    expect(await ids(table)).toEqual(range(ROWS));
  });

  test("is not resumed once its file has changed", async () => {
    const { file, table } = await stoppedBy("SIGINT");
    const before = await ids(table);
    appendFileSync(file, "0,late\n");
    const { code, stderr } = await runImport(file, table);
    expect([code, stderr]).toEqual([4, expect.stringMatching(/The file has changed .* add --again/)]);
    expect(await ids(table)).toEqual(before);
  });
});

test("two commands that start together write each row once", async () => {
  const [file, table] = [saved(`Id,Name\n${range(3000).join(",a\n")},a\n`), await newTable()];
  const runs = await Promise.all([runImport(file, table), runImport(file, table)]);
  expect(runs.map(({ code }) => code)).toEqual([0, 0]);
  expect(await ids(table)).toEqual(range(3000));
});

test("a completed import reports exact counts, though its total began as an estimate", async () => {
  const rows = range(12_000).map((id) => `${id},${id <= 9000 ? "x".repeat(290) : ""}\n`);
  const { stdout, stderr } = await runImport(saved(`Id,Name\n${rows.join("")}`), await newTable(), "--json");
  expect(JSON.parse(stdout)).toMatchObject({ readCount: 12_000, completedCount: 12_000, totalCount: 12_000 });
  expect(stderr).toMatch(/completed \| 12,000 records/);
});

test("a file is known however its table is spelt, and after its task has been pruned", async () => {
  const [file, table] = [saved("Id,Name\n1,a\n"), await newTable()];
  await runImport(file, table);
  await scratch.queue([], { outcomeRetentionDays: 0 }).drain();
  const { stderr } = await runImport(file, table.replace(/\w+$/, "[$&]"));
  expect([stderr, await ids(table)]).toEqual([expect.stringContaining("already been imported"), [1]]);
});

test("a file is not called imported once its table has been emptied, or under other options", async () => {
  const [one, other, table] = [saved("Id,Name\n1,a\n"), saved("Id,Name\n2,b\n"), await newTable()];
  await runImport(one, table);
  expect(await runImport(one, table, "--ignore", "Name")).toMatchObject({
    code: 4,
    stderr: expect.stringContaining("other options"),
  });
  await scratch.database.query(`DELETE FROM ${table}`);
  await runImport(other, table);
  expect(await runImport(one, table)).toMatchObject({ code: 4, stderr: expect.stringContaining("emptied since") });
});

describe("an import that has failed halfway", () => {
  async function halfDone() {
    const [file, table] = [saved(`Id,Name\n${range(1200).join(",a\n")},a\nx,a\n`), await newTable()];
    expect((await runImport(file, table, "--ignore", "Name")).code).toBe(1);
    return { table, again: (...options) => runImport(file, table, "--max-rejected", "1", ...options) };
  }

  test("goes on under other options only when that is accepted", async () => {
    const { again } = await halfDone();
    expect(await again()).toMatchObject({
      code: 4,
      stderr: expect.stringMatching(/--ignore was 'name' and is now none.*--accept-change/),
    });
    expect((await again("--accept-change")).stdout).toContain("1,200 written");
  });

  test("does not go on into a table that was made again, and starts over there with --again", async () => {
    const { again, table } = await halfDone();
    await scratch.database.query(`DROP TABLE ${table}`);
    await scratch.database.query(`CREATE TABLE ${table} (Id int NOT NULL, Name nvarchar(300))`);
    expect((await again("--ignore", "Name")).code).toBe(4);
    expect([(await again("--ignore", "Name", "--again")).code, await ids(table)]).toEqual([0, range(1200)]);
  });
});

test("a missing table is refused by name", async () => {
  const { code, stderr } = await runImport(saved("Id\n1\n"), "Nowhere");
  expect([code, stderr]).toEqual([2, expect.stringMatching(/Table 'Nowhere' does not exist/)]);
});

test.for([
  ["a missing file", () => [join(scratch.folder, "gone.csv")], /gone.csv' does not exist/],
  ["a folder", () => [scratch.folder], /is not a regular file/],
  ["an unknown encoding", () => [saved("Id\n1\n"), "--encoding", "ansi"], /Expected an encoding such as/],
  ["a negative limit", () => [saved("Id\n1\n"), "--max-rejected", "-1"], /--max-rejected.*Expected 0 or more/],
  ["a key with no mode", () => [saved("Id\n1\n"), "--key", "Id"], /--key: It needs --mode upsert/],
  [
    "a CSV option on JSON Lines",
    () => [saved("{}", "a.jsonl"), "--delimiter", ";"],
    /--delimiter is not for JSON Lines/,
  ],
  ["a format that its name contradicts", () => [saved("{}", "a.jsonl"), "--format", "csv"], /says JSON Lines/],
  ["leave to empty a table that is not replaced", () => [saved("Id\n1\n"), "--allow-empty"], /needs --mode replace/],
])("%s is a bad argument, and enqueues nothing", async ([, args, message]) => {
  const { code, stderr } = await cli(scratch.env, "import", ...args(), "--table", "Orders");
  expect([code, stderr]).toEqual([2, expect.stringMatching(message)]);
  expect(await onlyTask()).toBeUndefined();
});
