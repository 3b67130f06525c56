import { unrecoverable } from "../../basics/errors.js";
import type { Context } from "../../processor/context.js";
import type { Column } from "../values/column.js";
import { definitionsOf, hasName } from "./definitions.js";
import { databaseFor } from "./open.js";
import type { Relation } from "./relation.js";
import type { Token } from "./sql-text.js";
import { namesIn, tokensOf } from "./sql-text.js";
import type { Table } from "./table.js";
import { keysOf } from "./table.js";

/** A table that a task changes, and which of its columns: undefined if whole rows come or go. */
export interface Changed {
  table: Table;
  columns?: Iterable<string> | undefined;
}

/** With those that the server computes, which may be made of them. */
export function namesOf({ table, columns }: Changed): string[] | undefined {
  return (
    columns &&
    [...columns, ...table.columns.flatMap(({ name, generated }) => (generated ? name : []))].map((name) =>
      name.toLowerCase(),
    )
  );
}

const ACROSS_ROWS = ["over", "limit", "top", "offset"];
const AGGREGATES = ["group", "distinct", "max", "min", "sum", "avg", "count"];
const hasAny = (tokens: Token[], words: string[]) => tokens.some(({ text }) => words.includes(text.toLowerCase()));

/** The column stands alone on one side of an equals sign. With a `qualifier`, it must have that before it. */
function isEquated(tokens: Token[], { name }: Column, qualifier?: string): boolean {
  return tokens.some((token, at) => {
    if (token.name !== name.toLowerCase() || (qualifier && tokens[at - 2]?.name !== qualifier.toLowerCase()))
      return false;
    let before = at - 1;
    while (tokens[before]?.text === ".") before -= 2;
    const isEquals = (sign: number) => tokens[sign]?.text === "=" && !/^[<>!]$/.test(tokens[sign - 1]?.text ?? "");
    return isEquals(at + 1) || isEquals(before);
  });
}

/** The subquery in `tokens`, from its bracket at `start`, asks only about the row in hand, by one of its unique keys. */
function asksByKey({ table }: Relation, tokens: Token[], start: number, end: number): boolean {
  const inside = tokens.slice(start, end);
  if (hasAny(inside, ACROSS_ROWS)) return false;
  const subject =
    tokens[start - 1]?.name === "in" ? tokens[start - (tokens[start - 2]?.name === "not" ? 3 : 2)]?.name : undefined;
  const isList = inside.filter(({ name }) => name === "select").length === 1 && !hasAny(inside, ["max", "min"]);
  return keysOf(table).some(
    (key) =>
      (isList && key.length === 1 && key[0]?.name.toLowerCase() === subject) ||
      (!hasAny(inside, ["or"]) && key.every((column) => isEquated(inside, column, table.name))),
  );
}

/** A query is run again for each page. What one of its rows holds may depend on no row that an earlier page has changed. */
export function refuseSelfReadingQuery({ described, keyset }: Relation, changed: Changed, context: Context): void {
  const tokens = tokensOf("sql", String(described.query?.text), databaseFor(described.location, context).engine);
  const mentions = [...tokens.keys()].filter(
    (at) => tokens[at]?.name === changed.table.name.toLowerCase() && isSourceAt(tokens, at),
  );
  if (mentions.length === 0 || namesOf(changed)?.some((name) => described.named.has(name)) === false) return;
  const isFirst = (at: number) => tokens[at]?.depth === 1 && !tokens.slice(0, at).some(({ name }) => name === "join");
  const isRowByRow = mentions.length === 1 && mentions.every(isFirst) && !hasAny(tokens, AGGREGATES);
  if (!hasAny(tokens, ACROSS_ROWS) && (isRowByRow || keyset.columns.every((column) => isEquated(tokens, column))))
    return;
  throw unrecoverable(
    `The query reads across rows of '${changed.table.name}', which this task changes, so each page would get another answer. ` +
      "Select its rows into a table of their own first, and read that.",
  );
}

/**
 * A subquery is evaluated again for each step, and by then the earlier steps have changed what it reads: "the oldest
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
  const { table } = changed;
  const columns = namesOf(changed);
  const tokens = tokensOf(option, sql, relation.databaseIn(context).engine);
  const refuse = (what: string, wayOn = "") =>
    unrecoverable(
      `The SQL in \`${option}\` ${what} what this task changes in '${table.name}', so each step would get another answer. ` +
        `${wayOn}Select that answer into a table of its own first, and have a subquery read that.`,
      { options: [option] },
    );
  for (const [at, { name }] of tokens.entries()) {
    if (name !== table.name.toLowerCase() || !isSourceAt(tokens, at)) continue;
    const start = tokens.findLastIndex(({ depth }, index) => index < at && depth === 0);
    const end = tokens.findIndex(({ depth }, index) => index > at && depth === 0);
    const named = namesIn(tokens.slice(start, end));
    if (table.identity !== relation.table.identity && asksByKey(relation, tokens, start, end)) continue;
    if (!columns || columns.some((column) => named.has(column))) throw refuse("has a subquery that reads");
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
    const readsColumn = !columns || words.has("*") || columns.some((column) => hasName(words, column));
    if (hasName(words, table.name) && readsColumn) throw refuse(`uses '${name}', which reads`);
  }
}

/** It stands where a FROM clause names a table, with or without a schema. */
function isSourceAt(tokens: Token[], at: number): boolean {
  if (tokens[at]?.depth === 0 || tokens[at + 1]?.text === ".") return false;
  let before = at - 1;
  while (tokens[before]?.text === ".") before -= 2;
  return (
    /^(from|join|apply)$/i.test(tokens[before]?.text ?? "") ||
    (tokens[before]?.text === "," && isInFromClause(tokens, before))
  );
}

function isInFromClause(tokens: Token[], at: number): boolean {
  const depth = Number(tokens[at]?.depth);
  const opening = (token: Token, index: number) =>
    index < at && (token.depth < depth || (token.depth === depth && /^(from|select)$/i.test(token.text)));
  return tokens.findLast(opening)?.name === "from";
}
