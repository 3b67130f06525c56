import { createHash } from "node:crypto";
import { invalid } from "../basics/errors.js";
import { findJsonFault, type Json } from "../basics/json.js";
import { storable } from "../basics/text.js";
import type { Ledger } from "../processor/context.js";
import { deleteEntry, insertEntry, type LedgerEntry, readEntries, updateEntry } from "./statements/ledger.js";
import type { TaskStore } from "./store.js";

const LARGEST_VALUE = 64 * 1024;
/** The widths of the columns that only people read. */
const SHOWN_OF_NAME = 300;
const SHOWN_OF_KEY = 2000;

export function openLedger(store: TaskStore, name: string): Ledger {
  if (typeof name !== "string" || name === "") throw invalid("name", "Expected the name of a ledger");

  function hashOf(key: string): string {
    if (typeof key !== "string") throw invalid("key", "Expected text");
    return createHash("sha256")
      .update(JSON.stringify([name, key]))
      .digest("hex");
  }

  function entryFor(key: string, value: Json): LedgerEntry {
    const fault = findJsonFault(value);
    if (fault) throw invalid(["value", ...fault.path].join("."), fault.message);
    const content = JSON.stringify(value);
    if (content.length > LARGEST_VALUE) throw invalid("value", "Over 64 KB");
    return { hash: hashOf(key), ledger: storable(name, SHOWN_OF_NAME), key: storable(key, SHOWN_OF_KEY), content };
  }

  // Never repeated: after a lost reply, a second try would take its own entry for another's.
  const insert = (entry: LedgerEntry) =>
    store
      .runOnce(insertEntry, entry)
      .catch((error) => (store.database.driver.errors.isDuplicateKey(error) ? false : Promise.reject(error)));

  return {
    async read(keys) {
      const keysByHash = new Map(keys.map((key) => [hashOf(key), key]));
      const found = await store.run(readEntries, [...keysByHash.keys()]);
      return new Map([...found].map(([hash, content]) => [keysByHash.get(hash) as string, JSON.parse(content)]));
    },
    add: async (key, value) => insert(entryFor(key, value)),
    async set(key, value) {
      const entry = entryFor(key, value);
      // Both miss only if another session adds the key between them, and then the next update finds it.
      for (;;) if ((await store.run(updateEntry, entry)) || (await insert(entry))) return;
    },
    delete: async (key) => store.run(deleteEntry, hashOf(key)),
  };
}
