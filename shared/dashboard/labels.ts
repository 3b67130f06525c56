import { groupBy } from "../basics/collections.js";
import { shortenInside } from "../basics/text.js";

/** About what a box of the graph has room for. */
const LONGEST_LABEL = 20;

const wordsOf = (name: string) => name.match(/\p{Lu}?\p{Ll}+|\p{Lu}+|\p{N}+|\p{L}+/gu) ?? [];

/** A short form of each name. Those that would look alike keep their first word, and the words in which they differ. */
export function labelsFor(names: string[]): Map<string, string> {
  const labels = new Map<string, string>();
  for (const [label, alike] of groupBy([...new Set(names)], (name) => shortenInside(name, LONGEST_LABEL))) {
    const all = alike.map(wordsOf);
    const tells = (word: string, at: number) => at === 0 || all.some((words) => words[at] !== word);
    for (const name of alike)
      labels.set(name, alike.length > 1 ? shortenInside(wordsOf(name).filter(tells).join("…"), LONGEST_LABEL) : label);
  }
  return labels;
}
