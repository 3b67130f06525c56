import { groupBy } from "../../../basics/collections.js";
import { lenientJson } from "../../../basics/json.js";
import type { Connection, RequestOptions } from "../../../database/driver.js";
import type { Column } from "../../values/column.js";
import { converterFor } from "../../values/convert.js";
import { BadValue, quoteValue } from "../../values/reading.js";
import type { BulkWrite, RowGroup, TableDialect } from "../dialect.js";
import { BadRows, matchesByKey } from "../dialect.js";
import { Keyset } from "../keyset.js";
import { deletionsUnder, PARENTS } from "./clearing.js";
import type { TableRow } from "./rows.js";
import { bulkOf, listIn } from "./rows.js";
import type { Child, Target } from "./target.js";

/** Where a batch is sent, inside its transaction. */
export interface Line {
  dialect: TableDialect;
  connection: Connection;
  limits: RequestOptions;
}

/** A row that has a list, and what it holds in the columns that the list's rows refer to. */
interface Parent {
  place: number;
  key: unknown[];
  list: TableRow[];
}

/** Writes a batch, and then the rows of its lists. Gives the number of rows that `update` missed. */
export async function writeWithChildren(target: Target, bulk: BulkWrite, line: Line): Promise<number> {
  const { dialect, connection, limits } = line;
  if (target.children.length === 0) return dialect.write(connection, bulk, limits);
  const rows = bulk.groups.flatMap((group) => group.rows);
  const referred = [...new Set(target.children.flatMap(({ link }) => link.refersTo))];
  const stored: (unknown[] | undefined)[] = [];
  for (const groups of alikeInTurn(bulk, referred)) {
    const first = groups[0]?.first ?? 0;
    const part = { ...bulk, groups: groups.map((group) => ({ ...group, first: group.first - first })) };
    const found = await writeGiving(part, referred, line).catch((error) => blame(error, (place) => first + place));
    for (const values of found) stored.push(values);
  }

  const parentsOf = (child: Child, at: number) =>
    rows.flatMap((row, place): Parent | [] => {
      const [list, values] = [listIn(row, target, at), stored[place]];
      const key = values && child.link.refersTo.map((column) => values[referred.indexOf(column)]);
      return list && key ? { place, key, list } : [];
    });
  const lists = target.children.map((child, at) => ({ child, parents: lastOfEachKey(parentsOf(child, at)) }));
  for (const { child, parents } of bulk.mode === "insert" ? [] : lists) {
    const keyset = new Keyset({ ...target.table, qualifier: PARENTS }, child.link.refersTo, dialect);
    for (const { condition, values } of keyset.among(parents.map(({ key }) => key)))
      for (const sql of deletionsUnder(child, dialect, condition)) await connection.execute(sql, values, limits);
  }
  for (const { child, parents } of lists) await writeLists(child, parents, line);
  return stored.filter((values) => values === undefined).length;
}

/** The columns by which a written row can be found again. Undefined if its own values say all that is wanted. */
function finderOf(bulk: BulkWrite, group: RowGroup, wanted: Column[]): Column[] | undefined {
  if (matchesByKey(bulk, group)) return bulk.key;
  if (wanted.every((column) => group.columns.includes(column))) return undefined;
  return group.columns.filter(({ identity }) => identity);
}

/** The batch in order, in runs of groups whose stored values are learnt in the same way. */
function alikeInTurn(bulk: BulkWrite, wanted: Column[]): RowGroup[][] {
  const wayOf = (group: RowGroup) => String(finderOf(bulk, group, wanted)?.map(({ index }) => index));
  const runs: RowGroup[][] = [];
  for (const group of bulk.groups) {
    const run = runs.at(-1);
    if (run?.[0] && wayOf(run[0]) === wayOf(group)) run.push(group);
    else runs.push([group]);
  }
  return runs;
}

async function writeGiving(bulk: BulkWrite, wanted: Column[], { dialect, connection, limits }: Line) {
  const key = finderOf(bulk, bulk.groups[0] as RowGroup, wanted);
  if (key?.length !== 0) await dialect.write(connection, bulk, limits);
  if (!key) return bulk.groups.flatMap(({ rows }) => rows.map((row) => wanted.map(({ index }) => row[index])));
  const found = await dialect[key.length > 0 ? "findByKey" : "insertGiving"](
    connection,
    { ...bulk, key },
    wanted,
    limits,
  );
  const tidy = (value: unknown, at: number) =>
    typeof value === "string" ? (dialect.tidy(wanted[at] as Column)?.(value) ?? value) : value;
  return found.map((values) => values?.map(tidy));
}

/** Records with one key are written as if in turn, so the last list replaces the others. */
function lastOfEachKey(parents: Parent[]): Parent[] {
  const keyless = parents.find(({ key, list }) => list.length > 0 && key.includes(null));
  if (keyless) throw new BadRows(new Map([[keyless.place, "The record has no value for what its lists refer to"]]));
  return [...groupBy(parents, ({ key }) => lenientJson(key)).values()].flatMap((same) => same.at(-1) ?? []);
}

async function writeLists(child: Child, parents: Parent[], line: Line): Promise<void> {
  const { on } = child.link;
  const converters = on.map((column) => converterFor(column, { fromText: false }));
  const [rows, places] = [[] as TableRow[], [] as number[]];
  for (const { place, key, list } of parents) {
    if (list.length === 0) continue;
    const values = converters.map((convert, at) => {
      try {
        return convert(key[at]);
      } catch (error) {
        if (!(error instanceof BadValue)) throw error;
        const reason = `Column '${on[at]?.name}' of '${child.table.name}': ${quoteValue(key[at])} ${error.message}`;
        throw new BadRows(new Map([[place, reason]]));
      }
    });
    for (const row of list) {
      for (const [at, { index }] of on.entries()) row[index] = values[at];
      rows.push(row);
      places.push(place);
    }
  }
  if (rows.length === 0) return;
  await writeWithChildren(child, bulkOf(child, rows), line).catch((error) =>
    blame(error, (place) => places[place] as number, `An item of '${child.field}': `),
  );
}

/** Throws the error again, with any rows that it names at their places in the larger batch. */
function blame(error: unknown, placeOf: (place: number) => number, prefix = ""): never {
  if (!(error instanceof BadRows)) throw error;
  throw new BadRows(new Map([...error.reasons].map(([place, reason]) => [placeOf(place), prefix + reason])));
}
