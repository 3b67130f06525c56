// A source, a transform and a sink, beside one pass over the same rows in plain code. `work.js` says what it gives.
import assert from "node:assert/strict";
import { existsSync, readFileSync } from "node:fs";
import { duckdb } from "../support/duckdb.js";
import { canonical, NAMES } from "./data.js";
import { tableReader } from "./work.js";

const priceOf = ({ N }) => 1.001 + Number(N) / 1000;
const TRANSFORMS = {
  none: undefined,
  "drop odd": (row) => (row.N % 2 === 1 ? null : row),
  twice: (row) => [row, { ...row, Id: Number(row.Id) + 5000 }],
  "price as text": (row) => ({ ...row, Price: priceOf(row).toFixed(3) }),
  "in place": (row) => Object.assign(row, { N: row.N * 2, Price: priceOf(row).toFixed(3) }),
};

export async function load(spillway, data, { source, transform, sink }) {
  const { csvSource, excelSource, jsonLinesSource, parquetSource, tableSink, fileSink } = spillway;
  const table = await data.source();
  const file = ["table", "query", "changes"].includes(source) ? undefined : data.file(source);
  // Only a table sink reads a file's spelling, and only the same text can be compared in a file.
  const kind = source.endsWith("csv") && ["handle", "file", "parquet"].includes(sink) ? "insert" : sink;
  const [isFile, isAtomic] = [["file", "parquet"].includes(kind), /replace|atomic/.test(kind)];
  const hasLines = /two tables|children/.test(kind);
  const refusesBad = kind !== "handle" && !isFile && transform !== "mark as sent";
  const target = await data.target({ keyed: /upsert|children/.test(kind), refusesBad: refusesBad && !hasLines });
  const lines = await data.target({ columns: "Id int NOT NULL, N int NOT NULL", refusesBad });
  const out = data.path(kind === "parquet" ? "out.parquet" : "out.jsonl");
  /** What the tables hold beforehand. The load must remove it, or write over it. */
  const stale = /replace|upserted/.test(kind) ? data.rows.filter(({ bad }) => !bad).slice(0, 2) : [];
  const isWritten = ({ Id }) => written.some((row) => row.Id === Id);
  async function fill() {
    for (const { Id } of kind === "replace" ? stale : stale.filter(isWritten)) {
      await data.run(`INSERT INTO ${target} VALUES (${Id}, 99, 'stale', 0)`);
      if (hasLines) await data.run(`INSERT INTO ${lines} VALUES (${Id}, 99)`);
    }
  }
  const marks = transform === "mark as sent";

  const sinks = {
    insert: (ignore) => tableSink({ table: target, ignore }),
    upsert: (ignore) => tableSink({ table: target, mode: "upsert", ignore }),
    file: (ignore) => fileSink({ file: out, columns: NAMES.filter((name) => !ignore.includes(name)) }),
    parquet: (ignore) => sinks.file(ignore),
    replace: (ignore) => tableSink({ table: target, mode: "replace", allowEmpty: true, ignore }),
    "atomic insert": (ignore) => tableSink({ table: target, atomic: true, ignore }),
    "atomic upsert": (ignore) => tableSink({ table: target, mode: "upsert", atomic: true, ignore }),
    children: (ignore, mode) =>
      tableSink({ table: target, mode, ignore, children: { lines: { table: lines, on: "Id" } } }),
    "upserted children": (ignore) => sinks.children(ignore, "upsert"),
    "two tables"(ignore) {
      const [first, second] = [tableSink({ table: target, ignore }), tableSink({ table: lines })];
      return {
        lifecycle: first.lifecycle,
        async write(records, context) {
          await first.write(records, context);
          await second.write(
            records.flatMap(({ Id }) => [0, 1, 2].map((N) => ({ Id, N }))),
            context,
          );
        },
      };
    },
  };
  const insertOne = (row, { database }) =>
    database.execute(`INSERT INTO ${target} VALUES (@Id, @N, @Note, CAST(@Price AS decimal(12, 3)))`, row);
  const markAsSent = async (row, { database }) => {
    await database.execute(`UPDATE ${table} SET Sent = Sent + 1 WHERE Id = ${Number(row.Id)}`);
    return row;
  };
  function reader(changed) {
    if (!file) return tableReader(spillway, source, table, data.key, changed);
    const encoding = changed ? "windows-1252" : undefined;
    if (source === "xlsx") return excelSource({ file, footerLines: changed ? 1 : undefined });
    if (source === "parquet") return parquetSource({ file, columns: changed ? ["Id", "N", "Price"] : NAMES });
    if (source === "jsonl") return jsonLinesSource({ file, encoding });
    return csvSource({ file, encoding, decimalSeparator: source === "comma csv" ? "," : "." });
  }

  const written = data.rows
    .flatMap((row) => (TRANSFORMS[transform] ? (TRANSFORMS[transform]({ ...row }) ?? []) : row))
    .filter(({ Id }) => !(refusesBad && data.badIds.includes(Id)));
  const linesOf = (rows) =>
    canonical(
      rows.flatMap(({ Id }) => [0, 1, 2].map((N) => ({ Id, N }))),
      ["Id", "N"],
    );
  async function inFile() {
    if (!existsSync(out)) return [];
    if (kind === "file") return readFileSync(out, "utf8").split("\n").filter(Boolean).map(JSON.parse);
    const rows = await duckdb(`SELECT ${NAMES} FROM '${out}'`);
    return rows.map((row) => Object.fromEntries(NAMES.map((name, at) => [name, row[at]])));
  }
  const withLines = (made) =>
    made ? [made].flat().map((row) => Object.assign(row, { lines: [0, 1, 2].map((N) => ({ N })) })) : null;
  const made = async (row, context) =>
    transform === "none" ? row : (TRANSFORMS[transform] ?? markAsSent)(row, context);
  const isNested = kind.endsWith("children");
  await fill();
  const before = await data.read(target);
  let isPublished = false;
  return {
    definition: (changed, inPage) => ({
      exclusive: source === "changes",
      source: reader(changed === "source" || (changed && kind === "handle")),
      ...((transform !== "none" || isNested) && {
        transform: (row, context) =>
          inPage() ?? made(row, context).then((result) => (isNested ? withLines(result) : result)),
      }),
      ...(kind === "handle"
        ? { handle: insertOne }
        : { sink: sinks[kind](["Code", "Tie", ...(changed === "sink" ? ["Note"] : [])]) }),
      ...((kind === "handle" || marks) && { transactional: true }),
    }),
    splits: source === "table" && !isFile && !isAtomic,
    // A row that changes is given again, and an insert would add it again.
    mayRefuse: source === "changes" && ["insert", "two tables", "children", "replace", "atomic insert"].includes(kind),
    async checkUnfinished({ completedCount }) {
      // It counts no record until it has published them all. A retry from the start then counts anew.
      isPublished ||= completedCount > 0;
      if (isAtomic && !isPublished && written.length > 0) assert.deepEqual(await data.read(target), before);
    },
    actual: async () => [
      isFile ? canonical(await inFile()) : await data.read(target),
      await data.read(lines, ["Id", "N"]),
      await data.read(table, ["Id", "Sent"]),
    ],
    expected: () => [
      canonical(written),
      hasLines ? linesOf(written) : [],
      canonical(
        data.rows.map(({ Id }) => ({ Id, Sent: Number(marks) })),
        ["Id", "Sent"],
      ),
    ],
    async undo() {
      for (const sql of [`DELETE FROM ${target}`, `DELETE FROM ${lines}`, `UPDATE ${table} SET Sent = 0`])
        await data.run(sql);
      await fill();
      isPublished = false;
    },
    target: kind === "handle" || isFile || isAtomic ? undefined : target,
  };
}
