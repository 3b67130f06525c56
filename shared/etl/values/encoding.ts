import type { Json } from "../../basics/json.js";
import { TypedValue } from "../../database/typed.js";

/** A value of a row or of a parameter as JSON, with every digit and byte. */
export function encodeValue(value: unknown): Json {
  if (typeof value === "bigint") return { integer: String(value) };
  if (value instanceof Uint8Array) return { bytes: Buffer.from(value).toString("base64") };
  if (value instanceof Date) return { time: value.getTime() };
  if (value instanceof TypedValue) return { type: value.type, of: encodeValue(value.value) };
  if (typeof value === "number" && !Number.isFinite(value)) return { number: String(value) };
  return (value ?? null) as Json;
}

export function decodeValue(value: Json | undefined): unknown {
  if (typeof value !== "object" || value === null) return value;
  const { integer, bytes, time, number, type, of } = Object(value);
  if (type) return new TypedValue(type, decodeValue(of) as TypedValue["value"]);
  if (time !== undefined) return new Date(time);
  if (number) return Number(number);
  return integer === undefined ? Buffer.from(bytes ?? "", "base64") : BigInt(integer);
}
