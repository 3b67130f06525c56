import assert from "node:assert/strict";
import { execFile, execFileSync } from "node:child_process";
import { setTimeout } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { parseConnectionString } from "../../dist/shared/database/sqlserver/connection-string.js";
import { inTurns, timed, whole } from "./measure.js";
import { orderFiles } from "./order-files.js";
import { openBench } from "./scratch.js";

const TARGET = { sqlite: 0.45, sqlserver: 0.2 };
const fromHere = (path) => fileURLToPath(new URL(path, import.meta.url));

/** The engine's own loader, which checks no value and keeps no checkpoint. */
function loadNatively({ engine, connectionString }, table, file) {
  if (engine === "sqlite")
    return execFileSync("sqlite3", [connectionString.replace("sqlite:", ""), `.import --csv "${file}" ${table}`]);
  const { server, options, authentication } = parseConnectionString(connectionString);
  const { userName, password } = authentication.options;
  const address = ["-S", `${server}:${options.port ?? 1433}`, "-D", options.database, "-U", userName, "-P", password];
  return execFileSync("freebcp", [table, "in", file, "-c", "-t", ",", ...address]);
}

/** Whole commands, each from its start to its exit, on one table. */
class Loads {
  constructor(scratch) {
    Object.assign(this, { scratch, table: scratch.table("Orders"), fileOf: orderFiles(scratch.folder) });
  }

  async command(args, nodeFlags = []) {
    const all = [...nodeFlags, fromHere("../../dist/cli/main.js"), ...args];
    return (await promisify(execFile)(process.execPath, all, { env: this.scratch.env })).stdout;
  }

  importing = (file, ...flags) => ["import", file, "--table", this.table, "--again", ...flags];
  peakOf = async (args) =>
    Number((await this.command(args, ["--import", fromHere("print-peak.js")])).trim().split("\n").at(-1));

  /** Runs `load` into a new table, and gives its result if the table then has this many rows. */
  async intoEmptyTable(rows, load) {
    const { database, engine } = this.scratch;
    await database.query(`DROP TABLE IF EXISTS ${this.table}`);
    // A float, because freebcp garbles decimals on some servers.
    await database.query(`CREATE TABLE ${this.table} (Id ${engine === "sqlite" ? "INTEGER" : "int"} NOT NULL PRIMARY KEY,
      Customer nvarchar(60) NOT NULL, Quantity int NOT NULL, Amount float NOT NULL, PlacedAt datetime2(3) NOT NULL)`);
    const result = await load();
    assert.equal((await database.query(`SELECT COUNT(*) AS n FROM ${this.table}`))[0].n, rows);
    return result;
  }
}

async function* speeds(loads, rows, rounds) {
  const { scratch, table, fileOf } = loads;
  const [bare, csv, parquet] = [
    await fileOf("bare.csv", rows),
    await fileOf("csv", rows),
    await fileOf("parquet", rows),
  ];
  const timing = (load) => () => loads.intoEmptyTable(rows, () => timed(load));
  const ours = (...args) => timing(() => loads.command(loads.importing(...args)));
  const times = await inTurns(rounds, {
    plain: ours(csv),
    native: timing(() => loadNatively(scratch, table, bare)),
    atomic: ours(csv, "--atomic"),
    parquet: ours(parquet),
  });
  const compared = (name, one, other, atLeast) => ({
    ...{ name, value: times[other] / times[one], atLeast },
    detail: `${whole(rows)} rows at ${whole((1000 * rows) / times[one])} a second, against ${whole((1000 * rows) / times[other])}`,
  });
  const loader = scratch.engine === "sqlite" ? "sqlite3's .import" : "freebcp";
  yield compared(`the import command, speed against ${loader}`, "plain", "native", TARGET[scratch.engine]);
  yield compared("an atomic import, speed against a plain one", "atomic", "plain", 0.6);
  yield compared("an import of Parquet, speed against the same rows from CSV", "parquet", "plain", 1);
}

async function* readerBesideAReplace(loads, rows) {
  const { scratch, table, fileOf } = loads;
  const args = loads.importing(await fileOf("csv", rows), "--mode", "replace");
  let [longest, isLoading] = [0, true];
  async function read() {
    for (; isLoading; await setTimeout(5)) {
      const sql = `SELECT Id FROM ${table} WHERE Id = 1`;
      longest = Math.max(
        longest,
        await timed(async () =>
          assert.equal((await scratch.database.query(sql, {}, { timeoutMilliseconds: 0 })).length, 1),
        ),
      );
    }
  }
  const [all] = await Promise.all([timed(() => loads.command(args)).finally(() => (isLoading = false)), read()]);
  yield {
    name: "a reader's longest wait beside a replace, against the whole command",
    value: longest / all,
    detail: `${whole(longest)} against ${whole(all)} ms`,
  };
}

async function* memory(loads, rows) {
  const compared = (name, [few, many]) => ({
    ...{ name: `${name}, peak memory at ten times the rows`, value: many / few, atMost: 1.3 },
    detail: `${whole(many)} MB for ${whole(rows)} rows, against ${whole(few)} MB`,
  });
  for (const [ending, ...flags] of [["csv"], ["csv", "--atomic"], ["csv.gz"], ["jsonl"], ["xlsx"], ["parquet"]]) {
    const [imports, exports] = [[], []];
    for (const count of [rows / 10, rows]) {
      const args = loads.importing(await loads.fileOf(ending, count), ...flags);
      imports.push(await loads.intoEmptyTable(count, () => loads.peakOf(args)));
      if (ending === "parquet")
        exports.push(await loads.peakOf(["export", loads.table, "--to", `${loads.scratch.folder}/out.parquet`]));
    }
    yield compared(["import of", `.${ending}`, ...flags].join(" "), imports);
    if (exports.length > 0) yield compared("export to .parquet", exports);
  }
}

export default async function* ({ engine, rows, rounds = 3 }) {
  const scratch = await openBench(engine);
  try {
    const loads = new Loads(scratch);
    yield* speeds(loads, rows, rounds);
    yield* readerBesideAReplace(loads, rows);
    if (engine === "sqlite") yield* memory(loads, rows);
  } finally {
    await scratch.close();
  }
}
