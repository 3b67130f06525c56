import { z } from "zod";
import { handleOf } from "../../database/database.js";
import { RejectRecord } from "../../processor/signals.js";
import type { Steps, StepTooLarge } from "../../processor/steps.js";
import type { Context } from "../../processor/types.js";
import { checkOptions } from "../parts/options.js";
import type { KeyRange } from "../tables/key-range.js";
import { asCondition, type KeyedTable } from "../tables/relation.js";
import { refuseSelfReading } from "../tables/sql-text.js";
import { type Column, refuseMasked, type Table } from "../tables/table.js";
import { type Child, type ChildOptions, type Family, type FamilyOptions, membersOf, planFamily } from "./family.js";
import { type FilteredRangeOptions, rangeOptions, rangeSteps, sqlOption } from "./range-steps.js";

export interface DeleteRowsOptions extends FilteredRangeOptions, FamilyOptions {
  /** A SQL condition: the rows to delete. To delete them all, say so with `1 = 1`. */
  where: string;
}

const familyOptions = {
  archiveTo: z.string().min(1).optional(),
  children: z.array(z.lazy((): z.ZodType<ChildOptions> => childSchema)).optional(),
};
const childSchema = z.strictObject({ table: rangeOptions.table, on: rangeOptions.key.unwrap(), ...familyOptions });
const optionsSchema = z.strictObject({ ...rangeOptions, where: sqlOption, ...familyOptions });

/** Deletes rows, a range of keys at a time, with their children. What is archived is exactly what is deleted. */
export function deleteRows(options: DeleteRowsOptions): Steps {
  checkOptions("deleteRows", optionsSchema, options);
  const where = asCondition(options.where);
  return rangeSteps(options, async (walked, context) => {
    const { table, keyset, engine } = walked;
    refuseSelfReading("where", options.where, table, context.database.engine);
    const family = await planFamily({ table, key: keyset.columns, engine }, options, context);
    const archives = membersOf(family).flatMap(({ archive }) => archive?.into ?? []);
    const inOneStatement = !family.archive && family.children.length === 0;
    const purge = new Purge(walked, family, where);
    return {
      counted: "removed",
      alsoWrites: family.archive ? [family.archive.into] : [],
      // Going on with no archive would lose the rest of the rows for good.
      identity: { action: "delete", archive: archives.map(({ identity }) => identity).join(", ") },
      apply: (range, context) =>
        inOneStatement
          ? context.database.execute(`DELETE ${walked.from(range.condition, where)}`, range.values)
          : purge.apply(range, context),
      resultOf: async (_, readAgain) => (await readAgain()) ?? null,
    };
  });
}

/**
 * A deletion that takes several statements. `where` is evaluated once, since it may ask about the clock or about
 * children that are about to go. The keys that it finds are locked and kept, and every statement joins to those.
 */
class Purge {
  /** The parent's key, and whatever else of it a child refers to. */
  readonly #kept: Column[];

  constructor(
    private readonly walked: KeyedTable,
    private readonly family: Family,
    private readonly where: string | null | undefined,
  ) {
    this.#kept = [...new Set([...walked.keyset.columns, ...family.children.flatMap(({ refersTo }) => refersTo)])];
    if (family.children.length > 0) refuseMasked(walked.table, this.#kept);
  }

  async apply({ condition, values }: KeyRange, context: Context): Promise<number | StepTooLarge> {
    const { walked, family } = this;
    const { engine, table, keyset } = walked;
    const keys = await handleOf(context.database).use((connection, limits) =>
      engine.emptyKeyTable(connection, this.#kept, limits),
    );
    const parents = await context.database.execute(
      `INSERT INTO ${keys} SELECT ${referencesTo(table, this.#kept).join(", ")} ${walked.lockedFrom(condition, this.where)}`,
      values,
    );
    if (parents === 0) return 0;

    const inKeys = (columns: Column[]) => ({
      columns: columns.map(({ index }) => `kept.c${index}`),
      from: `${keys} kept`,
      where: "1 = 1",
    });
    // The range adds nothing to the keys, but tells the planner how few rows they are.
    const doomed = this.#doomed(
      family,
      `${condition} AND ${engine.isAmong(keyset.terms, inKeys(keyset.columns))}`,
      inKeys,
    );
    const crowding = parents > 1 ? await this.#crowding(doomed.children, context) : 0;
    if (crowding > 1) return { retryWith: parents / crowding };
    await this.#remove(doomed, { condition, values }, context, parents);
    return parents;
  }

  /** The family with, for each of its tables, the condition that finds the rows that go. */
  #doomed(member: Family, rows: string, select: (columns: Column[]) => KeySelection): Doomed {
    const children = member.children.map((child) => {
      const own = this.walked.engine.isAmong(termsFor(child, member.table), select(child.refersTo));
      const selectOwn = (columns: Column[]) => ({
        columns: referencesTo(child.table, columns),
        from: child.table.quoted,
        where: own,
      });
      return this.#doomed(child, own, selectOwn);
    });
    return { member, rows, children };
  }

  /** How many times too many rows the fullest child would lock. */
  async #crowding(children: Doomed[], context: Context): Promise<number> {
    let most = 0;
    for (const { member, rows, children: own } of children) {
      const [row] = await context.database.query(`SELECT COUNT(*) AS Total FROM ${member.table.quoted} WHERE ${rows}`);
      const tables = [member.table, member.archive?.into ?? member.table];
      const allowed = Math.min(...tables.map(this.walked.engine.mostRowsLocked));
      most = Math.max(most, Number(row?.Total) / allowed, await this.#crowding(own, context));
    }
    return most;
  }

  /** A parent is archived before its children and deleted after them, which suits foreign keys on both sides. */
  async #remove(
    { member, rows, children }: Doomed,
    range: KeyRange,
    context: Context,
    expected?: number,
  ): Promise<void> {
    if ((member as Child).cascades) return;
    const { table, archive } = member;
    const { database } = context;
    // Nothing has locked a child yet, and one that arrived between these two statements would go with no archive.
    const hint = expected === undefined ? this.walked.engine.lockRanges : "";
    const archived = await archive?.run(context, rows, range.values, hint);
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

type KeySelection = Parameters<KeyedTable["engine"]["isAmong"]>[1];

interface Doomed {
  member: Family;
  rows: string;
  children: Doomed[];
}

const referencesTo = (table: Table, columns: Column[]) => columns.map(({ quoted }) => `${table.quoted}.${quoted}`);

/** A foreign key compares by the parent's collation, so this must too, or a cascade would take what it missed. */
function termsFor({ table, on, refersTo }: Child, parent: Table): string[] {
  return referencesTo(table, on).map((reference, index) => {
    const collation = parent.uniqueKeys.flat().find(({ column }) => column === refersTo[index])?.collation;
    return collation ? `${reference} COLLATE ${collation}` : reference;
  });
}
