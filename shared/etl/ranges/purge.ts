import { runStatement } from "../../processor/carry-out.js";
import type { Context } from "../../processor/context.js";
import { RejectRecord } from "../../processor/signals.js";
import type { StepTooLarge } from "../../processor/steps.js";
import type { Link } from "../tables/catalog.js";
import { factsOf, factsOfColumns } from "../tables/kept/shape.js";
import { requireOwnKey, Snapshot } from "../tables/kept/undo-log.js";
import { dialectOf } from "../tables/open.js";
import { allOf } from "../tables/relation.js";
import { findColumn, isIndexed, isNot } from "../tables/table.js";
import { countRows, readAside } from "../tables/temporary.js";
import type { Column } from "../values/column.js";
import type { Applied, ChosenRows } from "./action.js";
import type { Family, Member } from "./family.js";
import { canBeCleared, valuesToRestore } from "./family.js";
import { Going } from "./going.js";
import type { RowCopy } from "./row-copy.js";

const nullableOf = ({ on }: Link) => on.filter(({ nullable }) => nullable);

function shapeOfDeletion({ closing }: Family, member: Member) {
  const { table, archive, via } = member;
  const { archived } = valuesToRestore(member);
  const inArchive = ({ into }: RowCopy) => archived.flatMap(({ name }) => findColumn(into, name) ?? []);
  return {
    action: "delete" as const,
    archive: archive?.into.path,
    archived: archive && factsOf({ table: archived, archive: inArchive(archive) }),
    cleared:
      archive && closing.flatMap((link) => (link.child === table ? nullableOf(link).map(({ name }) => name) : [])),
    parents: via
      .filter(({ isUndeclared }) => isUndeclared)
      .map(({ parent, on, refersTo }) => ({
        table: parent.path,
        on: factsOfColumns(on),
        refersTo: factsOfColumns(refersTo),
      })),
  };
}

/** A deletion that takes several statements. */
export async function purge(
  family: Family,
  rows: ChosenRows,
  undo: boolean,
  context: Context,
): Promise<Applied | StepTooLarge> {
  const keepsRows = undo || family.members.some(({ archive }) => archive);
  const going = await Going.none(family, context, { root: true, children: keepsRows });
  const chosen = await going.add(rows.condition, rows.values, rows.range?.condition);
  if (chosen === 0) return { completedCount: 0 };
  const [own, ...others] = await going.count();
  const { mostRowsLocked } = dialectOf(context.database);
  // The size of a step already allows for the root's own archive.
  const crowding = Math.max(
    0,
    ...others.map(({ change, table }) =>
      table === family.root.archive?.into ? 0 : change.rows / mostRowsLocked(table),
    ),
  );
  if (chosen > 1 && crowding > 1 && !rows.isIndivisible) return { retryWith: chosen / crowding };
  const deleted = await new Deletion(family, going, undo, context).run(Number(own?.change.rows));
  return {
    // A statement does not count the rows of its own table that a cascade takes.
    completedCount: family.root.via.length > 0 ? Number(own?.change.rows) : deleted,
    alsoChanged: others.map(({ change: { exact: _, ...change } }) => change),
  };
}

/**
 * A parent is archived before its children and deleted after them, which suits foreign keys on both sides. An undo
 * takes its entries from the last to the first, so they are kept in the order of the changes.
 */
class Deletion {
  readonly #archived = new Map<Member, number>();

  constructor(
    private readonly family: Family,
    private readonly going: Going,
    private readonly undo: boolean,
    private readonly context: Context,
  ) {}

  /** Gives the number of the root's rows that its statement deleted. */
  async run(ofRoot: number): Promise<number> {
    const { family, going, undo } = this;
    for (const member of family.parentsFirst) await this.#archive(member);
    for (const link of family.closing.filter(canBeCleared)) await this.#breakCircle(link);
    const afterwards = [];
    for (const { table, links, condition } of undo ? going.staying(family.cleared) : []) {
      const columns = [...new Set(links.flatMap(({ on }) => on))];
      const staying = await Snapshot.empty(this.context, "staying", table, { k: requireOwnKey(table), b: columns });
      const hint = links.every(({ on }) => isIndexed(table, on)) ? staying.rows.dialect.lockRanges : undefined;
      afterwards.push(await (await staying.add(condition, going.values, hint)).beforeUpdate());
    }
    let deleted = 0;
    for (const member of family.parentsFirst.toReversed()) {
      const count = await this.#delete(member, member === family.root ? ofRoot : undefined);
      if (member === family.root) deleted = count;
    }
    for (const keep of afterwards) await keep();
    return deleted;
  }

  async #snapshot(member: Member, values: Column[] = []): Promise<Snapshot> {
    const { going } = this;
    const snapshot = await Snapshot.empty(this.context, "going", member.table, { k: member.key ?? [], b: values });
    return snapshot.add(going.rowsOf(member), going.values, going.hintFor(member));
  }

  async #archive(member: Member): Promise<void> {
    const { going, context } = this;
    const { archive } = member;
    if (!archive) return;
    const statement = archive.statementFor(going.rowsOf(member), going.hintFor(member));
    this.#archived.set(member, await runStatement(context.database, { ...statement, values: going.values }));
    if (this.undo) await (await this.#snapshot(member)).keep({ action: "archive", archive: archive.into.path });
  }

  /** Neither table's rows could go first. */
  async #breakCircle(link: Link): Promise<void> {
    const { going, context } = this;
    const member = going.memberOf(link.child) as Member;
    const { table, key = [] } = member;
    const columns = nullableOf(link);
    const rows = allOf(
      going.rowsOf(member),
      ...columns.map(({ quoted }) => `${table.qualifier}.${quoted} IS NOT NULL`),
    );
    const before = this.undo ? await Snapshot.empty(context, "circle", table, { k: key, b: columns }) : undefined;
    const keep = await (await before?.add(rows, going.values))?.beforeUpdate();
    await context.database.execute(
      `UPDATE ${table.quoted} SET ${columns.map(({ quoted }) => `${quoted} = NULL`).join(", ")} WHERE ${rows}`,
      going.values,
    );
    await keep?.();
  }

  async #delete(member: Member, expected: number | undefined): Promise<number> {
    const { family, going, context } = this;
    const { table, archive } = member;
    const rows = going.rowsOf(member);
    if (this.undo) {
      const snapshot = await this.#snapshot(member, valuesToRestore(member).kept);
      await snapshot.keep(shapeOfDeletion(family, member), await this.#leavesRows(member));
    }
    // A circle that has been broken no longer cascades.
    if (member.origin === "cascade" && family.closing.length === 0) return 0;
    const deleted = await context.database.execute(`DELETE FROM ${table.quoted} WHERE ${rows}`, going.values);
    const archived = this.#archived.get(member);
    if (archived === undefined) return deleted;
    if (archived < (expected ?? deleted))
      throw new RejectRecord(`'${archive?.into.name}' did not take every row of '${table.name}'`);
    if (
      (deleted !== archived || table.hasTriggers) &&
      (await countRows(context, `${table.quoted} WHERE ${rows}`, going.values)) > 0
    )
      throw new RejectRecord(`A trigger kept a row of '${table.name}' from being deleted`);
    return deleted;
  }

  /** Only asked where a table has no id, and one that is found empty is taken for a new one. */
  async #leavesRows(member: Member): Promise<boolean> {
    const { going, context } = this;
    if (member.table.objectId !== undefined) return true;
    const staying = `SELECT 1 FROM ${member.table.quoted} WHERE ${isNot(going.rowsOf(member))} LIMIT 1`;
    return (await readAside(context, staying, going.values)).length > 0;
  }
}
