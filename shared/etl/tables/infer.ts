import { getOrAdd } from "../../basics/collections.js";
import { unrecoverable } from "../../basics/errors.js";
import type { Database } from "../../database/database.js";
import { quoteName } from "../../database/identifiers.js";
import { TaskFault } from "../../processor/signals.js";
import { readMoment } from "../values/date-text.js";
import { digitsOf, readNumber } from "../values/number-text.js";
import type { TextFormat } from "../values/reading.js";
import { BadValue, quoteValue, type Reading } from "../values/reading.js";
import type { TableDialect } from "./dialect.js";
import { dialectOf, quoteNewTable } from "./open.js";
import { isAmong } from "./rows.js";

/** No leading zero or plus, and no spaces or brackets, which would make it a code or a telephone number. */
const NUMBER = /^-?(0|[1-9][\d.,]*|0[.,]\d+)$/;
/** A date or an IP address, though dots can also group thousands. */
const DOTTED = /^(\d\d?\.\d\d?\.\d+|\d+(\.\d+){3,})$/;
const FLOAT = /^-?\d(\.\d+)?e[+-]\d{1,3}$/i;
const DATE = /^\s*(\d{1,4}[-/. ]\w{1,9}[-/. ]\d{2}|[a-z]{3,9}\.? \d)/i;
/** What the values of one field have needed so far. */
class Needs {
  readonly kinds = new Set<"boolean" | "number" | "float" | "date" | "datetime" | "datetimeoffset" | "text">();
  length = 0;
  wholeDigits = 0;
  places = 0;
  /** It matters only if the field turns out not to be text. */
  doubt: { message: string; options: readonly string[] } | undefined;

  add(value: unknown, reading: Reading): void {
    const text = typeof value === "object" ? JSON.stringify(value) : String(value);
    if (value === null || value === undefined || (reading.fromText && text === "")) return;
    this.length = Math.max(this.length, text.length);
    if (this.kinds.has("text") || (reading.fromText && text === "NULL")) return;
    try {
      this.kinds.add(this.#kindOf(value, text, reading));
    } catch (error) {
      if (error instanceof TaskFault)
        this.doubt ??= { message: `${quoteValue(value)} ${error.message}`, options: error.options };
      else if (error instanceof BadValue) this.kinds.add("text");
      else throw error;
    }
  }

  #kindOf(value: unknown, text: string, reading: Reading) {
    const mayBeTyped = reading.fromText || typeof value !== "string";
    if (mayBeTyped && /^(true|false)$/i.test(text)) return "boolean";
    if (mayBeTyped && FLOAT.test(text)) return "float";
    if (mayBeTyped && NUMBER.test(text) && !DOTTED.test(text)) {
      const { whole, fraction } = digitsOf(readNumber(text, reading, false));
      this.wholeDigits = Math.max(this.wholeDigits, whole.length);
      this.places = Math.max(this.places, fraction.length);
      return "number";
    }
    if (!DATE.test(text)) return "text";
    const { time, fraction, offset } = readMoment(text, reading);
    if (fraction.length > 7) return "text";
    return offset ? "datetimeoffset" : time && !(reading.readByPattern && time === "00:00:00") ? "datetime" : "date";
  }

  /** With room to spare, since later files will have larger values. */
  typeIn(dialect: TableDialect): string {
    const only = (...kinds: string[]) => this.kinds.size > 0 && [...this.kinds].every((kind) => kinds.includes(kind));
    const digits = this.wholeDigits + this.places;
    if (only("boolean")) return "bit";
    if (only("number") && this.places === 0 && digits <= 18) return digits <= 9 ? "int" : "bigint";
    if (only("number") && digits <= dialect.mostDigits) return `decimal(${digits <= 15 ? 18 : 38}, ${this.places})`;
    if (only("number", "float") && this.kinds.has("float") && digits <= 17) return "float";
    if (only("date")) return "date";
    if (only("date", "datetime")) return "datetime2";
    if (only("datetimeoffset")) return "datetimeoffset";
    return dialect.textType(this.length);
  }
}

/** Works out a table that holds every value of some records exactly. */
export class TableInference {
  readonly #fields = new Map<string, Needs>();

  constructor(private readonly database: Database) {}

  add(records: readonly object[], format: TextFormat & Pick<Reading, "fromText" | "readByPattern">): void {
    const readings = new Map<string, Reading>();
    for (const record of records) {
      for (const [name, value] of Object.entries(record)) {
        const reading = getOrAdd(readings, name, () => ({ ...format, shown: format.shownIn?.(name) }));
        getOrAdd(this.#fields, name, () => new Needs()).add(value, reading);
      }
    }
  }

  statementFor(
    table: string,
    { key = [], ignore = [] }: { key?: string[] | undefined; ignore?: string[] | undefined },
  ): string {
    const quote = (name: string) => quoteName(this.database.engine, name);
    const fields = [...this.#fields].filter(([name]) => !isAmong(ignore, name));
    if (fields.length === 0) throw unrecoverable("The file has no records to make a table from.");
    const columns = fields.map(([name, needs]) => {
      if (needs.doubt && !needs.kinds.has("text"))
        throw unrecoverable(`Field '${name}': ${needs.doubt.message}`, needs.doubt);
      return `${quote(name)} ${needs.typeIn(dialectOf(this.database))} ${isAmong(key, name) ? "NOT NULL" : "NULL"}`;
    });
    const keyNames = key.map((wanted) => {
      const name = fields.find(([name]) => isAmong([wanted], name))?.[0];
      if (name === undefined) throw unrecoverable(`The file has no field '${wanted}' to make a key of.`);
      return quote(name);
    });
    const primaryKey = key.length > 0 ? [`PRIMARY KEY (${keyNames.join(", ")})`] : [];
    return `CREATE TABLE ${quoteNewTable(this.database, table)} (\n  ${[...columns, ...primaryKey].join(",\n  ")}\n);`;
  }
}
