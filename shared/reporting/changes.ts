import { shorten } from "../basics/text.js";

/* How the command line and the dashboard show a preview. Records here have been through JSON. */

const LONGEST_SHOWN = 400;

export const isRecord = (value: unknown): value is Record<string, unknown> =>
  typeof value === "object" && value !== null && !Array.isArray(value);

export const showRecord = (record: unknown) => shorten(JSON.stringify(record ?? null), LONGEST_SHOWN);

/** In a wide row the one field that changes would be lost among the rest, so it names only those that do. */
export function describeChange({ before, after }: { before?: unknown; after?: unknown }): string {
  if (after === null) return "deleted or dropped";
  if (!isRecord(before) || !isRecord(after)) return showRecord(after);
  const changed = Object.entries(after).filter(
    ([name, value]) => JSON.stringify(before[name]) !== JSON.stringify(value),
  );
  if (changed.length === 0) return "the same values";
  const from = (name: string) => (Object.hasOwn(before, name) ? `${showRecord(before[name])} -> ` : "");
  return changed.map(([name, value]) => `${name}: ${from(name)}${showRecord(value)}`).join(", ");
}
