import type { Context } from "../../processor/context.js";
import type { Key } from "../tables/keyset.js";
import type { Condition, Relation } from "../tables/relation.js";
import { allOf } from "../tables/relation.js";
import { shareOf } from "../tables/share.js";
import type { Token } from "../tables/sql-text.js";
import { spellingOf, splitAt, textOf, tokensOf } from "../tables/sql-text.js";

/** The keys between which a task's rows lie. A null `end` means that it has none. */
export type Bounds = { after?: Key | null | undefined; end: Key | null };

const JOINING_WORDS = ["and", "or", "in", "between"];

/** The parts of a condition that must each be true. */
function conjunctsOf(tokens: Token[]): Token[][] {
  const outermost = tokens.filter(({ depth }) => depth === 0);
  const is = (word: string) => (token: Token) => token.text.toLowerCase() === word;
  if (outermost.some(is("or")) || outermost.some(is("case"))) return [tokens];
  const ofBetween = outermost
    .filter(is("between"))
    .map(({ at }) => outermost.find((token) => token.at > at && is("and")(token)));
  return splitAt(tokens, (token) => token.depth === 0 && is("and")(token) && !ofBetween.includes(token));
}

/** It compares this one column with constants, and so an index can answer it. */
function comparesOnly(tokens: Token[], column: string, table: string): boolean {
  const isAllowed = ({ text, name }: Token, index: number) => {
    const [before, after] = [tokens[index - 1]?.text ?? "", tokens[index + 1]?.text ?? ""];
    if (text === "-") return /^([(,=<>]|and|between)$/i.test(before);
    if (name === undefined) return /^[\d@$'(),.=<>]/.test(text);
    return (
      name === column ||
      JOINING_WORDS.includes(text.toLowerCase()) ||
      (name === table && after === ".") ||
      (text === "N" && after.startsWith("'"))
    );
  };
  return tokens.every(isAllowed) && tokens.some(({ name }) => name === column);
}

const listsValues = (tokens: Token[]) => !tokens.some(({ text }) => /^([<>]|between)$/i.test(text));

/** What `where` says of the key alone. It lets a walk leave out the rest of the table. */
export class KeyConditions {
  /** All of it, which bounds the walk. */
  readonly all: Condition;
  /** Of that, lists of values, which leave gaps between the bounds. */
  readonly lists: Condition;
  readonly spelling: string | undefined;

  constructor(
    private readonly relation: Relation,
    where: string | undefined,
    { database }: Context,
  ) {
    const conjuncts = where ? conjunctsOf(tokensOf("where", where, database.engine)) : [];
    const usable: Token[][] = [];
    for (const { name } of relation.keyset.columns) {
      const own = conjuncts.filter((tokens) =>
        comparesOnly(tokens, name.toLowerCase(), relation.table.name.toLowerCase()),
      );
      usable.push(...own);
      // An index finds a later column only under given values of the earlier ones.
      if (!own.some(listsValues)) break;
    }
    const sql = (some: Token[][]) =>
      some.map((tokens) => `(${textOf(String(where), tokens)}\n)`).join(" AND ") || undefined;
    this.all = sql(usable);
    this.lists = sql(usable.filter(listsValues));
    this.spelling = usable.map(spellingOf).join(" and ") || undefined;
  }

  /** Within the task's share, as the table is now. */
  async findBounds(context: Context): Promise<Bounds> {
    const { relation } = this;
    const { keyset } = relation;
    const { after, through } = shareOf(context);
    if (!this.all) return { end: through ?? (await relation.highestKey(context)) };
    const keyAt = async (order: string, condition: string, values: object) => {
      const sql = `SELECT ${keyset.selection} ${relation.from(condition)} ${relation.first(1, context, order)}`;
      const [row] = await relation.query(context, sql, values);
      return row ? relation.exactly(keyset.keyOf(row), context) : null;
    };
    const matching = allOf(this.all, after && keyset.anywhereAfter("after"), through && keyset.through("through"));
    const share = { ...keyset.values("after", after), ...keyset.values("through", through) };
    const first = await keyAt(keyset.order, matching, share);
    if (!first) return { end: null };
    return {
      after: await keyAt(
        keyset.reverseOrder,
        `${keyset.through("first")} AND NOT ${keyset.at("first")}`,
        keyset.values("first", first),
      ),
      end: await keyAt(keyset.reverseOrder, matching, share),
    };
  }
}
