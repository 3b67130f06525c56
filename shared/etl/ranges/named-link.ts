import { unrecoverable } from "../../basics/errors.js";
import type { Link } from "../tables/catalog.js";
import type { Table } from "../tables/table.js";
import { isSameSet, KEY, loosely } from "../tables/table.js";
import type { Column } from "../values/column.js";

/**
 * The link that a child's `on` means.
 * @param declared the foreign keys that refer to the parent.
 * @param walkedKey empty unless the parent is the table that is walked.
 */
export function namedLink(child: Table, on: Column[], parent: Table, declared: Link[], walkedKey: Column[]): Link {
  const own = declared.filter((link) => link.child === child);
  const same = own.find((link) => isSameSet(link.on, on));
  if (own[0] && !same) throw notItsForeignKey(child, on, own[0]);
  return (
    same ?? {
      child,
      parent,
      ...impliedLink(child, on, parent, walkedKey),
      onDelete: "restrict",
      onUpdate: "restrict",
      isUndeclared: true,
    }
  );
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

function notItsForeignKey(child: Table, on: Column[], declared: Link): Error {
  return unrecoverable(
    `The foreign key of '${child.name}' to its parent is on (${names(declared.on)}), and not on (${names(on)}). ` +
      "Other parents' rows would be deleted.",
  );
}
