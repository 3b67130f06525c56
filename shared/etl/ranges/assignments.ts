import { unrecoverable } from "../../basics/errors.js";
import type { Token } from "../tables/sql-text.js";
import { splitAt, textOf } from "../tables/sql-text.js";
import type { Table } from "../tables/table.js";
import type { Column } from "../values/column.js";

const COMPOUND = /^[-+*/%&^|]$/;

/** What a SET clause assigns to each column, as expressions that a SELECT can evaluate. */
export function assignmentsIn(set: string, tokens: Token[], table: Table): Map<Column, string> {
  const assignments = new Map<Column, string>();
  for (const assignment of splitAt(tokens, ({ text, depth }) => depth === 0 && text === ",")) {
    const equals = assignment.findIndex(({ text, depth }) => depth === 0 && text === "=");
    const [left, right] = [assignment.slice(0, equals), assignment.slice(equals + 1)];
    const operator = COMPOUND.test(left.at(-1)?.text ?? "") ? left.pop()?.text : undefined;
    const isList = left[0]?.text === "(";
    const named = isList ? left.filter(({ text }) => !"(,)".includes(text)) : left.slice(-1);
    const columns = named.flatMap(({ name, text }) =>
      table.columns.filter((column) => column.name.toLowerCase() === (name ?? text.slice(1, -1).toLowerCase())),
    );
    if (equals < 0 || columns.length !== named.length || textOf(set, right).toLowerCase() === "default") {
      throw unrecoverable(
        `The SQL may read what this task changes, so its new values are worked out first, and "${textOf(set, assignment)}" gives none. Write it as a column, an equals sign and a value.`,
        { options: ["set"] },
      );
    }
    const value = `(${textOf(set, right)}\n)`;
    if (!isList)
      for (const column of columns)
        assignments.set(column, operator ? `${table.qualifier}.${column.quoted} ${operator} ${value}` : value);
    // SQLite's row value: a subquery, or a list in brackets.
    const row = `${/^(select|with|values)$/.test(right[1]?.name ?? "") ? "" : "SELECT "}${textOf(set, right.slice(1, -1))}\n`;
    const names = columns.map((_, index) => `spillway_${index}`);
    if (isList)
      for (const [index, column] of columns.entries())
        assignments.set(
          column,
          `(WITH spillway_row (${names.join(", ")}) AS (${row}) SELECT ${names[index]} FROM spillway_row)`,
        );
  }
  return assignments;
}
