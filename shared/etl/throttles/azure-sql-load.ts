import { z } from "zod";
import { messageOf } from "../../basics/errors.js";
import type { Database } from "../../database/database.js";
import type { Context } from "../../processor/context.js";
import { OptionRules } from "../parts/options.js";

export interface AzureSqlLoadOptions {
  /** Of the service tier's limits. */
  maxCpuPercent?: number | undefined;
  maxLogWritePercent?: number | undefined;
}

const percent = z.number().gt(0).max(100).optional();
const optionsSchema = z
  .strictObject({ maxCpuPercent: percent, maxLogWritePercent: percent })
  .refine((given) => given.maxCpuPercent ?? given.maxLogWritePercent, "Expected maxCpuPercent or maxLogWritePercent");

/** The view gains a row every 15 seconds, and a task may take many steps a second. */
const FRESH_MILLISECONDS = 5000;
const QUIET_AFTER_FAILURE_MILLISECONDS = 60_000;

interface Load {
  cpu: number;
  logWrite: number;
}

/** Undefined if the view has no recent row: an old one must not hold a task for ever. */
export async function readLoad(database: Pick<Database, "query">): Promise<Load | undefined> {
  const [row] = await database.query(
    `SELECT TOP (1) avg_cpu_percent AS Cpu, avg_log_write_percent AS LogWrite FROM sys.dm_db_resource_stats
     WHERE end_time > DATEADD(minute, -2, GETUTCDATE()) ORDER BY end_time DESC`,
    {},
    { timeoutMilliseconds: 5000 },
  );
  return row && { cpu: Number(row.Cpu), logWrite: Number(row.LogWrite) };
}

export const LOAD_ADVICE =
  "It exists on Azure SQL Database only, and needs VIEW DATABASE STATE (spillway grant --view-load).";

/** A throttle that holds a task back while Azure SQL Database says that it is busier than these limits. */
export function azureSqlLoad(options: AzureSqlLoadOptions): (context: Context) => Promise<string | undefined> {
  new OptionRules("azureSqlLoad", optionsSchema).check(options);
  const { maxCpuPercent = 100, maxLogWritePercent = 100 } = options;
  let latest: { load: Load | undefined; until: number } = { load: undefined, until: -Infinity };
  let hasWarned = false;

  async function look({ database, log, signal }: Context) {
    try {
      const load = await readLoad(database);
      hasWarned = false;
      return { load, until: performance.now() + FRESH_MILLISECONDS };
    } catch (error) {
      signal.throwIfAborted();
      if (!hasWarned)
        log.warn(
          `azureSqlLoad holds nothing back, because it cannot read sys.dm_db_resource_stats: ${messageOf(error)} ${LOAD_ADVICE}`,
        );
      hasWarned = true;
      return { load: undefined, until: performance.now() + QUIET_AFTER_FAILURE_MILLISECONDS };
    }
  }

  return async (context) => {
    if (performance.now() >= latest.until) latest = await look(context);
    const { cpu = 0, logWrite = 0 } = latest.load ?? {};
    if (cpu > maxCpuPercent) return `Held back: the database's CPU is at ${cpu}%, above ${maxCpuPercent}%.`;
    if (logWrite > maxLogWritePercent)
      return `Held back: the database's log writes are at ${logWrite}%, above ${maxLogWritePercent}%.`;
    return undefined;
  };
}
