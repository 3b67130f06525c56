import type { Settings } from "../../settings/settings.js";
import type { Sql } from "../sql.js";
import { maybe, toDate, toId } from "../task.js";

export interface Heartbeat {
  beatAt: Date | null;
  expectedBy: Date | null;
  /** How late the next beat is, by the database's clock. Null if no drain has ever run. */
  overdueMilliseconds: number | null;
  failedCycles: number;
  /** The running task that due tasks are waiting behind. */
  heldBy: string | null;
}

export interface Beat {
  nextInMilliseconds: number;
  /** A timer or a service will drain again. A drain by hand promises nothing, and must not make a slow timer look late. */
  repeats: boolean;
  /** It ends a cycle, and with it any streak of failures. A drain that is under way only shows that it lives. */
  finished: boolean;
  heldBy: string | undefined;
}

export async function beat(sql: Sql, { nextInMilliseconds, ...given }: Beat): Promise<void> {
  const { dialect, tables } = sql;
  const expectedBy = dialect.later("@nextInMilliseconds");
  await sql.query(
    `UPDATE ${tables.heartbeat} SET BeatAt = ${dialect.now}, HeldBy = ${dialect.id("@heldBy")},
       FailedCycles = CASE WHEN @finished = 1 THEN 0 ELSE FailedCycles END,
       ExpectedBy = CASE WHEN @repeats = 0 AND ExpectedBy > ${expectedBy} THEN ExpectedBy ELSE ${expectedBy} END`,
    { ...given, nextInMilliseconds: Math.round(Math.min(nextInMilliseconds, 2 ** 31 - 1)) },
  );
}

export async function countFailedCycle(sql: Sql): Promise<void> {
  await sql.query(`UPDATE ${sql.tables.heartbeat} SET FailedCycles = FailedCycles + 1`);
}

export async function readHeartbeat(sql: Sql): Promise<Heartbeat> {
  const { dialect, tables } = sql;
  const [row = {}] = await sql.query(
    `SELECT BeatAt, ExpectedBy, FailedCycles, ${dialect.now} AS ReadAt,
       CASE WHEN HeldBy IS NULL THEN NULL WHEN ${dialect.isLocked("HeldBy")} THEN HeldBy END AS HeldBy
     FROM ${tables.heartbeat} ${dialect.noWait}`,
  );
  return {
    beatAt: maybe(toDate, row.BeatAt),
    expectedBy: maybe(toDate, row.ExpectedBy),
    overdueMilliseconds: maybe((expectedBy) => +toDate(row.ReadAt) - +toDate(expectedBy), row.ExpectedBy),
    failedCycles: Number(row.FailedCycles ?? 0),
    heldBy: maybe(toId, row.HeldBy),
  };
}

/** In days. */
export type Retention = Record<"outcomes" | "undos", number>;

export const DEFAULT_RETENTION: Retention = { outcomes: 14, undos: 7 };

/** Stores a retention that a host was given. A host that was given none gets the stored one, and so shortens no one's. */
export async function settleRetention(sql: Sql, settings: Settings): Promise<Retention> {
  const { dialect, tables } = sql;
  const [row] = await sql.query(`SELECT RetentionDays, UndoRetentionDays FROM ${tables.heartbeat} ${dialect.noWait}`);
  async function settle(column: string, given: number | undefined) {
    const stored = maybe(Number, row?.[column]);
    if (given !== undefined && given !== stored)
      await sql.query(`UPDATE ${tables.heartbeat} SET ${column} = @given`, { given });
    return given ?? stored;
  }
  return {
    outcomes: (await settle("RetentionDays", settings.outcomeRetentionDays)) ?? DEFAULT_RETENTION.outcomes,
    undos: (await settle("UndoRetentionDays", settings.undoRetentionDays)) ?? DEFAULT_RETENTION.undos,
  };
}
