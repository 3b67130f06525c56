import type { Column } from "./column.js";
import { signed } from "./column.js";
import { type Digits, digitsOf, readNumber, spell } from "./number-text.js";
import { BadValue, type Reading } from "./reading.js";

const LARGEST_REAL = 3.4028234663852886e38;
const SMALLEST_REAL = 1.1754943508222875e-38;

function plainNumber(value: unknown, reading: Reading, wholeNumber: boolean): string {
  if (typeof value === "string") return readNumber(value, reading, wholeNumber);
  if (typeof value === "bigint" || Number.isFinite(value)) return String(value);
  if (typeof value === "boolean") return value ? "1" : "0";
  throw new BadValue("is not a number");
}

export function integerConverter({ storage }: Column, reading: Reading) {
  const [least, most] = storage.range ?? signed(64n);
  const [leastNumber, mostNumber] = [Number(least), Number(most)];
  const asText = storage.numbersAs === "text" && !Number.isSafeInteger(mostNumber);
  return (value: unknown) => {
    const quick = typeof value === "string" && /^-?\d{1,15}$/.test(value) ? Number(value) : (value as number);
    if (Number.isSafeInteger(quick) && quick >= leastNumber && quick <= mostNumber)
      return asText ? String(quick) : quick;
    if (Number.isInteger(value) && !Number.isSafeInteger(value))
      throw new BadValue("has lost digits as a number. Use a bigint or text");
    const plain = plainNumber(value, reading, true);
    if (reading.fromText && /e/i.test(plain))
      throw new BadValue("is in scientific notation, so it may have lost digits");
    const digits = digitsOf(plain);
    if (digits.fraction) throw new BadValue("is not a whole number");
    const integer = digits.whole.length <= 19 ? BigInt(spell(digits)) : undefined;
    if (integer === undefined || integer < least || integer > most)
      throw new BadValue(`is outside the range ${least} to ${most}`);
    return asText ? String(integer) : Number.isSafeInteger(mostNumber) ? Number(integer) : integer;
  };
}

/** Text with a point in it can be taken as it stands. */
const hasDecimalPoints = ({ decimalSeparator, shown }: Reading) =>
  (decimalSeparator ?? shown?.decimalSeparator ?? ".") === ".";
/** A double holds 15 digits, so this is that very number. */
const SHORT_NUMBER = /^-?(?=.{1,15}$)\d+(\.\d+)?$/;

/** Recognises most values of a decimal column at a glance: those that fit, and are already in the engine's own form. */
function plainlyFits(
  { precision = Infinity, scale = Infinity, storage }: Column,
  reading: Reading,
): (value: unknown) => boolean {
  if (storage.numbersAs === "numbers") {
    const places = Math.min(scale, 6);
    const [unit, limit] = [10 ** places, 10 ** Math.min(precision - Math.min(scale, 38), 15 - places)];
    return (value) => typeof value === "number" && Math.abs(value) < limit && Math.round(value * unit) / unit === value;
  }
  if (!hasDecimalPoints(reading)) return () => false;
  // One digit short of the precision, because the range of money ends inside its last.
  const plain = new RegExp(`^-?(?=\\d)\\d{0,${Math.max(0, precision - scale - 1)}}(\\.(?=\\d)\\d{0,${scale}})?$`);
  return (value) => typeof value === "string" && plain.test(value);
}

export function decimalConverter(column: Column, reading: Reading) {
  const fits = plainlyFits(column, reading);
  const { precision = Infinity, scale = Infinity } = column;
  const { numbersAs, isMoney, range: [least, most] = signed(64n) } = column.storage;
  const takesNumbers = numbersAs === "numbers" && hasDecimalPoints(reading);
  return (value: unknown) => {
    if (fits(value)) return value;
    if (takesNumbers && typeof value === "string" && SHORT_NUMBER.test(value) && fits(Number(value)))
      return Number(value) + 0;
    let digits = digitsOf(plainNumber(value, reading, false));
    // A double holds 15 digits. What follows them, as in 0.1 + 0.2, is noise and not data.
    if (digits.fraction.length > scale && typeof value === "number") digits = digitsOf(value.toPrecision(15));
    if (digits.fraction.length > scale)
      throw new BadValue(`has more than ${scale} decimal places, and would be rounded`);
    if (digits.whole.length > precision - scale)
      throw new BadValue(`has more than ${precision - scale} digits before the point`);
    if (isMoney) {
      const units = BigInt(digits.sign + digits.whole + digits.fraction.padEnd(4, "0"));
      if (units < least || units > most) throw new BadValue("is out of range");
    }
    return numbersAs === "numbers" ? asIntegerOrDouble(digits) : spell(digits);
  };
}

function asIntegerOrDouble(digits: Digits): number | bigint {
  const text = spell(digits);
  if (!digits.fraction && digits.whole.length <= 19 && BigInt.asIntN(64, BigInt(text)) === BigInt(text))
    return BigInt(text);
  if (Number.isFinite(Number(text)) && spell(digitsOf(String(Number(text)))) === text) return Number(text);
  throw new BadValue("has more digits than SQLite keeps in a number. Declare the column as TEXT");
}

export function floatConverter({ storage }: Column, reading: Reading) {
  const pointed = hasDecimalPoints(reading);
  const isSingle = storage.singlePrecision;
  return (value: unknown) => {
    const isPlain = Number.isFinite(value) || (typeof value === "string" && pointed && SHORT_NUMBER.test(value));
    const number = Number(isPlain ? value : plainNumber(value, reading, false));
    const size = Math.abs(number);
    if (size === Infinity || (isSingle && (size > LARGEST_REAL || (size > 0 && size < SMALLEST_REAL))))
      throw new BadValue("is out of range");
    return number;
  };
}
