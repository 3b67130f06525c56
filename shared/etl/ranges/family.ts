import { unrecoverable } from "../../basics/errors.js";
import { handleOf } from "../../database/database.js";
import type { Context } from "../../processor/context.js";
import type { ForeignKey } from "../tables/dialect.js";
import { dialectOf, limitsFor, openTable, requireToWrite } from "../tables/open.js";
import { isIndexed, KEY, loosely, requireColumn, type Table } from "../tables/table.js";
import type { Column } from "../values/column.js";
import { RowCopy } from "./row-copy.js";

export interface FamilyOptions {
  /** A table that gets a copy of each row that is deleted. Columns are matched by name. */
  archiveTo?: string | undefined;
  /** Tables whose rows go with their parent's. */
  children?: readonly ChildOptions[] | undefined;
}

export interface ChildOptions extends FamilyOptions {
  table: string;
  /** Its column or columns that refer to the parent. */
  on: string | readonly string[];
}

/** A table to delete from, with its archive and the tables that depend on it. */
export interface Family {
  table: Table;
  archive: RowCopy | undefined;
  children: Child[];
}

export interface Child extends Family {
  /** Its own columns, and the parent's that they refer to. */
  on: Column[];
  refersTo: Column[];
  /** Not in `children`: a cascading foreign key has the server delete its rows. They still take locks. */
  cascades: boolean;
}

const archivesAny = ({ archiveTo, children = [] }: FamilyOptions): boolean =>
  archiveTo !== undefined || children.some(archivesAny);
const sameColumns = (a: Column[], b: Column[]) => a.length === b.length && a.every((column) => b.includes(column));

export const membersOf = (family: Family): Family[] => [family, ...family.children.flatMap(membersOf)];

/** Checks the options against the tables and their foreign keys. */
export async function planFamily(
  root: { table: Table; key: Column[] },
  options: FamilyOptions,
  context: Context,
): Promise<Family> {
  const database = handleOf(context.database);
  const archiving = archivesAny(options);

  async function plan(
    table: Table,
    { archiveTo, children: listed = [] }: FamilyOptions,
    above: Table[],
  ): Promise<Family> {
    const line = [...above, table];
    const isInLine = (identity: string) => line.some((ancestor) => ancestor.identity === identity);
    const allKeys = await dialectOf(database).foreignKeysTo(database, table, limitsFor(context));
    const foreignKeys = new Set(allKeys);
    const children: Child[] = [];
    for (const child of listed) {
      const own = await openTable(child, context);
      if (isInLine(own.identity)) throw unrecoverable(`'${own.name}' cannot be a child of itself.`);
      const named = [child.on].flat().map((name) => requireColumn(own, name));
      const isDeclared = (key: ForeignKey) =>
        key.identity === own.identity && sameColumns(linkOf(key, own, table).on, named);
      const declared = [...foreignKeys].filter(isDeclared);
      for (const key of declared) foreignKeys.delete(key);
      const other = allKeys.find((key) => key.identity === own.identity);
      if (other && declared.length === 0) throw notItsForeignKey(own, named, other);
      const link = declared[0]
        ? linkOf(declared[0], own, table)
        : impliedLink(own, named, table, above.length === 0 ? root.key : []);
      warnIfUnindexed(own, link.on, context);
      children.push({ ...(await plan(own, child, line)), ...link, cascades: false });
    }
    for (const key of [...foreignKeys].filter(({ cascades }) => cascades)) {
      if (archiving) throw cascadesUnarchived(key, table);
      // Only to size the steps, so a table that this login may not see is no reason to fail.
      const own = isInLine(key.identity)
        ? undefined
        : await dialectOf(database).describe(database, key.schema, key.table, limitsFor(context));
      if (own) children.push({ ...(await plan(own, {}, line)), ...linkOf(key, own, table), cascades: true });
    }
    const archive =
      archiveTo === undefined ? undefined : await RowCopy.plan(table, archiveTo, context, { isArchive: true });
    return { table, archive, children };
  }

  const family = await plan(root.table, options, []);
  for (const { table } of membersOf(family).filter((member) => !(member as Child).cascades)) {
    await requireToWrite(
      context,
      { sql: `DELETE FROM ${table.quoted} WHERE 1 = 0`, values: {} },
      `Deleting from '${table.name}'`,
    );
  }
  const tables = new Set(membersOf(family).map(({ table }) => table.identity));
  const clash = membersOf(family).find(({ archive }) => archive && tables.has(archive.into.identity));
  if (clash)
    throw unrecoverable(`'${clash.archive?.into.name}' cannot be an archive, as rows are being deleted from it too.`);
  return family;
}

function linkOf({ columns, references }: ForeignKey, child: Table, parent: Table) {
  return {
    on: columns.map((name) => requireColumn(child, name)),
    refersTo: references?.map((name) => requireColumn(parent, name)) ?? parent.primaryKey,
  };
}

const names = (columns: Column[]) => columns.map(({ name }) => name).join(", ");

/** With no foreign key to say otherwise, `on` refers to the parent's primary key, in its order. */
function impliedLink(child: Table, on: Column[], parent: Table, walkedKey: Column[]) {
  const refersTo = parent.primaryKey.length > 0 ? parent.primaryKey : walkedKey;
  const undeclared = `No foreign key of '${child.name}' has the columns (${names(on)})`;
  if (walkedKey.length > 0 && names(walkedKey) !== names(refersTo)) {
    throw unrecoverable(
      `${undeclared}, so they could refer to \`key\` (${names(walkedKey)}) or to the primary key (${names(refersTo)}) ` +
        `of '${parent.name}'. Declare the foreign key, or leave \`key\` out.`,
      KEY,
    );
  }
  const outOfOrder = on.some(({ name }, index) =>
    refersTo.some((column, other) => other !== index && loosely(column.name) === loosely(name)),
  );
  if (refersTo.length === on.length && !outOfOrder) return { on, refersTo };
  throw unrecoverable(`${undeclared}, and they do not match the key of '${parent.name}' (${names(refersTo)}).`);
}

function notItsForeignKey(child: Table, on: Column[], { columns }: ForeignKey): Error {
  return unrecoverable(
    `The foreign key of '${child.name}' to its parent is on (${columns.join(", ")}), and not on (${names(on)}). ` +
      "Other parents' rows would be deleted.",
  );
}

function warnIfUnindexed(table: Table, on: Column[], { log, taskId }: Context): void {
  if (isIndexed(table, on)) return;
  log.warn(
    `Task ${taskId} has to read all of '${table.name}' at every step. Create an index on its column '${on[0]?.name}'.`,
  );
}

function cascadesUnarchived(key: ForeignKey, parent: Table): Error {
  const advice =
    key.identity === parent.identity
      ? "A table that cascades to itself cannot be archived this way. Use eachRange"
      : `Add { table: "${key.table}", on: ${JSON.stringify(key.columns)} } to the children of '${parent.name}' in deleteRows`;
  return unrecoverable(
    `Deleting from '${parent.name}' cascades to '${key.table}', whose rows would go with no archive. ${advice}.`,
  );
}
