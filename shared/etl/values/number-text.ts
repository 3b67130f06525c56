import { TaskFault } from "../../processor/signals.js";
import { BadValue, type Reading } from "./reading.js";

const PLAIN = /^[+-]?(\d+(\.\d*)?|\.\d+)(e[+-]?\d{1,3})?$/i;
/** One separator before exactly three digits: a thousand and more, or one and a bit. */
const EITHER_WAY = /^[+-]?[1-9]\d{0,2}([.,])\d{3}$/;
const GROUPED = /^[+-]?[1-9]\d{0,2}([ '.,])(?:\d{2,3}\1)*\d{3}$/;

const CURRENCY = /^([(+\u2212-]?) ?(\p{Sc}) ?(?=[-\d.,])|(?<=\d) ?(\p{Sc})(?=[)-]?$)/u;

export function currencyOf(written: string): string | undefined {
  const [, , before, after] = CURRENCY.exec(written.trim().replace(/\s/g, " ")) ?? [];
  return before ?? after;
}

/** With any sign in front, and one kind of space and apostrophe. */
function tidy(written: string): string {
  return written
    .trim()
    .replace(/\s/g, " ")
    .replace(CURRENCY, "$1")
    .replace(/^\((.+)\)$/, "-$1")
    .replace("\u2212", "-")
    .replace(/^(.+)-$/, "-$1")
    .replaceAll("\u2019", "'");
}

/** The decimal separator that this number must have, if it cannot be read with the other. */
export function separatorShownBy(written: string): "." | "," | undefined {
  const text = tidy(written);
  if (EITHER_WAY.test(text) || !/^[+-]?[\d '.,]*[.,]\d+$/.test(text)) return undefined;
  const readable = ([".", ","] as const).filter((separator) => madePlain(text, separator));
  return readable.length === 1 ? readable[0] : undefined;
}

/** A number as people write it, made plain: an optional sign, digits, a point, an exponent. */
export function readNumber(written: string, reading: Reading, wholeNumber: boolean): string {
  const sign = currencyOf(written);
  if (sign && sign !== reading.shown?.currency)
    throw new BadValue("is not a number, unless all the amounts of its field have that sign");
  const text = tidy(written);
  const plain = madePlain(text, reading.decimalSeparator ?? separatorOf(text, reading, wholeNumber));
  if (!plain) throw new BadValue("is not a number");
  return plain;
}

function madePlain(text: string, separator: "." | ","): string | undefined {
  const [whole = "", ...fraction] = text.split(separator);
  const plain = [GROUPED.test(whole) ? whole.replace(/[ '.,]/g, "") : whole, ...fraction].join(".");
  return PLAIN.test(plain) && (GROUPED.test(whole) || !whole.includes(".")) ? plain : undefined;
}

function separatorOf(text: string, { fromText, shown }: Reading, wholeNumber: boolean): "." | "," {
  const doubtful = EITHER_WAY.exec(text)?.[1];
  const known = shown?.decimalSeparator;
  if (doubtful && known && known !== "both") return known;
  if (doubtful === "," || (doubtful && (known === "both" || (fromText && wholeNumber)))) {
    throw new TaskFault('is ambiguous. Set `decimalSeparator` to "." or ",".', { options: ["decimalSeparator"] });
  }
  const last = text.lastIndexOf(",") > text.lastIndexOf(".") ? "," : ".";
  // A separator that comes twice groups thousands.
  if (text.indexOf(last) === text.lastIndexOf(last)) return last;
  return last === "," ? "." : ",";
}

export interface Digits {
  sign: "" | "-";
  /** With no leading zeros, and no trailing ones. Either may be empty. */
  whole: string;
  fraction: string;
}

/** The digits of a plain number, with no arithmetic that could lose one. */
export function digitsOf(plain: string): Digits {
  const [, sign, whole = "", fraction = "", exponent = "0"] = /^([+-]?)(\d*)\.?(\d*)(?:e(.+))?$/i.exec(plain) ?? [];
  const point = whole.length + Number(exponent);
  const all = "0".repeat(Math.max(0, -point)) + (whole + fraction).padEnd(point, "0");
  const at = Math.max(0, point);
  const digits = { whole: all.slice(0, at).replace(/^0+/, ""), fraction: all.slice(at).replace(/(?<!0)0+$/, "") };
  return { sign: sign === "-" && (digits.whole || digits.fraction) ? "-" : "", ...digits };
}

export function spell({ sign, whole, fraction }: Digits): string {
  return `${sign}${whole || "0"}${fraction && `.${fraction}`}`;
}
