const TIME = /^(\d{4}-\d\d-\d\d)?(?:(?:^|[T ])(\d\d:\d\d)(:\d\d)?(\.\d+)?(Z|[+-]\d\d:\d\d)?)?$/;

/** The parts of a time in ISO 8601, with no zeros at the end of its fraction. */
export function partsOfTime(text: string) {
  const match = text ? TIME.exec(text) : null;
  if (!match) return undefined;
  const [, date, minutes = "00:00", seconds = ":00", fraction = "", zone = "Z"] = match;
  return {
    date,
    clock: minutes + seconds,
    fraction: fraction.replace(/\.?0*$/, ""),
    offset: zone.replace("Z", "+00:00"),
  };
}

/** In milliseconds, rounded down. A time with no zone is taken as UTC. NaN if it is no time with a date. */
export function instantOf(text: string): number {
  const parts = partsOfTime(text);
  return parts?.date ? Date.parse(`${parts.date}T${parts.clock}${parts.fraction}${parts.offset}`) : Number.NaN;
}

const DAY_MILLISECONDS = 86_400_000;
/** From year 1 to 9999, in days since 1970. */
const [FIRST_DAY, LAST_DAY] = [-719_162, 2_932_896];
/** Neighbouring values are mostly of one day. */
let latest = { days: 0, text: "1970-01-01" };

/** Undefined for a day that has no year of four digits. */
export function dayOf(daysSince1970: number): string | undefined {
  if (daysSince1970 === latest.days) return latest.text;
  if (!(daysSince1970 >= FIRST_DAY && daysSince1970 <= LAST_DAY)) return undefined;
  latest = { days: daysSince1970, text: new Date(daysSince1970 * DAY_MILLISECONDS).toISOString().slice(0, 10) };
  return latest.text;
}

const two = (number: number) => (number < 10 ? `0${number}` : `${number}`);

/** @param fraction its digits, of which those that are zeros at the end are left out, down to three. */
export function clockOf(seconds: number, fraction: string): string {
  const clock = `${two(Math.floor(seconds / 3600))}:${two(Math.floor(seconds / 60) % 60)}:${two(seconds % 60)}`;
  const digits = fraction === "" ? "" : fraction.replace(/0+$/, "");
  return digits ? `${clock}.${digits.padEnd(3, "0")}` : clock;
}
