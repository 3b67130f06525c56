import { describe, expect, test } from "vitest";
import { bare, useRanges } from "../etl/ranges/support.js";
import { cli, startCli } from "../support/processes.js";

const scratch = useRanges();
const run = (...args) => cli(scratch.env, ...args);
const balances = (table) => scratch.column(`SELECT DISTINCT Balance FROM ${table} ORDER BY Balance`);
const tasks = async () => (await scratch.queue([]).list()).items;
const ADD_ONE = ["--set", "Balance = Balance + 1"];

/** Starts the command at a crawl, and kills it once it has checkpointed. */
async function killMidway(...args) {
  const started = startCli(scratch.env, ...args, "--max-records-per-second", "40");
  await expect.poll(async () => (await tasks())[0]?.completedCount).toBeGreaterThan(0);
  started.child.kill("SIGKILL");
  await started.exited;
}

describe("backfill", () => {
  test("a finished backfill is not run twice, however it is spelt, until --again", async () => {
    const table = await scratch.accounts(30);
    expect(await run("backfill", table, ...ADD_ONE, "--where", "Id > 10")).toMatchObject({
      code: 0,
      stdout: "20 updated.\n",
    });
    const respelt = ["backfill", table.toUpperCase(), "--set", "[balance]=BALANCE+1 -- again", "--where", " id>10"];
    expect(await run(...respelt)).toMatchObject({ code: 4, stderr: expect.stringMatching(/20 rows.*--again/) });
    expect(await balances(table)).toEqual([0, 1]);
    expect((await run(...respelt, "--again")).code).toBe(0);
    expect(await balances(table)).toEqual([0, 2]);
  });

  test("the same command resumes after a kill, and each row changes once", async () => {
    const table = await scratch.accounts(2000);
    await killMidway("backfill", table, ...ADD_ONE);
    expect(await balances(table)).toEqual([0, 1]);
    expect(await run("backfill", table, ...ADD_ONE)).toMatchObject({
      code: 0,
      stdout: "2,000 updated.\n",
      stderr: expect.stringContaining("Resuming task"),
    });
    expect(await balances(table)).toEqual([1]);
  });

  test("other SQL for the same column, or another key, is not run over a half-done backfill unasked", async () => {
    const table = await scratch.accounts(2000);
    await killMidway("backfill", table, ...ADD_ONE);
    const corrected = await run("backfill", table, "--set", "Balance = 1 + Balance");
    expect(corrected).toMatchObject({ code: 4, stderr: expect.stringMatching(/already changed.*--again/) });
    const rekeyed = await run("backfill", table, ...ADD_ONE, "--key", "Balance,Id");
    expect(rekeyed).toMatchObject({ code: 2, stderr: expect.stringContaining("--set changes the key column") });
    expect(await balances(table)).toEqual([0, 1]);
  });

  test("one that began with --again resumes when it is repeated, and one that did not is not started over unasked", async () => {
    const table = await scratch.accounts(2000);
    await killMidway("backfill", table, ...ADD_ONE);
    await expect.poll(async () => (await tasks())[0].state).not.toBe("running");
    expect(await run("backfill", table, ...ADD_ONE, "--again")).toMatchObject({
      code: 4,
      stderr: expect.stringContaining("--repeat-writes"),
    });
    await run("backfill", table, ...ADD_ONE);
    const started = startCli(scratch.env, "backfill", table, ...ADD_ONE, "--again", "--max-records-per-second", "40");
    await expect.poll(() => balances(table)).toEqual([1, 2]);
    started.child.kill("SIGKILL");
    await started.exited;
    expect([(await run("backfill", table, ...ADD_ONE, "--again")).code, await balances(table)]).toEqual([0, [2]]);
  });

  test("a finished one is refused after its task has been pruned", async () => {
    const table = await scratch.accounts(3);
    await run("backfill", table, ...ADD_ONE);
    await scratch.queue([], { outcomeRetentionDays: 0, undoRetentionDays: 0 }).drain();
    expect([await tasks(), (await run("backfill", table, ...ADD_ONE)).code, await balances(table)]).toEqual([
      [],
      4,
      [1],
    ]);
  });

  test("one is not resumed while another, which reads its column, is half done", async () => {
    const table = await scratch.numbered(
      "Id int NOT NULL PRIMARY KEY, Balance int, Seen int",
      2000,
      (n) => `${n}, 0, 0`,
    );
    await killMidway("backfill", table, ...ADD_ONE);
    const reading = ["backfill", table, "--set", "Seen = Balance + 5"];
    expect((await run(...reading)).code).toBe(4);
    const started = startCli(scratch.env, ...reading, "--again", "--max-records-per-second", "40");
    await expect.poll(() => scratch.count(`${table} WHERE Seen > 0`)).toBeGreaterThan(0);
    started.child.kill("SIGKILL");
    await started.exited;
    expect(await run("backfill", table, ...ADD_ONE)).toMatchObject({
      code: 4,
      stderr: expect.stringContaining("Seen = Balance + 5"),
    });
  });

  test("no host runs the SQL in the task's row", async () => {
    const table = await scratch.accounts(2000);
    await killMidway("backfill", table, ...ADD_ONE);
    expect((await run("drain")).code).toBe(0);
    expect(await balances(table)).toEqual([0, 1]);
    expect(await tasks()).toMatchObject([{ parameters: { set: ADD_ONE[1] } }]);
  });

  test("two commands that start together share one task", async () => {
    const table = await scratch.accounts(300);
    await Promise.all([run("backfill", table, ...ADD_ONE), run("backfill", table, "--set", "Balance=Balance+1")]);
    expect([await balances(table), (await tasks()).length]).toEqual([[1], 1]);
  });

  test("a row that fails stops it, and --max-rejected then lets it go on", async () => {
    const columns = "Id int NOT NULL PRIMARY KEY, Balance int NOT NULL CHECK (Balance < 9)";
    const table = await scratch.numbered(columns, 20, (n) => `${n}, ${n === 7 ? 8 : 0}`);
    const failed = await run("backfill", table, ...ADD_ONE);
    expect(failed).toMatchObject({ code: 1, stderr: expect.stringMatching(/"Id":7.*--max-rejected/) });
    expect((await run("backfill", table, ...ADD_ONE, "--max-rejected", "1")).stdout).toBe("19 updated, 1 rejected.\n");
    expect(await balances(table)).toEqual([1, 8]);
  });

  test("--preview shows the first changes, and leaves no row changed and no task", async () => {
    const table = await scratch.accounts(30);
    const { stdout } = await run("backfill", table, ...ADD_ONE, "--where", "Id > 28", "--preview");
    expect(stdout).toMatch(/^Would update 2 of 30 rows.*\n +29 +0 -> 1\n +30 +0 -> 1\n.*Nothing was changed/s);
    expect([await balances(table), await tasks()]).toEqual([[0], []]);
  });
});

describe("purge", () => {
  test("it archives what it deletes, and a finished purge runs again", async () => {
    const [table, archive] = [await scratch.accounts(30), await scratch.createTable("Id int, Balance int")];
    const purge = () => run("purge", table, "--where", "Id < 11", "--archive-to", archive);
    expect((await purge()).stdout).toBe(`10 deleted; ${bare(archive)}: 10 archived.\n`);
    await scratch.insert(table, ["0, 0"]);
    expect((await purge()).stdout).toContain("1 deleted");
    expect([await scratch.count(table), await scratch.count(archive)]).toEqual([20, 11]);
  });

  test("one that was archiving is not resumed without its archive", async () => {
    const [table, archive] = [await scratch.accounts(2000), await scratch.createTable("Id int, Balance int")];
    await killMidway("purge", table, "--where", "1 = 1", "--archive-to", archive);
    expect(await run("purge", table, "--where", "1 = 1")).toMatchObject({
      code: 4,
      stderr: expect.stringContaining("--archive-to"),
    });
    expect((await scratch.count(table)) + (await scratch.count(archive))).toBe(2000);
  });

  test("one that was not archiving is not joined by a command that asks for an archive", async () => {
    const [table, archive] = [await scratch.accounts(2000), await scratch.createTable("Id int, Balance int")];
    await killMidway("purge", table, "--where", "1 = 1");
    expect((await run("purge", table, "--where", "1 = 1", "--archive-to", archive)).code).toBe(4);
  });
});

test.each([
  [["purge"], /required option '--where/],
  [["purge", "--where", " "], /--where is empty/],
  [["purge", "--where", "1 = 1", "--archive-to", ""], /--archive-to: It is empty/],
  [["purge", "--where", "1 = 1", "--archive-to", "Nowhere"], /'Nowhere' does not exist/],
  [["backfill", "--set", "Balance = Missing"], /--set does not run.*Missing/i],
  [["backfill", "--set", "Balance = Missing", "--preview"], /--set does not run.*Missing/i],
  [["backfill", "--set", "Id = Id + 1"], /--set changes the key column 'Id'/],
  [["backfill", ...ADD_ONE, "--where", "1 = 1) OR (1 = 1"], /--where closes a bracket/],
  [["backfill", ...ADD_ONE, "--key", "Balance"], /not unique/],
  [["backfill", ...ADD_ONE, "--max-records-per-second", "0"], /above 0/],
])("%j is refused, and leaves no change and no task", async ([command, ...flags], message) => {
  const table = await scratch.accounts(3);
  expect(await run(command, table, ...flags)).toMatchObject({ code: 2, stderr: expect.stringMatching(message) });
  expect([await scratch.count(`${table} WHERE Balance = 0`), await tasks()]).toEqual([3, []]);
});
