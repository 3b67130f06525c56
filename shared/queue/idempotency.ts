import { createHash } from "node:crypto";
import { SpillwayError } from "../basics/errors.js";
import { canonicalJson, findJsonFault } from "../basics/json.js";
import type { Runtime } from "../store/runtime.js";
import type { Sql } from "../store/sql.js";
import { type IdempotencyKey, insertKeys, readKeys } from "../store/statements/keys.js";

export interface Idempotency {
  key: string;
  /** What the key is unique within. */
  scope: string;
  /** A repeat must match one of these. A default such as "now" makes the parsed ones differ, and spelling one out the given. */
  parsed: unknown;
  given: unknown;
}

/** Each clash shows that another request has committed a key, which the next look then finds. */
const MOST_LOOKS = 10;

const digest = (value: unknown) => createHash("sha256").update(canonicalJson(value)).digest("hex");

export function keyFor(targetId: string, { key, scope, parsed, given }: Idempotency): IdempotencyKey {
  // Two values that are not JSON could differ and still have one text.
  const givenFingerprint = findJsonFault(given ?? null) ? null : digest(given);
  return { hash: digest([scope, key]), fingerprint: digest(parsed), givenFingerprint, targetId };
}

const isRepeatOf = (holder: IdempotencyKey, key: IdempotencyKey) =>
  holder.fingerprint === key.fingerprint ||
  (key.givenFingerprint !== null && holder.givenFingerprint === key.givenFingerprint);

/**
 * Takes the keys that are free. For each target whose key is not, gives the id that has it. A conflict takes none.
 * It is returned and not thrown, so that it does not doom an ambient transaction.
 */
export async function takeKeys(
  { store }: Runtime,
  sql: Sql,
  keys: readonly IdempotencyKey[],
): Promise<Map<string, string> | SpillwayError> {
  const hashes = [...new Set(keys.map(({ hash }) => hash))];
  for (let looks = 1; ; looks++) {
    const holders = await readKeys(sql, hashes);
    const earlier = new Map<string, string>();
    const ours = new Map<string, IdempotencyKey>();
    for (const key of keys) {
      const holder = holders.get(key.hash) ?? ours.get(key.hash);
      if (!holder) ours.set(key.hash, key);
      else if (isRepeatOf(holder, key)) earlier.set(key.targetId, holder.targetId);
      else {
        const owner = holders.has(key.hash) ? holder.targetId : "an earlier task of the list";
        return new SpillwayError(
          "conflict",
          `The idempotency key already belongs to ${owner}, which has other parameters.`,
        );
      }
    }
    // Keys of ours from an earlier look have no task yet, so `readKeys` has freed them again.
    try {
      await insertKeys(sql, [...ours.values()]);
      return earlier;
    } catch (error) {
      if (looks >= MOST_LOOKS || !store.database.driver.errors.isDuplicateKey(error)) throw error;
    }
  }
}
