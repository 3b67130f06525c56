import { createHash } from "node:crypto";
import { invalid, messageOf } from "../basics/errors.js";
import { isStorable } from "../basics/text.js";
import type { Processor } from "./types.js";

export const LONGEST_EXCLUSIVE_KEY = 256;

/** What tasks of one record type and key take in turn. */
export interface Turn {
  recordType: string;
  key: string;
  hash: string;
}

export function turnFor(recordType: string, key: string): Turn {
  const hash = createHash("sha256")
    .update(JSON.stringify([recordType.trimEnd().toLowerCase(), key]))
    .digest("hex");
  return { recordType, key, hash };
}

/** Undefined unless the processor is exclusive. @param parameters as they are stored. */
export function turnOf({ recordType, exclusive }: Processor, parameters: string | null): Turn | undefined {
  if (typeof exclusive !== "function") return exclusive ? turnFor(recordType, "") : undefined;
  let key: unknown;
  try {
    key = exclusive(parameters === null ? undefined : JSON.parse(parameters));
  } catch (error) {
    throw invalid("exclusive", `It threw: ${messageOf(error)}`);
  }
  const text = Number.isFinite(key) ? String(key) : key;
  if (typeof text === "string" && text.length <= LONGEST_EXCLUSIVE_KEY && isStorable(text))
    return turnFor(recordType, text);
  throw invalid("exclusive", `It must return text of up to ${LONGEST_EXCLUSIVE_KEY} characters`);
}
