import type { Link } from "../tables/catalog.js";
import type { Table } from "../tables/table.js";
import type { Path, RangeAction } from "./action.js";
import type { Family } from "./family.js";

/** Which of a purge's rows must go before which: none may go while a row that is still to go needs it. */
export function orderOfPurge({ root, members, cleared, blocking }: Family): RangeAction["order"] {
  const memberOf = (table: Table) => members.find((member) => member.table === table);
  /** The chains of links by which the rows of a table go with the root's. */
  const chainsTo = (table: Table, below: Table[] = []): Link[][] =>
    table === root.table
      ? [[]]
      : (memberOf(table)?.via ?? [])
          .filter(({ parent }) => parent !== table && !below.includes(parent))
          .flatMap((link) => chainsTo(link.parent, [...below, table]).map((chain) => [...chain, link]));

  const blockingMembers = blocking.filter(({ child }) => memberOf(child));
  // A reference that has been cleared would be missing from its row's archive.
  const clearingMembers = cleared.filter(({ child }) => child === root.table || memberOf(child)?.archive);
  const links = [...root.via, ...blockingMembers, ...clearingMembers];
  if (links.length === 0) return undefined;
  const paths = links.flatMap((link) =>
    chainsTo(link.parent).flatMap((down) =>
      chainsTo(link.child).map(
        (up): Path => [
          ...[...down, link].map((link) => ({ link, to: "child" as const })),
          ...up.toReversed().map((link) => ({ link, to: "parent" as const })),
        ],
      ),
    ),
  );
  return {
    paths,
    throughOthers: blockingMembers.some(({ child, parent }) => child !== root.table || parent !== root.table),
  };
}
