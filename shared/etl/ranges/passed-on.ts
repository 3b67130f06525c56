import type { Context } from "../../processor/context.js";
import type { TableChange } from "../../processor/steps.js";
import type { Catalog, Link } from "../tables/catalog.js";
import type { KeyRange } from "../tables/keyset.js";
import { dialectOf } from "../tables/open.js";
import type { Table } from "../tables/table.js";
import { isSameSet } from "../tables/table.js";
import { countRows } from "../tables/temporary.js";
import type { Column } from "../values/column.js";
import { nameBeside, referringTo } from "./referring.js";
/** The chains of foreign keys along which the server passes a change of these columns on. */
export async function chainsFrom(
  catalog: Catalog,
  table: Table,
  columns: Column[],
  above: Link[] = [],
): Promise<Link[][]> {
  const chains: Link[][] = [];
  for (const link of await catalog.linksTo(table)) {
    const isPassedOn = link.onUpdate !== "restrict" && link.refersTo.some((column) => columns.includes(column));
    if (!isPassedOn || link.child.unreadable || above.some(({ on }) => isSameSet(on, link.on))) continue;
    chains.push([...above, link], ...(await chainsFrom(catalog, link.child, link.on, [...above, link])));
  }
  return chains;
}

/** The rows that these chains reach from the chosen ones. They count as updated even where the value stays the same. */
export async function countPassedOn(
  walked: Table,
  chains: Link[][],
  { condition, values }: KeyRange,
  context: Context,
): Promise<TableChange[]> {
  const changes: TableChange[] = [];
  for (const chain of chains) {
    const { child } = chain.at(-1) as Link;
    const referring = chain.reduce(
      (parents, link) => referringTo(link, parents, dialectOf(context.database)),
      condition,
    );
    const rows = await countRows(context, `${child.quoted} WHERE ${referring}`, values);
    changes.push({ table: nameBeside(walked, child), action: "update", rows });
  }
  return changes;
}
