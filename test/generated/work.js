// Each kind of work as a processor, beside its reference: the one statement on a twin table, or one pass in plain code.
import { existsSync, readFileSync } from "node:fs";
import { canonical, NAMES } from "./data.js";

/*
 * Each function gives:
 * - definition(changed): the processor's fields. `changed` is a deployment that would leave another result.
 * - actual(), expected(): what is there, and what the reference leaves.
 * - undo(): takes back all that the task wrote, if a user could.
 * - write(row): what an application may do to a row meanwhile, in a way that commutes with the work.
 * - target: a table that only the task fills.
 */

const SOURCE_COLUMNS = [...NAMES, "Sent"];

async function inServer({ updateRows, deleteRows, copyRows }, data, { kind, set, where, archive }) {
  const [table, twin] = [await data.source(), await data.source()];
  const columns =
    "Id int, N int, Note nvarchar(40), Price decimal(12, 3), Code varchar(12), Tie int, Sent int, Stamp datetime2";
  const [target, twinTarget] = [await data.target({ columns, refusesBad: true }), await data.target({ columns })];
  const condition = where ?? "1 = 1";
  const hasTarget = kind === "copy" || archive;
  const good = hasTarget ? `(${condition}) AND Id NOT IN (${[0, ...data.badIds]})` : condition;
  if (hasTarget) await data.run(`INSERT INTO ${twinTarget} SELECT * FROM ${twin} WHERE ${good}`, { least: 4 });
  if (kind === "update") await data.run(`UPDATE ${twin} SET ${set} WHERE ${good}`, { least: 4 });
  if (kind === "purge") await data.run(`DELETE FROM ${twin} WHERE ${good}`, { least: 4 });
  let claims = 0;
  const steps = (changed) => {
    // As a value from the clock does, it differs in each claim after the first checkpoint.
    const options = { table, where: changed ? "N < 5" : condition, values: { least: 4 + claims } };
    if (kind === "update")
      return updateRows({ ...options, ...(changed && { where: condition }), set: changed ? "N = 99" : set });
    return kind === "copy"
      ? copyRows({ ...options, into: target })
      : deleteRows({ ...options, archiveTo: archive ? target : undefined });
  };
  return {
    definition: (changed) => ({ steps: () => steps(changed) }),
    splits: true,
    onProgress: (hasBegun) => (claims = hasBegun ? claims + 1 : 0),
    actual: async () => [await data.read(table, SOURCE_COLUMNS), await data.read(target)],
    expected: async () => [await data.read(twin, SOURCE_COLUMNS), await data.read(twinTarget)],
    undo: kind === "copy" ? () => data.run(`DELETE FROM ${target}`) : undefined,
    target: kind === "copy" ? target : undefined,
    async write({ Id }) {
      for (const name of [table, twin]) await data.run(`UPDATE ${name} SET Sent = Sent + 1 WHERE Id = ${Id}`);
    },
  };
}

function tableReader({ tableSource, querySource, changeSource }, kind, table, key, changed, columns = NAMES) {
  const where = changed ? "N < 5" : "N >= 0";
  if (kind === "query")
    return querySource({ sql: `SELECT ${[...new Set([...columns, ...key])]} FROM ${table} WHERE ${where}`, key });
  return kind === "table"
    ? tableSource({ table, columns, where })
    : changeSource({ table, columns, where, changedBy: "Stamp" });
}

const priceOf = ({ N }) => 1.001 + Number(N) / 1000;
const TRANSFORMS = {
  none: undefined,
  "drop odd": (row) => (row.N % 2 === 1 ? null : row),
  twice: (row) => [row, { ...row, Id: Number(row.Id) + 5000 }],
  "price as text": (row) => ({ ...row, Price: priceOf(row).toFixed(3) }),
  "in place": (row) => Object.assign(row, { N: row.N * 2, Price: priceOf(row).toFixed(3) }),
};

async function load(spillway, data, { source, transform, sink }) {
  const { csvSource, jsonLinesSource, tableSink, fileSink } = spillway;
  const table = await data.source();
  const file = ["table", "query", "changes"].includes(source) ? undefined : data.file(source);
  // Only a table sink reads a file's spelling, and only the same text can be compared in a file.
  const kind = source.endsWith("csv") && ["handle", "file"].includes(sink) ? "insert" : sink;
  const refusesBad = kind !== "handle" && kind !== "file" && transform !== "mark as sent";
  const target = await data.target({ keyed: kind === "upsert", refusesBad: refusesBad && kind !== "two tables" });
  const lines = await data.target({ columns: "Id int NOT NULL, N int NOT NULL", refusesBad });
  const out = data.path("out.jsonl");
  const marks = transform === "mark as sent";

  const sinks = {
    insert: (ignore) => tableSink({ table: target, ignore }),
    upsert: (ignore) => tableSink({ table: target, mode: "upsert", ignore }),
    file: (ignore) => fileSink({ file: out, columns: NAMES.filter((name) => !ignore.includes(name)) }),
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
  const inFile = () => (existsSync(out) ? readFileSync(out, "utf8").split("\n").filter(Boolean).map(JSON.parse) : []);
  return {
    definition: (changed, inPage) => ({
      exclusive: source === "changes",
      source: reader(changed === "source" || (changed && kind === "handle")),
      ...(transform !== "none" && {
        transform: (row, context) => inPage() ?? (TRANSFORMS[transform] ?? markAsSent)(row, context),
      }),
      ...(kind === "handle"
        ? { handle: insertOne }
        : { sink: sinks[kind](["Code", "Tie", ...(changed === "sink" ? ["Note"] : [])]) }),
      ...((kind === "handle" || marks) && { transactional: true }),
    }),
    splits: source === "table" && kind !== "file",
    // A row that changes is given again, and an insert would add it again.
    mayRefuse: source === "changes" && ["insert", "two tables"].includes(kind),
    actual: async () => [
      kind === "file" ? canonical(inFile()) : await data.read(target),
      await data.read(lines, ["Id", "N"]),
      await data.read(table, ["Id", "Sent"]),
    ],
    expected: () => [
      canonical(written),
      kind === "two tables" ? linesOf(written) : [],
      canonical(
        data.rows.map(({ Id }) => ({ Id, Sent: Number(marks) })),
        ["Id", "Sent"],
      ),
    ],
    async undo() {
      for (const sql of [`DELETE FROM ${target}`, `DELETE FROM ${lines}`, `UPDATE ${table} SET Sent = 0`])
        await data.run(sql);
    },
    target: ["handle", "file"].includes(kind) ? undefined : target,
  };
}

async function writeBack(spillway, data, { source, by }) {
  const table = await data.source();
  const rows = data.rows.map((row) => ({ ...row }));
  const addsRows = by === "new ids";
  const columns = addsRows ? [...NAMES, "Code", "Tie", "Sent", "Stamp"] : NAMES;
  const writers = {
    sink: {
      transform: ({ Id, N }) => ({ Id, N: N + 1 }),
      sink: spillway.tableSink({ table, mode: "update", key: "Id" }),
    },
    handle: {
      handle: ({ Id, N }, { database }) => database.execute(`UPDATE ${table} SET N = ${N + 1} WHERE Id = ${Id}`),
      transactional: true,
    },
    "new ids": {
      transform: (row) => ({ ...row, Id: row.Id + 5000, Code: `z${row.Id}`, Tie: 7 }),
      sink: spillway.tableSink({ table, mode: source === "changes" ? "upsert" : "insert", key: "Id" }),
    },
  };
  return {
    definition: (changed) => ({
      exclusive: source === "changes",
      source: tableReader(spillway, source, table, data.key, changed, columns),
      ...writers[by],
    }),
    splits: source === "table",
    actual: () => data.read(table),
    expected: () =>
      canonical(rows.flatMap((row) => (addsRows ? [row, { ...row, Id: row.Id + 5000 }] : { ...row, N: row.N + 1 }))),
    async write({ Id }) {
      if (addsRows) return;
      await data.run(`UPDATE ${table} SET N = N + 100 WHERE Id = ${Id}`);
      rows.find((row) => row.Id === Id).N += 100;
    },
  };
}

export const WORK = { update: inServer, purge: inServer, copy: inServer, load, "write back": writeBack };
