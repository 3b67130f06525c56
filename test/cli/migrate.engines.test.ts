import { existsSync, readdirSync } from "node:fs";
import { join } from "node:path";
import Sqlite from "better-sqlite3";
import { describe, expect, onTestFinished, test } from "vitest";
import * as spillway from "../../shared/index.js";
import { SCRIPTS } from "../../shared/store/schema.js";
import { engine, numbers, onSqlServer, range } from "../support/harness.js";
import { cli, fromRoot, start } from "../support/processes.js";
import { openScratch } from "../support/scratch.js";

const UNCONFIGURED = Object.fromEntries(Object.entries(process.env).filter(([name]) => !/^DataProcessing/i.test(name)));
const NAMED = expect.stringMatching(engine === "sqlite" ? /^the SQLite file .+\.db$/ : /database.* on \S+$/);
const CLIENT_ID = "0f8fad5b-d9cb-469f-a165-70867728950e";

async function emptyDatabase(tableName = "DataTaskRequests") {
  const scratch = await openScratch(spillway, engine, { migrated: false });
  onTestFinished(() => scratch.close());
  const { database, schemaName } = scratch;
  const logger = { debug() {}, info() {}, warn() {}, error() {} };
  const run = (...args) => cli({ ...scratch.env, DataProcessing__TableName: tableName }, ...args);
  return {
    ...scratch,
    queue: spillway.createQueue({
      database,
      schemaName,
      tableName,
      logger,
      processors: [spillway.defineProcessor({ recordType: "Job", source: numbers(41), handle() {} })],
    }),
    run,
    printed: async () => (await run("migrate", "--print")).stdout.split(/^(?=-- \d+_\w+\.sql$)/m),
    /** As a DBA's tool does it: on one session, a batch at a time. */
    apply: (script) =>
      database.use(async (connection) => {
        for (const batch of script.split(/^GO\s*$/m)) if (batch.trim()) await connection.script(batch);
      }),
  };
}

async function stateAfterDrain(queue, id) {
  await queue.drain();
  return (await queue.get(id)).state;
}

describe("migrate", () => {
  test("applies every script once, after which the queue works", async () => {
    const { run, queue } = await emptyDatabase();

    const applied = SCRIPTS.map((script) => `Applied ${script}\n`).join("");
    const first = await run("migrate");
    const again = JSON.parse((await run("migrate", "--json")).stdout);
    expect(again).toEqual({ database: NAMED, applied: [] });
    expect(first).toEqual({
      code: 0,
      stdout: `${applied}The schema is up to date in ${again.database}.\n`,
      stderr: "",
    });
    expect(await stateAfterDrain(queue, await queue.enqueue("Job"))).toBe("completed");
  });

  test("with no connection string, it says that it used a local file, and which", async () => {
    const { folder } = await emptyDatabase();
    const run = (...args) => start("dist/cli/main.js", args, { cwd: folder, env: UNCONFIGURED }).exited;
    const file = join(".spillway", "app.db");

    const [migrated, status] = [await run("migrate"), await run("migrate", "--status")];

    expect(migrated.stdout).toContain(file);
    expect(status.stderr).toContain(file);
    for (const { stderr } of [migrated, status])
      expect(stderr).toContain("DataProcessing__ConnectionString is not set");
  });

  test("--status changes nothing, and exits with 1 while a script is pending", async () => {
    const { run, folder } = await emptyDatabase();

    const before = await run("migrate", "--status", "--json");
    expect([before.code, JSON.parse(before.stdout)]).toEqual([1, { database: NAMED, applied: [], pending: SCRIPTS }]);
    expect(readdirSync(folder)).toEqual([]);

    await run("migrate");
    const after = await run("migrate", "--status");
    expect([after.code, after.stdout.trim().split(/\s+/)]).toEqual([0, SCRIPTS.flatMap((name) => ["applied", name])]);
  });

  test("several at once all succeed, and between them apply each script once", async () => {
    const { run, queue } = await emptyDatabase();

    const runs = await Promise.all(range(3).map(() => run("migrate", "--json")));

    expect(runs).toMatchObject(range(3).map(() => ({ code: 0, stderr: "" })));
    expect(runs.flatMap(({ stdout }) => JSON.parse(stdout).applied).sort()).toEqual(SCRIPTS);
    expect(await stateAfterDrain(queue, await queue.enqueue("Job"))).toBe("completed");
  });

  test("of two that both find every script pending, only one applies each", async () => {
    const { database, schemaName, queue } = await emptyDatabase();

    const applied = await Promise.all(range(2).map(() => spillway.migrate(database, { schemaName })));

    expect(applied.flat().sort()).toEqual(SCRIPTS);
    expect(await stateAfterDrain(queue, await queue.enqueue("Job"))).toBe("completed");
  });

  test("a script that fails halfway leaves nothing behind, and applies once the cause is gone", async () => {
    const { run, apply, printed, database, schemaName, table } = await emptyDatabase();
    for (const script of (await printed()).slice(0, 2)) await apply(script);
    const tasks = table("DataTaskRequests");
    // The third script adds Basis, then Positions.
    await database.query(`ALTER TABLE ${tasks} ADD Positions int`);

    await expect(spillway.migrate(database, { schemaName })).rejects.toThrow(/Positions/i);

    await expect(database.query(`SELECT Basis FROM ${tasks}`)).rejects.toThrow(/Basis/i);
    expect(JSON.parse((await run("migrate", "--status", "--json")).stdout).pending).toEqual(SCRIPTS.slice(2));
    await database.query(`ALTER TABLE ${tasks} DROP COLUMN Positions`);
    expect(await spillway.migrate(database, { schemaName })).toEqual(SCRIPTS.slice(2));
    expect(await database.query(`SELECT Basis, Positions FROM ${tasks}`)).toEqual([]);
  });

  test("upgrades the .NET package's table, and keeps its rows with their progress", async () => {
    const { run, apply, printed, queue, database, table } = await emptyDatabase();
    await apply((await printed())[0]);
    await database.query(
      `INSERT INTO ${table("DataTaskRequests")} (DataTaskId, CreatedAt, RecordType, Attempts, CompletedCount, ProcessedCursor)
       VALUES ('${CLIENT_ID}', '2024-05-01T10:00:00+02:00', 'Job', 1, 40, '40')`,
    );

    const status = JSON.parse((await run("migrate", "--status", "--json")).stdout);
    expect(status).toEqual({ database: NAMED, applied: [SCRIPTS[0]], pending: SCRIPTS.slice(1) });
    expect(JSON.parse((await run("migrate", "--json")).stdout)).toEqual({ database: NAMED, applied: SCRIPTS.slice(1) });

    expect(await queue.get(CLIENT_ID)).toMatchObject({
      state: "queued",
      attempts: 1,
      completedCount: 40,
      cursor: "40",
    });
    expect(await stateAfterDrain(queue, CLIENT_ID)).toBe("completed");
  });

  test.each([[["--status", "--print"]], [["--engine", "sqlserver"]]])(
    "%j is refused, and changes nothing",
    async (args) => {
      const { run } = await emptyDatabase();

      expect((await run("migrate", ...args)).code).toBe(2);
      expect((await run("migrate", "--status")).code).toBe(1);
    },
  );

  test.each(["infra/sql", "infra/sql/sqlite"])("knows exactly the scripts in %s, in filename order", (folder) => {
    const files = readdirSync(fromRoot(folder)).filter((name) => name.endsWith(".sql"));

    expect(files.sort()).toEqual(SCRIPTS);
  });
});

describe("migrate --print", () => {
  test("gives scripts with custom names, which leave migrate nothing to do", async () => {
    const { run, apply, printed, queue } = await emptyDatabase("Jobs");
    const scripts = await printed();
    expect(scripts).toHaveLength(SCRIPTS.length);
    expect(scripts.join("")).not.toMatch(/DataProcessor|DataTaskRequests/);

    await apply(scripts.join(""));

    expect(JSON.parse((await run("migrate", "--json")).stdout).applied).toEqual([]);
    expect(await stateAfterDrain(queue, await queue.enqueue("Job"))).toBe("completed");
  });

  test.runIf(onSqlServer)("each T-SQL script can run twice and keep the tasks", async () => {
    const { run, apply, printed, queue } = await emptyDatabase("Jobs");
    const scripts = await printed();

    for (const script of scripts) for (const _ of range(2)) await apply(script);
    const id = await queue.enqueue("Job");
    await apply(scripts.join(""));

    expect((await run("migrate", "--status")).code).toBe(0);
    expect(await stateAfterDrain(queue, id)).toBe("completed");
  });

  test.skipIf(onSqlServer)("a SQLite script that runs again changes nothing, and from the third on fails", async () => {
    const { printed, queue, folder } = await emptyDatabase("Jobs");
    const scripts = await printed();
    // A bare connection, which puts no transaction of its own around a script.
    const byHand = new Sqlite(join(folder, "app.db"));
    onTestFinished(() => void byHand.close());
    for (const script of scripts) byHand.exec(script);
    const id = await queue.enqueue("Job");
    const before = byHand.serialize();

    for (const script of scripts.slice(0, 2)) byHand.exec(script);
    for (const script of scripts.slice(2)) expect(() => byHand.exec(script)).toThrow(/UNIQUE.*JobsScripts/);

    expect(byHand.inTransaction).toBe(false);
    expect(byHand.serialize().equals(before)).toBe(true);
    expect(await stateAfterDrain(queue, id)).toBe("completed");
  });

  test.each([
    [undefined, [], "sqlserver"],
    [undefined, ["--engine", "sqlite"], "sqlite"],
    ["sqlite:.spillway/app.db", [], "sqlite"],
    ["a string that could never connect", [], "sqlserver"],
  ])("with the connection string %s and %j writes for %s", async (connectionString, args, expected) => {
    const env = { ...UNCONFIGURED, DataProcessing__ConnectionString: connectionString };

    const { code, stdout } = await cli(env, "migrate", "--print", ...args);

    expect([code, stdout.includes("uniqueidentifier") ? "sqlserver" : "sqlite"]).toEqual([0, expected]);
  });
});

describe("grant", () => {
  const print = (...args) => cli({ ...UNCONFIGURED, DataProcessing__SchemaName: "Queue" }, "grant", ...args, "--print");

  test("gives the four data rights on the queue's schema and those named, a view of definitions, and no other right", async () => {
    const { stdout } = await print("id-app", "--schema", "dbo", "Queue");

    expect(stdout).toContain("CREATE USER [id-app] FROM EXTERNAL PROVIDER");
    expect(stdout.match(/^.*\b(GRANT|ROLE)\b.*$/gm)).toEqual([
      "GRANT SELECT, INSERT, UPDATE, DELETE ON SCHEMA::[Queue] TO [id-app];",
      "GRANT SELECT, INSERT, UPDATE, DELETE ON SCHEMA::[dbo] TO [id-app];",
      "GRANT VIEW DEFINITION TO [id-app];",
    ]);
  });

  test("turns a client id into the SID that the server would look up", async () => {
    const { stdout } = await print("id-app", "--client-id", CLIENT_ID);

    expect(stdout).toContain("CREATE USER [id-app] WITH SID = 0x5BAD8F0FCBD99F46A16570867728950E, TYPE = E");
  });

  test("keeps quotes and brackets in a name as part of the name", async () => {
    const { stdout } = await print("o'neil]");

    expect(stdout).toContain("DATABASE_PRINCIPAL_ID(N'o''neil]')");
    expect(stdout).toContain("EXEC (N'CREATE USER [o''neil]]] FROM EXTERNAL PROVIDER')");
    expect(stdout).toContain("TO [o'neil]]];");
  });

  test.each([
    [["id-app", "--client-id", "12345"], "clientId"],
    [["id\nGO\napp"], "user"],
    [["id-app", "--schema", ""], "schemas"],
  ])("refuses %j", async (args, field) => {
    expect(await print(...args)).toMatchObject({ code: 2, stdout: "", stderr: expect.stringContaining(field) });
  });

  test.skipIf(onSqlServer)("refuses SQLite, and creates no file", async () => {
    const { run, folder } = await emptyDatabase();

    expect(await run("grant", "id-app")).toMatchObject({ code: 2, stderr: expect.stringContaining("has no users") });
    expect(existsSync(join(folder, "app.db"))).toBe(false);
  });
});
