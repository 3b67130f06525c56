import { unrecoverable } from "../../../basics/errors.js";
import { handleOf } from "../../../database/database.js";
import type { Context } from "../../../processor/context.js";
import type { Link } from "../catalog.js";
import { Catalog, referringTerms } from "../catalog.js";
import type { TableDialect } from "../dialect.js";
import { dialectOf, limitsFor } from "../open.js";
import { allOf } from "../relation.js";
import type { Table } from "../table.js";
import { isSameSet, referencesTo } from "../table.js";
import { readAside } from "../temporary.js";
import type { Child, Target } from "./target.js";
import { familyOf } from "./target.js";

/** The alias of the sink's own table in a condition of `deletionsUnder`. */
export const PARENTS = "spillway_parents";

/** Deletes a list's rows under the parents that meet a condition, after the rows of their own lists. */
export function deletionsUnder(child: Child, dialect: TableDialect, condition: string, alias = PARENTS): string[] {
  const { table, link, children } = child;
  const parents = {
    columns: referencesTo(alias, link.refersTo),
    from: `${link.parent.quoted} ${alias}`,
    where: condition,
  };
  const isUnder = (qualifier: string) => dialect.isAmong(referringTerms(link, qualifier), parents);
  // A table may stand at several levels, so each has an alias of its own.
  const own = `${alias}_`;
  return [
    ...children.flatMap((each) => deletionsUnder(each, dialect, isUnder(own), own)),
    `DELETE FROM ${table.quoted} WHERE ${isUnder(table.qualifier)}`,
  ];
}

/** Not TRUNCATE, which needs more rights and passes the triggers by. */
export const deletionsOfAll = ({ table, children }: Target, dialect: TableDialect) => [
  ...children.flatMap((child) => deletionsUnder(child, dialect, "1 = 1")),
  `DELETE FROM ${table.quoted}`,
];

type Looking = Pick<Context, "database" | "signal">;

/** Throws if the rows that a load deletes are needed by a table that is not one of its own, or would take rows of that along. */
export async function requireFreeToClear(target: Target, replaces: boolean, context: Looking): Promise<void> {
  const family = familyOf(target);
  const cleared = replaces ? family : target.mode === "insert" ? [] : family.slice(1);
  const catalog = new Catalog(context, ...family.map(({ table }) => table));
  const database = handleOf(context.database);
  for (const { table, children } of cleared) {
    if (await dialectOf(database).mayHideForeignKeys(database, table, limitsFor(context))) {
      throw unrecoverable(
        `A foreign key refers to '${table.name}', and this login cannot see what deleting its rows would do. Run \`spillway grant\`.`,
      );
    }
    const isEmptied = (other: Table) => replaces && other === target.table;
    const isOwn = ({ child, on }: Link) => children.some(({ link }) => link.child === child && isSameSet(link.on, on));
    for (const link of await catalog.linksTo(table)) {
      if (isOwn(link) || (isEmptied(link.child) && isEmptied(table))) continue;
      const wayOn = isEmptied(table) ? 'Name it in `children`, or set `mode` to "upsert"' : "Name it in `children`";
      const refuse = (why: string) => unrecoverable(`${why}. ${wayOn}.`, { options: ["mode"] });
      if (link.onDelete !== "restrict")
        throw refuse(`Replacing rows of '${table.name}' would change '${link.child.name}' too, through a foreign key`);
      const isInFamily = family.some((member) => member.table === link.child);
      if (isEmptied(table) && !isInFamily && (await hasReferringRows(link, context)))
        throw refuse(
          `The rows of '${table.name}' cannot be replaced, since rows of '${link.child.name}' refer to them`,
        );
    }
  }
}

async function hasReferringRows({ child, on }: Link, context: Looking): Promise<boolean> {
  return !child.unreadable && hasRows(child, context, allOf(...on.map(({ quoted }) => `${quoted} IS NOT NULL`)));
}

export async function hasRows({ quoted }: Table, context: Looking, condition = "1 = 1"): Promise<boolean> {
  return (
    (await readAside(context, `SELECT 1 AS One WHERE EXISTS (SELECT 1 FROM ${quoted} WHERE ${condition})`)).length > 0
  );
}
