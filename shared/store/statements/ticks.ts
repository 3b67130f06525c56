import { storable } from "../../basics/text.js";
import type { Sql } from "../sql.js";
import { maybe, toDate, toId } from "../task.js";

/** Times are in milliseconds since 1970. */
export interface LastTick {
  /** When a recurring job last ran. */
  at: number;
  /** When each of its schedules was first seen, if later than that. During a deployment, instances may have different ones. */
  schedules: Record<string, number>;
}

export interface StoredTick extends LastTick {
  paused: boolean;
  /** The task or workflow of the last tick. */
  lastId: string | null;
  /** Why the last tick enqueued nothing. */
  missed: string | null;
  /** When the last completed run that has been pruned was enqueued. */
  succeededAt: Date | null;
}

export async function readTicks(sql: Sql): Promise<Map<string, StoredTick>> {
  const rows = await sql.query(
    `SELECT Name, MarkedAt, Schedules, Paused, LastId, Missed, SucceededAt FROM ${sql.tables.ticks} ${sql.dialect.noWait}`,
  );
  return new Map(
    rows.map((row) => [
      String(row.Name),
      {
        at: Number(row.MarkedAt),
        schedules: JSON.parse(String(row.Schedules ?? "{}")),
        paused: Boolean(row.Paused),
        lastId: maybe(toId, row.LastId),
        missed: maybe(String, row.Missed),
        succeededAt: maybe(toDate, row.SucceededAt),
      },
    ]),
  );
}

/** Of all the instances that move a tick from one time to another, this is true for exactly one. */
export async function moveTick(sql: Sql, name: string, from: number | undefined, to: LastTick): Promise<boolean> {
  const { ticks } = sql.tables;
  const statement =
    from === undefined
      ? `INSERT INTO ${ticks} (Name, MarkedAt, Schedules)
         SELECT @name, @at, @schedules WHERE NOT EXISTS (SELECT 1 FROM ${ticks} WHERE Name = @name)`
      : `UPDATE ${ticks} SET MarkedAt = @at, Schedules = @schedules WHERE Name = @name AND MarkedAt = @from`;
  return (await sql.change(statement, { name, from, at: to.at, schedules: JSON.stringify(to.schedules) })) === 1;
}

export async function noteLastId(sql: Sql, name: string, id: string): Promise<void> {
  const { dialect, tables } = sql;
  await sql.query(`UPDATE ${tables.ticks} SET LastId = ${dialect.id("@id")}, Missed = NULL WHERE Name = @name`, {
    name,
    id,
  });
}

export async function noteMissed(sql: Sql, name: string, why: string): Promise<void> {
  await sql.query(`UPDATE ${sql.tables.ticks} SET Missed = @why WHERE Name = @name`, {
    name,
    why: storable(why, 1000),
  });
}

/** Resuming moves the tick to `now`, so that the ticks of the pause are not made up for. */
export async function pauseTicks(sql: Sql, name: string, paused: boolean, now: number): Promise<void> {
  const { ticks } = sql.tables;
  await sql.batch(
    [
      `INSERT INTO ${ticks} (Name, MarkedAt) SELECT @name, @now WHERE NOT EXISTS (SELECT 1 FROM ${ticks} WHERE Name = @name)`,
      `UPDATE ${ticks} SET MarkedAt = CASE WHEN Paused = 1 THEN @now ELSE MarkedAt END, Paused = @paused WHERE Name = @name`,
    ],
    { name, paused, now },
  );
}
