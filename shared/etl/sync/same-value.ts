import type { Column, ColumnKind } from "../values/column.js";
import { partsOfTime } from "../values/iso-time.js";
import { digitsOf, spell } from "../values/number-text.js";

/** Gives one text for all the ways in which two columns can spell one value, and another for any other value. */
export type Spelling = (value: unknown) => string;

export const NUMBERS: ColumnKind[] = ["integer", "decimal", "float", "boolean"];
const TIMES: ColumnKind[] = ["date", "time", "datetime", "datetimeoffset"];
/** With a zero in front, it is a code. */
const NUMBER = /^-?((0|[1-9]\d*)(\.\d*)?|\.\d+)(e[+-]?\d{1,3})?$/i;
/** The first character keeps NULL, bytes and text apart. */
function spelling(tidy: (text: string) => string): Spelling {
  return (value) => {
    if (value === null) return "N";
    if (value instanceof Uint8Array) return `B${Buffer.from(value).toString("hex")}`;
    return `T${tidy(String(typeof value === "boolean" ? Number(value) : value))}`;
  };
}

const plainNumber = (text: string) => (NUMBER.test(text) ? spell(digitsOf(text)) : text);
/** A `real` arrives widened, as 0.10000000149011612. It stands for the shortest number that it is the nearest to. */
function plainSingle(text: string): string {
  const number = Number(text);
  for (let digits = 1; NUMBER.test(text) && Math.fround(number) === number && digits <= 9; digits++)
    if (Math.fround(Number(number.toPrecision(digits))) === number) return plainNumber(number.toPrecision(digits));
  return plainNumber(text);
}

export const unpadded = (text: string) => text.replace(/(?<! ) +$/, "");

function plainTime(text: string, keepsOffset: boolean): string {
  const parts = partsOfTime(text);
  if (!parts) return text;
  const { date = "", clock, fraction, offset } = parts;
  // As `tableSink` stores it in a column with no zone.
  const inUtc = !keepsOffset && offset !== "+00:00" && new Date(`${date}T${clock}${offset}`).toJSON();
  return inUtc ? `${inUtc.slice(0, 19)}${fraction}+00:00` : `${date}T${clock}${fraction}${offset}`;
}

/** Exactly as it is stored, with the number 1 apart from the text "1". */
export const asStored: Spelling = (value) => (typeof value === "string" ? "S" : "V") + asText(value);
const asText = spelling(String);

export const isExact = (spelling: Spelling) => spelling === asStored || spelling === asText;

/** No collation has a say. Only what a type adds by itself is left out: zeros after the point, or the padding of `char`. */
export function spellingFor(one: Column, other: Column, padded: boolean): Spelling {
  const kinds = [one.kind, other.kind];
  if (kinds.every((kind) => kind === "any")) return asStored;
  if (kinds.some((kind) => TIMES.includes(kind))) {
    const keepsOffset = !kinds.includes("datetime") && !kinds.includes("date");
    return spelling((text) => plainTime(text, keepsOffset));
  }
  if (kinds.includes("guid")) return spelling((text) => text.toLowerCase());
  if (kinds.every((kind) => kind === "any" || NUMBERS.includes(kind)))
    return spelling(one.storage.singlePrecision || other.storage.singlePrecision ? plainSingle : plainNumber);
  return padded ? spelling(unpadded) : asText;
}
