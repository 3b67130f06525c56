import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { openDatabase } from "../../shared/index.js";
import { useMigrations } from "../queue/migrations/support.js";
import { onSqlServer } from "../support/harness.js";
import { cli, fromRoot, startCli } from "../support/processes.js";

const scratch = useMigrations();
const { balances } = scratch;
const envFor = (ACCOUNTS, more) => ({
  ...scratch.env,
  ...{ SPILLWAY_PROCESSORS: fromRoot("test/support/migrations.js"), ACCOUNTS, ...more },
});
const commandsOn =
  (table, more) =>
  (...args) =>
    cli(envFor(table, more), "migrations", ...args);

test("the gate opens once they have run, and a run takes no other task", async () => {
  const table = await scratch.accounts(30);
  const migrations = commandsOn(table);
  const other = JSON.parse((await cli(envFor(table), "enqueue", "Other", "--json")).stdout);
  expect(await migrations("check", "m1")).toMatchObject({
    code: 1,
    stdout: expect.stringContaining("not been started"),
  });
  expect((await migrations("run", "--preview")).stdout).toMatch(/Next is 'm1'.*Would update 30 of 30.*keeps an undo/s);
  expect([(await migrations("run", "m1")).code, await balances(table)]).toEqual([0, [1]]);
  expect([(await migrations("check", "m1")).code, (await migrations("check")).code]).toEqual([0, 1]);
  expect((await migrations()).stdout).toMatch(/m1 +done .*\nm2 +pending/);
  expect((await migrations("skip", "m2")).code).toBe(0);
  expect(await migrations("run")).toMatchObject({ code: 0, stdout: expect.stringContaining("Nothing to do") });
  const { items } = await scratch.host([]).list({ recordType: "Other" });
  expect([await balances(table), items]).toMatchObject([[1], [{ id: other.id, state: "queued" }]]);
});

test("two pipelines and the app run them at once, through a kill, while a gate waits", async () => {
  const table = await scratch.accounts(300);
  const env = envFor(table, { RATE: "150" });
  const gate = startCli(env, "migrations", "check", "--wait");
  const killed = startCli(env, "migrations", "run");
  await expect.poll(() => balances(table)).not.toEqual([0]);
  killed.child.kill("SIGKILL");
  const others = [["migrations", "run"], ["migrations", "run"], ["migrations", "run", "--background"], ["drain"]];
  const ends = await Promise.all([gate.exited, ...others.map((args) => cli(env, ...args))]);
  expect([ends.map(({ code }) => code), await balances(table)], ends.map(({ stderr }) => stderr).join()).toEqual([
    [0, 0, 0, 0, 0],
    [12],
  ]);
});

test("a failed `verify` ends the run and the waiting gate with 1, and says how to see the rows", async () => {
  const table = await scratch.filled("Id int NOT NULL PRIMARY KEY, Balance int NOT NULL", ["1, -5"]);
  const migrations = commandsOn(table);
  const { code, stdout } = await migrations("run");
  const [, id] = /spillway rejected (\S+)/.exec(stdout);
  expect([code, (await migrations("check", "m2", "--wait")).code]).toEqual([1, 1]);
  expect((await cli(scratch.env, "rejected", id)).stdout).toContain("Balance < 0");
});

test("a run does not wait behind an undo that nothing drains", async () => {
  const migrations = commandsOn(await scratch.accounts(3));
  const [{ taskId }] = JSON.parse((await migrations("run", "m1", "--json")).stdout).items;
  await scratch.host([]).undo(taskId);
  expect(await migrations("run")).toMatchObject({
    code: 1,
    stdout: expect.stringContaining(`spillway undo ${taskId}`),
  });
});

test("the gate fails closed", async () => {
  const table = await scratch.accounts(1);
  await commandsOn(table)("run");
  const check = async (more, name = ["m1"]) => (await commandsOn(table, more)("check", ...name)).code;
  const unreachable = "Server=127.0.0.1,1;Database=none;User ID=nobody;Password=none";
  expect({
    open: await check(),
    unknownName: await check({}, ["m3"]),
    noList: await check({ SPILLWAY_PROCESSORS: fromRoot("test/support/processors.js") }),
    noModule: await check({ SPILLWAY_PROCESSORS: undefined }, []),
    unreachable: await check({ DataProcessing__ConnectionString: unreachable }),
  }).toEqual({ open: 0, unknownName: 3, noList: 3, noModule: 3, unreachable: 5 });

  const script = "'010_AddMigrations.sql'";
  await scratch.execute(`DELETE FROM ${scratch.tasks}Scripts WHERE Script = ${script}`);
  const behind = await check();
  await scratch.execute(`INSERT INTO ${scratch.tasks}Scripts (Script) VALUES (${script})`);
  expect(behind).toBe(5);
});

describe("--each", () => {
  const listing = (content) => {
    const file = join(scratch.folder, "databases.txt");
    writeFileSync(file, content);
    return ["--each", file];
  };

  test("runs a database that is listed twice once, goes on past one that fails, and prints no secret", async () => {
    const table = await scratch.accounts(3);
    const down = "Server=127.0.0.1,1;Database=down;User ID=nobody;Password=hunter2";
    const each = listing(
      `\ufeff# Customers\r\n${down}\r\n\r\n${scratch.connectionString}\r\n  ${scratch.connectionString} `,
    );
    const { code, stdout, stderr } = await commandsOn(table)("run", ...each, "--concurrency", "1");
    expect(stdout).toMatch(
      /FAILED +line 2, database 'down' on 127.0.0.1,1: .*\nok +line 4, .*2 done.*\n2 databases: 1 ok/,
    );
    expect([code, await balances(table), stdout + stderr]).toEqual([5, [12], expect.not.stringContaining("hunter2")]);
  });

  test.runIf(!onSqlServer)("takes several databases from nothing to done, from a file in UTF-16", async () => {
    const strings = ["a", "b", "c"].map((name) => `sqlite:${join(scratch.folder, `${name}.db`)}`);
    const each = listing(Buffer.from(`\ufeff${strings.join("\r\n")}`, "utf16le"));
    expect([
      (await cli(scratch.env, "migrate", "--status", ...each)).code,
      (await cli(scratch.env, "migrate", ...each)).code,
    ]).toEqual([1, 0]);
    for (const string of strings) {
      const database = await openDatabase(string);
      await database.query("CREATE TABLE Accounts (Id INTEGER PRIMARY KEY, Balance int)");
      await database.close();
    }
    const migrations = commandsOn("Accounts");
    expect([(await migrations("check", ...each)).code, (await migrations("run", ...each)).code]).toEqual([1, 0]);
    expect(JSON.parse((await migrations("check", "--json", ...each)).stdout).databases).toMatchObject(
      [1, 2, 3].map((line) => ({ line, exitCode: 0, items: [{ state: "done" }, { state: "done" }] })),
    );
  });

  test.each([
    ["# Nothing yet\n\n", "names no database"],
    ["\n\nhunter2=x;Server=127.0.0.1", "Line 3 is not"],
    ["sqlite:a.db  # hunter2", "Line 1 seems to end in a comment"],
    ["sqlite:a.db;Password=hunter2", "Line 1 has more than a path"],
    ["Server=127.0.0.1;User ID=me;Database=shop Password=hunter2", "Line 1 is not"],
  ])("refuses %j, and shows none of it", async (content, message) => {
    const { code, stderr } = await commandsOn("Accounts")("check", ...listing(content));
    expect([code, stderr, stderr]).toEqual([
      2,
      expect.stringContaining(message),
      expect.not.stringContaining("hunter2"),
    ]);
  });
});
