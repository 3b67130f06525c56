import type { Sql } from "../sql.js";
import { maybe, toDate, toId } from "../task.js";

/** As JSON. */
export async function readState(sql: Sql, hash: string): Promise<string | undefined> {
  const [row] = await sql.query(
    `SELECT SavedState FROM ${sql.tables.turns} ${sql.dialect.seek} WHERE TurnHash = @hash AND SavedState IS NOT NULL`,
    { hash },
  );
  return row && String(row.SavedState);
}

export interface StoredState {
  hash: string;
  recordType: string;
  key: string;
  /** JSON. */
  value: string | null;
  savedAt: Date | null;
  savedBy: string | null;
  /** Of the task that took the key's turn last, if that has stopped or is waiting. */
  trouble: { state: "failing" | "held"; taskId: string } | undefined;
}

interface StateFilter {
  recordType?: string | undefined;
  search?: string | undefined;
  state?: "failing" | "held" | undefined;
  savedBefore?: string | undefined;
  /** The hash of the key before the first. */
  after?: string | null | undefined;
  limit: number;
}

/** By record type and key. A key whose first run has not saved anything is there only for a filter by `state`. */
export async function listStates(sql: Sql, filter: StateFilter): Promise<StoredState[]> {
  const { dialect, tables } = sql;
  const { recordType, state, savedBefore, after, limit } = filter;
  const trouble = `CASE WHEN h.Standing = 'failed' THEN 'failing' WHEN h.Standing = 'paused' THEN 'held'
    WHEN h.Standing = 'queued' AND h.DueAt > ${dialect.now} THEN 'held' END`;
  const found =
    filter.search === undefined ? undefined : dialect.anyHas(["u.RecordType", "u.ExclusiveKey"], filter.search);
  const conditions = [
    state ? `${trouble} = @state` : "u.SavedState IS NOT NULL",
    recordType && `${dialect.foldCase("u.RecordType")} = ${dialect.foldCase("@recordType")}`,
    found && `(${found.condition})`,
    savedBefore && `u.SavedAt < ${dialect.timeFromText("@savedBefore")}`,
    after &&
      `EXISTS (SELECT 1 FROM ${tables.turns} a ${dialect.noWait} WHERE a.TurnHash = @after AND (a.RecordType < u.RecordType
         OR (a.RecordType = u.RecordType AND (a.ExclusiveKey < u.ExclusiveKey
           OR (a.ExclusiveKey = u.ExclusiveKey AND a.TurnHash < u.TurnHash)))))`,
  ];
  const rows = await sql.query(
    `SELECT u.TurnHash, u.RecordType, u.ExclusiveKey, u.SavedState, u.SavedAt, u.SavedBy, u.HolderId, ${trouble} AS Trouble
     FROM ${tables.turns} u LEFT JOIN ${tables.tasks} h ${dialect.noWait} ON h.DataTaskId = u.HolderId
     WHERE ${conditions.filter(Boolean).join(" AND ")}
     ORDER BY u.RecordType, u.ExclusiveKey, u.TurnHash ${dialect.firstRows(limit)}`,
    {
      recordType,
      state,
      after,
      search: found?.search,
      savedBefore: savedBefore && new Date(savedBefore).toISOString(),
    },
  );
  return rows.map((row) => ({
    hash: String(row.TurnHash),
    recordType: String(row.RecordType),
    key: String(row.ExclusiveKey),
    value: maybe(String, row.SavedState),
    savedAt: row.SavedState === null ? null : toDate(row.SavedAt),
    savedBy: maybe(toId, row.SavedBy),
    trouble: row.Trouble ? { state: row.Trouble as "failing" | "held", taskId: toId(row.HolderId) } : undefined,
  }));
}

/** An operator's. Lock the turn first. */
export async function replaceState(sql: Sql, hash: string, state: string | null): Promise<void> {
  const { dialect, tables } = sql;
  const saved = `SavedState = @state, StateVersion = StateVersion + 1, SavedBy = NULL, SavedAt = ${dialect.now}, HolderId = NULL`;
  await sql.query(`${dialect.updateBySeek(tables.turns, saved)} WHERE TurnHash = @hash`, { hash, state });
}
