import { groupBy } from "../../../basics/collections.js";
import { handleOf } from "../../../database/database.js";
import type { Context } from "../../../processor/context.js";
import type { WriteContext } from "../../../processor/parts.js";
import type { Column } from "../../values/column.js";
import { Catalog } from "../catalog.js";
import type { BulkWrite, RowGroup } from "../dialect.js";
import { updatedColumns } from "../dialect.js";
import { Keyset } from "../keyset.js";
import { dialectOf } from "../open.js";
import type { Table } from "../table.js";
import { isNot, keysOf } from "../table.js";
import { CannotKeepUndo, refusePassingOn, requireOwnKey, requireUndoable, Snapshot, valuesOf } from "./undo-log.js";

/** Each takes a temporary table. */
const MOST_SETS_OF_COLUMNS = 16;

export interface SinkUndo {
  /** By which its rows are found again. */
  key: Column[];
  refersToItself: boolean;
}

export async function planSinkUndo(table: Table, matched: Column[], context: Context): Promise<SinkUndo> {
  const key = matched.length > 0 ? matched : requireOwnKey(table);
  if (!keysOf(table).some((unique) => unique.every((column) => key.includes(column))))
    throw new CannotKeepUndo(`the key of '${table.name}' is not unique`);
  requireUndoable(table, table.columns);
  const links = matched.length > 0 ? await new Catalog(context, table).linksTo(table) : [];
  refusePassingOn(links.filter(({ refersTo }) => refersTo.some((column) => !key.includes(column) && !column.identity)));
  return { key, refersToItself: links.some(({ child }) => child === table) };
}

/** Runs `write`, and keeps what it does to the rows of the batch's keys. Call it in the page's transaction. */
export async function keepingUndo<Result>(
  bulk: BulkWrite,
  { key, refersToItself }: SinkUndo,
  context: WriteContext,
  write: () => Promise<Result>,
): Promise<Result> {
  const { table, mode, groups } = bulk;
  if (!handleOf(context.database).pageTransaction) throw new CannotKeepUndo("the processor is not transactional");
  if (context.page?.source.repeatsRecords)
    throw new CannotKeepUndo("the source would not give the rows again afterwards");
  const keysIn = (some: RowGroup[]) =>
    some.flatMap(({ rows }) => rows.map((row) => key.map(({ index }) => row[index])));
  if (
    keysIn(groups)
      .flat()
      .some((value) => value === undefined || value === null)
  )
    throw new CannotKeepUndo(`a record has no value for the key of '${table.name}'`);
  const dialect = dialectOf(context.database);
  const rangesOf = (some: RowGroup[]) => new Keyset(table, key, dialect).among(keysIn(some));
  const updatedBy = (group: RowGroup) => (mode === "insert" ? [] : updatedColumns(bulk, group));
  async function snapshotOf(label: string, some: RowGroup[]): Promise<Snapshot> {
    const snapshot = await Snapshot.empty(context, label, table, { k: key, b: [...new Set(some.flatMap(updatedBy))] });
    // The lock keeps the application from adding one of these keys, which would then pass for ours.
    for (const { condition, values } of rangesOf(some))
      await snapshot.add(`${condition} AND ${isNot(snapshot.has)}`, values, dialect.lockRanges);
    return snapshot;
  }
  async function keepInserts(): Promise<void> {
    if (mode === "update") return;
    const added = await Snapshot.empty(context, "added", table, { k: key, a: valuesOf(table, key) });
    for (const { condition, values } of rangesOf(groups))
      await added.add(`${condition} AND ${isNot(before.has)} AND ${isNot(added.has)}`, values);
    await added.keep({ action: "insert" });
  }

  const before = await snapshotOf("before", groups);
  // A row keeps only the columns that its record has, so that a later write to another is no conflict.
  const alike = [
    ...groupBy(groups, (group) =>
      updatedBy(group)
        .map(({ index }) => index)
        .join(),
    ).values(),
  ];
  const apart: Snapshot[] = [];
  for (const some of alike.length > 1 && alike.length <= MOST_SETS_OF_COLUMNS ? alike : [])
    apart.push(await snapshotOf("some columns", some));
  const isEachRowOnce = apart.reduce((rows, { size }) => rows + size, 0) === before.size;
  const result = await write();

  // The undo goes backwards. An updated row may now refer to a new one, or a new one may have its old unique value.
  if (refersToItself) await keepInserts();
  for (const snapshot of isEachRowOnce ? apart : [before]) await (await snapshot.beforeUpdate())();
  if (!refersToItself) await keepInserts();
  return result;
}
