import type { z } from "zod";
import { invalid, parseRequest, SpillwayError } from "../basics/errors.js";
import { type Json, keptJson } from "../basics/json.js";
import { type Turn, turnFor } from "../processor/exclusive.js";
import type { Processor } from "../processor/types.js";
import type { Runtime } from "../store/runtime.js";
import { readTasks } from "../store/statements/read.js";
import * as statements from "../store/statements/saved-states.js";
import { lockTurn } from "../store/statements/turns.js";
import { describeTasks } from "./describe.js";
import { exclusiveKey, isoInstant, recordTypeOf, stateListOptions } from "./requests.js";
import type { Paged, SavedState } from "./view.js";

export type StateListOptions = z.input<typeof stateListOptions>;

/** A page of states of 64 KB each then stays under 8 MB. */
const MOST_LISTED = 100;

/** A record type that this app does not have may be another app's, so only a known one is checked. */
function turnNamed({ registry }: Runtime, type: string | Processor, key: string | number | undefined): Turn {
  const recordType = recordTypeOf(type);
  const processor = registry.find(recordType)?.processor;
  if (processor && !processor.exclusive)
    throw invalid("recordType", `'${recordType}' is not exclusive, so it has no state`);
  if (key === undefined && typeof processor?.exclusive === "function")
    throw invalid("key", `'${recordType}' has a state for each key`);
  if (key && processor?.exclusive === true) throw invalid("key", `'${recordType}' has one state, and no keys`);
  return turnFor(processor?.recordType ?? recordType, parseRequest(exclusiveKey, String(key ?? ""), ["key"]));
}

export async function getState(
  runtime: Runtime,
  type: string | Processor,
  key?: string | number,
): Promise<Json | undefined> {
  const stored = await runtime.store.run(statements.readState, turnNamed(runtime, type, key).hash);
  return stored && JSON.parse(stored);
}

export async function setState(
  runtime: Runtime,
  type: string | Processor,
  key: string | number | undefined,
  value: Json | undefined,
): Promise<void> {
  const turn = turnNamed(runtime, type, key);
  const state = value === undefined ? null : keptJson(value, (why) => invalid("value", why));
  if (!runtime.registry.find(turn.recordType) && !(await runtime.store.run(statements.readState, turn.hash)))
    runtime.registry.require(turn.recordType);
  const holder = await runtime.store.transactOnce(async (sql) => {
    const { heldBy } = await lockTurn(sql, turn);
    if (!heldBy) await statements.replaceState(sql, turn.hash, state);
    return heldBy;
  });
  if (holder)
    throw new SpillwayError(
      "conflict",
      `Task ${holder} has the turn, and would overwrite this state. Wait for it, or cancel it.`,
    );
  runtime.log.info(
    `An operator ${state === null ? "reset" : "replaced"} the state of '${turn.recordType}'${turn.key && ` for '${turn.key}'`}.`,
  );
}

/** A sync's state has this, and so may any other. */
export const asOfIn = (state: unknown) =>
  isoInstant.transform((at) => new Date(at).toISOString()).safeParse(Object(state).asOf).data ?? null;

/** By record type and key. */
export async function listStates(runtime: Runtime, options: StateListOptions = {}): Promise<Paged<SavedState>> {
  const { store } = runtime;
  const filter = parseRequest(stateListOptions, options);
  const limit = Math.min(filter.limit, MOST_LISTED);
  const found = await store.run(statements.listStates, { ...filter, limit: limit + 1 });
  const page = found.slice(0, limit);
  const ids = page.flatMap(({ trouble }) => trouble?.taskId ?? []);
  const tasks = await describeTasks(runtime, await store.run(readTasks, ids, "DataTaskId", "outline"));
  return {
    items: page.map(({ recordType, key, value: json, savedAt, savedBy, trouble }) => {
      const value = JSON.parse(json ?? "null");
      const task = tasks.find(({ id }) => id === trouble?.taskId);
      return {
        ...{ recordType, key, value, savedAt: savedAt?.toISOString() ?? null, savedBy, asOf: asOfIn(value) },
        state: trouble?.state ?? null,
        taskId: trouble?.taskId ?? null,
        reason: (task?.state === "failed" && task.lastError?.message) || (task?.reason ?? null),
      };
    }),
    next: found.length > limit ? String(found[limit - 1]?.hash) : null,
  };
}
