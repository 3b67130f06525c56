import { getOrAdd } from "../../../basics/collections.js";
import { unrecoverable } from "../../../basics/errors.js";
import type { Database } from "../../../database/database.js";
import { quoteName } from "../../../database/identifiers.js";
import type { Reading } from "../../values/reading.js";
import { dialectOf, quoteNewTable } from "../open.js";
import type { Table } from "../table.js";
import { isAmong } from "../table.js";
import { FieldNeeds } from "./field-needs.js";

/** The key of a table that was given none, by which it can be walked. It numbers the rows as they are loaded. */
export const ADDED_KEY = "SpillwayId";

/** Those that hold a table's own data. */
export const ownColumnsOf = ({ columns }: Table) =>
  columns.filter(({ hidden, name, identity }) => !hidden && !(identity && name === ADDED_KEY)).map(({ name }) => name);

export interface TableWishes {
  key?: string[] | undefined;
  ignore?: string[] | undefined;
  /** SQL, by field. */
  types?: Readonly<Record<string, string>> | undefined;
}

/** Works out a table from which every value of some records comes back as it was written. */
export class NewTable {
  readonly #fields = new Map<string, FieldNeeds>();

  /** @param header the order of the fields, since an object lists names such as "2026" first. @param declared the types that their file gives them. */
  constructor(
    private readonly database: Database,
    private readonly header: readonly string[],
    private readonly declared: ReadonlyMap<string, string>,
  ) {}

  /** @param format what the file has shown of itself so far. */
  add(records: readonly object[], format: Reading): void {
    const readings = new Map<string, Reading>();
    for (const record of records) {
      for (const [name, value] of Object.entries(record)) {
        const reading = getOrAdd(readings, name, () => ({ ...format, shown: format.shownIn?.(name) }));
        getOrAdd(this.#fields, name, () => new FieldNeeds(reading, this.declared.get(name))).add(value, reading);
      }
    }
  }

  /** `keptAsText` has the fields that look like numbers or dates, and would not come back as written if they were. */
  statementFor(
    table: string,
    { key: named, ignore = [], types = {} }: TableWishes,
  ): { statement: string; keptAsText: string[] } {
    const dialect = dialectOf(this.database);
    const quote = (name: string) => quoteName(this.database.engine, name);
    for (const [name, type] of this.declared)
      getOrAdd(this.#fields, name, () => new FieldNeeds({ fromText: false }, type));
    const fields = [...this.#fields].filter(([name]) => !isAmong(ignore, name));
    const key = named ?? fields.flatMap(([name]) => (name === ADDED_KEY ? name : []));
    if (fields.length === 0) throw unrecoverable("The file has no records to make a table from.");
    fields.sort(([a], [b]) => this.header.indexOf(a) - this.header.indexOf(b));
    const names = fields.map(([name]) => name);
    refuseTwins(names);
    function fieldFor(wanted: string, use: string): string {
      const name = names.find((name) => name === wanted) ?? names.find((name) => isAmong([wanted], name));
      if (name === undefined) throw unrecoverable(`The file has no field '${wanted}' to ${use}.`);
      return name;
    }
    const keyNames = key.map((wanted) => fieldFor(wanted, "make a key of"));
    const wished = new Map(Object.entries(types).map(([wanted, type]) => [fieldFor(wanted, "give a type to"), type]));
    const keptAsText: string[] = [];
    const columns = fields.map(([name, needs]) => {
      const type = wished.get(name) ?? needs.typeIn(dialect);
      if (!type && needs.mayBeMeant && needs.length > 0) keptAsText.push(name);
      return `${quote(name)} ${dialect.declare(type ?? dialect.textType(needs.length))} ${keyNames.includes(name) ? "NOT NULL" : "NULL"}`;
    });
    const primaryKey =
      key.length > 0 ? `PRIMARY KEY (${keyNames.map(quote).join(", ")})` : `${quote(ADDED_KEY)} ${dialect.numberedKey}`;
    const statement = `CREATE TABLE ${quoteNewTable(this.database, table)} (\n  ${[...columns, primaryKey].join(",\n  ")}\n);`;
    return { statement, keptAsText };
  }
}

function refuseTwins(names: string[]): void {
  const lower = names.map((name) => name.toLowerCase());
  const twin = names.find((name, index) => lower.indexOf(name.toLowerCase()) !== index);
  if (twin === undefined) return;
  throw unrecoverable(
    `Two fields differ from '${twin}' only in case, and columns cannot. Rename one, or leave it out with \`ignore\`.`,
    {
      options: ["ignore"],
    },
  );
}
