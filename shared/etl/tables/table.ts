import { unrecoverable } from "../../basics/errors.js";
import type { Column } from "../values/column.js";

export interface Table {
  name: string;
  /** The name of its database, unless that is the queue's. */
  elsewhere?: string | undefined;
  /** One spelling for all the ways of naming it. */
  identity: string;
  /** A name by which `openTable` finds it again. */
  path: string;
  /** With its schema, and without. */
  quoted: string;
  qualifier: string;
  columns: Column[];
  primaryKey: Column[];
  /** Each set of columns that the database keeps unique, with the collation by which it does. */
  uniqueKeys: { column: Column; collation?: string | undefined }[][];
  /** The first column of each index. */
  indexedFirst: Column[];
  hasTriggers: boolean;
  /** A constraint has the engine replace or skip a row, where it would otherwise fail. */
  onConflict?: "replace" | "ignore" | undefined;
  /** The key in whose order its rows are stored, if there is one. */
  storedBy?: Column[] | undefined;
  /** The server refuses to be asked for locks on single rows of it. */
  refusesRowLocks?: boolean | undefined;
  /** This login may not select from it. */
  unreadable?: boolean | undefined;
  /** Another table of the same name has another one. SQLite has none. */
  objectId?: number | undefined;
}

/** For an error whose message names this option. */
export const KEY = { options: ["key"] };

export const loosely = (name: string) =>
  name
    .normalize("NFC")
    .toLowerCase()
    .replace(/[\s_-]+/g, "");

export const isAmong = (names: readonly string[], name: string) =>
  names.some((each) => loosely(each) === loosely(name));

/** The column of this name. Failing that, the only one that differs from it in case, or else in spacing too. */
export function findColumn({ columns }: Table, name: string): Column | undefined {
  for (const form of [String, (text: string) => text.toLowerCase(), loosely]) {
    const matches = columns.filter((column) => form(column.name) === form(name));
    if (matches.length > 0) return matches.length === 1 ? matches[0] : undefined;
  }
  return undefined;
}

export function noSuchColumn(table: Table, name: string): string {
  const where = table.elsewhere ? ` in database '${table.elsewhere}'` : "";
  return `Table '${table.name}'${where} has no column '${name}'. Its columns are: ${table.columns.map((column) => column.name).join(", ")}`;
}

export function requireColumn(table: Table, name: string): Column {
  const column = findColumn(table, name);
  if (!column) throw unrecoverable(`${noSuchColumn(table, name)}.`);
  return column;
}

/** The named columns, or by default the primary key. */
export function keyColumns(table: Table, key: string | readonly string[] | undefined): Column[] {
  const columns = key === undefined ? table.primaryKey : [key].flat().map((name) => requireColumn(table, name));
  if (columns.length === 0)
    throw unrecoverable(`Table '${table.name}' has no primary key. Name a unique \`key\`.`, KEY);
  return [...new Set(columns)];
}

/** On SQLite, `timestamp` is a time, and a column of it is not binary. */
export function isRowVersion({ kind, type }: Column): boolean {
  return kind === "binary" && (type === "timestamp" || type === "rowversion");
}

/** A mask would be copied as if it were the value, or written back over it. */
export function refuseMasked(table: Table, read: readonly Column[]): void {
  const masked = read.find((column) => column.masked);
  if (!masked) return;
  throw unrecoverable(
    `This login sees a dynamic data mask in the column '${masked.name}' of '${table.name}', and not its values. ` +
      "Grant it UNMASK, or leave the column out.",
  );
}

/** An index starts with one of these columns, so rows can be found by them without reading the table. */
export function isIndexed(table: Table, columns: readonly Column[]): boolean {
  return columns.some((column) => table.indexedFirst.includes(column));
}

export function needsValue({ nullable, hasDefault, identity, generated }: Column): boolean {
  return !nullable && !hasDefault && !identity && !generated;
}

export const keysOf = ({ uniqueKeys }: Table) => uniqueKeys.map((parts) => parts.map(({ column }) => column));

/** Columns that tell every row from every other, if it has any. */
export const ownKeyOf = (table: Table): Column[] | undefined =>
  table.primaryKey.length > 0 ? table.primaryKey : keysOf(table).find((key) => key.every(({ nullable }) => !nullable));

export const isSameSet = (a: readonly Column[], b: readonly Column[]) =>
  a.length === b.length && a.every((column) => b.includes(column));

export const referencesTo = (qualifier: string, columns: readonly Column[]) =>
  columns.map(({ quoted }) => `${qualifier}.${quoted}`);

/** As `referencesTo`, each with the collation by which the column at its place in `key` is unique in `owner`. */
export function termsFor(references: string[], owner: Table, key: readonly Column[]): string[] {
  const unique = owner.uniqueKeys.find((parts) => parts.every(({ column }) => key.includes(column)));
  return references.map((reference, index) => {
    const collation = unique?.find(({ column }) => column === key[index])?.collation;
    return collation ? `${reference} COLLATE ${collation}` : reference;
  });
}

export const keyTermsOf = (table: Table, key: readonly Column[], qualifier = table.qualifier) =>
  termsFor(referencesTo(qualifier, key), table, key);

export const equating = (terms: readonly string[], others: readonly string[]) =>
  terms.map((term, index) => `${term} = ${others[index]}`).join(" AND ");

/** True where the condition is false, and also where it is unknown. */
export const isNot = (condition: string) => `CASE WHEN ${condition} THEN 1 ELSE 0 END = 0`;
