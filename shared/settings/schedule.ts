import { z } from "zod";
import { ncrontab, nextTick } from "./ncrontab.js";

/** NCRONTAB in UTC, or by the clocks of an IANA time zone such as `Europe/Paris`. */
export type Schedule = string | { cron: string; timeZone: string };

const DAY = 86_400_000;

const clockOf = (timeZone: string) => new Intl.DateTimeFormat("en-US", { timeZone, timeZoneName: "longOffset" });

function isTimeZone(timeZone: string): boolean {
  try {
    return Boolean(clockOf(timeZone));
  } catch {
    return false;
  }
}

const zoned = z.strictObject({
  cron: ncrontab,
  timeZone: z
    .string()
    .refine(isTimeZone, { error: ({ input }) => `Unknown time zone '${input}'. Expected one such as Europe/Paris` }),
});

/** Not a union, which would only say that neither form fits. */
export const scheduleSchema = z.custom<Schedule>().superRefine((given, context) => {
  const checked = (typeof given === "object" ? zoned : ncrontab).safeParse(given);
  for (const issue of checked.error?.issues ?? []) context.addIssue({ ...issue });
});

export function partsOf(schedule: Schedule): { cron: string; timeZone: string } {
  return typeof schedule === "string" ? { cron: schedule, timeZone: "UTC" } : schedule;
}

/**
 * The first tick after a time. Each local time fires once across a clock change: one that comes twice fires the first
 * time, and one that is skipped fires at the change. A schedule for every hour goes on firing through both.
 */
export function tickAfter(schedule: Schedule, after: number): number {
  if (typeof schedule === "string") return +nextTick(schedule, new Date(after));
  const clock = clockOf(schedule.timeZone);
  /** What the zone's clocks show, written as if it were UTC. */
  const shownAt = (instant: number) => {
    const [, sign, hours = 0, minutes = 0] = /GMT([+-])(\d\d):(\d\d)/.exec(clock.format(instant)) ?? [];
    return instant + (sign === "-" ? -60_000 : 60_000) * (Number(hours) * 60 + Number(minutes));
  };
  if (isHourly(schedule.cron)) {
    // By the offset that holds now or the one that follows it, whichever is true at the tick.
    const ticks = [after, after + DAY]
      .map((instant) => shownAt(instant) - instant)
      .flatMap((offset) => {
        const tick = +nextTick(schedule.cron, new Date(after + offset)) - offset;
        return shownAt(tick) - tick === offset ? tick : [];
      });
    if (ticks.length > 0) return Math.min(...ticks, onceEach(schedule.cron, after, shownAt));
  }
  return onceEach(schedule.cron, after, shownAt);
}

const isHourly = (cron: string) => ["*", "*/1", "0-23"].includes(cron.trim().split(/\s+/).at(-4) ?? "");

function onceEach(cron: string, after: number, shownAt: (instant: number) => number): number {
  for (let shown = shownAt(after); ; ) {
    shown = +nextTick(cron, new Date(shown));
    const tick = firstInstantShowing(shown, shownAt);
    if (tick > after) return tick;
  }
}

function firstInstantShowing(shown: number, shownAt: (instant: number) => number): number {
  const byOffsetAt = (instant: number) => shown - (shownAt(instant) - instant);
  const candidates = [byOffsetAt(shown - DAY), byOffsetAt(shown + DAY)].sort((a, b) => a - b);
  const exact = candidates.find((instant) => shownAt(instant) === shown);
  if (exact !== undefined) return exact;
  let [instant = shown] = candidates;
  for (instant -= instant % 60_000; shownAt(instant) < shown; ) instant += 60_000;
  return instant;
}

/** The last tick up to `now`, given that there has been one since `since`. */
export function latestTick(schedule: Schedule, since: number, now: number): number {
  let tick = Infinity;
  for (let back = 1000; tick > now; back *= 2) tick = tickAfter(schedule, Math.max(since, now - back));
  for (let next = tick; next <= now; next = tickAfter(schedule, next)) tick = next;
  return tick;
}
