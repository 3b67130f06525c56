import type { Context } from "../../processor/context.js";
import { hasName, wordsOf } from "../tables/definitions.js";
import type { Relation } from "../tables/relation.js";
import type { Changed } from "../tables/self-reading.js";
import type { Table } from "../tables/table.js";
import { keysOf } from "../tables/table.js";
import type { Column } from "../values/column.js";

/* A trigger is judged by its words, and not by what they mean. */

export interface Trigger {
  body: string;
  /** Undefined where they do not tell all that it does. */
  words: Set<string> | undefined;
}

/** The triggers that changing these tables may fire, from one to the next. */
export async function triggersFiredBy(relation: Relation, tables: Table[], context: Context): Promise<Trigger[]> {
  if (!tables.some(({ hasTriggers }) => hasTriggers)) return [];
  const left = await relation.query(context, relation.dialect.listTriggers);
  const fired: Trigger[] = [];
  const isReached = ({ owner }: (typeof left)[number]) =>
    tables.some(({ name }) => name.toLowerCase() === String(owner).toLowerCase()) ||
    fired.some(({ words }) => words && hasName(words, String(owner)));
  for (let next = left.findIndex(isReached); next >= 0; next = left.findIndex(isReached)) {
    const definition = left.splice(next, 1)[0]?.definition;
    // Its heading names its own table and its events, whatever it does.
    const body = String(definition).replace(/^.*?\b(AS|BEGIN)\b/is, "");
    const words = new Set(wordsOf(body));
    if (/\bINSTEAD\s+OF\b/i.test(String(definition))) words.add("instead");
    const views = await relation.query(context, relation.dialect.listViews);
    const isKnown =
      definition !== null &&
      !words.has("exec") &&
      !words.has("execute") &&
      !views.some(({ name }) => hasName(words, String(name)));
    fired.push({ body, words: isKnown ? words : undefined });
  }
  return fired;
}

export const ADDS_OR_REMOVES = ["insert", "delete", "merge", "replace"];

/** Such a trigger may keep rows of the table from changing, or add or remove some. */
export const mayAlterCounts = ({ words }: Trigger, table: Table) =>
  !words ||
  words.has("instead") ||
  words.has("ignore") ||
  (hasName(words, table.name) && ADDS_OR_REMOVES.some((word) => words.has(word)));

/** The columns of the relation that its triggers assign in an UPDATE that is not tied to the firing row's key. */
export async function writtenAcrossRows(relation: Relation, affects: Changed[], context: Context): Promise<Column[]> {
  const { table } = relation;
  const triggers = await triggersFiredBy(
    relation,
    affects.map((changed) => changed.table),
    context,
  );
  const updates = triggers
    .flatMap(({ body }) => body.split(/\bUPDATE\b/i).slice(1))
    .map((update) => update.toLowerCase().replace(/[[\]"`]/g, ""))
    .filter((update) => hasName(new Set(wordsOf(update)), table.name));
  const isOfOwnRow = (update: string) => {
    const ties = [...update.matchAll(/([\p{L}\p{N}_]+)\s*(?:=|\s+in\s*\(\s*select)\s*(?:\w+\.)?\1\b(?!\s*[-+*/|])/gu)];
    const tied = new Set(ties.map(([, name]) => String(name)));
    return tied.has("rowid") || keysOf(table).some((key) => key.every(({ name }) => hasName(tied, name)));
  };
  const assigned = updates
    .filter((update) => !isOfOwnRow(update))
    .flatMap((update) => [...update.matchAll(/(?:\bset\b|,)([^=,]+)=/g)].flatMap(([, name]) => wordsOf(String(name))));
  return table.columns.filter(({ name }) => hasName(new Set(assigned), name));
}
