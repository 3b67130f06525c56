export function chunks<Item>(items: readonly Item[], size: number): Item[][] {
  const result: Item[][] = [];
  for (let start = 0; start < items.length; start += size) result.push(items.slice(start, start + size));
  return result;
}

export function getOrAdd<Key, Value>(
  map: { get(key: Key): Value | undefined; set(key: Key, value: Value): unknown },
  key: Key,
  create: () => Value,
): Value {
  let value = map.get(key);
  if (value === undefined) {
    value = create();
    map.set(key, value);
  }
  return value;
}

/**
 * Finds the bad items of a batch: each time that `attempt` says "halve", it is given the halves in turn instead.
 * False as soon as an attempt gives false.
 */
export async function halving<Item>(
  items: readonly Item[],
  attempt: (some: readonly Item[]) => Promise<boolean | "halve">,
): Promise<boolean> {
  const outcome = await attempt(items);
  if (outcome !== "halve") return outcome;
  for (const half of chunks(items, Math.ceil(items.length / 2))) if (!(await halving(half, attempt))) return false;
  return true;
}

export function groupBy<Item, Key>(items: readonly Item[], keyOf: (item: Item) => Key): Map<Key, Item[]> {
  const groups = new Map<Key, Item[]>();
  for (const item of items) getOrAdd(groups, keyOf(item), () => []).push(item);
  return groups;
}
