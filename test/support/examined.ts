// Counts the rows that SQLite examines, by a function that every connection of the test gets.
import Sqlite from "better-sqlite3";
import { onSqlServer } from "./harness.js";

let listener = () => {};

const { exec } = Sqlite.prototype;
const prepared = new WeakSet();
Sqlite.prototype.exec = function (sql) {
  if (!prepared.has(this)) this.function("examined", (_) => listener() ?? 1);
  prepared.add(this);
  return exec.call(this, sql);
};

/** A condition that is true of every row. Put it first in a `where`. A server has no such count. */
export const EXAMINED = onSqlServer ? "1 = 1" : "examined(Id)";

export function onEachRowExamined(count) {
  listener = () => void count();
}
