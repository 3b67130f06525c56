import { unrecoverable } from "../../basics/errors.js";
import { handleOf } from "../../database/database.js";
import type { Context } from "../../processor/context.js";
import { CannotKeepUndo, refusePassingOn, requireOwnKey, requireUndoable } from "../tables/kept/undo-log.js";
import { dialectOf, limitsFor, requireToWrite } from "../tables/open.js";
import { findColumn, isIndexed, refuseMasked } from "../tables/table.js";
import type { Family, Member } from "./family.js";
import { canBeCleared } from "./family.js";

/** Throws unless the purge can keep every row that it is asked to, and can do so without locking whole tables. */
export async function checkFamily(family: Family, undo: boolean, context: Context): Promise<void> {
  const { members, closing } = family;
  const database = handleOf(context.database);
  const archiving = members.some(({ archive }) => archive);
  for (const member of members) {
    const { table, archive, origin, via, key } = member;
    if (archiving && !archive && origin !== "listed") throw unarchived(member);
    if (archive && members.some((other) => other.table.identity === archive.into.identity))
      throw unrecoverable(`'${archive.into.name}' cannot be an archive, as rows are being deleted from it too.`);
    if (
      !key &&
      (via.some(({ parent }) => parent === table) ||
        closing.some(({ child, parent }) => [child, parent].includes(table)))
    )
      throw unrecoverable(
        `'${table.name}' is in a circle of foreign keys, and has no key by which to tell its rows apart.`,
      );
    if ((archiving || undo) && (await dialectOf(database).mayHideForeignKeys(database, table, limitsFor(context)))) {
      throw unrecoverable(
        `A foreign key refers to '${table.name}', and this login may not see them all, so a cascade could delete rows that nothing keeps. ` +
          "Grant it VIEW DEFINITION on the database, as `spillway grant` does.",
      );
    }
    checkIndexes(member, archive !== undefined || undo, context);
    for (const { parent, refersTo } of via) refuseMasked(parent, refersTo);
    if (origin !== "cascade")
      await requireToWrite(
        context,
        { sql: `DELETE FROM ${table.quoted} WHERE 1 = 0`, values: {} },
        `Deleting from '${table.name}'`,
      );
  }
  if (undo) checkUndo(family);
}

function checkIndexes({ table, via, origin }: Member, isKept: boolean, { database, log, taskId }: Context): void {
  for (const { on } of via.filter(({ on }) => !isIndexed(table, on))) {
    const advice = `Create an index on its column '${on[0]?.name}'.`;
    if (isKept && dialectOf(database).lockRanges)
      throw unrecoverable(
        `Keeping the rows of '${table.name}' that go would lock all of that table at every step. ${advice}`,
      );
    if (origin !== "cascade") log.warn(`Task ${taskId} has to read all of '${table.name}' at every step. ${advice}`);
  }
}

function checkUndo({ members, cleared, passedOn, closing }: Family): void {
  refusePassingOn([...passedOn.values()].flat(2));
  for (const { table, archive, key } of members) {
    requireUndoable({ ...table, onConflict: undefined }, table.columns);
    if (archive && !key?.every(({ name }) => findColumn(archive.into, name)))
      throw new CannotKeepUndo(`'${table.name}' has no key by which to find its rows in '${archive.into.name}'`);
  }
  for (const { child, on } of cleared) {
    requireUndoable({ ...child, onConflict: undefined }, on);
    if (requireOwnKey(child).some((column) => on.includes(column)))
      throw new CannotKeepUndo(`a foreign key changes the key of '${child.name}'`);
  }
  const fixed = closing.find((link) => !canBeCleared(link));
  if (fixed)
    throw new CannotKeepUndo(
      `'${fixed.child.name}' and '${fixed.parent.name}' need each other's rows, so neither could come back first`,
    );
}

function unarchived({ table, via: [link], origin }: Member): Error {
  const finding = `${origin === "cascade" ? `Deleting from '${link?.parent.name}' cascades to` : "The purge reaches"} '${table.name}', whose rows would go with no archive.`;
  const listing = `{ table: "${table.name}", on: ${JSON.stringify(link?.on.map(({ name }) => name))} }`;
  return unrecoverable(
    `${finding} Set \`children\` to "all" and \`archiveTo\` to a pattern such as "Old{table}", or in code add ${listing} to the children of '${link?.parent.name}'.`,
    { options: ["children", "archiveTo"] },
  );
}
