import { handleOf } from "../../database/database.js";
import { runStatement } from "../../processor/carry-out.js";
import type { Context } from "../../processor/context.js";
import { RejectRecord } from "../../processor/signals.js";
import type { StepTooLarge } from "../../processor/steps.js";
import type { KeyRange } from "../tables/keyset.js";
import type { Relation } from "../tables/relation.js";
import type { Table } from "../tables/table.js";
import { refuseMasked } from "../tables/table.js";
import type { Column } from "../values/column.js";
import type { Child, Family } from "./family.js";
import { within } from "./range-walk.js";

/**
 * A deletion that takes several statements. `where` is evaluated once, since it may ask about the clock or about
 * children that are about to go. The keys that it finds are locked and kept, and every statement joins to those.
 */
export class Purge {
  /** The parent's key, and whatever else of it a child refers to. */
  readonly #kept: Column[];

  constructor(
    private readonly relation: Relation,
    private readonly family: Family,
  ) {
    this.#kept = [...new Set([...relation.keyset.columns, ...family.children.flatMap(({ refersTo }) => refersTo)])];
    if (family.children.length > 0) refuseMasked(relation.table, this.#kept);
  }

  async apply({ condition, values }: KeyRange, context: Context): Promise<number | StepTooLarge> {
    const { relation, family } = this;
    const { dialect, table, keyset } = relation;
    const keys = await handleOf(context.database).use((connection, limits) =>
      dialect.emptyKeyTable(connection, this.#kept, limits),
    );
    const parents = await context.database.execute(
      `INSERT INTO ${keys} SELECT ${referencesTo(table, this.#kept).join(", ")} ${relation.lockedFrom(within(relation, condition))}`,
      values,
    );
    if (parents === 0) return 0;

    const inKeys = (columns: Column[]) => ({
      columns: columns.map(({ index }) => `kept.c${index}`),
      from: `${keys} kept`,
      where: "1 = 1",
    });
    // The range adds nothing to the keys, but tells the planner how few rows they are.
    const going = this.#select(
      family,
      `${condition} AND ${dialect.isAmong(keyset.terms, inKeys(keyset.columns))}`,
      inKeys,
    );
    const crowding = parents > 1 ? await this.#crowding(going.children, context) : 0;
    if (crowding > 1) return { retryWith: parents / crowding };
    await this.#remove(going, { condition, values }, context, parents);
    return parents;
  }

  /** The family with, for each of its tables, the condition that finds the rows that go. */
  #select(member: Family, rows: string, select: (columns: Column[]) => KeySelection): Selected {
    const children = member.children.map((child) => {
      const own = this.relation.dialect.isAmong(termsFor(child, member.table), select(child.refersTo));
      const selectOwn = (columns: Column[]) => ({
        columns: referencesTo(child.table, columns),
        from: child.table.quoted,
        where: own,
      });
      return this.#select(child, own, selectOwn);
    });
    return { member, rows, children };
  }

  /** How many times too many rows the fullest child would lock. */
  async #crowding(children: Selected[], context: Context): Promise<number> {
    let most = 0;
    for (const { member, rows, children: own } of children) {
      const [row] = await context.database.query(`SELECT COUNT(*) AS Total FROM ${member.table.quoted} WHERE ${rows}`);
      const tables = [member.table, member.archive?.into ?? member.table];
      const allowed = Math.min(...tables.map(this.relation.dialect.mostRowsLocked));
      most = Math.max(most, Number(row?.Total) / allowed, await this.#crowding(own, context));
    }
    return most;
  }

  /** A parent is archived before its children and deleted after them, which suits foreign keys on both sides. */
  async #remove(
    { member, rows, children }: Selected,
    range: KeyRange,
    context: Context,
    expected?: number,
  ): Promise<void> {
    if ((member as Child).cascades) return;
    const { table, archive } = member;
    const { database } = context;
    // Nothing has locked a child yet, and one that arrived between these two statements would go with no archive.
    const hint = expected === undefined ? this.relation.dialect.lockRanges : "";
    const archived =
      archive && (await runStatement(database, { ...archive.statementFor(rows, hint), values: range.values }));
    for (const child of children) await this.#remove(child, range, context);
    const deleted = await database.execute(`DELETE FROM ${table.quoted} WHERE ${rows}`, range.values);
    if (!archive) return;
    if (Number(archived) < (expected ?? deleted))
      throw new RejectRecord(`'${archive.into.name}' did not take every row of '${table.name}'`);
    if (deleted === archived && !table.hasTriggers) return;
    const [left] = await database.query(`SELECT COUNT(*) AS Total FROM ${table.quoted} WHERE ${rows}`, range.values);
    if (Number(left?.Total) > 0) throw new RejectRecord(`A trigger kept a row of '${table.name}' from being deleted`);
  }
}

type KeySelection = Parameters<Relation["dialect"]["isAmong"]>[1];

interface Selected {
  member: Family;
  rows: string;
  children: Selected[];
}

const referencesTo = (table: Table, columns: Column[]) => columns.map(({ quoted }) => `${table.quoted}.${quoted}`);

/** A foreign key compares by the parent's collation, so this must too, or a cascade would take what it missed. */
function termsFor({ table, on, refersTo }: Child, parent: Table): string[] {
  return referencesTo(table, on).map((reference, index) => {
    const collation = parent.uniqueKeys.flat().find(({ column }) => column === refersTo[index])?.collation;
    return collation ? `${reference} COLLATE ${collation}` : reference;
  });
}
