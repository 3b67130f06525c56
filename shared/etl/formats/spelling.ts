import { RejectRecord } from "../../processor/signals.js";

/* How values are spelt in a file, with no digit or byte lost. What cannot be spelt throws `RejectRecord`. */

const DEEPEST_NESTING = 64;

const hexOf = (bytes: Uint8Array) => `0x${Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length).toString("hex")}`;

/** What JSON has no type for becomes text. A class's own `toJSON`, as a Date's or a decimal's, is heeded. */
function simplified(value: unknown): unknown {
  if (typeof value === "number") return Number.isFinite(value) ? value : String(value);
  if (typeof value !== "object" || value === null) return value;
  if (value instanceof Uint8Array) return hexOf(value);
  if (value instanceof Date && Number.isNaN(value.getTime()))
    throw new RejectRecord("An invalid Date cannot be written.");
  return "toJSON" in value && typeof value.toJSON === "function" ? value.toJSON() : value;
}

/** An object whose content is in its properties, which that of a Map or a Set is not. */
export function hasFields(value: unknown): value is Record<string, unknown> {
  return Object.prototype.toString.call(value) === "[object Object]";
}

export function asJson(given: unknown, depth = 0): string {
  const value = simplified(given);
  if (value === null || value === undefined) return "null";
  // String(number) would keep each text in a cache for long enough that only a full collection frees it.
  if (typeof value === "string" || typeof value === "number") return JSON.stringify(value);
  if (typeof value === "bigint" || typeof value === "boolean") return String(value);
  if (depth >= DEEPEST_NESTING)
    throw new RejectRecord(`A value that holds itself, or is over ${DEEPEST_NESTING} levels deep, cannot be written.`);
  if (Array.isArray(value)) return `[${Array.from(value, (item) => asJson(item, depth + 1)).join()}]`;
  if (!hasFields(value)) throw new RejectRecord(`A ${Object(value).constructor?.name} cannot be written.`);
  const names = Object.keys(value).filter((name) => value[name] !== undefined);
  return `{${names.map((name) => `${JSON.stringify(name)}:${inField(name, value[name], asJson, depth + 1)}`).join()}}`;
}

/** Null for NULL. An object or an array becomes its JSON. */
export function asText(given: unknown): string | null {
  const value = simplified(given);
  if (value === null || value === undefined) return null;
  if (typeof value !== "string") return asJson(value);
  if (!value.isWellFormed()) throw new RejectRecord("Half a character cannot be written as UTF-8.");
  return value;
}

/** Spells the value, and names its field if that fails. */
export function inField<Spelt>(
  name: string,
  value: unknown,
  spell: (value: unknown, depth: number) => Spelt,
  depth = 1,
): Spelt {
  try {
    return spell(value, depth);
  } catch (error) {
    throw error instanceof RejectRecord && depth === 1 ? new RejectRecord(`Field '${name}': ${error.message}`) : error;
  }
}

export function fieldsOf(record: unknown): Record<string, unknown> {
  if (hasFields(record)) return record;
  throw new RejectRecord("Expected an object with a property for each column.");
}

/** Every object inherits a `constructor`, which is no value for a column of that name. */
export const valueIn = (fields: Record<string, unknown>, name: string) =>
  name in Object.prototype && !Object.hasOwn(fields, name) ? undefined : fields[name];
