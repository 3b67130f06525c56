import { unrecoverable } from "../../basics/errors.js";
import type { Context } from "../../processor/context.js";
import type { Relation } from "../tables/relation.js";
import type { Token } from "../tables/sql-text.js";
import { namesIn, tokensOf } from "../tables/sql-text.js";
import type { Table } from "../tables/table.js";
import type { Column } from "../values/column.js";

/** A table that a task changes, and which of its columns: undefined if whole rows come or go. */
interface Changed {
  table: Table;
  columns?: Set<string> | undefined;
  /** A subquery that names all the columns of one of these asks only about the row in hand. */
  unlessBy?: Column[][];
}

/**
 * A subquery is evaluated again for each range, and by then the earlier ranges have changed what it reads: "the oldest
 * 600" would be 600 more rows each time.
 */
export async function refuseSelfReading(
  relation: Relation,
  option: string,
  sql: string | undefined,
  changed: Changed,
  context: Context,
): Promise<void> {
  if (!sql) return;
  const { table, columns, unlessBy = [] } = changed;
  const tokens = tokensOf(option, sql, context.database.engine);
  const refuse = (what: string, wayOn = "") =>
    unrecoverable(
      `The SQL in \`${option}\` ${what} what this task changes in '${table.name}', so each range would get another answer. ` +
        `${wayOn}Select that answer into a table of its own first, and have a subquery read that.`,
      { options: [option] },
    );
  for (const [at, { name }] of tokens.entries()) {
    if (name !== table.name.toLowerCase() || !isSourceAt(tokens, at)) continue;
    const start = tokens.findLastIndex(({ depth }, index) => index < at && depth === 0);
    const end = tokens.findIndex(({ depth }, index) => index > at && depth === 0);
    const named = namesIn(tokens.slice(start, end));
    if (unlessBy.some((key) => key.every((column) => named.has(column.name.toLowerCase())))) continue;
    if (!columns || [...columns].some((column) => named.has(column))) throw refuse("has a subquery that reads");
  }

  const used = tokens.flatMap(({ name }, at) =>
    name && (isSourceAt(tokens, at) || tokens[at + 1]?.text === "(") ? name : [],
  );
  for await (const { name, words } of definitionsOf(relation, used, context)) {
    if (!words)
      throw refuse(
        `uses '${name}', whose definition this login cannot see, and which may read`,
        "Grant it VIEW DEFINITION on that. Or: ",
      );
    const readsColumn = !columns || words.has("*") || [...columns].some((column) => hasName(words, column));
    if (hasName(words, table.name) && readsColumn) throw refuse(`uses '${name}', which reads`);
  }
}

/** It stands where a FROM clause names a table, with or without a schema. */
function isSourceAt(tokens: Token[], at: number): boolean {
  if (tokens[at]?.depth === 0 || tokens[at + 1]?.text === ".") return false;
  let before = at - 1;
  while (tokens[before]?.text === ".") before -= 2;
  return /^(from|join|apply)$/i.test(tokens[before]?.text ?? "") || tokens[before]?.text === ",";
}

const wordsOf = (text: string) => text.toLowerCase().match(/[\p{L}\p{N}_]+|(?<=select\s+|[.,]\s*)\*/gu) ?? [];
const hasName = (words: Set<string>, name: string) => wordsOf(name).every((word) => words.has(word));

/** The views and functions of these names, and those that they use in turn, each with the words of its definition. */
async function* definitionsOf(relation: Relation, names: string[], context: Context) {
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
