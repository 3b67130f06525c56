import { inspect } from "node:util";
import { invalid, messageOf } from "./errors.js";
import { roundingIn } from "./rounding.js";

export type Json = string | number | boolean | null | Json[] | { [key: string]: Json | undefined };

const DEEPEST_NESTING = 64;

export interface JsonFault {
  path: PropertyKey[];
  message: string;
}

/** The first part of `value` that would not come back from JSON as it went in. */
export function findJsonFault(value: unknown, path: PropertyKey[] = []): JsonFault | undefined {
  if (value === null || typeof value === "string" || typeof value === "boolean" || Number.isFinite(value)) return;
  const prototype = typeof value === "object" ? Object.getPrototypeOf(value) : undefined;
  if (!Array.isArray(value) && prototype !== Object.prototype && prototype !== null) {
    const kind = prototype?.constructor?.name ?? (typeof value === "number" ? value : typeof value);
    return { path, message: `${kind} does not survive JSON. Use text, numbers, booleans, arrays and plain objects` };
  }
  if (path.length >= DEEPEST_NESTING) return { path: [], message: `Nested deeper than ${DEEPEST_NESTING} levels` };
  const children = Array.isArray(value)
    ? value.entries()
    : Object.entries(value as object).filter(([, child]) => child !== undefined);
  for (const [key, child] of children) {
    const fault = findJsonFault(child, [...path, key]);
    if (fault) return fault;
  }
}

/** Reads JSON that a user sent, and refuses what would be read as something other than what was written. */
export function parseJson(input: string | Uint8Array, field: string): unknown {
  let text: string;
  let value: unknown;
  try {
    text = typeof input === "string" ? input : new TextDecoder("utf-8", { fatal: true }).decode(input);
    value = JSON.parse(text);
  } catch (error) {
    throw invalid(field, `Expected JSON in UTF-8. ${messageOf(error)}`);
  }
  const fault = findJsonFault(value) ?? findMisreading(value, []);
  if (fault) throw invalid(fault.path.join(".") || field, fault.message);
  const rounding = roundingIn(text);
  if (rounding) throw invalid(field, rounding);
  return value;
}

function findMisreading(value: unknown, path: string[]): JsonFault | undefined {
  // zod leaves this key out of its result without a word.
  if (path.at(-1) === "__proto__") return { path, message: "Choose another name" };
  if (typeof value === "number" && Math.abs(value) > Number.MAX_SAFE_INTEGER) {
    return { path, message: "A number this large loses digits. Send it as text" };
  }
  for (const [key, child] of value && typeof value === "object" ? Object.entries(value) : []) {
    const fault = findMisreading(child, [...path, key]);
    if (fault) return fault;
  }
}

/** Equal values give equal text, whatever the order of their keys. */
export function canonicalJson(value: unknown): string {
  return JSON.stringify(value ?? null, (_, part) =>
    part && typeof part === "object" && !Array.isArray(part)
      ? Object.fromEntries(Object.entries(part).sort(([a], [b]) => (a < b ? -1 : 1)))
      : part,
  );
}

/** JSON for any record, for people to read: bigints become digits, and bytes become hex. */
export function lenientJson(record: unknown): string {
  try {
    return JSON.stringify(record ?? null, function (this: Record<string, unknown>, key, value) {
      const original = this[key];
      if (original instanceof Uint8Array) return `0x${Buffer.from(original).toString("hex")}`;
      return typeof value === "bigint" || (typeof value === "number" && !Number.isFinite(value)) ? `${value}` : value;
    });
  } catch {
    return JSON.stringify(inspect(record));
  }
}

const LARGEST_KEPT_VALUE = 64 * 1024;

/** The JSON of a small value that is to be stored whole, such as a state. `refuse` makes the error if it cannot be. */
export function keptJson(value: unknown, refuse: (why: string) => Error): string {
  const fault = findJsonFault(value);
  if (fault) throw refuse(fault.path.length > 0 ? `at ${fault.path.join(".")}, ${fault.message}` : fault.message);
  const json = JSON.stringify(value);
  if (json.length > LARGEST_KEPT_VALUE) throw refuse("Over 64 KB");
  return json;
}
