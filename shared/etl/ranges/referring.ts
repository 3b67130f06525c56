import type { Link } from "../tables/catalog.js";
import { referringTerms } from "../tables/catalog.js";
import type { TableDialect } from "../tables/dialect.js";
import type { Table } from "../tables/table.js";
import { referencesTo } from "../tables/table.js";

/** A condition on the link's child: it refers to a parent that meets `condition`. The two may be one table. */
export function referringTo(link: Link, condition: string, dialect: TableDialect): string {
  const { parent, refersTo } = link;
  const selected = referencesTo(parent.qualifier, refersTo).map(
    (reference, index) => `${reference} AS spillway_${index}`,
  );
  return dialect.isAmong(referringTerms(link), {
    columns: refersTo.map((_, index) => `referred.spillway_${index}`),
    from: `(SELECT ${selected.join(", ")} FROM ${parent.quoted} WHERE ${condition}) referred`,
    where: "1 = 1",
  });
}

export const anyOf = (conditions: string[]) => `(${conditions.join(" OR ")})`;

/** A table as a plan names it: with its schema only if that is not the walked table's. */
export function nameBeside(walked: Table, table: Table): string {
  const schemaOf = ({ identity, name }: Table) => identity.slice(0, -name.length);
  return schemaOf(table) === schemaOf(walked) ? table.name : schemaOf(table) + table.name;
}
