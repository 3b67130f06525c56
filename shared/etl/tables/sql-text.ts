import { unrecoverable } from "../../basics/errors.js";
import type { Engine } from "../../database/driver.js";

/*
 * `set` and `where` are pieces of a statement whose other pieces keep it to one range of keys. The server checks what
 * they mean. This checks only that they stay pieces: a stray bracket or comment could otherwise cut the range off, and
 * each step would change the whole table.
 */

export interface Token {
  text: string;
  /** What it names, in lower case, if it is a word or a quoted name. */
  name: string | undefined;
  /** How many brackets are open around it. */
  depth: number;
  /** Where it begins in the SQL. */
  at: number;
}

const COMMENT = String.raw`--[^\r\n]*|/\*.*?\*/`;
const QUOTED = String.raw`'(?:[^']|'')*'|"(?:[^"]|"")*"|\[(?:[^\]]|\]\])*\]|\x60(?:[^\x60]|\x60\x60)*\x60`;
const WORD = String.raw`[\p{L}\p{N}_@#$]+`;
const TOKEN = new RegExp(String.raw`${COMMENT}|${QUOTED}|${WORD}|/\*|\S`, "gsu");
const UNCLOSED = ["'", '"', "[", "`", "/*"];
/** T-SQL needs no semicolon, so outside brackets any of these starts another clause or statement. */
const ENDS_THE_PIECE =
  /^(where|from|select|insert|update|delete|exec|execute|set|declare|drop|alter|create|union|order|group)$/i;

function nameIn(text: string): string | undefined {
  if (/^[\p{L}_]/u.test(text)) return text.toLowerCase();
  const close = text.slice(-1);
  return /^["[`]/.test(text)
    ? text
        .slice(1, -1)
        .replaceAll(close + close, close)
        .toLowerCase()
    : undefined;
}

export function tokensOf(option: string, sql: string, engine: Engine): Token[] {
  const refuse = (why: string) => unrecoverable(`The SQL in \`${option}\` ${why}.`, { options: [option] });
  const tokens: Token[] = [];
  let depth = 0;
  for (const { 0: text, index: at } of sql.matchAll(TOKEN)) {
    if (UNCLOSED.includes(text)) throw refuse(`has a ${text} that is never closed`);
    if (text.startsWith("/*") && engine === "sqlserver" && text.includes("/*", 2))
      throw refuse("has a comment inside a comment");
    if (/^(--|\/\*)/.test(text)) continue;
    if (text === ";") throw refuse("has a semicolon. It is a part of one statement");
    if (text === ")" && --depth < 0) throw refuse("closes a bracket that it did not open");
    const isOperator = tokens.at(-1)?.name === "distinct";
    if (depth === 0 && ENDS_THE_PIECE.test(text) && !isOperator) {
      throw refuse(`has the word ${text.toUpperCase()} outside brackets. Leave it out, or put a subquery in brackets`);
    }
    tokens.push({ text, name: nameIn(text), depth, at });
    if (text === "(") depth++;
  }
  if (depth > 0) throw refuse("has a bracket that is never closed");
  if (tokens.length === 0) throw refuse("is empty");
  return tokens;
}

/** One spelling for all the ways of spacing, quoting and commenting it. */
export function spellingOf(tokens: readonly Token[]): string {
  const words = tokens.map(({ text, name }) =>
    name === undefined ? text : /^[\p{L}_][\p{L}\p{N}_]*$/u.test(name) ? name : `[${name}]`,
  );
  const isWord = (text = "") => /^[\p{L}\p{N}_@#$'[]/u.test(text);
  return words.map((word, index) => (isWord(word) && isWord(words[index - 1]) ? ` ${word}` : word)).join("");
}

/** Its words and names, and its parameters with no sign before them, in lower case. */
export function namesIn(tokens: readonly Token[]): Set<string> {
  return new Set(tokens.flatMap(({ text, name }) => name ?? (/^[@$]/.test(text) ? text.slice(1).toLowerCase() : [])));
}

/** The names that the assignments of a SET clause write to, and those that they read. */
export function namesInAssignments(tokens: Token[]): { written: Set<string>; read: Set<string> } {
  const names = { written: new Set<string>(), read: new Set<string>() };
  let side = names.written;
  for (const { text, name, depth } of tokens) {
    // `@v = Id = 5` assigns to a column on the right of its first equals sign.
    if (side === names.written && text.startsWith("@"))
      throw unrecoverable(`The SQL in \`set\` assigns to ${text}, which is not a column.`, { options: ["set"] });
    if (depth === 0 && text === ",") side = names.written;
    else if (depth === 0 && text === "=") side = names.read;
    // SQLite takes text in single quotes for a column's name here.
    else if (side === names.written && text.startsWith("'")) side.add(text.slice(1, -1).toLowerCase());
    else if (name !== undefined) side.add(name);
  }
  return names;
}

/** The SQL that these neighbouring tokens stand for, as it was typed. */
export function textOf(sql: string, tokens: readonly Token[]): string {
  const last = tokens.at(-1);
  return last ? sql.slice(tokens[0]?.at, last.at + last.text.length) : "";
}

/** The runs of tokens between those that `isBreak` picks. */
export function splitAt(tokens: readonly Token[], isBreak: (token: Token) => boolean): Token[][] {
  const runs: Token[][] = [[]];
  for (const token of tokens) {
    if (isBreak(token)) runs.push([]);
    else runs.at(-1)?.push(token);
  }
  return runs;
}
