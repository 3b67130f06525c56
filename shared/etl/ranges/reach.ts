import type { Context } from "../../processor/context.js";
import { definitionsOf, hasName, wordsOf } from "../tables/definitions.js";
import type { Relation } from "../tables/relation.js";
import type { Changed } from "../tables/self-reading.js";
import { namesOf } from "../tables/self-reading.js";
import type { Token } from "../tables/sql-text.js";
import { namesIn } from "../tables/sql-text.js";
import type { Table } from "../tables/table.js";
import { ADDS_OR_REMOVES, triggersFiredBy } from "./triggers.js";

/* Everything here goes by words, and not by what they mean. It may find a danger that is none, which costs only speed. */

/** A versioned table has the server write to its history. */
const writesUnseen = ({ hasTriggers, columns }: Table) =>
  hasTriggers || columns.some(({ generated, hidden, kind, id }) => id && generated && (hidden || kind === "datetime"));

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
    ({ words }) =>
      !words ||
      (hasName(words, table.name) &&
        (read.some(({ name, generated }) => generated || hasName(words, name)) ||
          ADDS_OR_REMOVES.some((word) => words.has(word)))),
  );
}
