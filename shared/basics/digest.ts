import { createHash } from "node:crypto";

/** SHA-256 in hex, or its first characters. */
export function digestOf(text: string, length?: number): string {
  return createHash("sha256").update(text).digest("hex").slice(0, length);
}

/**
 * Tells code from other code, as far as its text can. Spacing does not count. Nor does an object of a class, such as a
 * database or a client, and one that has a `digest` stands for that.
 */
export function digestOfCode(code: unknown): string {
  function textOf(value: unknown, above: unknown[]): unknown {
    if (typeof value === "function") return String(value).replace(/\s+/g, "");
    if (typeof value !== "object" || value === null) return String(value).trim().replace(/\s+/g, " ");
    if ("digest" in value && typeof value.digest === "string") return value.digest;
    const isPlain = Array.isArray(value) || Object.getPrototypeOf(value) === Object.prototype;
    if (!isPlain || above.includes(value)) return null;
    return Object.entries(value)
      .filter(([, each]) => each !== undefined)
      .sort(([a], [b]) => (a < b ? -1 : 1))
      .map(([name, each]) => [name, textOf(each, [...above, value])]);
  }
  return digestOf(JSON.stringify(textOf(code, [])), 32);
}
