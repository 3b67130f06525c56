import { isNumeric } from "./header.js";

const shapeOf = (text: string) =>
  text
    .replace(/\d+/g, "0")
    .replace(/\p{Lu}/gu, "A")
    .replace(/\p{Ll}+/gu, "a");

/** With no table to compare them with: one of a header's names that may well be a value, like those below it. */
export function nameThatMayBeData(names: readonly string[], records: readonly object[]): string | undefined {
  const fields = names.map((name) => ({
    name,
    values: records.map((record) => String(Object(record)[name] ?? "").trim()).filter(Boolean),
  }));
  const plain = names.find(
    (name) => isNumeric(name) || /^-?[\d.]+e[+-]?\d+$|^(true|false)$|\S@\S+\.|:\/\//i.test(name),
  );
  if (plain !== undefined) return plain;
  const hasWordOverNumbers = fields.some(({ values }) => values.length > 0 && values.every(isNumeric));
  const isLikeItsCodes = (name: string, values: string[]) =>
    /\d|^\p{Lu}+$/u.test(name) && values.length > 0 && values.every((value) => shapeOf(value) === shapeOf(name));
  return fields.find(
    ({ name, values }) => values.includes(name) || (!hasWordOverNumbers && isLikeItsCodes(name, values)),
  )?.name;
}
