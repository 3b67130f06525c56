import { getOrAdd } from "../../basics/collections.js";
import { digestOf } from "../../basics/digest.js";
import { orderShownBy } from "../values/date-text.js";
import { currencyOf, separatorShownBy } from "../values/number-text.js";
import type { Cells, Shown, TextFormat, TextPage } from "../values/reading.js";

/** Only the whole file can tell how to read some of the values that it has as text. */
export interface FormatScan {
  isNeededFor(records: readonly unknown[]): boolean;
  /** What was shown before, and what these records add, in a few characters. */
  add(shown: string, records: readonly unknown[]): string;
  /** What a page of these records has beside them. */
  about(records: readonly unknown[], shown: string | undefined): TextPage | undefined;
}

/*
 * What a file shows is kept in its cursor, as two characters for each field: a hex digit of the flags below, and its
 * currency sign. Where no header gives the fields' order, a bar and the digest of each one's name follow.
 */

const FLAGS = { dmy: 1, mdy: 2, ".": 4, ",": 8 };
const NO_CURRENCY = "-";
const SEVERAL_CURRENCIES = "*";
/** Any further fields share the last place, so that the cursor fits. */
const MOST_FIELDS = 16_384;
const MOST_NAMED_FIELDS = 2000;
const NAME_DIGEST_LENGTH = 12;

const DAY_OR_MONTH_FIRST = /^\s*\d\d?[-/.]\d\d?[-/.]\d{4}/;
const THOUSANDS_OR_DECIMALS = /^[\s(+\u2212-]*[1-9]\d{0,2}[.,]\d{3}[\s)-]*$/;
const CURRENCY = /\p{Sc}/u;
const MAY_BE_CURRENCY = /[$\u00a2-\uffff]/;
const AMOUNT = /^[\s(+\u2212-]*(\p{Sc}.{1,40}|\d.{0,40}\p{Sc}[\s)-]*)$/u;

interface Entry {
  flags: number;
  currency: string;
}

/** What each field has shown. */
class Entries {
  readonly all: Entry[] = [];
  readonly #digests: string[];
  readonly #places = new Map<string, number>();

  constructor(
    shown: string,
    private readonly names: readonly string[] | undefined,
  ) {
    const [pairs = "", digests] = shown.split("|");
    this.#digests = digests ? digests.split(",") : [];
    for (let index = 0; 2 * index < pairs.length || index < Math.min(names?.length ?? 0, MOST_FIELDS); index++)
      this.all.push({
        flags: Number.parseInt(pairs[2 * index] ?? "0", 16),
        currency: pairs[2 * index + 1] ?? NO_CURRENCY,
      });
    for (const [index, name] of names?.entries() ?? []) this.#places.set(name, Math.min(index, MOST_FIELDS - 1));
  }

  of(field: string): Entry {
    const place = this.names ? this.#places.get(field) : getOrAdd(this.#places, field, () => this.#placeOfNamed(field));
    return this.all[place ?? -1] ?? { flags: 0, currency: NO_CURRENCY };
  }

  toString(): string {
    const pairs = this.all.map(({ flags, currency }) => flags.toString(16) + currency).join("");
    return this.names ? pairs : `${pairs}|${this.#digests}`;
  }

  #placeOfNamed(field: string): number {
    const digest = digestOf(field, NAME_DIGEST_LENGTH);
    if (!this.#digests.includes(digest) && this.all.length < MOST_NAMED_FIELDS) {
      this.#digests.push(digest);
      this.all.push({ flags: 0, currency: NO_CURRENCY });
    }
    return this.#digests.includes(digest) ? this.#digests.indexOf(digest) : MOST_NAMED_FIELDS - 1;
  }
}

const DEEPEST_NESTING = 64;

/** Whether `test` holds of any text in the value, at any depth. Each goes by the name of the field that holds it. */
function someText(value: unknown, test: (text: string, field: string) => boolean, depth = 0): boolean {
  if (typeof value !== "object" || value === null || ArrayBuffer.isView(value) || depth > DEEPEST_NESTING) return false;
  if (Array.isArray(value)) return value.some((item) => someText(item, test, depth + 1));
  for (const field in value) {
    const part = (value as Record<string, unknown>)[field];
    if (typeof part === "string" ? test(part, field) : someText(part, test, depth + 1)) return true;
  }
  return false;
}

const textIn = (record: unknown): Cells =>
  Object.fromEntries(Object.entries(Object(record)).filter(([, value]) => typeof value === "string")) as Cells;

function oneOf<Name extends keyof typeof FLAGS>(flags: number, ...names: Name[]): Name | "both" | undefined {
  const shown = names.filter((name) => flags & FLAGS[name]);
  return shown.length > 1 ? "both" : shown[0];
}

/**
 * Finds how each field of a file spells its dates and numbers, where the options do not say.
 * @param csv for a file in which everything is text.
 */
export function formatScan(given: TextFormat, csv?: { names: string[]; delimiter: string }): FormatScan {
  const doubts = [
    ...(given.dateOrder || given.dateFormat ? [] : [DAY_OR_MONTH_FIRST]),
    ...(given.decimalSeparator ? [] : [THOUSANDS_OR_DECIMALS]),
  ];
  // One pattern for all, and a loose one for amounts, because every cell of the file meets it.
  const mayBeDoubtful = new RegExp([...doubts, MAY_BE_CURRENCY].map(({ source }) => source).join("|"));
  const isDoubtful = (cell: string) =>
    mayBeDoubtful.test(cell) && [...doubts, AMOUNT].some((doubt) => doubt.test(cell));

  function textFormatFor(shown: string): TextFormat {
    const entries = new Entries(shown, csv?.names);
    const anywhere = entries.all.reduce((all, { flags }) => all | flags, 0);
    // Another field's "1,5" may be a list and no number, so it can raise a doubt but not settle one. So can the
    // semicolons that spreadsheets use where the comma is taken.
    const commaIsLikely = Boolean(anywhere & FLAGS[","]) || (csv?.delimiter === ";" && !(anywhere & FLAGS["."]));
    const shownIn = (field: string): Shown => {
      const { flags, currency } = entries.of(field);
      return {
        dateOrder: oneOf(flags, "dmy", "mdy") ?? oneOf(anywhere, "dmy", "mdy"),
        decimalSeparator: oneOf(flags, ".", ",") ?? (commaIsLikely ? "both" : undefined),
        currency: CURRENCY.test(currency) ? currency : undefined,
      };
    };
    return { ...given, shownIn };
  }

  return {
    isNeededFor: (records) => someText(records, isDoubtful),

    add(shown, records) {
      const entries = new Entries(shown, csv?.names);
      someText(records, (value, field) => {
        if (value.length > 60 || !/[-/.,\p{Sc}]/u.test(value)) return false;
        const form = orderShownBy(value) ?? separatorShownBy(value);
        if (form) entries.of(field).flags |= FLAGS[form];
        const sign = CURRENCY.test(value) ? currencyOf(value) : undefined;
        const entry = sign && entries.of(field);
        if (entry) entry.currency = [NO_CURRENCY, sign].includes(entry.currency) ? sign : SEVERAL_CURRENCIES;
        return false;
      });
      return String(entries);
    },

    about(records, shown) {
      if (!csv && shown === undefined) return undefined;
      const cells = new Map(records.map((record) => [record, csv ? { ...(record as Cells) } : textIn(record)]));
      return { textFormat: shown === undefined ? given : textFormatFor(shown), cells };
    },
  };
}

/** For a file whose values have types. Numbers and dates may be among its text all the same. */
export const typedScan = formatScan({ isTyped: true });
