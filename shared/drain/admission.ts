import { hasCode, unrecoverable } from "../basics/errors.js";
import { hasBegun } from "../pipeline/new-code.js";
import { type Turn, turnOf } from "../processor/exclusive.js";
import type { Failure, Inheritance, Processor } from "../processor/types.js";
import type { ClaimedTask } from "../store/claimed-task.js";
import { type Parent, readParentResults, readParents } from "../store/statements/parents.js";
import type { TaskStore } from "../store/store.js";
import type { StoredTask } from "../store/task.js";
import type { ClaimEnd } from "./claim-end.js";
import type { Hold } from "./hold.js";

const LARGEST_RESULTS = 32 * 1024 * 1024;
/** The end of a claim is no change to its task, so nothing would tell a handler of it. */
const RECHECK_MILLISECONDS = 1000;

/** Whether a claimed task is to run now, and what it inherits if so. Otherwise, how its claim ends. */
export async function admit(
  store: TaskStore,
  processor: Processor,
  claimed: ClaimedTask,
  hold: Hold,
): Promise<Inheritance | ClaimEnd> {
  const { task } = claimed;
  const wholeId = task.partitionOf ?? task.id;
  const parents = task.hasParents ? await store.run(readParents, wholeId) : [];
  const failures = parents.flatMap(toFailure);
  if (!hasBegun(task)) {
    if (task.runsWhen && parents.some(({ hasWorkLeft }) => hasWorkLeft)) {
      await hold.blockAgain();
      return { kind: "waiting" };
    }
    if (task.runsWhen && parents.some(({ locked }) => locked)) {
      const until = new Date(Date.now() + RECHECK_MILLISECONDS);
      return { kind: "postponed", until, reason: "A task that it depends on has not stopped yet." };
    }
    if (!isNeeded(task, parents, failures)) return { kind: "completed", notNeeded: true };
  }

  const turn = turnToTake(processor, task);
  const taken = turn && (await hold.takeTurn(turn));
  if (taken && taken.kind !== "taken") return { kind: taken.kind === "parked" ? "waiting" : "yielded" };
  return {
    exclusiveKey: turn?.key,
    state: taken?.state ? JSON.parse(taken.state) : undefined,
    results: await resultsOf(store, wholeId, parents),
    failures,
  };
}

function isNeeded({ runsWhen }: StoredTask, parents: Parent[], failures: Failure[]): boolean {
  if (runsWhen) return runsWhen === "always" || failures.length > 0;
  return parents.length === 0 || parents.some(({ notNeeded }) => !notNeeded);
}

function toFailure({ id, name, standing, error }: Parent): Failure[] {
  if (standing !== "failed" && standing !== "skipped") return [];
  return [{ id, name, state: standing, message: error ?? "A task that it needs was cancelled or removed." }];
}

/** A stored key stands, whatever the deployed code would make of the parameters now. */
function turnToTake(processor: Processor, { turnHash, exclusiveKey, parameters }: StoredTask): Turn | undefined {
  if (!processor.exclusive) return undefined;
  if (turnHash) return { recordType: processor.recordType, key: exclusiveKey ?? "", hash: turnHash };
  try {
    return turnOf(processor, parameters);
  } catch (error) {
    throw hasCode(error, "invalid-request") ? unrecoverable(error.message) : error;
  }
}

async function resultsOf(store: TaskStore, wholeId: string, parents: Parent[]): Promise<Inheritance["results"]> {
  const length = parents.reduce((sum, { resultLength }) => sum + resultLength, 0);
  if (length === 0) return {};
  if (length > LARGEST_RESULTS) throw unrecoverable("The results of this task's dependencies are over 32 MB together.");
  const results = await store.run(readParentResults, wholeId);
  return Object.fromEntries(
    parents.flatMap(({ id, name }) => {
      const json = results.get(id);
      return json === undefined ? [] : [[name, JSON.parse(json)]];
    }),
  );
}
