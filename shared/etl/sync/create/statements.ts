import { digestOf } from "../../../basics/digest.js";
import type { DatabaseHandle } from "../../../database/database.js";
import { quoteName } from "../../../database/identifiers.js";
import type { Context } from "../../../processor/context.js";
import { Catalog } from "../../tables/catalog.js";
import type { Index } from "../../tables/copying.js";
import type { ForeignKeyRule } from "../../tables/dialect.js";
import { findColumn, isRowVersion, type Table } from "../../tables/table.js";
import type { Column } from "../../values/column.js";
import { Blueprint, type Reference, type Wanted } from "./blueprint.js";

/** What makes the copies that are not there, and adds the columns that the others lack. */
export interface Creation {
  /** For one transaction. */
  statements: string[];
  /** A sentence for each table. */
  notes: string[];
  /** The places of the tables that it is about. */
  tables: number[];
}

/** @param existing the copy of each table, if it has one. */
export async function planCreation(
  all: Wanted[],
  existing: (Table | undefined)[],
  copy: DatabaseHandle,
  context: Context,
): Promise<Creation> {
  const database = (all[0] as Wanted).original.databaseIn(context);
  const catalog = new Catalog({ database, signal: context.signal }, ...all.map(({ original }) => original.table));
  const blueprints: Blueprint[] = [];
  for (const wanted of all) blueprints.push(await Blueprint.of(wanted, copy, catalog, context));
  for (const blueprint of blueprints) chooseReferences(blueprint, blueprints);

  const creation: Creation = { statements: [], notes: [], tables: [] };
  const afterwards: string[] = [];
  const actsOn = cascadePaths();
  for (const [place, blueprint] of blueprints.entries()) {
    const { wanted, columns, leftOut, quoted } = blueprint;
    const table = existing[place];
    const lacking = table && columns.filter((column) => !findColumn(table, column.name) && !isRowVersion(column));
    if (lacking?.length === 0) continue;
    creation.tables.push(place);
    if (table && lacking) {
      creation.statements.push(
        ...lacking.map(
          (column) => `ALTER TABLE ${table.quoted} ADD ${blueprint.list([column])} ${blueprint.typeOf(column)} NULL`,
        ),
      );
      creation.notes.push(`${wanted.name}: adding ${lacking.map(({ name }) => name).join(", ")}.`);
      continue;
    }
    const foreignKeys = blueprint.references.map((reference) => foreignKeyFor(blueprint, reference, actsOn));
    // SQL Server needs the parent to be there, and SQLite cannot add a foreign key later.
    const isInline = copy.engine === "sqlite";
    creation.statements.push(...schemaFor(blueprint), tableFor(blueprint, isInline ? foreignKeys : []));
    creation.statements.push(
      ...blueprint.indexes.filter(({ isPrimary }) => !isPrimary).map((index) => indexFor(blueprint, index)),
    );
    afterwards.push(...(isInline ? [] : foreignKeys).map((key) => `ALTER TABLE ${quoted} ADD ${key}`));
    creation.notes.push(`${wanted.name}: a new table${leftOut.length > 0 ? `, without ${leftOut.join("; ")}` : ""}.`);
  }
  return { ...creation, statements: [...new Set(creation.statements), ...afterwards] };
}

/** A copy of only some rows may lack the parent of one that it has. */
function chooseReferences(child: Blueprint, all: Blueprint[]): void {
  for (const link of child.read.links) {
    const parent = all.find(({ table }) => table === link.parent);
    if (parent && !parent.wanted.original.where && child.has(link.on) && parent.hasKeyOn(link.refersTo))
      child.references.push({ link, parent });
    else child.leftOut.push(`the foreign key to ${link.parent.name}`);
  }
}

function schemaFor({ quoted, copy }: Blueprint): string[] {
  const schema = copy.engine === "sqlserver" ? /^\[(?:[^\]]|\]\])+\](?=\.)/.exec(quoted)?.[0] : undefined;
  const literal = (text: string) => `N'${text.replaceAll("'", "''")}'`;
  if (!schema) return [];
  return [
    `IF SCHEMA_ID(${literal(schema.slice(1, -1).replaceAll("]]", "]"))}) IS NULL EXEC(${literal(`CREATE SCHEMA ${schema}`)})`,
  ];
}

const partsOf = (blueprint: Blueprint, { parts }: Index) =>
  parts.map(({ column, isDescending }) => blueprint.list([column]) + (isDescending ? " DESC" : "")).join(", ");

function tableFor(blueprint: Blueprint, foreignKeys: string[]): string {
  const { table, columns, copy, source, read } = blueprint;
  const isRowId = (column: Column) => copy.engine === "sqlite" && blueprint.isNumbered(column);
  function definitionOf(column: Column): string {
    if (isRowId(column)) return "INTEGER PRIMARY KEY AUTOINCREMENT";
    const numbering = blueprint.isNumbered(column) ? ` IDENTITY(${read.counter?.first}, ${read.counter?.step})` : "";
    return `${blueprint.typeOf(column)}${numbering} ${column.nullable && !table.primaryKey.includes(column) ? "NULL" : "NOT NULL"}`;
  }
  const primary = blueprint.indexes.find(({ isPrimary }) => isPrimary);
  const layout =
    source.engine === "sqlserver" && copy.engine === "sqlserver" && !primary?.isClustered ? " NONCLUSTERED" : "";
  const hasKey = table.primaryKey.length > 0 && blueprint.has(table.primaryKey) && !columns.some(isRowId);
  const lines = [
    ...columns.map((column) => `${blueprint.list([column])} ${definitionOf(column)}`),
    ...(hasKey
      ? [`PRIMARY KEY${layout} (${primary ? partsOf(blueprint, primary) : blueprint.list(table.primaryKey)})`]
      : []),
    ...foreignKeys,
  ];
  return `CREATE TABLE ${blueprint.quoted} (\n  ${lines.join(",\n  ")}\n)`;
}

function indexFor(blueprint: Blueprint, index: Index): string {
  const { copy, source, quoted, table, wanted } = blueprint;
  const isOnServer = copy.engine === "sqlserver";
  // On SQLite all of a database's indexes share their names, and some of those are reserved.
  const keepsName =
    !/^sqlite_/.test(index.name) && (isOnServer || (source.engine === "sqlite" && wanted.name === table.name));
  const name = keepsName ? index.name : `${index.isUnique ? "UQ" : "IX"}_${digestOf(quoted + index.name, 12)}`;
  const including = isOnServer && index.included.length > 0 ? ` INCLUDE (${blueprint.list(index.included)})` : "";
  const filled = index.parts.map(({ column }) => `${blueprint.list([column])} IS NOT NULL`);
  const filter = blueprint.skipsNulls(index) ? ` WHERE ${filled.join(" AND ")}` : "";
  const kind = `${index.isUnique ? "UNIQUE " : ""}${isOnServer && index.isClustered ? "CLUSTERED " : ""}INDEX`;
  return `CREATE ${kind} ${quoteName(copy.engine, name)} ON ${quoted} ${index.definition ?? `(${partsOf(blueprint, index)})${including}${filter}`}`;
}

function foreignKeyFor(child: Blueprint, reference: Reference, actsOn: ReturnType<typeof cascadePaths>): string {
  const { link, parent } = reference;
  const isChecked = child.source.engine === "sqlite" && child.copy.engine === "sqlserver";
  function ruleFor(event: "DELETE" | "UPDATE", rule: ForeignKeyRule): string {
    if (rule === "restrict") return "";
    // To set a default would need the default.
    const canBeSaid = rule === "cascade" || link.on.every(({ nullable, hasDefault }) => nullable && !hasDefault);
    if (canBeSaid && (!isChecked || actsOn(event, parent, child)))
      return ` ON ${event} ${rule === "cascade" ? "CASCADE" : "SET NULL"}`;
    child.leftOut.push(`the ON ${event} rule of its foreign key to ${link.parent.name}`);
    return "";
  }
  const rules = ruleFor("DELETE", link.onDelete) + ruleFor("UPDATE", link.onUpdate);
  return `FOREIGN KEY (${child.list(link.on)}) REFERENCES ${parent.quoted} (${parent.list(link.refersTo)})${rules}`;
}

/** SQL Server refuses a rule by which one change could reach a table in two ways. The function admits each that does not. */
function cascadePaths() {
  const admitted: { event: string; parent: Blueprint; child: Blueprint }[] = [];
  return (event: string, parent: Blueprint, child: Blueprint): boolean => {
    const paths = [...admitted.filter((each) => each.event === event), { event, parent, child }];
    function reachesTwice(start: Blueprint): boolean {
      const reached = [start];
      for (const table of reached) {
        for (const path of paths.filter((each) => each.parent === table)) {
          if (reached.includes(path.child)) return true;
          reached.push(path.child);
        }
      }
      return false;
    }
    return !paths.some((path) => reachesTwice(path.parent)) && admitted.push({ event, parent, child }) > 0;
  };
}
