import type { Context } from "../../processor/context.js";
import { definitionsOf, hasName, wordsOf } from "../tables/definitions.js";
import type { Relation } from "../tables/relation.js";
import type { Changed } from "../tables/self-reading.js";
import { namesOf } from "../tables/self-reading.js";
import type { Token } from "../tables/sql-text.js";
import { namesIn } from "../tables/sql-text.js";
import type { Table } from "../tables/table.js";

/* Everything here goes by words, and not by what they mean. It may find a danger that is none, which costs only speed. */

/** A versioned table has the server write to its history. */
const writesUnseen = ({ hasTriggers, columns }: Table) =>
  hasTriggers || columns.some(({ generated, hidden, kind, id }) => id && generated && (hidden || kind === "datetime"));

/** The words of the triggers that changing these tables may fire, from one to the next. Undefined where they cannot be known. */
export async function triggersFiredBy(
  relation: Relation,
  tables: Table[],
  context: Context,
): Promise<(Set<string> | undefined)[]> {
  if (!tables.some(({ hasTriggers }) => hasTriggers)) return [];
  const left = await relation.query(context, relation.dialect.listTriggers);
  const fired: (Set<string> | undefined)[] = [];
  const isReached = ({ owner }: (typeof left)[number]) =>
    tables.some(({ name }) => name.toLowerCase() === String(owner).toLowerCase()) ||
    fired.some((words) => words && hasName(words, String(owner)));
  for (let next = left.findIndex(isReached); next >= 0; next = left.findIndex(isReached)) {
    const definition = left.splice(next, 1)[0]?.definition;
    // Its heading names its own table and its events, whatever it does.
    const words = new Set(wordsOf(String(definition).replace(/^.*?\b(AS|BEGIN)\b/is, "")));
    if (/\bINSTEAD\s+OF\b/i.test(String(definition))) words.add("instead");
    const views = await relation.query(context, relation.dialect.listViews);
    const isKnown =
      definition !== null &&
      !words.has("exec") &&
      !words.has("execute") &&
      !views.some(({ name }) => hasName(words, String(name)));
    fired.push(isKnown ? words : undefined);
  }
  return fired;
}

const ADDS_OR_REMOVES = ["insert", "delete", "merge", "replace"];

/** Such a trigger may keep rows of the table from changing, or add or remove some. */
export const mayAlterCounts = (words: Set<string> | undefined, table: Table) =>
  !words ||
  words.has("instead") ||
  words.has("ignore") ||
  (hasName(words, table.name) && ADDS_OR_REMOVES.some((word) => words.has(word)));

/** The words by which the SQL may reach beyond the row in hand: those of its subqueries, views and functions. */
async function wordsBeyondTheRow(
  relation: Relation,
  tokens: Token[],
  context: Context,
): Promise<Set<string> | "unknown"> {
  const names = namesIn(tokens);
  const words = new Set<string>();
  // On SQLite, a table's name may follow IN with no SELECT.
  const hasSubquery =
    names.has("select") || tokens.some(({ name }, at) => name === "in" && tokens[at + 1]?.text !== "(");
  const isQualifier = (at: number) =>
    tokens[at + 1]?.text === "." && tokens[at]?.name === relation.table.name.toLowerCase();
  const beyond = tokens.filter(({ depth }, at) => (depth > 0 || tokens[at - 1]?.name === "in") && !isQualifier(at));
  for (const word of hasSubquery ? wordsOf(beyond.map(({ text }) => text).join(" ")) : []) words.add(word);
  const mayCall = hasSubquery || tokens.some(({ text }, at) => text === "(" && tokens[at - 2]?.text === ".");
  const computed = relation.table.columns.filter(({ name, generated }) => generated && names.has(name.toLowerCase()));
  const formulas = computed.length > 0 ? await relation.dialect.formulasOf(relation.ask(context), relation.table) : [];
  if (formulas.includes(null)) return "unknown";
  const used = [...(mayCall ? [...names, ...words] : []), ...wordsOf(formulas.join(" "))];
  for await (const definition of definitionsOf(relation, used, context)) {
    if (!definition.words) return "unknown";
    for (const word of definition.words) words.add(word);
  }
  return words;
}

/**
 * Whether an earlier step may change what this SQL says of a later row.
 * @param affects the rows that the steps choose come first.
 */
export async function mayReadItsChanges(
  relation: Relation,
  tokens: Token[],
  affects: Changed[],
  context: Context,
): Promise<boolean> {
  const { table, keyset } = relation;
  const names = namesIn(tokens);
  const read = table.columns.filter(
    (column) => names.has(column.name.toLowerCase()) && !keyset.columns.includes(column),
  );
  const tables = affects.map((changed) => changed.table);

  const beyond = await wordsBeyondTheRow(relation, tokens, context);
  if (beyond === "unknown" || (beyond.size > 0 && tables.some(writesUnseen))) return true;
  const readsEveryColumn = beyond.has("*") || beyond.has("natural");
  const isRead = (changed: Changed) =>
    hasName(beyond, changed.table.name) &&
    (readsEveryColumn || (namesOf(changed)?.some((name) => hasName(beyond, name)) ?? true));
  if (affects.some(isRead)) return true;

  const byForeignKey = affects
    .slice(1)
    .filter((changed) => changed.table === table)
    .flatMap((changed) => namesOf(changed) ?? []);
  if (read.some(({ name }) => byForeignKey.includes(name.toLowerCase()))) return true;
  return (await triggersFiredBy(relation, tables, context)).some(
    (words) =>
      !words ||
      (hasName(words, table.name) &&
        (read.some(({ name, generated }) => generated || hasName(words, name)) ||
          ADDS_OR_REMOVES.some((word) => words.has(word)))),
  );
}
