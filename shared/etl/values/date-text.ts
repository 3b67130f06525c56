import { TaskFault } from "../../processor/signals.js";
import { BadValue, type Reading } from "./reading.js";

/** A date, a time of day, or both, with every digit of the seconds that a `Date` would drop. */
export interface Moment {
  /** yyyy-mm-dd */
  date?: string | undefined;
  /** hh:mm:ss */
  time?: string | undefined;
  fraction: string;
  /** ±hh:mm */
  offset?: string | undefined;
}

const MONTHS = "january february march april may june july august september october november december".split(" ");
const CLOCK =
  /(?:^|T|,? )(\d{1,2}):(\d\d)(?::(\d\d)(?:[.,](\d+))?)? ?(?:([ap])\.?m\.?)? ?(z|utc|gmt|[+-]\d\d(?::?\d\d)?)?$/i;
const LONGEST_TEXT = 80;

const two = (number: number) => String(number).padStart(2, "0");
const notADate = () =>
  new BadValue("is not a date or time that can be read. ISO 8601, as in 2026-01-31 14:30, always is");

export function readMoment(written: string, reading: Reading): Moment {
  if (written.length > LONGEST_TEXT) throw notADate();
  const text = written.trim().replace(/\s+/g, " ");
  const patterned = reading.readByPattern?.(text)?.toISOString();
  if (patterned)
    return { date: patterned.slice(0, 10), time: patterned.slice(11, 19), fraction: patterned.slice(20, 23) };
  const clock = CLOCK.exec(text);
  const calendar = text.slice(0, clock?.index);
  const date = calendar ? readDate(calendar, reading) : undefined;
  if (!clock) return { date, fraction: "" };
  const [, hours, minutes, seconds = "00", fraction = "", half, zone] = clock;
  const hour = half ? (Number(hours) % 12) + (half.toLowerCase() === "p" ? 12 : 0) : Number(hours);
  if (Number(hours) > (half ? 12 : 23) || Number(minutes) > 59 || Number(seconds) > 59) throw notADate();
  return { date, time: `${two(hour)}:${minutes}:${seconds}`, fraction, offset: zone && readOffset(zone) };
}

function readOffset(zone: string): string {
  const [, sign = "+", hours = "00", minutes = "00"] = /^([+-])(\d\d):?(\d\d)?$/.exec(zone) ?? [];
  if (Number(hours) > 14 || Number(minutes) > 59) throw notADate();
  return `${sign}${hours}:${minutes}`;
}

function readDate(text: string, reading: Reading): string {
  const { readByPattern, dateFormat = "" } = reading;
  const patterned = readByPattern?.(text);
  if (patterned) return patterned.toISOString().slice(0, 10);
  // Another column of the file may have ISO dates, which no pattern that starts with the day or month can mean.
  if (readByPattern && (dateFormat.startsWith("y") || !/^\d{4}-/.test(text)))
    throw new BadValue(`is not a date like ${dateFormat}`);
  const [year, month, day] = dateParts(text, reading);
  if (year.length !== 4) throw new BadValue("needs a year of four digits, or dateFormat (--date-format)");
  const leap = +year % 4 === 0 && (+year % 100 !== 0 || +year % 400 === 0);
  const days = [31, leap ? 29 : 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31][month - 1] ?? 0;
  if (+year < 1 || day < 1 || day > days) throw new BadValue("is not a date in the calendar");
  return `${year}-${two(month)}-${two(day)}`;
}

function dateParts(text: string, reading: Reading): [year: string, month: number, day: number] {
  const yearFirst = /^(\d{4})[-/.](\d\d?)[-/.](\d\d?)$/.exec(text) ?? /^(\d{4})(\d\d)(\d\d)$/.exec(text);
  if (yearFirst) return [yearFirst[1] as string, Number(yearFirst[2]), Number(yearFirst[3])];

  const named =
    /^(?<day>\d\d?)\.?[ -](?<month>[a-z]{3,})\.?,?[ -](?<year>\d+)$/i.exec(text) ??
    /^(?<month>[a-z]{3,})\.? (?<day>\d\d?),? (?<year>\d+)$/i.exec(text);
  if (named?.groups) {
    const { year = "", month = "", day } = named.groups;
    return [year, MONTHS.findIndex((name) => name.startsWith(month.toLowerCase())) + 1, Number(day)];
  }

  const [, a, b, year] = /^(\d\d?)[-/.](\d\d?)[-/.](\d+)$/.exec(text) ?? [];
  if (/^\d{5}([.,]\d+)?$/.test(text))
    throw new BadValue("looks like a spreadsheet's day number. Format the column as a date, and save the file again");
  if (!year) throw notADate();
  const [first, second] = [Number(a), Number(b)];
  const order = reading.dateOrder ?? reading.shown?.dateOrder ?? (first === second ? "dmy" : orderShownBy(text));
  const ambiguous = (why = "") =>
    new TaskFault(`is ambiguous${why}. Set \`dateOrder\` to "dmy" or "mdy".`, { options: ["dateOrder"] });
  if (year.length === 4 && order === "both") throw ambiguous(", as the file has dates in both orders");
  if (year.length === 4 && !order && Math.max(first, second) <= 12) throw ambiguous();
  return order === "dmy" ? [year, second, first] : [year, first, second];
}

/** The one order in which this can be a date, if there is only one. */
export function orderShownBy(text: string): "dmy" | "mdy" | undefined {
  const [first = 0, second = 0] = /^\s*(\d\d?)[-/.](\d\d?)[-/.]\d{4}(?!\d)/.exec(text)?.slice(1).map(Number) ?? [];
  if (Math.min(first, second) > 12 || Math.max(first, second) <= 12 || Math.max(first, second) > 31) return undefined;
  return first > 12 ? "dmy" : "mdy";
}
