import { existsSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { gunzipSync } from "node:zlib";
import { expect, test } from "vitest";
import { newFolder } from "../etl/exports/support.js";
import { useRanges } from "../etl/ranges/support.js";
import { onSqlServer, range } from "../support/harness.js";
import { cli, startCli } from "../support/processes.js";

const scratch = useRanges();
const run = (...args) => cli(scratch.env, "export", ...args);
const tasks = async () => (await scratch.queue([]).list()).items;
const accounts = (count) =>
  scratch.numbered("id int NOT NULL PRIMARY KEY, note varchar(9)", count, (n) => `${n}, '=${n}'`);
const csvOf = (ids) => ["id,note", ...ids.map((n) => `${n},=${n}`), ""].join("\r\n");

/** Starts the command at a crawl, and kills it once it has checkpointed. */
async function killMidway(...args) {
  const started = startCli(scratch.env, "export", ...args, "--max-records-per-second", "40");
  await expect.poll(async () => (await tasks())[0]?.completedCount).toBeGreaterThan(0);
  started.child.kill("SIGKILL");
  await started.exited;
}

test("each run writes the file anew, as its flags say", async () => {
  const [table, file] = [await accounts(5), join(newFolder(), "a.csv")];
  expect(await run(table, "--to", file, "--where", "id > 3")).toMatchObject({
    code: 0,
    stdout: "2 written.\n",
  });
  expect(readFileSync(file, "utf8")).toBe(csvOf([4, 5]));
  await run(table, "--to", file, "--where", "id = 1", "--columns", "note", "--for-spreadsheet");
  expect(readFileSync(file, "utf8")).toBe("\ufeffnote\r\n'=1\r\n");
  const { stdout } = await run(table, "--to", `${file}.txt`, "--where", "id = 1", "--format", "jsonl", "--json");
  expect([readFileSync(`${file}.txt`, "utf8"), JSON.parse(stdout).state]).toEqual([
    '{"id":1,"note":"=1"}\n',
    "completed",
  ]);
});

test("after a kill there is no file, no host runs the task, and the same command finishes it", async () => {
  const [table, folder] = [await accounts(2000), newFolder()];
  const args = [table, "--to", join(folder, "a.csv.gz"), "--where", "id > 0"];
  await killMidway(...args);
  expect((await cli(scratch.env, "drain")).code).toBe(0);
  expect(existsSync(args[2])).toBe(false);
  expect(await run(...args)).toMatchObject({ code: 0, stderr: expect.stringContaining("Resuming task") });
  expect([String(gunzipSync(readFileSync(args[2]))), readdirSync(folder)]).toEqual([csvOf(range(2000)), ["a.csv.gz"]]);
});

test("other flags do not go on with a half-done export, and --again leaves nothing of it", async () => {
  const [table, folder] = [await accounts(2000), newFolder()];
  const file = join(folder, "a.csv");
  await killMidway(table, "--to", file);
  const other = [table, "--to", `${folder}/./a.csv`, "--where", "id < 3"];
  expect(await run(...other)).toMatchObject({
    code: 4,
    stderr: expect.stringMatching(/--where was none and is now 'id<3'.*--again/),
  });
  await expect.poll(async () => (await tasks())[0].state).not.toBe("running");
  expect((await run(...other, "--again")).code).toBe(0);
  expect([readFileSync(file, "utf8"), readdirSync(folder)]).toEqual([csvOf([1, 2]), ["a.csv"]]);
});

test.each([
  [["a.csv", "--where", ""], "--where is empty"],
  [["a.csv", "--where", "id > 1) OR (1 = 1"], "closes a bracket"],
  [["a.csv", "--where", "nope = 1"], "nope"],
  [["a.csv", "--columns", "nope"], "no column 'nope'"],
  [["a.txt"], "give --format"],
  [["a.xlsx"], "cannot be written"],
  [["a.csv", "--format", "parquet"], "says CSV"],
  [["a.csv", "--query", "SELECT 1 AS One"], "either a table or --query"],
  [["a.parquet", "--type", "id=money"], "Expected one of"],
  [["none/a.csv"], "does not exist"],
])("--to %j is a bad argument, and leaves no task and no file", async ([name, ...flags], message) => {
  const folder = newFolder();
  expect(await run(await accounts(1), "--to", join(folder, name), ...flags)).toMatchObject({
    code: 2,
    stderr: expect.stringContaining(message),
  });
  expect([await tasks(), readdirSync(folder)]).toEqual([[], []]);
});

test.skipIf(onSqlServer)("the database's own file is never the target", async () => {
  const refused = await run(await accounts(1), "--to", join(scratch.folder, "app.db"), "--format", "csv");
  expect(refused).toMatchObject({ code: 2, stderr: expect.stringContaining("the database's own file") });
});

test.each([[[]], [["--key", "id"]]])("a query is written, with the flags %j", async (flags) => {
  const [table, file] = [await accounts(1500), join(newFolder(), "a.csv")];
  const query = `SELECT a.id, b.note FROM ${table} a JOIN ${table} b ON b.id = a.id WHERE a.id > 2;`;
  expect(await run("--query", query, "--to", file, ...flags)).toMatchObject({ code: 0 });
  expect(readFileSync(file, "utf8").split("\r\n").sort()).toEqual(csvOf(range(1498, 3)).split("\r\n").sort());
});

test("a table with no key has each row once, twins too, and starts over after a kill", async () => {
  const [table, folder] = [await scratch.createTable("id int, note varchar(9)"), newFolder()];
  for (const from of [await accounts(1000), await accounts(1000)])
    await scratch.database.query(`INSERT INTO ${table} SELECT * FROM ${from}`);
  const args = [table, "--to", join(folder, "a.csv"), "--where", "id > 1"];
  await killMidway(...args);
  await expect.poll(async () => (await tasks())[0].state).not.toBe("running");
  expect(await run(...args)).toMatchObject({ code: 0, stdout: expect.stringMatching(/^1,998 written/) });
  expect([readFileSync(args[2], "utf8").split("\r\n").sort(), readdirSync(folder)]).toEqual([
    csvOf([...range(999, 2), ...range(999, 2)])
      .split("\r\n")
      .sort(),
    ["a.csv"],
  ]);
});
