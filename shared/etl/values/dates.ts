import type { Column } from "./column.js";
import { type Moment, readMoment } from "./date-text.js";
import { partsOfTime } from "./iso-time.js";
import { BadValue, type Reading } from "./reading.js";

const MIDNIGHT = "00:00:00";
/** Any day but a leap day, in a year that every type holds. */
const SURE_DAY = String.raw`(?:19\d\d|20[0-6]\d)-(?:(?:0[1-9]|1[0-2])-(?:0[1-9]|1\d|2[0-8])|(?:0[13-9]|1[0-2])-(?:29|30)|(?:0[13578]|1[02])-31)`;
const SURE_CLOCK = String.raw`T(?:[01]\d|2[0-3]):[0-5]\d:[0-5]\d`;

/** A column with no zone gets the same instant in UTC. The server would keep the clock and drop the offset. */
function inUtc(moment: Moment, reading: Reading): Moment {
  const { date, time, offset, fraction } = moment;
  if (!offset || offset.endsWith("00:00")) return moment;
  if (!date) throw new BadValue("has a time zone, which this column cannot hold");
  return { ...readMoment(new Date(`${date}T${time}${offset}`).toISOString(), reading), fraction };
}

/** Text that the column takes as it stands. Most dates of a table copy are like that, and need no reading. */
function readyForm({ kind, storage, scale = 7 }: Column, { fromText, dateFormat }: Reading): RegExp | undefined {
  if (dateFormat?.startsWith("y")) return undefined;
  if (kind === "date") return new RegExp(`^${SURE_DAY}$`);
  if (kind !== "datetime" || storage.tick) return undefined;
  // Where dates compare as text, those from a file are all given one spelling.
  if (storage.asWritten && fromText)
    return new RegExp(`^${SURE_DAY}${SURE_CLOCK}${scale >= 3 ? String.raw`(?:\.(?!000)\d{3})?` : ""}$`);
  return new RegExp(`^${SURE_DAY}${SURE_CLOCK}${scale > 0 ? `(?:\\.\\d{1,${scale}})?` : ""}$`);
}

export function dateConverter(column: Column, reading: Reading) {
  const { kind, type, scale = Infinity } = column;
  const ready = readyForm(column, reading);
  const { asWritten, tick, days: [earliest, latest] = ["0001-01-01", "9999-12-31"] } = column.storage;
  // SQLite's own `datetime` is often filled with times that end in Z, and those are in UTC already.
  const keepsZone = ({ offset }: Moment) =>
    !offset || kind === "datetimeoffset" || (offset.endsWith("00:00") && type !== "datetime2");
  return (value: unknown) => {
    if (typeof value === "string" && ready) {
      // Most programs write a space for the T.
      const iso = reading.fromText && value[10] === " " ? `${value.slice(0, 10)}T${value.slice(11)}` : value;
      if (ready.test(iso)) return iso;
    }
    // With no date type, people also keep their dates as day or second numbers.
    if (asWritten && Number.isFinite(value)) return value;
    const text = value instanceof Date ? value.toJSON() : value;
    if (typeof text !== "string") throw new BadValue("is not a date or time");
    const moment = readMoment(text, reading);
    if (asWritten && value === text && !reading.fromText && partsOfTime(text)?.date && keepsZone(moment)) return text;

    const {
      date,
      time = MIDNIGHT,
      fraction: digits,
      offset = "+00:00",
    } = kind === "datetimeoffset" ? moment : inUtc(moment, reading);
    const fraction = digits.replace(/0+$/, "");
    if (fraction.length > scale) throw new BadValue(`has more than ${scale} digits of a second, and would be rounded`);
    const clock = fraction ? `${time}.${fraction.padEnd(Math.min(3, scale), "0")}` : time;
    if (kind === "time") {
      if (date && date !== "1970-01-01") throw new BadValue("has a date, which this column cannot hold");
      return clock;
    }
    if (!date) throw new BadValue("has no date");
    if (date < earliest || date > latest) throw new BadValue(`is outside the range ${earliest} to ${latest}`);
    if (kind === "date" && clock !== MIDNIGHT) throw new BadValue("has a time of day, which this column cannot hold");
    if (tick === "minute" && !time.endsWith(":00")) throw new BadValue("has seconds, and would be rounded");
    // A Date is a reading of a clock, and may go to the nearest tick. Digits that someone wrote down may not.
    if (tick === "300th of a second" && value === text && /^\d\d[^37]/.test(fraction))
      throw new BadValue("would be rounded, as this type's milliseconds end in 0, 3 or 7");
    return kind === "date" ? date : `${date}T${clock}${kind === "datetimeoffset" ? offset : ""}`;
  };
}
