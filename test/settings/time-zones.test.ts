import { expect, test } from "vitest";
import { scheduleSchema, tickAfter } from "../../shared/settings/schedule.js";

function ticks(cron, timeZone, from, count) {
  let at = Date.parse(from);
  return Array.from({ length: count }, () => {
    at = tickAfter({ cron, timeZone }, at);
    return new Date(at).toISOString().slice(5, 16);
  });
}

test("a time that the clocks skip fires at the change", () => {
  expect(ticks("0 30 2 * * *", "Europe/Paris", "2027-03-27T00:00Z", 3)).toEqual([
    "03-27T01:30",
    "03-28T01:00",
    "03-29T00:30",
  ]);
});

test("a time that comes twice fires once, unless the schedule is for every hour", () => {
  expect(ticks("0 30 2 * * *", "Europe/Paris", "2027-10-30T12:00Z", 2)).toEqual(["10-31T00:30", "11-01T01:30"]);
  const halfHours = ["05:00", "05:30", "06:00", "06:30", "07:00"].map((time) => `11-07T${time}`);
  expect(ticks("0 */30 * * * *", "America/New_York", "2027-11-07T04:45Z", 5)).toEqual(halfHours);
  const quarters = ticks("0 */15 * * * *", "Europe/Paris", "2027-10-30T23:50Z", 12).map((tick) =>
    Date.parse(`2027-${tick}Z`),
  );
  expect(new Set(quarters.slice(1).map((tick, index) => tick - quarters[index]))).toEqual(new Set([15 * 60_000]));
});

test("a day of the week is the zone's own", () => {
  expect(ticks("0 0 1 * * Monday", "Asia/Kathmandu", "2027-01-01T00:00Z", 1)).toEqual(["01-03T19:15"]);
});

test("a range of days that runs backwards is refused by name", () => {
  expect(scheduleSchema.safeParse("0 0 9 * * Fri-Mon").error.message).toContain("Fri-Mon runs backwards");
  expect(ticks("0 0 9 * * Fri-Sat,Sun-Mon", "UTC", "2027-01-03T12:00Z", 2)).toEqual(["01-04T09:00", "01-08T09:00"]);
});
