import type { Column } from "../values/column.js";
import type { Ask } from "./dialect.js";
import type { Table } from "./table.js";

export interface Index {
  name: string;
  isPrimary: boolean;
  isUnique: boolean;
  isClustered: boolean;
  /** For an index on an expression, the columns that this names. */
  parts: { column: Column; isDescending: boolean; collation?: string | undefined }[];
  included: Column[];
  /** Set unless its columns say it all: what follows the table's name in the SQL that would make it. Empty if that is not known. */
  definition?: string | undefined;
  /** It is over just the rows that have no NULL in it. */
  skipsNulls?: boolean | undefined;
}

/** How the engine numbers a table's new rows. Until it has given a number, `last` is undefined or `first`. */
export interface Counter {
  last: bigint | undefined;
  first: bigint;
  step: bigint;
  /** False if the next number follows from the rows alone. */
  isMovable: boolean;
}

/** What making a copy of a table, and keeping it equal, need from an engine. */
export interface Copying {
  /** A query: the `name` of each table, its `owner` if the engine has schemas, and whether it `isVirtual`. */
  readonly listTables: string;
  /** A query whose row is the same for two connections only if they lead to one database. */
  readonly nameInstance: string;
  indexesOf(ask: Ask, table: Table): Promise<Index[]>;
  hasChecks(ask: Ask, table: Table): Promise<boolean>;
  collationOf(ask: Ask, table: Table, column: Column): Promise<string | undefined>;
  counterOf(ask: Ask, table: Table): Promise<Counter | undefined>;
  /** The statements after which its next row's number is beyond `last`. */
  moveCounter(table: Table, counter: Counter, last: bigint): string;
  /** Where the engine checks each row and not each statement: puts foreign keys off until the commit, and checks aside. */
  readonly deferForeignKeys?: string;
  readonly withoutChecks?: { before: string; after: string };
}
