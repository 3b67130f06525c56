import { SpillwayError } from "../basics/errors.js";
import { packageFile } from "../basics/package-file.js";
import { type Database, handleOf } from "../database/database.js";
import type { Engine } from "../database/driver.js";
import { parseSettings, type TableNames } from "../settings/settings.js";
import { dialectFor, Sql } from "./sql.js";

/**
 * In the order they apply. A released script is never edited. Each after the first writes its own name to the Scripts
 * table, in the transaction of its changes, so that it is on record when a DBA runs it too.
 */
export const SCRIPTS = [
  "001_CreateDataProcessingSchema.sql",
  "002_AddSpillwayState.sql",
  "003_AddStepState.sql",
  "004_AddQueueIndexes.sql",
  "005_AddLedger.sql",
  "006_AddSteering.sql",
  "007_AddRecurringWork.sql",
  "008_AddSafeRetries.sql",
  "009_AddKeptRows.sql",
  "010_AddMigrations.sql",
  "011_AddAlerts.sql",
] as const;

export interface SchemaStatus {
  database: string;
  applied: string[];
  pending: string[];
}

const pathOf = (engine: Engine, script: string) => `infra/sql/${engine === "sqlite" ? "sqlite/" : ""}${script}`;

/** The script, with the configured names in place of the defaults. */
export async function readScript(engine: Engine, script: string, { schemaName, tableName }: TableNames) {
  const text = packageFile(pathOf(engine, script));
  return text.replace(/DataProcessor|DataTaskRequests/g, (name) => (name === "DataProcessor" ? schemaName : tableName));
}

export async function readSchemaStatus(sql: Sql): Promise<SchemaStatus> {
  const [probe = {}] = await sql.query(sql.dialect.schemaProbe);
  const recorded = probe.HasScripts ? await sql.query(`SELECT Script FROM ${sql.tables.scripts}`) : [];
  // The first script records nothing, because the .NET package's table stands for it.
  const applied = probe.HasTasks ? [SCRIPTS[0], ...recorded.map((row) => String(row.Script)).sort()] : [];
  return { database: String(probe.DatabaseName), applied, pending: SCRIPTS.filter((name) => !applied.includes(name)) };
}

/** Throws unless every script has been applied. Gives the database's name. */
export async function requireSchema(sql: Sql, engine: Engine): Promise<string> {
  const { database, applied, pending } = await readSchemaStatus(sql);
  if (pending.length === 0) return database;
  const problem = applied.length === 0 ? "does not exist" : "has an older schema";
  const scripts = pending.map((script) => pathOf(engine, script)).join(", then ");
  throw new SpillwayError(
    "schema-missing",
    `${sql.tables.tasks.replaceAll("`", "")} ${problem} in database '${database}'. Apply ${scripts}, or run \`spillway migrate\`.`,
  );
}

/** Applies each missing script once, however many calls run at the same time. Resolves to those that this call applied. */
export async function migrate(database: Database, names: Partial<TableNames> = {}): Promise<string[]> {
  const handle = handleOf(database);
  const settings = parseSettings({ schemaName: names.schemaName, tableName: names.tableName });
  const dialect = dialectFor(handle, settings);
  const session = await handle.driver.openSession();
  try {
    const sql = new Sql(dialect, (request) => request(session, {}));
    const readPending = async () => (await readSchemaStatus(sql)).pending;
    const applied: string[] = [];
    for (const script of await readPending()) {
      const text = await readScript(handle.engine, script, settings);
      await dialect.withSchemaLock(session, async () => {
        // Another session may have applied it while this one waited for the lock.
        if (!(await readPending()).includes(script)) return;
        await dialect.applyScript(session, text);
        applied.push(script);
      });
    }
    return applied;
  } finally {
    await session.close();
  }
}
