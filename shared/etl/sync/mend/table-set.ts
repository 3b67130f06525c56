import type { DatabaseHandle } from "../../../database/database.js";
import type { Row } from "../../../database/driver.js";
import type { Context } from "../../../processor/context.js";
import { triggersFiredBy } from "../../ranges/triggers.js";
import { Catalog, type Link } from "../../tables/catalog.js";
import { hasName } from "../../tables/definitions.js";
import type { Table } from "../../tables/table.js";
import type { Column } from "../../values/column.js";
import { selectionsOf } from "../copy-notes.js";
import type { Difference } from "../differences.js";
import type { Field, TablePair } from "../table-pair.js";
import { CopyWriter } from "./copy-writer.js";

/** One table of a run, and its copy. */
export class Member {
  readonly writer: CopyWriter;
  /** The copy's foreign keys to tables of the run. */
  parents: { link: Link; parent: Member }[] = [];
  /** Fields that refer to its own table or a later one, and can be NULL until that has the row. */
  deferrable: Field[] = [];
  /** Its source is known to fill its copy under another `where` too, so a row there with the same key is the same row. */
  hasOtherSelections = false;

  constructor(readonly pair: TablePair) {
    this.writer = new CopyWriter(pair);
  }

  get table(): Table {
    return this.writer.table;
  }

  /** Undefined unless all of these columns of the copy are compared. */
  fieldsFor(columns: readonly Column[]): Field[] | undefined {
    const fields = columns.flatMap((column) => this.pair.fields.filter(({ copy }) => copy === column));
    return fields.length === columns.length ? fields : undefined;
  }

  hasDeferrable(row: Row): boolean {
    return this.deferrable.some(({ name }) => row[name] !== null);
  }

  deferring(row: Row): Row {
    return { ...row, ...Object.fromEntries(this.deferrable.map(({ name }) => [name, null])) };
  }
}

/** A difference, and the table that has it. */
export type Repair = Difference & { member: Member };

/** The tables of a run, whose copies are all in one database. Parents come before their children, where they can. */
export class TableSet {
  private constructor(
    readonly members: Member[],
    readonly database: DatabaseHandle,
    readonly catalog: Catalog,
    /** A write to one row may change another, which has been compared already. */
    readonly changesItself: boolean,
  ) {}

  /** @param followsKeys false if nothing will be written, so the order is of no account. */
  static async open(pairs: TablePair[], followsKeys: boolean, context: Context): Promise<TableSet> {
    const members = pairs.map((pair) => new Member(pair));
    const database = (pairs[0] as TablePair).copy.walked.databaseIn(context);
    const catalog = new Catalog({ database, signal: context.signal }, ...members.map(({ table }) => table));
    for (const member of followsKeys ? members : []) {
      member.parents = (await catalog.linksFrom(member.table)).flatMap((link) =>
        members.filter(({ table }) => table === link.parent).map((parent) => ({ link, parent })),
      );
    }
    for (const member of followsKeys ? members : [])
      member.hasOtherSelections = (await selectionsOf(member.pair, context)).others;
    const ordered = inOrder(members);
    for (const [place, member] of ordered.entries()) {
      const ahead = member.parents.filter(({ parent }) => ordered.indexOf(parent) >= place);
      member.deferrable = [...new Set(ahead.flatMap(({ link }) => nullableFields(member, link)))];
    }
    const changesItself =
      followsKeys && (members.some(hasCascadingUpdates) || (await hasReachingTriggers(members, context)));
    return new TableSet(ordered, database, catalog, changesItself);
  }

  memberOf(table: Table): Member | undefined {
    return this.members.find((member) => member.table === table);
  }
}

function hasCascadingUpdates({ parents }: Member): boolean {
  const isOnKey = (link: Link, { pair }: Member) =>
    link.refersTo.every((column) => pair.key.some(({ copy }) => copy === column));
  return parents.some(({ link, parent }) => link.onUpdate !== "restrict" && !isOnKey(link, parent));
}

async function hasReachingTriggers(members: Member[], context: Context): Promise<boolean> {
  const tables = members.map(({ table }) => table);
  const fired = await triggersFiredBy((members[0] as Member).pair.copy.walked, tables, context);
  return fired.some(({ words }) => !words || tables.some(({ name }) => hasName(words, name)));
}

function nullableFields({ pair }: Member, { on }: Link): Field[] {
  return pair.fields.filter((field) => on.includes(field.copy) && field.copy.nullable && !pair.key.includes(field));
}

/** A circle is cut at a foreign key that can be NULL, if it has one. */
function inOrder(members: Member[]): Member[] {
  const left = new Set(members);
  const waitsFor = (member: Member) => member.parents.filter(({ parent }) => parent !== member && left.has(parent));
  function isInCircle(member: Member): boolean {
    const reached = new Set(waitsFor(member).map(({ parent }) => parent));
    for (const each of reached) for (const { parent } of waitsFor(each)) reached.add(parent);
    return reached.has(member);
  }
  const canGoAhead = (member: Member) => waitsFor(member).every(({ link }) => nullableFields(member, link).length > 0);
  return members.map(() => {
    const all = [...left];
    const next =
      all.find((member) => waitsFor(member).length === 0) ??
      all.find((member) => canGoAhead(member) && isInCircle(member)) ??
      (all.find(isInCircle) as Member);
    left.delete(next);
    return next;
  });
}
