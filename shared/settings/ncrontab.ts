import { Cron } from "croner";
import { z } from "zod";

const MONTHS = "january february march april may june july august september october november december".split(" ");
const DAYS = "sunday monday tuesday wednesday thursday friday saturday".split(" ");

/** NCrontab takes any beginning of a name, and the library only its first three letters. */
function withShortNames(expression: string): string {
  const fields = expression.split(/\s+/);
  const shortened = (field: string, names: string[]) =>
    field.replace(/[a-z]+/gi, (word) => names.find((name) => name.startsWith(word.toLowerCase()))?.slice(0, 3) ?? "?");
  return fields.map((field, index) => shortened(field, [DAYS, MONTHS][fields.length - 1 - index] ?? [])).join(" ");
}

/** NCRONTAB as Azure reads it: seconds first, in UTC, and a day must match both of its fields. */
function parse(expression: string): Cron {
  return new Cron(withShortNames(expression), { utcOffset: 0, domAndDow: true, sloppyRanges: true });
}

export function nextTick(expression: string, after: Date): Date {
  const tick = parse(expression).nextRun(after);
  if (!tick) throw new RangeError(`The schedule '${expression}' never fires.`);
  return tick;
}

function isNcrontab(expression: string): boolean {
  const fields = withShortNames(expression).split(" ");
  // The library also knows years, nicknames and L, W, # and ?, all of which Azure refuses.
  const plain = fields.every((field) => /^(?:[\d*,/-]|[a-z]{3})+$/i.test(field));
  try {
    return plain && (fields.length === 5 || fields.length === 6) && parse(expression).nextRun() !== null;
  } catch {
    return false;
  }
}

export const ncrontab = z
  .string()
  .trim()
  .refine(isNcrontab, { error: ({ input }) => whyNot(String(input)) });

function whyNot(expression: string): string {
  const placeOf = (word = "") => {
    const named = [DAYS, MONTHS].map((names) => names.findIndex((name) => name.startsWith(word.toLowerCase())));
    return /^\d+$/.test(word) ? Number(word) : Math.max(...named);
  };
  const backwards = [...expression.matchAll(/(\w+)-(\w+)/g)].find(
    ([, from, to]) => placeOf(to) >= 0 && placeOf(from) > placeOf(to),
  );
  if (!backwards) return "Expected an NCRONTAB schedule with seconds first, such as '0 */5 * * * *'";
  return `The range ${backwards[0]} runs backwards, and a week begins with Sunday. Write it as two, as in Fri-Sat,Sun-Mon`;
}
