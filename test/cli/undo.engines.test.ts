import { spawn } from "node:child_process";
import { once } from "node:events";
import { describe, expect, test } from "vitest";
import { bare, useRanges } from "../etl/ranges/support.js";
import { cli, fromRoot } from "../support/processes.js";

const scratch = useRanges();
const run = (...args) => cli(scratch.env, ...args);
const balances = (table) => scratch.column(`SELECT DISTINCT Balance FROM ${table} ORDER BY Balance`);
const undoOf = ({ stderr }) => /spillway undo ([\da-f-]{36})/.exec(stderr)?.[1];
const ADD_ONE = ["--set", "Balance=Balance+1"];

test("a backfill prints its plan and keeps an undo, and once undone it runs again unasked", async () => {
  const table = await scratch.accounts(30);
  const done = await run("backfill", table, ...ADD_ONE);
  expect(done.stderr).toMatch(/Would update 30 of 30 rows.*Id +Balance\n +1 +0 -> 1\n.*It keeps an undo of about/s);
  expect((await run("undo", undoOf(done), "--preview")).stdout).toMatch(/30 rows.*1 -> 0.*Nothing was changed/s);
  expect(await run("undo", undoOf(done))).toMatchObject({ code: 0, stdout: "30 put back.\n" });
  expect(await balances(table)).toEqual([0]);
  expect([(await run("backfill", table, ...ADD_ONE)).code, await balances(table)]).toEqual([0, [1]]);
});

test("an undo with a conflict exits with 1, and its backfill still counts as done", async () => {
  const table = await scratch.accounts(3);
  const id = undoOf(await run("backfill", table, ...ADD_ONE));
  await scratch.database.query(`UPDATE ${table} SET Balance = 9 WHERE Id = 2`);
  expect(await run("undo", id)).toMatchObject({ code: 1, stdout: "2 put back, 1 conflict.\n" });
  expect([(await run("backfill", table, ...ADD_ONE)).code, await balances(table)]).toEqual([4, [0, 9]]);
});

test("a purge keeps an undo only with an archive or when asked, and a backfill unless told", async () => {
  const [table, archive] = [await scratch.accounts(9), await scratch.createTable("Id int, Balance int")];
  const kept = [];
  for (const [id, more] of [[], ["--undo"], ["--archive-to", archive]].entries())
    kept.push(undoOf(await run("purge", table, "--where", `Id = ${id + 1}`, ...more)));
  kept.push(undoOf(await run("backfill", table, ...ADD_ONE, "--no-undo")));
  expect(kept.map(Boolean)).toEqual([false, true, true, false]);
});

test("--children all names each table, and --max-changed is checked at once", async () => {
  const table = await scratch.accounts(4);
  const lines = await scratch.filled(`Id int PRIMARY KEY, Above int REFERENCES ${table} (Id)`, ["1, 1", "2, 2"]);
  const purge = (limit) => run("purge", table, "--where", "Id < 3", "--children", "all", "--max-changed", limit);
  expect(await purge("lots")).toMatchObject({ code: 2, stderr: expect.stringContaining("--max-changed") });
  expect(await purge("25%")).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("--max-changed allows 1 (25%)"),
  });
  expect(await scratch.count(table)).toBe(4);
  expect(await purge("2")).toMatchObject({
    code: 0,
    stdout: expect.stringMatching(new RegExp(`${bare(lines)}: 2 deleted`, "i")),
  });
});

// util-linux's `script` gives the command a terminal.
describe.runIf(process.platform === "linux")("at a terminal", () => {
  async function answering(answer, ...args) {
    const command = [process.execPath, fromRoot("dist/cli/main.js"), ...args].map((word) => `'${word}'`).join(" ");
    const child = spawn("script", ["--quiet", "--return", "--command", command, "/dev/null"], { env: scratch.env });
    let shown = "";
    child.stdout.setEncoding("utf8").on("data", (text) => {
      const wasAsked = shown.includes("[y/N]");
      shown += text;
      if (!wasAsked && shown.includes("[y/N]")) child.stdin.write(answer);
    });
    const [code] = await once(child, "close");
    return { code, asked: shown.includes("[y/N]") };
  }

  test.each([
    ["Enter", "\n", [], { code: 1, asked: true }, 0],
    ["Ctrl-C", "\x03", [], { code: 1, asked: true }, 0],
    ["y", "y\n", [], { code: 0, asked: true }, 1],
    ["--yes", "n\n", ["--yes"], { code: 0, asked: false }, 1],
  ])("%s", async (_, answer, flags, outcome, balance) => {
    const table = await scratch.accounts(3);
    expect(await answering(answer, "backfill", table, ...ADD_ONE, ...flags)).toEqual(outcome);
    expect([await balances(table), (await scratch.queue([]).list()).items.length]).toEqual([[balance], balance]);
  });
});
