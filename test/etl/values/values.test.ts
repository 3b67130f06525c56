import fc from "fast-check";
import { expect, test } from "vitest";
import { SQLITE_STORAGE } from "../../../shared/etl/tables/sqlite/describe.js";
import { storageOf } from "../../../shared/etl/tables/sqlserver/types.js";
import { converterFor } from "../../../shared/etl/values/convert.js";

// Most values take a short cut past the full reading. Text with a space before it never does, so it is the model.

const SEEDED = { seed: 5, numRuns: 3000 };

function outcome(column, { engine, ...reading }, value) {
  const storage = engine === "sqlite" ? SQLITE_STORAGE : storageOf(column.type);
  try {
    return converterFor({ ...column, storage }, { fromText: false, ...reading })(value);
  } catch (error) {
    return error.constructor;
  }
}

const asNumber = (result) => (typeof result === "function" ? result : Number(result) + 0);
const digits = (least, most) => fc.stringMatching(new RegExp(`^[0-9]{${least},${most}}$`));

test("a decimal's short cut takes only what the full reading takes, and as the same number", () => {
  const column = fc.constantFrom(
    { type: "decimal", precision: 5, scale: 2 },
    { type: "decimal", precision: 3, scale: 3 },
    { type: "decimal", precision: 4, scale: 0 },
    { type: "smallmoney", precision: 10, scale: 4 },
  );
  const text = fc
    .tuple(fc.constantFrom("", "-"), digits(0, 7), fc.constantFrom("", "."), digits(0, 5))
    .map((parts) => parts.join(""));
  const format = fc.constantFrom(
    {},
    { decimalSeparator: "," },
    { shown: { decimalSeparator: "both" } },
    { shown: { decimalSeparator: "," } },
  );

  const agree = (shape, written, reading) => {
    const read = (engine, value, more) => asNumber(outcome({ kind: "decimal", ...shape }, { engine, ...more }, value));
    expect(read("sqlserver", written, reading)).toBe(read("sqlserver", ` ${written}`, reading));
    if (/\d/.test(written)) expect(read("sqlite", Number(written))).toBe(read("sqlite", ` ${written}`));
  };
  fc.assert(fc.property(column, text, format, agree), SEEDED);
});

test("a date's short cut takes only what the full reading takes, and as the same moment", () => {
  const two = (least, most) => fc.integer({ min: least, max: most }).map((n) => String(n).padStart(2, "0"));
  const date = fc
    .tuple(fc.constantFrom("0000", "1900", "2024", "2026"), two(0, 13), fc.oneof(two(0, 1), two(28, 32)))
    .map((parts) => parts.join("-"));
  const clock = fc
    .tuple(two(22, 24), two(58, 60), two(58, 60), digits(0, 4))
    .map(([hour, minute, second, fraction]) => `T${hour}:${minute}:${second}${fraction && `.${fraction}`}`);
  const column = fc.constantFrom(
    { kind: "date", type: "date" },
    { kind: "datetime", type: "datetime2", scale: 0 },
    { kind: "datetime", type: "datetime2", scale: 3 },
    { kind: "datetime", type: "datetime", scale: 3 },
  );

  const agree = (shape, day, time) => {
    const read = (value) => {
      const result = outcome(shape, { engine: "sqlserver" }, value);
      return typeof result === "string" ? Date.parse(result) : result;
    };
    expect(read(day + time)).toBe(read(` ${day}${time}`));
  };
  fc.assert(fc.property(column, date, fc.oneof(fc.constant(""), clock), agree), SEEDED);
});
