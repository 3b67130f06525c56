import { createHash } from "node:crypto";

/** SHA-256 in hex, or its first characters. */
export function digestOf(text: string, length?: number): string {
  return createHash("sha256").update(text).digest("hex").slice(0, length);
}
