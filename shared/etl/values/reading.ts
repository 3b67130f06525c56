import { lenientJson } from "../../basics/json.js";
import { shorten } from "../../basics/text.js";
import type { Shown, TextFormat } from "../../processor/types.js";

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
