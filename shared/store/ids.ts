import { randomInt } from "node:crypto";
import { v7 as uuidv7 } from "uuid";

let serial = randomInt(2 ** 47);

/**
 * Ids of one process sort in the order that they were made, on both engines, which settles ties between tasks. Version 7
 * does so as text. SQL Server compares the last six bytes first, so those count up too.
 */
export function newId(): string {
  return uuidv7().slice(0, -12) + (serial++).toString(16).padStart(12, "0");
}
