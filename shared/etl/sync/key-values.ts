import { TaskFault } from "../../processor/signals.js";
import type { Column } from "../values/column.js";
import { converterFor } from "../values/convert.js";
import { partsOfTime } from "../values/iso-time.js";
import { BadValue } from "../values/reading.js";
import { unpadded } from "./same-value.js";

/** The values under which a column may hold a part of the other table's key. None if it cannot hold it. */
export type KeyValues = (value: unknown) => unknown[];

export const asItIs: KeyValues = (value) => [value];

export function keyValuesFor(from: Column, into: Column): KeyValues {
  if (from.storage.asWritten === into.storage.asWritten && from.declared === into.declared) return asItIs;
  if (into.storage.asWritten) return sqliteSpellings(from, into);
  if (from.kind === "guid" && into.kind === "text") return inBothCases;
  // The server would fail the whole request for one value that does not convert.
  const convert = converterFor(into, { fromText: false });
  return (value) => {
    try {
      return [convert(from.storage.padded ? unpadded(String(value)) : value) ?? []].flat();
    } catch (error) {
      if (error instanceof BadValue || error instanceof TaskFault) return [];
      throw error;
    }
  };
}

const inBothCases: KeyValues = (value) => [String(value).toUpperCase(), String(value).toLowerCase()];

/** SQLite keeps these as text, in whichever spelling the writer chose. */
function sqliteSpellings(from: Column, into: Column): KeyValues {
  const { kind, type } = /guid|date|time/.test(into.kind) ? into : from;
  if (kind === "guid") return inBothCases;
  if (kind === "integer") return (value) => [/^-?\d+$/.test(`${value}`) ? BigInt(`${value}`) : value, `${value}`];
  if (/^n?char$/.test(type)) return (value) => [value, unpadded(String(value))];
  if (kind === "decimal") return (value) => [value, Number(value)];
  if (!/date|time/.test(kind)) return asItIs;
  return (value) => {
    const parts = partsOfTime(String(value));
    if (!parts) return [value];
    const { date, clock, fraction, offset } = parts;
    const days = date ? [`${date}T`, `${date} `] : [""];
    const fractions = [fraction, ...[3, 6, 7].map((digits) => (fraction || ".").padEnd(digits + 1, "0"))];
    const zones = offset === "+00:00" ? ["", "Z", offset] : [offset];
    return [
      value,
      ...(date && clock === "00:00:00" && !fraction ? [date] : []),
      ...days.flatMap((day) => fractions.flatMap((part) => zones.map((zone) => day + clock + part + zone))),
    ];
  };
}
