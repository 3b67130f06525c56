import type { Context } from "../../processor/context.js";
import type { Relation } from "./relation.js";

export const wordsOf = (text: string) =>
  text.toLowerCase().match(/[\p{L}\p{N}_]+|(?<=(?:select|distinct|all)\s+|[.,]\s*|checksum\s*\(\s*)\*/gu) ?? [];
export const hasName = (words: Set<string>, name: string) => wordsOf(name).every((word) => words.has(word));

/** The views and functions of these names, and those that they use in turn, each with the words of its definition. */
export async function* definitionsOf(relation: Relation, names: string[], context: Context) {
  if (names.length === 0) return;
  const { listViews, readDefinition } = relation.dialect;
  const all = (await relation.query(context, listViews)).map(({ name }) => String(name));
  const found = new Set(all.filter((name) => names.includes(name.toLowerCase())));
  for (const name of found) {
    const texts = (await relation.query(context, readDefinition, { spillway_name: name })).map(
      ({ definition }) => definition,
    );
    const words = texts.includes(null) ? undefined : new Set(wordsOf(texts.join(" ")));
    yield { name, words };
    for (const other of all) if (words && hasName(words, other)) found.add(other);
  }
}
