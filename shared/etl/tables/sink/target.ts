import { z } from "zod";
import { unrecoverable } from "../../../basics/errors.js";
import type { Context } from "../../../processor/context.js";
import type { Column } from "../../values/column.js";
import type { Link } from "../catalog.js";
import { Catalog } from "../catalog.js";
import type { WriteMode } from "../dialect.js";
import type { Table } from "../table.js";
import { isSameSet, KEY, keysOf, requireColumn } from "../table.js";

/** Where the items of one of a record's lists go. */
export interface ChildTable {
  table: string;
  /** Its columns that refer to the parent. They get the parent's key, whatever the item says. */
  on: string | readonly string[];
  /** Fields of the items to leave out. */
  ignore?: readonly string[] | undefined;
  children?: ChildTables | undefined;
}

/** By the name of the field that holds the list. */
export type ChildTables = Readonly<Record<string, ChildTable>>;

export const childTablesSchema: z.ZodType = z.record(
  z.string(),
  z.strictObject({
    table: z.string().min(1),
    on: z.union([z.string(), z.array(z.string()).min(1)]),
    ignore: z.array(z.string()).optional(),
    children: z.lazy(() => childTablesSchema).optional(),
  }),
);

/** A table that a sink writes, with the tables of its records' lists. */
export interface Target {
  table: Table;
  mode: WriteMode;
  key: Column[];
  ignore: readonly string[];
  children: Child[];
  link?: Link | undefined;
}

export interface Child extends Target {
  field: string;
  link: Link;
}

export const familyOf = (target: Target): Target[] => [target, ...target.children.flatMap(familyOf)];

export async function openTarget(
  own: Omit<Target, "children">,
  children: ChildTables | undefined,
  context: Pick<Context, "database" | "signal">,
): Promise<Target> {
  const { table, key } = own;
  const target = { ...own, children: await openChildren(table, children, new Catalog(context, table)) };
  if (target.children.length > 0 && key.length > 0 && !isUnique(table, key))
    throw unrecoverable(
      `With children, the \`key\` of '${table.name}' must be unique. Create a unique index on it.`,
      KEY,
    );
  return target;
}

const isUnique = (table: Table, columns: Column[]) =>
  keysOf(table).some((unique) => unique.every((column) => columns.includes(column)));

async function openChildren(parent: Table, given: ChildTables | undefined, catalog: Catalog): Promise<Child[]> {
  const opened: Child[] = [];
  for (const [field, options] of Object.entries(given ?? {})) {
    const table = await catalog.open(options.table);
    const link = await linkOf(table, parent, [options.on].flat(), catalog);
    const twin = opened.find((other) => other.table === table && isSameSet(other.link.on, link.on));
    if (twin) {
      throw unrecoverable(
        `The rows of '${twin.field}' and of '${field}' could not be told apart in '${table.name}'. Join the two lists in a transform.`,
      );
    }
    const children = await openChildren(table, options.children, catalog);
    opened.push({ table, mode: "insert", key: [], ignore: options.ignore ?? [], children, field, link });
  }
  return opened;
}

/** The foreign key on these columns. With none, they refer to the primary key. */
async function linkOf(child: Table, parent: Table, names: string[], catalog: Catalog): Promise<Link> {
  const on = names.map((name) => requireColumn(child, name));
  const declared = (await catalog.linksFrom(child)).filter((link) => isSameSet(link.on, on));
  const link = declared.find((each) => each.parent === parent);
  if (link) return link;
  const refuse = (why: string) => unrecoverable(`The \`on\` of '${child.name}' (${names.join(", ")}) ${why}.`);
  if (declared[0]) throw refuse(`refers to '${declared[0].parent.name}', and not to '${parent.name}'`);
  if (parent.primaryKey.length !== on.length)
    throw refuse(`is no foreign key, and does not match a primary key of '${parent.name}'`);
  return {
    child,
    parent,
    on,
    refersTo: parent.primaryKey,
    onDelete: "restrict",
    onUpdate: "restrict",
    isUndeclared: true,
  };
}
