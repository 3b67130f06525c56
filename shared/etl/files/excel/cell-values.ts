import { isSafeNumber } from "lossless-json";
import { clockOf, dayOf } from "../../values/iso-time.js";
import { unescaped } from "./xml.js";

/** A workbook has no dates, only numbers that their format shows as one. */
export type DateForm = "date" | "datetime" | "time" | "duration";

export interface CellContext {
  strings: readonly string[];
  /** By the number of a cell's style. */
  dateForms: readonly (DateForm | undefined)[];
  countsFrom1904: boolean;
}

/** A cell as the sheet has it. */
export interface RawCell {
  type: string | undefined;
  style: number;
  /** Undefined if it has none. */
  value: string | undefined;
  hasFormula: boolean;
}

/** In the place of a value that cannot be had. */
export class BadCell {
  constructor(
    readonly shown: string,
    readonly why: string,
  ) {}

  toJSON(): string {
    return this.shown;
  }
}

export type CellValue = string | number | boolean | BadCell | null;

/** The formats that a workbook need not spell out, by their first and last numbers. Those from 27 on are of East Asia and Thailand. */
const BUILT_IN: [first: number, last: number, form: DateForm][] = [
  [14, 17, "date"],
  [18, 21, "time"],
  [22, 22, "datetime"],
  [27, 31, "date"],
  [32, 35, "time"],
  [36, 36, "date"],
  [45, 45, "time"],
  [46, 46, "duration"],
  [47, 47, "time"],
  [50, 58, "date"],
  [71, 81, "date"],
];

export function dateFormOf(id: number, code: string | undefined): DateForm | undefined {
  if (code === undefined) return BUILT_IN.find(([first, last]) => id >= first && id <= last)?.[2];
  const [section = ""] = code.replace(/"[^"]*"|[\\_*]./g, "").split(";");
  if (/\[(h+|m+|s+)\]/i.test(section)) return "duration";
  const letters = section.replace(/\[[^\]]*\]|general|am\/pm/gi, "");
  const hasTime = /[hs]/i.test(letters);
  // An m is a minute beside an hour or a second, and otherwise a month.
  const hasDate = /[yd]/i.test(letters) || (/m/i.test(letters) && !hasTime);
  return hasDate ? (hasTime ? "datetime" : "date") : hasTime ? "time" : undefined;
}

const DAY_MILLISECONDS = 86_400_000;
/** The number of 1 January 1970 in each system. */
const EPOCHS = { 1900: 25_569, 1904: 24_107 };
/** The 1900 system has a 29 February in that year, which the calendar does not. */
const FALSE_LEAP_DAY = 60;

/** To the millisecond, which is as fine as a spreadsheet goes. What lies beyond that is the noise of a double. */
function momentOf(serial: number, form: DateForm, countsFrom1904: boolean): CellValue {
  const all = Math.round(serial * DAY_MILLISECONDS);
  const [day, milliseconds] = [Math.floor(all / DAY_MILLISECONDS), all % DAY_MILLISECONDS];
  const clock = (since: number) => clockOf(Math.floor(since / 1000), String(since % 1000).padStart(3, "0"));
  if (all >= 0 && (form === "duration" || (form === "time" && day === 0))) return clock(all);
  const isReal = all >= 0 && (countsFrom1904 || (day > 0 && day !== FALSE_LEAP_DAY));
  const epoch = countsFrom1904 ? EPOCHS[1904] : EPOCHS[1900] - Number(day < FALSE_LEAP_DAY);
  const date = isReal ? dayOf(day - epoch) : undefined;
  if (!date) return new BadCell(String(serial), "is formatted as a date, but is none in the calendar");
  return form === "date" && milliseconds === 0 ? date : `${date}T${clock(milliseconds)}`;
}

/** A spreadsheet spells a double with up to 17 digits. Any more came from another program, and arrive as text. */
function numberOf(text: string): number | string {
  if (text.length <= 15) return Number(text);
  if (/^-?\d+$/.test(text)) return Number.isSafeInteger(Number(text)) ? Number(text) : text;
  return isSafeNumber(text) || text.replace(/e.*|\D/gi, "").replace(/^0+|0+$/g, "").length <= 17 ? Number(text) : text;
}

export function valueOfCell({ type, style, value, hasFormula }: RawCell, context: CellContext): CellValue {
  if (type === "inlineStr" && value !== undefined) return value;
  if (type === "str" && value !== undefined) return unescaped(value);
  if (!value) {
    const why = "has a formula with no saved value. Open the workbook in a spreadsheet, and save it";
    return hasFormula ? new BadCell("=", why) : null;
  }
  if (type === "s")
    return context.strings[Number(value)] ?? new BadCell(value, "refers to text that the workbook lacks");
  if (type === "b") return value === "1" || value === "true";
  if (type === "e") return new BadCell(value, `has the error ${value}`);
  if (type === "d") return value;
  if (!Number.isFinite(Number(value))) return new BadCell(value, "is no number, though it says so");
  const form = context.dateForms[style];
  return form ? momentOf(Number(value), form, context.countsFrom1904) : numberOf(value);
}
