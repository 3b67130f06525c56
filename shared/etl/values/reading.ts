import { lenientJson } from "../../basics/json.js";
import { shorten } from "../../basics/text.js";

/** How a file spells the values that it has as text. */
export interface TextFormat {
  /** Settles 03/04/2026. */
  dateOrder?: "dmy" | "mdy" | undefined;
  /** Settles 1,234. */
  decimalSeparator?: "." | "," | undefined;
  /** A Unicode date pattern, such as `dd.MM.yy`. */
  dateFormat?: string | undefined;
  /** NULL arrives as null, so empty text is empty text. */
  marksNull?: boolean | undefined;
  /** The file has numbers and NULL of its own, so its text was meant as text. */
  isTyped?: boolean | undefined;
  /** What the whole file shows of a field, where the above do not say. */
  shownIn?: ((field: string) => Shown) | undefined;
}

export interface Shown {
  dateOrder?: "dmy" | "mdy" | "both" | undefined;
  decimalSeparator?: "." | "," | "both" | undefined;
  /** The one sign that its amounts have. */
  currency?: string | undefined;
}

export type Cells = Readonly<Record<string, string | null>>;

/** What a page of such a file has beside its records. */
export interface TextPage {
  textFormat: TextFormat;
  /** The text of each record as the file has it, whatever a transform has done to it since. */
  cells: ReadonlyMap<unknown, Cells>;
}

/** How to read the values of a batch. */
export interface Reading extends TextFormat {
  /** They come from a file in which everything is text. */
  fromText: boolean;
  /** What the whole file shows of the field that is being read. */
  shown?: Shown | undefined;
  /** Reads text by `dateFormat`, or gives undefined if it does not match. */
  readByPattern?: ((text: string) => Date | undefined) | undefined;
}

/** The message finishes a sentence that starts with the value. */
export class BadValue extends Error {}

export function quoteValue(value: unknown): string {
  return shorten(typeof value === "string" ? `'${value}'` : lenientJson(value), 60);
}
