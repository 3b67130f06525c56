import { hasCode, SpillwayError } from "../../basics/errors.js";
import type { Context } from "../../processor/context.js";
import type { TableChange } from "../../processor/steps.js";
import type { Catalog, Link } from "../tables/catalog.js";
import { Layout } from "../tables/kept/layout.js";
import type { ColumnFacts, UndoShape } from "../tables/kept/shape.js";
import { valuesOf } from "../tables/kept/undo-log.js";
import { dialectOf, mayInsertIdentity } from "../tables/open.js";
import type { Table } from "../tables/table.js";
import { findColumn, needsValue } from "../tables/table.js";
import { readAside } from "../tables/temporary.js";
import type { Column } from "../values/column.js";

/** How the entries of one shape are taken back, once that shape has been checked against the tables as they are now. */
export interface Reversal {
  shape: UndoShape;
  table: Table;
  layout: Layout;
  /** The table's own foreign keys, and those that refer to it. For an `archive` entry, the latter are the archive's. */
  linksFrom: Link[];
  linksTo: Link[];
  archive: Table | undefined;
  /** For rows that come back from an archive: their columns beside the key. */
  archived: Column[];
  /** For rows that were inserted: the columns that the table has gained since, each with its default if that is a constant. */
  added: { column: Column; constant: string | undefined }[];
  change: Omit<TableChange, "rows">;
}

export const cannotUndo = (why: string) => new SpillwayError("unrecoverable", `It cannot be undone: ${why}.`);

const OPPOSITES = { update: "update", insert: "delete", delete: "insert", archive: "delete" } as const;

function sameColumn(table: Table, { name, declared, id }: ColumnFacts): Column {
  const column = table.columns.find((each) => each.name.toLowerCase() === name.toLowerCase());
  if (!column) throw cannotUndo(`'${table.name}' no longer has the column '${name}'`);
  if (column.id !== id) throw cannotUndo(`the column '${name}' of '${table.name}' has been dropped and made again`);
  if (column.declared !== declared)
    throw cannotUndo(`the column '${name}' of '${table.name}' was ${declared}, and is now ${column.declared}`);
  if (column.masked) throw cannotUndo(`this login sees a mask in the column '${name}' of '${table.name}'`);
  return column;
}

const CONSTANT = /^\(*(-?[\d.]+|N?'([^']|'')*')\)*$/;

async function withConstantDefaults(table: Table, columns: Column[], context: Context): Promise<Reversal["added"]> {
  const added: Reversal["added"] = [];
  for (const column of columns.filter(({ identity }) => !identity)) {
    const sql = await dialectOf(context.database).defaultOf(
      (sql, values) => readAside(context, sql, values),
      table,
      column,
    );
    added.push({ column, constant: CONSTANT.exec(sql ?? "")?.[1] });
  }
  return added;
}

const open = (catalog: Catalog, path: string) =>
  catalog
    .open(path)
    .catch((error) =>
      Promise.reject(
        hasCode(error, "unrecoverable") ? cannotUndo(`the table ${path} is gone, or this login may not see it`) : error,
      ),
    );

async function undeclaredLinks({ parents = [] }: UndoShape, child: Table, catalog: Catalog): Promise<Link[]> {
  const links: Link[] = [];
  for (const { table, on, refersTo } of parents) {
    const parent = await open(catalog, table);
    links.push({
      ...{ child, parent, onDelete: "restrict", onUpdate: "restrict" },
      on: on.map((facts) => sameColumn(child, facts)),
      refersTo: refersTo.map((facts) => sameColumn(parent, facts)),
    });
  }
  return links;
}

/** @param isLatest no later entry is about this table, so it was not left empty if this one says that it had rows. */
export async function planReversal(
  shape: UndoShape,
  isLatest: boolean,
  catalog: Catalog,
  context: Context,
): Promise<Reversal> {
  const { action, generation } = shape;
  const dialect = dialectOf(context.database);
  const table = await open(catalog, shape.table);
  const isChecked = generation !== undefined && (isLatest || table.objectId !== undefined);
  if (
    isChecked &&
    (await dialect.witnessing.isRemadeSince((sql, values) => readAside(context, sql, values), table, generation))
  )
    throw cannotUndo(`the table '${table.name}' has been dropped and made again, or emptied`);
  const groups = Object.fromEntries(
    Object.entries(shape.groups).map(([group, facts]) => [group, facts.map((each) => sameColumn(table, each))]),
  );
  const archive = shape.archive === undefined ? undefined : await open(catalog, shape.archive);
  const key = groups.k ?? [];
  for (const facts of shape.archived?.table ?? []) sameColumn(table, facts);
  for (const facts of shape.archived?.archive ?? []) sameColumn(archive as Table, facts);
  const unkept = valuesOf(table, Object.values(groups).flat());
  const archived = archive && action === "delete" ? unkept.filter(({ name }) => findColumn(archive, name)) : [];
  const lost = archive && key.find(({ name }) => !findColumn(archive, name));
  if (lost) throw cannotUndo(`'${archive.name}' no longer has the column '${lost.name}'`);

  if (action === "delete") {
    const given = [...Object.values(groups).flat(), ...archived];
    const unfilled = table.columns.find((column) => needsValue(column) && !given.includes(column));
    if (unfilled)
      throw cannotUndo(
        `the column '${unfilled.name}' of '${table.name}' allows no NULL and has no default, and the rows have no value for it`,
      );
    if (!(await mayInsertIdentity(table, context)))
      throw cannotUndo(`giving the rows of '${table.name}' their keys back needs the ALTER permission on it`);
  }
  const changed = (action === "archive" && archive) || table;
  return {
    ...{ shape, table, archive, archived },
    added: action === "insert" ? await withConstantDefaults(table, unkept, context) : [],
    layout: new Layout(groups, dialect),
    linksFrom: [...(await catalog.linksFrom(table)), ...(await undeclaredLinks(shape, table, catalog))],
    linksTo: await catalog.linksTo(changed),
    change: { table: changed.name, action: OPPOSITES[action] },
  };
}
