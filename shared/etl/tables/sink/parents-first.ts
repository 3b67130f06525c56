import { getOrAdd } from "../../../basics/collections.js";
import { lenientJson } from "../../../basics/json.js";
import { READY_BATCH_SIZE } from "../../parts/options.js";
import type { Column } from "../../values/column.js";
import type { Link } from "../catalog.js";
import type { TableRow } from "./rows.js";

interface Batch {
  rows: TableRow[];
  positions: number[];
}

type Placed = { row: TableRow; position: number };

/**
 * For a table that refers to itself: the same rows, each after those that it refers to. The engine checks each
 * statement, so a row would otherwise be refused for a parent in a later batch.
 */
export async function* parentsFirst(batches: AsyncIterable<Batch>, links: Link[]): AsyncGenerator<Batch> {
  const given = new Set<string>();
  const waiting = new Map<string, Placed[]>();
  const ready: Placed[] = [];
  const namesOf = ({ row }: Placed, side: "on" | "refersTo") =>
    links.flatMap((link, at) => nameOf(row, link[side], at) ?? []);

  function offer(offered: Placed[]): void {
    for (const placed of offered) {
      const own = namesOf(placed, "refersTo");
      const absent = namesOf(placed, "on").find((name) => !given.has(name) && !own.includes(name));
      if (absent) getOrAdd(waiting, absent, () => []).push(placed);
      else ready.push(placed);
      for (const name of absent ? [] : own) for (const child of release(name)) offered.push(child);
    }
  }
  function release(name: string): Placed[] {
    const children = waiting.get(name) ?? [];
    given.add(name);
    waiting.delete(name);
    return children;
  }
  function* drain(): Generator<Batch> {
    while (ready.length > 0) {
      const some = ready.splice(0, READY_BATCH_SIZE);
      yield { rows: some.map(({ row }) => row), positions: some.map(({ position }) => position) };
    }
  }

  for await (const { rows, positions } of batches) {
    offer(rows.map((row, index) => ({ row, position: positions[index] as number })));
    yield* drain();
  }
  // What is left refers to rows that the table had before, or to none, or round in a circle.
  const left = new Set([...waiting.values()].flat().flatMap((placed) => namesOf(placed, "refersTo")));
  for (const name of waiting.keys()) if (!left.has(name)) offer(release(name));
  for (const name of waiting.keys()) offer(release(name));
  yield* drain();
}

function nameOf(row: TableRow, columns: Column[], link: number): string | undefined {
  const values = columns.map(({ index }) => row[index] ?? null);
  return values.includes(null) ? undefined : lenientJson([link, ...values.map(String)]);
}
