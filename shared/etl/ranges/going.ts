import { groupBy } from "../../basics/collections.js";
import type { Values } from "../../database/driver.js";
import type { Context } from "../../processor/context.js";
import type { CountedChange } from "../../processor/steps.js";
import type { Link } from "../tables/catalog.js";
import { referringTerms } from "../tables/catalog.js";
import type { TableDialect } from "../tables/dialect.js";
import { dialectOf } from "../tables/open.js";
import { allOf } from "../tables/relation.js";
import type { Table } from "../tables/table.js";
import { isNot } from "../tables/table.js";
import { countRows, Temporary } from "../tables/temporary.js";
import type { Family, Member } from "./family.js";
import { countPassedOn } from "./passed-on.js";
import { anyOf, nameBeside, referringTo } from "./referring.js";

/**
 * The rows that go from each table of a family. `where` is evaluated once, since it may ask about the clock or about
 * children that are about to go. The keys that it finds are kept, and every later statement joins to those.
 */
export class Going {
  /** For the root, and for each member whose rows may be reached in more than one way. */
  readonly #keys = new Map<Member, Temporary>();
  readonly #dialect: TableDialect;
  /** A range that has all the root's rows. */
  #range: string | undefined;
  values: Values = {};

  /** @param locks whether the rows must stay as they are found, and no new child may join them. */
  private constructor(
    private readonly family: Family,
    private readonly context: Context,
    private readonly locks: { root: boolean; children: boolean },
  ) {
    this.#dialect = dialectOf(context.database);
  }

  static async none(family: Family, context: Context, locks = { root: false, children: false }): Promise<Going> {
    const going = new Going(family, context, locks);
    const { root, members, cleared, blocking, closing } = family;
    const links = [...members.flatMap(({ via }) => via), ...cleared, ...blocking];
    const isTree = closing.length === 0 && members.every((member) => member.via.length === Number(member !== root));
    for (const member of isTree ? [root] : members) {
      const referred = [...new Set(links.flatMap(({ parent, refersTo }) => (parent === member.table ? refersTo : [])))];
      if (member.key)
        going.#keys.set(
          member,
          await Temporary.empty(context, `going ${member.table.identity}`, { k: member.key, r: referred }),
        );
    }
    return going;
  }

  /** Adds the root's rows that meet a condition, and all that go with them. Gives the number of the former. */
  async add(condition: string, values: Values, range?: string): Promise<number> {
    const { root, members } = this.family;
    const hint = this.locks.root ? this.#dialect.lockRows(root.table) : "";
    const chosen = await this.#addTo(root, condition, hint, values, root.via.length > 0);
    [this.#range, this.values] = root.via.length === 0 && range ? [range, values] : [undefined, {}];
    for (let added = chosen; added > 0; ) {
      added = 0;
      for (const member of members.filter((each) => this.#keys.has(each))) {
        for (const link of member.via)
          added += await this.#addTo(
            member,
            this.referringToThem(link),
            this.locks.children ? this.#dialect.lockRanges : "",
            this.values,
            true,
          );
      }
    }
    return chosen;
  }

  /** A condition on the member's table. */
  rowsOf(member: Member): string {
    const keys = this.#keys.get(member);
    if (!keys) return anyOf(member.via.map((link) => this.referringToThem(link)));
    return allOf(member === this.family.root ? this.#range : undefined, keys.hasKeyOf(member.table));
  }

  /** The hint for a statement that keeps the member's rows. It locks the very row that it reads, and not only an index's key. */
  hintFor(member: Member): string {
    // Nothing has locked such a child yet, and one that arrived before its DELETE would go unkept.
    return this.#keys.has(member) ? this.#dialect.lockRows(member.table) : this.#dialect.lockRanges;
  }

  /** A condition on the link's child: it refers to a row that goes. */
  referringToThem(link: Link): string {
    const parent = this.memberOf(link.parent) as Member;
    return (
      this.#keys.get(parent)?.has(referringTerms(link), "r", link.refersTo) ??
      referringTo(link, this.rowsOf(parent), this.#dialect)
    );
  }

  /** For each child of these links, its rows that refer to a row that goes, and that stay. */
  staying(links: Link[]): { table: Table; links: Link[]; condition: string }[] {
    return [
      ...groupBy(
        links.filter(({ child }) => !child.unreadable),
        ({ child }) => child,
      ),
    ].map(([table, own]) => {
      const member = this.memberOf(table);
      const referring = anyOf(own.map((link) => this.referringToThem(link)));
      return { table, links: own, condition: allOf(referring, member && isNot(this.rowsOf(member))) };
    });
  }

  memberOf(table: Table): Member | undefined {
    return this.family.members.find((member) => member.table === table);
  }

  /** The root comes first. */
  async count(): Promise<{ change: CountedChange; table: Table }[]> {
    const { family, context } = this;
    const entry = (table: Table, action: CountedChange["action"], rows: number, exact = true) => ({
      change: { table: nameBeside(family.root.table, table), action, rows, exact },
      table,
    });
    type Entries = ReturnType<typeof entry>[];
    const [deleted, archived, updated]: [Entries, Entries, Entries] = [[], [], []];
    for (const member of family.members) {
      const from = this.#keys.get(member)?.name ?? `${member.table.quoted} WHERE ${this.rowsOf(member)}`;
      const rows = await countRows(context, from, this.values);
      deleted.push(entry(member.table, "delete", rows));
      if (member.archive) archived.push(entry(member.archive.into, "archive", rows));
    }
    for (const { table, links, condition } of this.staying(family.cleared)) {
      // Another step may clear another column of the same row, or delete it.
      const isOnce =
        links.length === 1 && (!this.memberOf(table) || (links[0]?.parent === table && table === family.root.table));
      updated.push(
        entry(table, "update", await countRows(context, `${table.quoted} WHERE ${condition}`, this.values), isOnce),
      );
    }
    for (const [link, chains] of family.passedOn) {
      const cleared = { condition: this.referringToThem(link), values: this.values };
      for (const change of await countPassedOn(family.root.table, chains, cleared, context))
        updated.push({ change: { ...change, exact: false }, table: link.child });
    }
    return [...deleted, ...archived, ...updated];
  }

  #addTo(member: Member, condition: string, hint: string, values: Values, mayBeThere: boolean): Promise<number> {
    const { table } = member;
    const keys = this.#keys.get(member) as Temporary;
    const isNew = mayBeThere ? isNot(keys.hasKeyOf(table)) : undefined;
    return keys.fillFrom(this.context, table, `FROM ${table.quoted} ${hint} WHERE ${allOf(condition, isNew)}`, values);
  }
}
