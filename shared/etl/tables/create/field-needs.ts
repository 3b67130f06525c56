import { lenientJson } from "../../../basics/json.js";
import { TaskFault } from "../../../processor/signals.js";
import { readMoment } from "../../values/date-text.js";
import { digitsOf, readNumber } from "../../values/number-text.js";
import { BadValue, type Reading } from "../../values/reading.js";
import type { TableDialect } from "../dialect.js";

/** As a number comes back: with no plus, no leading zero, no grouping, and no minus before a zero. */
const PLAIN_NUMBER = /^(?!-[0.]*$)-?(0|[1-9]\d*)(\.\d+)?$/;
/** No leading zero or plus, and no spaces or brackets, which would make it a code or a telephone number. */
const ANY_NUMBER = /^-?(0|[1-9][\d.,]*|0[.,]\d+)$/;
/** A date or an IP address, though dots can also group thousands. */
const DOTTED = /^(\d\d?\.\d\d?\.\d+|\d+(\.\d+){3,})$/;
const ISO_DATE = /^\d{4}-\d\d-\d\d([T ]\d\d:\d\d(:\d\d(\.\d+)?)?(Z|[+-]\d\d:\d\d)?)?$/;
const ANY_DATE = /^\s*(\d{1,4}[-/. ]\w{1,9}[-/. ]\d{2}|[a-z]{3,9}\.? \d)/i;
const MAY_BE_MEANT = /^-?(0|[1-9][\d.,]*|0[.,]\d+)(e[+-]?\d+)?$|^\d\d?[-/.]\d\d?[-/.]\d{2,4}\b/i;
const FINEST_TIME = 7;

type Kind = "boolean" | "number" | "float" | "date" | "datetime" | "datetimeoffset" | "text";

/** What the values of one field have needed so far. */
export class FieldNeeds {
  /** Every value looks like a number or a date, whatever it comes to. */
  mayBeMeant = true;
  readonly #kinds = new Set<Kind>();
  #length = 0;
  #wholeDigits = 0;
  #places = { fewest: Infinity, most: 0 };
  /** Each number is spelt as a double would be. */
  #areDoubles = true;

  /** @param declared the type that the file gives the field, if it does. */
  constructor(
    private reading: Reading,
    private readonly declared: string | undefined,
  ) {}

  add(value: unknown, reading: Reading): void {
    const { fromText, marksNull } = reading;
    const mayStandForNull = fromText && !marksNull;
    this.reading = reading;
    if (value === null || value === undefined || (mayStandForNull && value === "")) return;
    const text = typeof value === "object" ? lenientJson(value) : String(value);
    this.#length = Math.max(this.#length, text.length);
    if (mayStandForNull && text === "NULL") return;
    this.mayBeMeant &&= fromText && MAY_BE_MEANT.test(text);
    if (this.#kinds.has("text")) return;
    try {
      this.#kinds.add(this.#kindOf(value, text));
    } catch (error) {
      if (!(error instanceof BadValue || error instanceof TaskFault)) throw error;
      this.#kinds.add("text");
    }
  }

  /** With room to spare, since later files will have larger values. Undefined if only text keeps every value. */
  typeIn({ mostDigits }: TableDialect): string | undefined {
    const only = (...kinds: Kind[]) => this.#kinds.size > 0 && [...this.#kinds].every((kind) => kinds.includes(kind));
    const { fewest, most: places } = this.#places;
    const digits = this.#wholeDigits + places;
    const { declared, reading } = this;
    if (declared) {
      const loses = /^decimal/.test(declared) ? digits > mostDigits : /^date/.test(declared) && this.#kinds.has("text");
      return loses || declared === "nvarchar" ? undefined : declared.replace("varbinary", "varbinary(max)");
    }
    if (only("boolean")) return "bit";
    if (only("number") && places === 0 && digits <= 18) return digits <= 9 ? "int" : "bigint";
    // A decimal gives every value the same number of places, so 1.1 beside 1.12 would come back as 1.10.
    const keepsPlaces = fewest === places || reading.decimalSeparator !== undefined;
    if (only("number") && keepsPlaces && digits <= mostDigits) return `decimal(${digits <= 15 ? 18 : 38}, ${places})`;
    if (only("number", "float") && this.#areDoubles) return "float";
    if (only("date")) return "date";
    if (only("datetime") || (only("date", "datetime") && (!reading.fromText || this.#datesAreStated)))
      return "datetime2";
    return only("datetimeoffset") ? "datetimeoffset" : undefined;
  }

  get length(): number {
    return this.#length;
  }

  get #datesAreStated(): boolean {
    return Boolean(this.reading.dateFormat ?? this.reading.dateOrder);
  }

  #kindOf(value: unknown, text: string): Kind {
    const { reading, declared } = this;
    if (typeof value === "number" && !Number.isSafeInteger(value)) return "float";
    const mayBeTyped = reading.fromText || typeof value !== "string" || declared !== undefined;
    if (mayBeTyped && /^(true|false)$/i.test(text)) return "boolean";
    const isStated = reading.fromText && reading.decimalSeparator !== undefined;
    if (mayBeTyped && (isStated ? ANY_NUMBER.test(text) && !DOTTED.test(text) : PLAIN_NUMBER.test(text))) {
      const plain = reading.fromText && !/^-?\d+$/.test(text) ? readNumber(text, reading, false) : text;
      if (!isStated && plain !== text) return "text";
      this.#addNumber(plain);
      return "number";
    }
    if (reading.fromText && /e/.test(text) && String(Number(text)) === text) return "float";
    if (!(this.#datesAreStated && !declared ? ANY_DATE : ISO_DATE).test(text)) return "text";
    const { time, fraction, offset } = readMoment(text, reading);
    if (fraction.length > FINEST_TIME) return "text";
    return offset ? "datetimeoffset" : time && !(reading.readByPattern && time === "00:00:00") ? "datetime" : "date";
  }

  #addNumber(plain: string): void {
    const point = plain.indexOf(".");
    // The zeros at the end of a declared decimal are its type's, and take no room.
    const places = this.declared ? digitsOf(plain).fraction.length : point < 0 ? 0 : plain.length - point - 1;
    this.#wholeDigits = Math.max(this.#wholeDigits, (point < 0 ? plain.length : point) - Number(plain.startsWith("-")));
    this.#places = { fewest: Math.min(this.#places.fewest, places), most: Math.max(this.#places.most, places) };
    this.#areDoubles &&= String(Number(plain)) === plain;
  }
}
