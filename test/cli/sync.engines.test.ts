import { existsSync } from "node:fs";
import { join } from "node:path";
import { setTimeout } from "node:timers/promises";
import { expect, onTestFinished, test } from "vitest";
import { openDatabase } from "../../shared/index.js";
import { either, useTables } from "../etl/support.js";
import { onSqlServer, range } from "../support/harness.js";
import { numbersUpTo } from "../support/numbers.js";
import { cli, startCli } from "../support/processes.js";

const scratch = useTables();
const sql = (text) => scratch.database.query(text);
const NUMBERED = either("int IDENTITY PRIMARY KEY", "INTEGER PRIMARY KEY AUTOINCREMENT");
let files = 0;

const newFile = () => `sqlite:${join(scratch.folder, `copy${++files}.db`)}`;
const otherServerDatabase = () =>
  scratch.connectionString.replace(/(Database|Initial Catalog)\s*=[^;]*/i, "Database=tempdb");

async function opened(connectionString) {
  const database = await openDatabase(connectionString);
  onTestFinished(() => database.close());
  return database;
}

/** Drops these tables of a server when the test ends, whatever refers to what. */
function dropLater(database, tables) {
  onTestFinished(async () => {
    for (const table of tables) {
      const keys = await database.query(
        "SELECT name FROM sys.foreign_keys WHERE parent_object_id = OBJECT_ID(@table)",
        { table },
      );
      for (const { name } of keys) await database.query(`ALTER TABLE ${table} DROP CONSTRAINT [${name}]`);
    }
    for (const table of tables) await database.query(`DROP TABLE IF EXISTS ${table}`);
    if (database !== scratch.database) await database.query(`DROP SCHEMA IF EXISTS ${scratch.schemaName}`);
  });
}

/** Teams and their staff refer to each other, staff to their bosses, and a chain of ten tables hangs from the staff. */
async function createCompany(prefix) {
  const [teams, staff, ...chain] = ["Teams", "Staff", ...range(10).map((n) => `Part${n}`)].map((name) =>
    scratch.table(prefix + name),
  );
  const lead = `FOREIGN KEY (Leader) REFERENCES ${staff} (Id)`;
  await sql(
    `CREATE TABLE ${teams} (Id ${NUMBERED}, Name nvarchar(20) NOT NULL UNIQUE, Leader int${either("", `, ${lead}`)})`,
  );
  await sql(
    `CREATE TABLE ${staff} (Id ${NUMBERED}, Team int NOT NULL REFERENCES ${teams} (Id), Boss int REFERENCES ${staff} (Id))`,
  );
  if (onSqlServer) await sql(`ALTER TABLE ${teams} ADD ${lead}`);
  await sql(`INSERT INTO ${teams} (Name) VALUES ('a'), ('b'), ('c')`);
  await sql(`INSERT INTO ${staff} (Team) SELECT 1 + n % 3 FROM ${numbersUpTo(700)}`);
  await sql(`UPDATE ${staff} SET Boss = 701 - Id; UPDATE ${teams} SET Leader = Id + 600`);
  for (const [place, table] of chain.entries()) {
    await sql(
      `CREATE TABLE ${table} (Id ${NUMBERED}, Above int NOT NULL REFERENCES ${chain[place - 1] ?? staff} (Id) ON DELETE CASCADE, N int)`,
    );
    await sql(`INSERT INTO ${table} (Above) SELECT n FROM ${numbersUpTo(50)}`);
  }
  return { teams, staff, chain, tables: [...chain.toReversed(), staff, teams] };
}

test.each(onSqlServer ? ["a file", "a server"] : ["a file"])(
  "a dozen tables move to %s while they are being written, through two kills",
  async (kind) => {
    const { teams, staff, chain, tables } = await createCompany(kind.slice(2));
    const to = kind === "a file" ? newFile() : otherServerDatabase();
    const copy = await opened(to);
    if (onSqlServer) dropLater(scratch.database, tables);
    if (copy.engine === "sqlserver") dropLater(copy, tables);
    const inCopy = (table) => (copy.engine === "sqlite" ? `"${table}"` : table);
    const env = { ...scratch.env, SPILLWAY_TO: to };
    const countIn = (table) =>
      copy.query(`SELECT COUNT(*) AS n FROM ${inCopy(table)}`).then(
        ([{ n }]) => n,
        () => 0,
      );

    let isWriting = true;
    const writer = (async () => {
      for (let n = 1; isWriting; n++, await setTimeout(either(100, 10))) {
        await scratch.database.transaction(async () => {
          await sql(`INSERT INTO ${staff} (Team, Boss) VALUES (1, ${1 + (n % 700)})`);
          await sql(`INSERT INTO ${chain[0]} (Above, N) SELECT MAX(Id), ${n} FROM ${staff}`);
          await sql(`UPDATE ${teams} SET Leader = (SELECT MAX(Id) FROM ${staff}) WHERE Id = 1`);
          await sql(
            `DELETE FROM ${chain[0]} WHERE N = ${n - 2}; UPDATE ${chain[9]} SET N = ${n} WHERE Id = ${1 + (n % 50)}`,
          );
        });
      }
    })();
    try {
      for (const begun of [teams, staff]) {
        const { child, exited } = startCli(env, "sync", ...tables, "--create", "--max-records-per-second", "400");
        await expect.poll(() => countIn(begun), { timeout: 120_000 }).toBeGreaterThan(0);
        child.kill("SIGKILL");
        expect((await exited).code).toBeNull();
      }
      expect(await cli(env, "sync", ...tables, "--create")).toMatchObject({
        code: 0,
        stderr: expect.stringContaining("Resuming task"),
      });
    } finally {
      isWriting = false;
      await writer;
    }
    await sql(`INSERT INTO ${teams} (Name) VALUES ('gone'); DELETE FROM ${teams} WHERE Name = 'gone'`);

    expect(await cli(env, "sync", ...tables)).toMatchObject({ code: 0 });
    expect(await cli(env, "compare", ...tables)).toMatchObject({
      code: 0,
      stdout: expect.stringContaining("The tables are equal."),
    });
    for (const table of tables) {
      const rowsIn = async (database, name) =>
        (await database.query(`SELECT * FROM ${name} ORDER BY Id`)).map(Object.values);
      expect(await rowsIn(copy, inCopy(table))).toEqual(await rowsIn(scratch.database, table));
    }
    await copy.query(`INSERT INTO ${inCopy(teams)} (Name) VALUES ('new')`);
    expect((await copy.query(`SELECT Id FROM ${inCopy(teams)} WHERE Name = 'new'`))[0].Id).toBeGreaterThan(4);
    await expect(copy.query(`INSERT INTO ${inCopy(staff)} (Team) VALUES (99)`)).rejects.toThrow(/foreign key/i);
  },
  600_000,
);

test.runIf(onSqlServer)("a SQLite database moves to a server", async () => {
  // Babelfish cannot check a foreign key between columns of a binary collation.
  const isBabelfish = /Babelfish/.test((await scratch.column("SELECT @@VERSION"))[0]);
  const from = newFile();
  const env = { ...scratch.env, DataProcessing__ConnectionString: from, SPILLWAY_TO: scratch.connectionString };
  const [tags, notes] = ["Tags", "Notes"].map(scratch.table);
  await cli(env, "migrate");
  await (await opened(from)).query(`CREATE TABLE "${tags}" (Name TEXT PRIMARY KEY, Code TEXT UNIQUE);
    CREATE TABLE "${notes}" (Id INTEGER PRIMARY KEY, Tag ${isBabelfish ? "TEXT" : `REFERENCES "${tags}" ON DELETE CASCADE`}, Up INTEGER REFERENCES "${notes}" ON DELETE CASCADE, Body BLOB);
    INSERT INTO "${tags}" VALUES ('a', NULL), ('A', NULL); INSERT INTO "${notes}" VALUES (1, 'a', 2, x'01'), (2, 'A', 1, NULL)`);
  dropLater(scratch.database, [notes, tags]);

  expect(await cli(env, "sync", "--all", "--create")).toMatchObject({
    code: 0,
    stderr: expect.stringContaining("without the ON DELETE rule"),
  });
  expect(await cli(env, "compare", "--all")).toMatchObject({ code: 0 });
  expect(await scratch.column(`SELECT Tag FROM ${notes} ORDER BY Id`)).toEqual(["a", "A"]);
});

test("a preview changes nothing, a comparison names the differences, and a deletion past the limit names its flag", async () => {
  const table = await scratch.filled("Id int NOT NULL PRIMARY KEY, N int", ["1, 1", "2, 2"]);
  const to = newFile();
  const run = (...args) => cli(scratch.env, ...args, table, "--to", to);
  expect((await run("sync", "--create", "--preview")).stdout).toMatch(
    /CREATE TABLE.*would write about 2 rows.*Nothing was changed/s,
  );
  expect(existsSync(to.slice("sqlite:".length))).toBe(false);
  expect((await run("sync", "--create")).stdout).toMatch(/^2 inserted\./);

  await sql(`UPDATE ${table} SET N = 0 WHERE Id = 1`);
  expect(await run("compare")).toMatchObject({
    code: 1,
    stdout: expect.stringMatching(/1 different.*"Id":1.*differs in N/s),
  });
  await sql(`DELETE FROM ${table}`);
  expect((await run("sync", "--preview")).stdout).toMatch(/delete 2\. It would fail.*--max-deleted/);
  expect(await run("sync")).toMatchObject({
    code: 1,
    stderr: expect.stringMatching(/Nothing was deleted.*--max-deleted/),
  });
  expect((await run("sync", "--max-deleted", "100%")).stdout).toMatch(/2 deleted/);
  expect((await run("compare")).code).toBe(0);
});

test("what cannot be synced is refused before anything is made, with its database", async () => {
  const [keyed, keyless] = [
    await scratch.filled("Id int NOT NULL PRIMARY KEY, N int NOT NULL", ["1, 1"]),
    await scratch.createTable("N int"),
  ];
  const to = newFile();
  for (const [message, ...args] of [
    [/source's database.*'Nowhere' does not exist/, keyed, "Nowhere"],
    [/source's database.*no primary key.*--key/, keyed, keyless],
    [/source's database.*--changed-by column 'N'/, keyed, "--changed-by", "N"],
    [/--where: It is empty/, keyed, "--where", ""],
    [/either tables or --all/, keyed, "--all"],
    [
      /source's own database/,
      keyed,
      "--to",
      either(
        `${scratch.connectionString};Application Name=other`,
        scratch.connectionString.replace("app.db", "./app.db"),
      ),
    ],
  ])
    expect(await cli(scratch.env, "sync", "--create", "--to", to, ...args)).toMatchObject({
      code: 2,
      stderr: expect.stringMatching(message),
    });
  expect(await (await opened(to)).query("SELECT name FROM sqlite_schema")).toEqual([]);
  expect((await scratch.queue([]).list()).items).toEqual([]);
});

test("the copy's connection string is in no row and no error", async () => {
  const table = await scratch.filled("Id int NOT NULL PRIMARY KEY", ["1"]);
  const { stdout, stderr, code } = await cli(
    scratch.env,
    "sync",
    table,
    "--create",
    "--to",
    "Server=127.0.0.1,1;User ID=a;Password=hunter2;Bad",
  );
  expect([code, stdout + stderr]).toEqual([2, expect.not.stringContaining("hunter2")]);

  const to = either(otherServerDatabase(), newFile());
  if (onSqlServer) dropLater(await opened(to), [table]);
  expect((await cli(scratch.env, "sync", table, "--create", "--to", to)).code).toBe(0);
  const stored = await Promise.all(
    ["", "Outcomes", "History", "Turns"].map((suffix) => sql(`SELECT * FROM ${scratch.tasks}${suffix}`)),
  );
  expect(JSON.stringify(stored)).toContain("Sync:");
  expect(JSON.stringify(stored)).not.toMatch(/sqlite:|Password/i);
});
