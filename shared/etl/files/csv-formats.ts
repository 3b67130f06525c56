import { orderShownBy } from "../values/date-text.js";
import { currencyOf, separatorShownBy } from "../values/number-text.js";
import type { Shown, TextFormat } from "../values/reading.js";
import type { CsvRecord } from "./csv.js";
import type { FormatScan } from "./file-source.js";

/*
 * What a file shows is kept in its cursor, as two characters for each field: a hex digit of the flags below, and its
 * currency sign.
 */

const FLAGS = { dmy: 1, mdy: 2, ".": 4, ",": 8 };
const NO_CURRENCY = "-";
const SEVERAL_CURRENCIES = "*";
/** Any further fields share the last place, so that the cursor fits. */
const MOST_FIELDS = 16_384;

const DAY_OR_MONTH_FIRST = /^\s*\d\d?[-/.]\d\d?[-/.]\d{4}/;
const THOUSANDS_OR_DECIMALS = /^[\s(+\u2212-]*[1-9]\d{0,2}[.,]\d{3}[\s)-]*$/;
const CURRENCY = /\p{Sc}/u;
const MAY_BE_CURRENCY = /[$\u00a2-\uffff]/;
const AMOUNT = /^[\s(+\u2212-]*(\p{Sc}.{1,40}|\d.{0,40}\p{Sc}[\s)-]*)$/u;

function entriesOf(shown: string, fields: number) {
  return Array.from({ length: Math.min(fields, MOST_FIELDS) }, (_, index) => ({
    flags: Number.parseInt(shown[2 * index] ?? "0", 16),
    currency: shown[2 * index + 1] ?? NO_CURRENCY,
  }));
}

function oneOf<Name extends keyof typeof FLAGS>(flags: number, ...names: Name[]): Name | "both" | undefined {
  const shown = names.filter((name) => flags & FLAGS[name]);
  return shown.length > 1 ? "both" : shown[0];
}

/** Finds how each field of a CSV file spells its dates and numbers, where the options do not say. */
export function formatScan(names: string[], delimiter: string, given: TextFormat): FormatScan<CsvRecord> {
  const doubts = [
    ...(given.dateOrder || given.dateFormat ? [] : [DAY_OR_MONTH_FIRST]),
    ...(given.decimalSeparator ? [] : [THOUSANDS_OR_DECIMALS]),
  ];
  // One pattern for all, and a loose one for amounts, because every cell of the file meets it.
  const mayBeDoubtful = new RegExp([...doubts, MAY_BE_CURRENCY].map(({ source }) => source).join("|"));
  const isDoubtful = (cell: string) =>
    mayBeDoubtful.test(cell) && [...doubts, AMOUNT].some((doubt) => doubt.test(cell));
  const placeOf = (index: number) => Math.min(index, MOST_FIELDS - 1);
  return {
    isNeededFor: (records) => names.some((name) => records.some((record) => isDoubtful(record[name] ?? ""))),

    add(shown, records) {
      const entries = entriesOf(shown, names.length);
      for (const [index, name] of names.entries()) {
        const entry = entries[placeOf(index)] as (typeof entries)[number];
        for (const { [name]: value } of records) {
          if (!value || value.length > 60 || !/[-/.,\p{Sc}]/u.test(value)) continue;
          const form = orderShownBy(value) ?? separatorShownBy(value);
          if (form) entry.flags |= FLAGS[form];
          const sign = CURRENCY.test(value) ? currencyOf(value) : undefined;
          if (sign) entry.currency = [NO_CURRENCY, sign].includes(entry.currency) ? sign : SEVERAL_CURRENCIES;
        }
      }
      return entries.map(({ flags, currency }) => flags.toString(16) + currency).join("");
    },

    textFormatFor(shown) {
      if (shown === undefined) return given;
      const entries = entriesOf(shown, names.length);
      const anywhere = entries.reduce((all, { flags }) => all | flags, 0);
      // Another field's "1,5" may be a list and no number, so it can raise a doubt but not settle one. So can the
      // semicolons that spreadsheets use where the comma is taken.
      const commaIsLikely = Boolean(anywhere & FLAGS[","]) || (delimiter === ";" && !(anywhere & FLAGS["."]));
      const shownIn = (field: string): Shown => {
        const { flags = 0, currency = NO_CURRENCY } = entries[placeOf(names.indexOf(field))] ?? {};
        return {
          dateOrder: oneOf(flags, "dmy", "mdy") ?? oneOf(anywhere, "dmy", "mdy"),
          decimalSeparator: oneOf(flags, ".", ",") ?? (commaIsLikely ? "both" : undefined),
          currency: CURRENCY.test(currency) ? currency : undefined,
        };
      };
      return { ...given, shownIn };
    },
  };
}
