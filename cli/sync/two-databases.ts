import { existsSync } from "node:fs";
import { digestOf } from "../../shared/basics/digest.js";
import { invalid, messageOf } from "../../shared/basics/errors.js";
import type { DatabaseHandle } from "../../shared/database/database.js";
import { quoteName } from "../../shared/database/identifiers.js";
import { createDatabase, sqlitePathOf } from "../../shared/database/open.js";
import { areOneInstance, namingDatabase } from "../../shared/etl/sync/databases.js";
import type { SyncedTable } from "../../shared/etl/sync/synced-tables.js";
import { dialectOf, openTable } from "../../shared/etl/tables/open.js";
import { findColumn, ownKeyOf, type Table } from "../../shared/etl/tables/table.js";
import { readSettings, type Settings } from "../../shared/settings/settings.js";
import { OWN_TABLES } from "../../shared/store/sql.js";
import { asBadArguments } from "../flags.js";
import { remark } from "../output.js";
import { listOf, outsideAClaim, withDatabase } from "../workspace.js";

export interface TwoDatabaseFlags {
  to: string;
  all?: boolean;
  where?: string;
  toWhere?: string;
  key?: string;
  changedBy?: string;
  create?: boolean;
  preview?: boolean;
  maxRecordsPerSecond?: number;
  json?: boolean;
}

export interface TwoDatabases {
  settings: Settings;
  source: DatabaseHandle;
  tables: SyncedTable[];
  /** The same for every command that is about these rows of these tables, and this copy. */
  digestOf(tables: SyncedTable[]): string;
}

/** The source is the queue's database. */
export async function withTwoDatabases(
  names: string[],
  flags: TwoDatabaseFlags,
  work: (both: TwoDatabases) => Promise<void>,
): Promise<void> {
  if (names.length > 0 === Boolean(flags.all)) throw invalid("", "Give either tables or --all.");
  // An empty shell variable is the usual cause, and must not come to mean every row.
  for (const [flag, value] of [
    ["--to", flags.to],
    ["--where", flags.where],
    ["--to-where", flags.toWhere],
  ])
    if (value?.trim() === "") throw invalid(`${flag}`, "It is empty");
  const settings = readSettings();
  const copy = openCopy(flags);
  await withDatabase(settings, "refuse", async (source) => {
    const context = outsideAClaim(source);
    const given = flags.all ? await allTables(source, settings) : names;
    if (given.length === 0) throw invalid("--all", "The database has no tables but the queue's");
    const opened = new Map<string, [name: string, Table]>();
    for (const table of given) {
      const found = await namingDatabase("source", {}, context, () => openTable({ table }, context)).catch(
        asBadArguments,
      );
      opened.set(found.identity, [table, found]);
    }
    if (await areOneInstance(source, copy, context))
      throw invalid("--to", `It is the source's own database, ${source.driver.address}`);
    const hasStamp = (table: Table) =>
      flags.changedBy !== undefined && findColumn(table, flags.changedBy) !== undefined;
    const hasAnyStamp = [...opened.values()].some(([, table]) => hasStamp(table));
    const tables = [...opened.values()].map(([name, table]) => ({
      ...{ table: name, where: flags.where, key: listOf(flags.key) ?? ownKeyOf(table)?.map((column) => column.name) },
      with: { table: name, database: copy, where: flags.toWhere },
      // Tables without the column are compared. If none has it, its name is wrong.
      changedBy: hasStamp(table) || !hasAnyStamp ? flags.changedBy : undefined,
    }));
    const about = (some: SyncedTable[]) => [
      copy.driver.address,
      flags.where,
      flags.toWhere,
      some.map(({ table }) => table.toLowerCase()).sort(),
    ];
    await work({ settings, source, tables, digestOf: (some) => digestOf(JSON.stringify(about(some)), 16) });
  }).finally(() => copy.close());
}

function openCopy({ to, create, preview }: TwoDatabaseFlags): DatabaseHandle {
  const path = sqlitePathOf(to);
  // Opening the file would create it.
  const isAbsent = Boolean(path) && !existsSync(`${path}`);
  if (isAbsent && !create) throw invalid("--to", `${path} does not exist`);
  try {
    return createDatabase(isAbsent && preview ? "sqlite::memory:" : to);
  } catch (error) {
    throw invalid("--to", messageOf(error));
  }
}

/** Each by a name that means the same table on the other engine too. */
async function allTables(source: DatabaseHandle, { schemaName, tableName }: Settings): Promise<string[]> {
  const rows = await source.query<{ owner?: string; name: string; isVirtual?: number }>(
    dialectOf(source).copying.listTables,
  );
  const isQueues = (owner: string | undefined, name: string) =>
    (owner ?? schemaName).toLowerCase() === schemaName.toLowerCase() &&
    OWN_TABLES.some((suffix) => name.toLowerCase() === (tableName + suffix).toLowerCase());
  for (const { name } of rows.filter(({ isVirtual }) => isVirtual))
    remark(`${name} is a virtual table, and is left out.`);
  const safe = (part: string) => (/[.[\]]/.test(part) ? quoteName("sqlserver", part) : part);
  return rows
    .filter(({ owner, name, isVirtual }) => !isVirtual && !isQueues(owner, name))
    .map(({ owner, name }) =>
      owner === undefined ? name : owner === "dbo" ? safe(name) : `${safe(owner)}.${safe(name)}`,
    );
}
