import { unrecoverable } from "../../basics/errors.js";
import type { Context } from "../../processor/context.js";
import type { Link } from "../tables/catalog.js";
import { Catalog } from "../tables/catalog.js";
import { valuesOf } from "../tables/kept/undo-log.js";
import type { Relation } from "../tables/relation.js";
import type { Table } from "../tables/table.js";
import { findColumn, isSameSet, ownKeyOf, requireColumn } from "../tables/table.js";
import type { Column } from "../values/column.js";
import { namedLink } from "./named-link.js";
import { chainsFrom } from "./passed-on.js";
import { RowCopy } from "./row-copy.js";

export interface FamilyOptions {
  /**
   * A table that gets a copy of each row that is deleted. Columns are matched by name. With `{table}` in it, as in
   * `Old{table}`, it names the archive of each child too.
   */
  archiveTo?: string | undefined;
  /** Tables whose rows go with their parent's. "all", and a table's name alone, follow the foreign keys. */
  children?: "all" | readonly (ChildOptions | string)[] | undefined;
}

export interface ChildOptions extends FamilyOptions {
  table: string;
  /** Its column or columns that refer to the parent. */
  on: string | readonly string[];
}

/** A table to delete from. */
export interface Member {
  table: Table;
  key: Column[] | undefined;
  archive: RowCopy | undefined;
  /** The links by which its rows go with a parent's. */
  via: Link[];
  /** How it came to be one: in the options by itself, by their "all" or its bare name, or by a cascade alone. */
  origin: "listed" | "followed" | "cascade";
}

/** The tables that a purge reaches. */
export interface Family {
  root: Member;
  /** In the order in which they were found. */
  members: Member[];
  /** The other links to them: those whose columns the server clears, and those that keep a row from going. */
  cleared: Link[];
  blocking: Link[];
  /** For each of `cleared`, the chains along which that change is passed on. */
  passedOn: Map<Link, Link[][]>;
  /** The members, each before those that refer to it. */
  parentsFirst: Member[];
  /** Links that close a circle of tables. Their columns are set to NULL in the rows that go, where they allow it. */
  closing: Link[];
}

/** What a table's options mean for the tables below it. */
interface Inherited {
  pattern: string | undefined;
  followsAll: boolean;
  named: Table[];
}

const PLACEHOLDER = "{table}";

/** Finds the tables from the options and the foreign keys. */
export async function planFamily(
  { table, keyset }: Relation,
  options: FamilyOptions,
  context: Context,
): Promise<Family> {
  const catalog = new Catalog(context, table);
  const members: Member[] = [];
  const allNamed: Table[] = [];
  const follows = ({ child, on, parent }: Link) =>
    members.some(({ via }) =>
      via.some((link) => link.child === child && link.parent === parent && isSameSet(link.on, on)),
    );

  async function visit(
    own: Table,
    via: Link | undefined,
    origin: Member["origin"],
    given: FamilyOptions,
    above: Inherited,
    line: Table[],
  ): Promise<void> {
    const listed = given.children === "all" ? [] : (given.children ?? []);
    const inherited: Inherited = {
      pattern: given.archiveTo?.includes(PLACEHOLDER) ? given.archiveTo : above.pattern,
      followsAll: above.followsAll || given.children === "all",
      named: [...above.named],
    };
    for (const name of listed) if (typeof name === "string") inherited.named.push(await catalog.open(name));
    allNamed.push(...inherited.named);

    let member = members.find((each) => each.table === own);
    if (!member) {
      member = { table: own, key: via ? ownKeyOf(own) : keyset.columns, archive: undefined, via: [], origin };
      members.push(member);
    }
    if (via && !follows(via)) member.via.push(via);
    if (member.origin === "cascade") member.origin = origin;
    const archiveTo =
      origin === "cascade"
        ? undefined
        : (given.archiveTo ?? inherited.pattern)?.replaceAll(PLACEHOLDER, () => own.name);
    const archive =
      archiveTo === undefined ? undefined : await RowCopy.plan(own, archiveTo, context, { isArchive: true });
    if (archive && member.archive && archive.into.identity !== member.archive.into.identity)
      throw unrecoverable(
        `'${own.name}' is given two archives, and a row that is reached in two ways could be in either.`,
      );
    member.archive ??= archive;

    const links = await catalog.linksTo(own);
    const path = [...line, own];
    for (const child of listed) {
      if (typeof child === "string") continue;
      const its = await catalog.open(child.table);
      if (path.includes(its)) throw unrecoverable(`'${its.name}' cannot be a child of itself.`);
      const on = [child.on].flat().map((name) => requireColumn(its, name));
      await visit(its, namedLink(its, on, own, links, via ? [] : keyset.columns), "listed", child, inherited, path);
    }
    for (const link of links) {
      if (follows(link)) continue;
      // Following a link back would delete rows of an earlier table that its `where` did not choose.
      const isAsked =
        !path.includes(link.child) &&
        (inherited.named.includes(link.child) || (inherited.followsAll && link.onDelete !== "clear"));
      if (isAsked || link.onDelete === "cascade")
        await visit(link.child, link, isAsked ? "followed" : "cascade", {}, inherited, path);
    }
  }

  await visit(table, undefined, "listed", options, { pattern: undefined, followsAll: false, named: [] }, []);
  const unreached = allNamed.find(
    (named) => !members.some((member) => member.table === named && member.via.length > 0),
  );
  if (unreached)
    throw unrecoverable(
      `No foreign key leads from '${table.name}' to '${unreached.name}' in \`children\`. Name the tables in between, or give it with its \`on\`.`,
      { options: ["children"] },
    );

  const others: Link[] = [];
  for (const member of members) others.push(...(await catalog.linksTo(member.table)).filter((link) => !follows(link)));
  const followed = members.flatMap(({ via }) => via);
  const cleared = others.filter(({ onDelete }) => onDelete === "clear");
  const passedOn: Family["passedOn"] = new Map();
  for (const link of cleared) passedOn.set(link, await chainsFrom(catalog, link.child, link.on));
  return {
    root: members[0] as Member,
    members,
    cleared,
    passedOn,
    blocking: others.filter(({ onDelete }) => onDelete !== "clear"),
    ...inOrder(members, [...others, ...followed]),
  };
}

/** Of a member's values: those that an undo must keep itself, and those that its archive holds in the very same type. */
export function valuesToRestore({ table, key = [], archive }: Member): { kept: Column[]; archived: Column[] } {
  const values = valuesOf(table, key);
  // ANY converts text in one kind of SQLite table, and not in the other.
  const archived = values.filter(
    ({ name, declared }) => archive && declared !== "any" && findColumn(archive.into, name)?.declared === declared,
  );
  return { kept: values.filter((column) => !archived.includes(column)), archived };
}

export const canBeCleared = ({ on }: Link) => on.some(({ nullable }) => nullable);

/** @param links those to give up first, where they form a circle, come first. */
function inOrder(members: Member[], links: Link[]): Pick<Family, "parentsFirst" | "closing"> {
  const [parentsFirst, closing]: [Member[], Link[]] = [[], []];
  while (parentsFirst.length < members.length) {
    const left = members.filter((member) => !parentsFirst.includes(member));
    const isLeft = (table: Table) => left.some((member) => member.table === table);
    const open = links.filter(
      (link) => link.child !== link.parent && isLeft(link.child) && isLeft(link.parent) && !closing.includes(link),
    );
    const isInCircle = ({ child, parent }: Link) => {
      const below = new Set([child]);
      for (const table of below) for (const link of open) if (link.parent === table) below.add(link.child);
      return below.has(parent);
    };
    const next = left.find(({ table }) => !open.some(({ child }) => child === table));
    const circle = next ? [] : open.filter(isInCircle);
    if (next) parentsFirst.push(next);
    else closing.push((circle.find(canBeCleared) ?? circle[0]) as Link);
  }
  return { parentsFirst, closing };
}
