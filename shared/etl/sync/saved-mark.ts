import { z } from "zod";
import { digestOf } from "../../basics/digest.js";
import { unrecoverable } from "../../basics/errors.js";
import { lenientJson } from "../../basics/json.js";
import { shorten } from "../../basics/text.js";
import { handleOf } from "../../database/database.js";
import type { Values } from "../../database/driver.js";
import type { Context } from "../../processor/context.js";
import type { OpenContext } from "../../processor/lifecycle.js";
import type { Ask } from "../tables/dialect.js";
import { dialectOf, findTable } from "../tables/open.js";
import type { Relation } from "../tables/relation.js";
import type { Column } from "../values/column.js";
import type { ChangeColumn } from "./change-column.js";

/** What a mark is a mark of. It says nothing about any other rows, so it is not used for them. */
export const subjectSchema = z.strictObject({ table: z.string(), changedBy: z.string(), selection: z.string() });
export type Subject = z.output<typeof subjectSchema>;

export const copySchema = z.strictObject({ table: z.string(), generation: z.number() });

const stateSchema = subjectSchema.extend({ mark: z.string().nullable(), copy: copySchema.optional() });

interface RowsRead {
  changedBy: Column;
  columns: readonly string[];
  where: string | undefined;
  values: Values | undefined;
}

/** The selection is a digest, because the state is shown to operators and the values may be private. */
export async function subjectOf(
  walked: Relation,
  { changedBy, columns, where = "", values = {} }: RowsRead,
  context: Context,
): Promise<Subject> {
  const database = await walked.query(context, walked.dialect.nameDatabase);
  const mentioned = new Set(where.toLowerCase().match(/(?<=[@:$])[\p{L}\p{N}_]+/gu));
  const used = Object.keys(values).filter((name) => mentioned.has(name.toLowerCase()));
  const facts = [
    database,
    changedBy.declared,
    columns.toSorted(),
    where.trim(),
    used.sort().map((name) => values[name]),
  ];
  return {
    table: walked.table.identity,
    changedBy: changedBy.name.toLowerCase(),
    selection: digestOf(lenientJson(facts), 16),
  };
}

/** Where the last whole run ended, or null if this one must read every row. */
export function savedMark(subject: Subject, column: ChangeColumn, { state, log, taskId }: Context): string | null {
  if (state === undefined || state === null) return null;
  const saved = stateSchema.safeParse(state).data;
  if (!saved) throw notOurs(state);
  const changed = (["table", "changedBy", "selection"] as const).find((fact) => saved[fact] !== subject[fact]);
  if (changed) {
    const other =
      changed === "selection" ? "another database, where, values or columns" : `the ${changed} '${saved[changed]}'`;
    log.warn(`Task ${taskId} reads all of '${subject.table}', because the saved mark was for ${other}.`);
    return null;
  }
  if (saved.mark !== null && !column.isMark(saved.mark)) throw notOurs(state);
  return saved.mark;
}

/** The table that a run's sink fills, as it is now, and whether it is another than the last run's. */
export async function copyOf({
  destination,
  state,
  signal,
}: OpenContext): Promise<{ copy?: z.output<typeof copySchema>; isNew?: boolean }> {
  const name = destination?.identity?.table;
  const database = destination && handleOf(destination.database);
  const table = name && database && (await findTable({ table: name }, { database, signal }));
  if (!table) return {};
  const { witnessing } = dialectOf(database);
  const ask: Ask = (sql, values) =>
    database.use((connection, limits) => connection.query(sql, values, limits), { signal });
  const earlier = stateSchema.safeParse(state).data?.copy;
  return {
    copy: { table: name, generation: await witnessing.generation(ask, table) },
    isNew: earlier && (earlier.table !== name || (await witnessing.isRemadeSince(ask, table, earlier.generation))),
  };
}

function notOurs(state: unknown): Error {
  return unrecoverable(
    `changeSource: the state ${shorten(lenientJson(state), 200)} is not one that it saved. Set the state to null, and the next run reads every row.`,
  );
}
