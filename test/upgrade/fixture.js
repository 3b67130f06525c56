const TABLES = ["", "Outcomes", "Keys", "Dependencies", "Changes", "Rejections", "Marks", "Heartbeat"];
/** The database fills these in. */
const GENERATED = ["Standing", "ChangeId", "RejectionId", "EventId", "ChangedAt"];
const INSTANT = /^\d{4}-\d\d-\d\dT[\d:.]+Z$/;

/** The ids in the target table, in order, by job. */
export async function readCopies({ database, table }) {
  const copies = {};
  for (const { Job, Id } of await database.query(`SELECT Job, Id FROM ${table("Copies")} ORDER BY Job, Id`)) {
    copies[Job] = [...(copies[Job] ?? []), Id];
  }
  return copies;
}

/** The rows of these tables, without their nulls. */
export async function dumpTables({ database, table }, names) {
  const tables = {};
  for (const name of names) {
    const rows = await database.query(`SELECT * FROM ${table(name)} ORDER BY 1`);
    tables[name] = rows.map((row) =>
      Object.fromEntries(
        Object.entries(row).filter(([column, value]) => value !== null && !GENERATED.includes(column)),
      ),
    );
  }
  return { dumpedAt: new Date(), tables };
}

/** The queue's tables as of script 002, and those with these suffixes. */
export const queueTables = ({ engine }, ...more) =>
  [...TABLES, ...more, ...(engine === "sqlite" ? ["Locks"] : [])].map((suffix) => `DataTaskRequests${suffix}`);

/** Loads a dump as if it were made a minute ago, so that its tasks are due and its outcomes within retention. */
export async function load({ database, table }, { dumpedAt, tables, copies = {} }) {
  const shift = Date.now() - 60_000 - Date.parse(dumpedAt);
  function literal([column, value]) {
    if (column === "MarkedAt") return Number(value) + shift;
    if (typeof value !== "string") return Number(value);
    const text = INSTANT.test(value) ? new Date(Date.parse(value) + shift).toISOString() : value;
    return `'${text.replaceAll("'", "''")}'`;
  }
  await database.query(`DELETE FROM ${table("DataTaskRequestsHeartbeat")}`);
  for (const [name, rows] of Object.entries(tables)) {
    for (const row of rows) {
      const values = Object.entries(row).map(literal);
      await database.query(`INSERT INTO ${table(name)} (${Object.keys(row).join(", ")}) VALUES (${values.join(", ")})`);
    }
  }
  for (const [job, ids] of Object.entries(copies))
    await database.query(`INSERT INTO ${table("Copies")} VALUES ${ids.map((id) => `('${job}', ${id})`).join(", ")}`);
}

/** Applies the first scripts, as a release's `migrate` did. */
export async function applyScripts({ database }, scripts) {
  for (const script of scripts) {
    await database.use(async (connection) => {
      for (const batch of script.split(/^GO\s*$/m)) if (batch.trim()) await connection.script(batch);
    });
  }
}
