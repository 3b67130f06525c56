/* The browser runs this file too, so it imports nothing from Node. */
import { compareNumber, isSafeNumber, splitNumber } from "lossless-json";
import { shorten } from "./text.js";

/** A double holds any 15 digits. More are kept only if they are that very double, spelt out as some languages do. */
function findRoundedNumber(json: string): string | undefined {
  for (const [token] of json.matchAll(/"[^"\\]*(?:\\.[^"\\]*)*"|-?\d[\d.eE+-]*/g)) {
    if (token.startsWith('"') || isSafeNumber(token)) continue;
    const { digits } = splitNumber(token);
    const number = Number(token);
    if (digits.length > 100 || compareNumber(token, number.toPrecision(digits.length)) !== 0) return token;
  }
}

/** In words, if reading this JSON would round one of its numbers. */
export function roundingIn(json: string): string | undefined {
  const rounded = findRoundedNumber(json);
  return rounded && `The number ${shorten(rounded, 40)} would lose digits. Send it as text`;
}
