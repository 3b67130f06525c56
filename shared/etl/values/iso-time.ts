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
