import { SaxesParser } from "saxes";
import { SpillwayError } from "../../../basics/errors.js";
import { damaged } from "../signatures.js";

export type Attributes = Record<string, string | undefined>;

/** Is told of elements by their names without a prefix, since each program chooses its own. */
export interface XmlListener {
  open(name: string, attributes: Attributes): void;
  text?(text: string): void;
  close?(name: string): void;
}

const withoutPrefix = (name: string) => name.slice(name.indexOf(":") + 1);

/** Gives the function that takes the next bytes. With `fragment`, they need not be a whole document. */
export function xmlReader(
  fileName: string,
  listener: XmlListener,
  { fragment = false } = {},
): (bytes: Uint8Array) => void {
  const parser = new SaxesParser({ fragment, position: false });
  const decoder = new TextDecoder("utf-8", { fatal: true });
  parser.on("opentag", ({ name, attributes }) => listener.open(withoutPrefix(name), attributes as Attributes));
  parser.on("closetag", ({ name }) => listener.close?.(withoutPrefix(name)));
  for (const event of ["text", "cdata"] as const) parser.on(event, (text) => listener.text?.(text));
  return (bytes) => {
    try {
      parser.write(decoder.decode(bytes, { stream: true }));
    } catch (error) {
      throw error instanceof SpillwayError ? error : damaged(fileName, error);
    }
  };
}

/** Gathers the text of a string, which may be in several runs, without the pronunciation that may stand among them. */
export class RichText {
  #text = "";
  #isInText = false;
  #isInPronunciation = false;

  open(name: string): void {
    if (name === "t") this.#isInText = !this.#isInPronunciation;
    else if (name === "rPh") this.#isInPronunciation = true;
  }

  text(text: string): void {
    if (this.#isInText) this.#text += text;
  }

  close(name: string): void {
    if (name === "t") this.#isInText = false;
    else if (name === "rPh") this.#isInPronunciation = false;
  }

  take(): string {
    const text = this.#text;
    this.#text = "";
    return unescaped(text);
  }
}

/** A workbook spells what XML cannot hold, such as a carriage return, as `_x000D_`. */
export const unescaped = (text: string) =>
  text.includes("_x")
    ? text.replace(/_x([\da-f]{4})_/gi, (_, code) => String.fromCharCode(Number.parseInt(code, 16)))
    : text;
