// The work that the release of script 007 leaves half done. The fixtures hold cursors into this data, so it must not change.
import { createHash } from "node:crypto";
import { mkdirSync, readdirSync, readFileSync, realpathSync, statSync, utimesSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { z } from "zod";
import { IDS } from "./workload-002.js";

const NUMBERED = ["Updated", "Split", "Purged", "Orders", "Backfilled", "Finished"];
const EMPTY = ["Archive", "Copied", "Synced", "Watched", "Imported"];
export const TABLES = [...NUMBERED, ...EMPTY];

const csv = (ids) => `Id,N\n${ids.map((id) => `${id},0\n`).join("")}`;

/** The targets have no key, so a row that is written twice shows. */
export async function createTables({ database, table, folder }) {
  for (const name of TABLES) {
    const key = NUMBERED.includes(name) || name === "Synced" ? "PRIMARY KEY" : "";
    const stamp = name === "Orders" ? ", ChangedAt datetime2 NOT NULL DEFAULT '2026-01-01T00:00:00'" : "";
    await database.query(`CREATE TABLE ${table(name)} (Id int NOT NULL ${key}, N int NOT NULL${stamp})`);
  }
  mkdirSync(join(folder, "inbox"));
  const files = { "orders.csv": IDS, "inbox/first.csv": IDS.slice(0, 2), "inbox/second.csv": IDS.slice(2) };
  for (const [name, ids] of Object.entries(files)) {
    writeFileSync(join(folder, name), csv(ids));
    // A file's cursor names its size and its time of modification.
    utimesSync(join(folder, name), 1e9, 1e9);
  }
}

export async function fillTables({ database, table }) {
  for (const name of NUMBERED)
    await database.query(`INSERT INTO ${table(name)} (Id, N) VALUES (${IDS.join(", 0), (")}, 0)`);
}

/** The library is passed in, because the fixtures are recorded with a release's build. `throttle` may hold a task. */
export function processorsFor(spillway, { table, folder }, { throttle, set = "N = N + 1" } = {}) {
  const { changeSource, copyRows, csvSource, deleteRows, fileSink, tableSink, tableSource, updateRows } = spillway;
  const orders = { table: table("Orders"), columns: ["Id", "N"] };
  const work = {
    Update: { steps: updateRows({ table: table("Updated"), set, where: "Id > @least", values: { least: 0 } }) },
    Split: { steps: updateRows({ table: table("Split"), set }) },
    Purge: { steps: deleteRows({ table: table("Purged"), where: "Id % 2 = 0", archiveTo: table("Archive") }) },
    Copy: { steps: copyRows({ ...orders, into: table("Copied") }) },
    Export: { source: tableSource(orders), sink: fileSink({ file: join(realpathSync(folder), "export.csv.gz") }) },
    Sync: {
      exclusive: true,
      source: changeSource({ ...orders, changedBy: "ChangedAt", overlapMilliseconds: 0 }),
      sink: tableSink({ table: table("Synced"), mode: "upsert" }),
    },
    Load: {
      parameters: z.object({ file: z.string(), version: z.string() }),
      source: ({ parameters }) => csvSource({ file: parameters.file }),
      sink: tableSink({ table: table("Watched") }),
      transactional: true,
    },
  };
  const processors = Object.entries(work).map(([recordType, definition]) =>
    spillway.defineProcessor({ recordType, producerBatchSize: 3, throttle, ...definition }),
  );
  const watched = { folder: join(realpathSync(folder), "inbox"), pattern: "*.csv", quietMilliseconds: 0 };
  return [...processors, spillway.watchFiles({ recordType: "Watch", ...watched, processor: processors.at(-1) })];
}

/** The arguments of each command. All but `finished` are left half done. */
export const commandsFor = ({ table, folder }) => ({
  finished: ["backfill", table("Finished"), "--set", "N = N + 1"],
  backfill: ["backfill", table("Backfilled"), "--set", "N = N + 1"],
  import: ["import", join(folder, "orders.csv"), "--table", table("Imported")],
  export: ["export", table("Orders"), "--columns", "Id,N", "--to", join(folder, "command.csv")],
});

const digest = (text) => createHash("sha256").update(text).digest("hex").slice(0, 16);

/** What the release stored that depends on where it ran, by the name that stands for it in a fixture. */
export async function localTextsOf({ database, engine, table, folder, schemaName }) {
  const real = realpathSync(folder);
  const backfill = (name) => digest(JSON.stringify([table(name).toLowerCase(), ["n", "=", "n", "+", "1"], null]));
  const where = await database.query(
    engine === "sqlite"
      ? "SELECT file FROM pragma_database_list WHERE name = 'main'"
      : "SELECT @@SERVERNAME AS ServerName, DB_NAME() AS DatabaseName",
  );
  const [{ scale } = {}] =
    engine === "sqlite"
      ? []
      : await database.query("SELECT scale FROM sys.columns WHERE object_id = OBJECT_ID(@name) AND column_id = 3", {
          name: table("Orders"),
        });
  return {
    "<finished>": backfill("Finished"),
    "<backfill>": backfill("Backfilled"),
    "<import>": digest(`${join(real, "orders.csv")}\0${table("Imported").toLowerCase()}`),
    "<export>": digest(join(real, "command.csv")),
    "<selection>": digest(JSON.stringify([where, scale ? `datetime2(${scale})` : "datetime2", ["Id", "N"], "", []])),
    "<folder>": real,
    "<schema>": schemaName,
  };
}

/** The segments of the exports, by their path in the folder. */
export function readSegments(folder) {
  const paths = readdirSync(folder, { recursive: true }).filter(
    (path) => path.startsWith(".spillway-") && statSync(join(folder, path)).isFile(),
  );
  return Object.fromEntries(paths.map((path) => [path, readFileSync(join(folder, path), "base64")]));
}

export function writeSegments(folder, segments) {
  for (const [path, content] of Object.entries(segments)) {
    mkdirSync(dirname(join(folder, path)), { recursive: true });
    writeFileSync(join(folder, path), content, "base64");
  }
}
