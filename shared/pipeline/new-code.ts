import { isDeepStrictEqual } from "node:util";
import { canonicalJson } from "../basics/json.js";
import { shorten } from "../basics/text.js";
import type { Facts } from "../processor/lifecycle.js";
import type { Origin } from "../store/bookkeeping.js";
import type { StoredTask } from "../store/task.js";

type Begun = Pick<StoredTask, "cursor" | "sourceExhausted" | "partitionOf" | "bookkeeping">;

const START_OVER = "retry it from the beginning (spillway retry ID --from-start)";

/** A partition has begun as soon as it exists, because its range is made of keys too. */
export function hasBegun({ cursor, sourceExhausted, partitionOf }: Begun): boolean {
  return cursor !== null || sourceExhausted || partitionOf !== null;
}

/** Facts that were never stored cannot be compared, and are taken to be the same. */
function changesIn(owner: string, before: Facts | undefined, now: Facts | undefined): string[] {
  const quoted = (fact: string | undefined) => (fact ? `'${shorten(fact, 200)}'` : "none");
  return Object.entries(before ?? {})
    .filter(([name, fact]) => !isDeepStrictEqual(fact, now?.[name]))
    .map(([name, fact]) => `${owner} ${name} was ${quoted(fact)} and is now ${quoted(now?.[name])}`);
}

/** Why the task may not go on from its checkpoint with the code that is deployed now. Undefined if it may. */
export function objectionTo(now: Origin, task: Begun): string | undefined {
  if (!hasBegun(task)) return undefined;
  const { origin = {}, offered } = task.bookkeeping;
  const since = (changes: string[]) => `The processor has changed since this task began: ${changes.join(", and ")}.`;

  const moved = changesIn("its", origin.source, now.source);
  if (moved.length > 0) {
    const whole = task.partitionOf ? `, giving the id of the whole, ${task.partitionOf}` : "";
    return `${since(moved)} The saved cursor would skip or repeat records. Deploy the earlier code and retry the task, or ${START_OVER}${whole}.`;
  }
  const changes = changesIn("its sink's", origin.sink, now.sink);
  if (origin.version !== now.version) {
    changes.push(`its version was ${origin.version ?? "none"} and is now ${now.version ?? "none"}`);
  }
  if (changes.length === 0 || canonicalJson(offered) === canonicalJson(now)) return undefined;
  return `${since(changes)} Retry the task to go on from its checkpoint with the new code, or ${START_OVER}.`;
}

/** Changes that the task goes on through, and that someone reading the log should know of. */
export function remarksOn(now: Origin, task: Begun): string[] {
  return hasBegun(task) ? changesIn("its", task.bookkeeping.origin?.notes, now.notes) : [];
}
