import { digestOf } from "../../basics/digest.js";
import { isFinal, unrecoverable } from "../../basics/errors.js";
import { lenientJson } from "../../basics/json.js";
import type { Context } from "../../processor/context.js";
import { databaseFor, findTable } from "../tables/open.js";
import type { OpenedRelation } from "../tables/open-relation.js";
import { Reader } from "../tables/reader.js";
import { needsValue, requireColumn, type Table } from "../tables/table.js";
import { Changes } from "./changes.js";
import { selectionOf } from "./copy-notes.js";
import type { Wanted } from "./create/blueprint.js";
import { type Creation, planCreation } from "./create/statements.js";
import { instanceOf, namingDatabase, placeOf } from "./databases.js";
import { type Member, TableSet } from "./mend/table-set.js";
import { type CopyOption, openOriginal, type PairOptions, TablePair } from "./table-pair.js";

export interface SyncedTable extends PairOptions, CopyOption {
  /** A NOT NULL column that every insert and update sets: a `rowversion`, or a time. With none, each run compares. */
  changedBy?: string | undefined;
  /** For a time: how long after it stamps a row a writer may commit. A minute by default. */
  overlapMilliseconds?: number | undefined;
}

/** The tables of a sync, as one claim finds them. The lists are in the order of the set's members. */
export interface SyncedTables {
  set: TableSet;
  changes: (Changes | undefined)[];
  /** For each, a digest of all that a mark is a mark of: both databases and tables, their columns, and the rows that count. */
  subjects: string[];
}

/** The tables, or else what must be created before they can be opened. */
export async function openSyncedTables(
  tables: readonly SyncedTable[],
  create: boolean,
  context: Context,
): Promise<{ tables: SyncedTables; creation?: undefined } | { tables?: undefined; creation: Creation }> {
  const opened = new Map<TablePair, Changes | undefined>();
  let creation: Creation | undefined;
  for (const [place, options] of tables.entries()) {
    const pair = await TablePair.open(options, context).catch(async (error) => {
      if (!isFinal(error)) throw error;
      creation ??= await creationFor(tables, context);
      if (!creation.tables.includes(place)) throw error;
      if (!create)
        throw unrecoverable(`${error.message} To have that made, set \`create\`.`, {
          cause: error,
          options: ["create"],
        });
    });
    if (!pair) continue;
    requireValuesForCopy(pair, options, context);
    opened.set(pair, await changesOf(pair.opened, options, context));
  }
  if (creation) return { creation };
  const set = await TableSet.open([...opened.keys()], true, context);
  const changes = set.members.map(({ pair }) => opened.get(pair));
  const { original, copy } = (set.members[0] as Member).pair;
  const instances = await Promise.all(
    [original, copy].map(({ walked }) => instanceOf(walked.databaseIn(context), context)),
  );
  return {
    tables: { set, changes, subjects: set.members.map(({ pair }, at) => subjectOf(pair, changes[at], instances)) },
  };
}

function changesOf(opened: OpenedRelation, options: SyncedTable, context: Context): Promise<Changes | undefined> {
  const { changedBy, overlapMilliseconds } = options;
  const key = opened.relation.keyset.columns.map((column) => ({ name: column.name, column }));
  return namingDatabase("source", options, context, async () => {
    if (changedBy === undefined) return undefined;
    const changes = new Changes("syncTable", opened, key, { changedBy, overlapMilliseconds }, context);
    // Only its values can tell whether a column of SQLite's holds times.
    if (changes.column.check) await changes.column.windowAfter(null, context);
    return changes;
  });
}

async function creationFor(tables: readonly SyncedTable[], context: Context): Promise<Creation> {
  const wanted: Wanted[] = [];
  const existing: (Table | undefined)[] = [];
  for (const options of tables) {
    const opened = await openOriginal(options, context);
    const { relation: original } = opened;
    await changesOf(opened, options, context);
    await namingDatabase("source", options, context, () => {
      const named = options.columns?.map((name) => requireColumn(original.table, name));
      const isCopied = (column: (typeof original.table.columns)[number]) =>
        original.keyset.columns.includes(column) || (named ? named.includes(column) : !column.hidden);
      const columns = original.table.columns.filter(isCopied);
      // It refuses what cannot be read, before a table is made for it.
      new Reader(
        original,
        columns.map((column) => ({ name: column.name, column })),
        context,
      );
      wanted.push({ original, name: options.with.table, columns });
    });
    existing.push(await findTable(options.with, context));
  }
  return planCreation(wanted, existing, databaseFor((tables[0] as SyncedTable).with, context), context);
}

function requireValuesForCopy({ copy, fields }: TablePair, options: SyncedTable, context: Context): void {
  const { table } = copy.walked;
  const lacking = table.columns.find((column) => needsValue(column) && !fields.some((field) => field.copy === column));
  if (!lacking) return;
  throw unrecoverable(
    `${placeOf("copy", options.with, context)}: the column '${lacking.name}' of '${table.name}' allows no NULL and has no default, and the sync has no value for it. Drop it from the copy, or give it a default.`,
  );
}

function subjectOf({ original, copy, fields }: TablePair, changes: Changes | undefined, instances: unknown): string {
  const sides = [original, copy].map((side) => {
    const { table, keyset } = side.walked;
    return [table.identity, table.objectId, keyset.names, selectionOf(side)];
  });
  const columns = fields.flatMap((field) =>
    [field.original, field.copy].map(({ name, declared, id }) => [name, declared, id]),
  );
  return digestOf(lenientJson([instances, sides, columns, changes?.changedBy.name]), 16);
}
