import { digestOf } from "../../basics/digest.js";
import type { Json } from "../../basics/json.js";
import { lenientJson } from "../../basics/json.js";
import type { Values } from "../../database/driver.js";
import { decodeValue, encodeValue } from "../values/encoding.js";

const LARGEST_KEPT = 16 * 1024;

/** The values of a task's SQL. They may come from the clock, so a task keeps those of its first claim. */
export class KeptValues {
  readonly current: Values;
  readonly kept: { [name: string]: Json } = {};
  /** Of those that are too large to keep, so that a change to them stops the task. */
  readonly digest: string | undefined;

  /** @param named the names that the SQL has, in lower case. Undefined if the SQL is not known. */
  constructor(given: Values = {}, earlier: KeptValues["kept"] = {}, named?: Set<string>) {
    const current = { ...given };
    const large: string[] = [];
    for (const name of Object.keys(given).sort()) {
      if (named?.has(name.toLowerCase()) === false) continue;
      const encoded = Object.hasOwn(earlier, name) ? (earlier[name] as Json) : encodeValue(given[name]);
      const json = lenientJson(encoded);
      // An array, say, which only a function of the user's can use.
      const isOther = typeof encoded === "object" && encoded !== null && encoded === given[name];
      if (isOther || json.length > LARGEST_KEPT) large.push(name, json);
      else this.kept[name] = encoded;
      if (Object.hasOwn(earlier, name)) current[name] = decodeValue(encoded);
    }
    this.current = current;
    this.digest = large.length > 0 ? digestOf(JSON.stringify(large), 16) : undefined;
  }
}
