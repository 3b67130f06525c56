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

export function tableReader({ tableSource, querySource, changeSource }, kind, table, key, changed, columns = NAMES) {
  const where = changed ? "N < 5" : "N >= 0";
  if (kind === "query")
    return querySource({ sql: `SELECT ${[...new Set([...columns, ...key])]} FROM ${table} WHERE ${where}`, key });
  return kind === "table"
    ? tableSource({ table, columns, where })
    : changeSource({ table, columns, where, changedBy: "Stamp" });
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

export const WORK = { update: inServer, purge: inServer, copy: inServer, "write back": writeBack };
