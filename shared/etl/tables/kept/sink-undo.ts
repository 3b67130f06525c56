import { handleOf } from "../../../database/database.js";
import type { Context } from "../../../processor/context.js";
import type { WriteContext } from "../../../processor/parts.js";
import type { Column } from "../../values/column.js";
import { Catalog } from "../catalog.js";
import type { BulkWrite } from "../dialect.js";
import { updatedColumns } from "../dialect.js";
import { Keyset } from "../keyset.js";
import { dialectOf } from "../open.js";
import type { Table } from "../table.js";
import { isNot, keysOf } from "../table.js";
import {
  CannotKeepUndo,
  refuseClearingOnUpdate,
  requireOwnKey,
  requireUndoable,
  Snapshot,
  valuesOf,
} from "./undo-log.js";

/** The key by which a sink's rows are found again. */
export async function undoKeyOf(table: Table, matched: Column[], context: Context): Promise<Column[]> {
  const key = matched.length > 0 ? matched : requireOwnKey(table);
  if (!keysOf(table).some((unique) => unique.every((column) => key.includes(column))))
    throw new CannotKeepUndo(`the key of '${table.name}' is not unique`);
  requireUndoable(table, table.columns);
  const links = matched.length > 0 ? await new Catalog(context, table).linksTo(table) : [];
  refuseClearingOnUpdate(
    links.filter(({ refersTo }) => refersTo.some((column) => !key.includes(column) && !column.identity)),
  );
  return key;
}

/** Runs `write`, and keeps what it does to the rows of the batch's keys. Call it in the page's transaction. */
export async function keepingUndo<Result>(
  bulk: BulkWrite,
  key: Column[],
  context: WriteContext,
  write: () => Promise<Result>,
): Promise<Result> {
  const { table, mode, groups } = bulk;
  if (!handleOf(context.database).pageTransaction) throw new CannotKeepUndo("the processor is not transactional");
  if (context.page?.source.repeatsRecords)
    throw new CannotKeepUndo("the source would not give the rows again afterwards");
  const keys = groups.flatMap(({ rows }) => rows.map((row) => key.map(({ index }) => row[index])));
  if (keys.flat().some((value) => value === undefined || value === null))
    throw new CannotKeepUndo(`a record has no value for the key of '${table.name}'`);
  const dialect = dialectOf(context.database);
  const ranges = new Keyset(table, key, dialect).among(keys);
  const updated = mode === "insert" ? [] : [...new Set(groups.flatMap((group) => updatedColumns(bulk, group)))];

  // The lock keeps the application from adding one of these keys, which would then pass for ours.
  const before = await Snapshot.empty(context, "before", table, { k: key, b: updated });
  for (const { condition, values } of ranges)
    await before.add(`${condition} AND ${isNot(before.has)}`, values, dialect.lockRanges);
  const result = await write();

  // Inserts first, so that updates which refer to the new rows are taken back before those go.
  if (mode !== "update") {
    const added = await Snapshot.empty(context, "added", table, { k: key, a: valuesOf(table, key) });
    for (const { condition, values } of ranges)
      await added.add(`${condition} AND ${isNot(before.has)} AND ${isNot(added.has)}`, values);
    await added.keep({ action: "insert" });
  }
  await (await before.beforeUpdate())();
  return result;
}
