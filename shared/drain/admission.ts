import { hasCode, unrecoverable } from "../basics/errors.js";
import { afterDeadlock, retrying } from "../basics/retry.js";
import type { Inheritance } from "../processor/context.js";
import { type Turn, turnOf } from "../processor/exclusive.js";
import type { Processor } from "../processor/types.js";
import type { Runtime } from "../store/runtime.js";
import { readFailures } from "../store/statements/failures.js";
import { type Parent, readParentResults, readParents } from "../store/statements/parents.js";
import { readOtherHolders } from "../store/statements/turns.js";
import type { TaskStore } from "../store/store.js";
import type { StoredTask } from "../store/task.js";
import { hasBegun } from "../store/task.js";
import { NEWER_STATE } from "../store/turn-taking.js";
import { bearsRepeats, cannotStartOver, isWithin, writesOf } from "../store/writes.js";
import type { ClaimEnd } from "./claim-end.js";
import { failuresAmong } from "./failures.js";
import type { LiveClaim } from "./live-claim.js";

const LARGEST_RESULTS = 32 * 1024 * 1024;
/** The end of a claim is no change to its task, so nothing would tell a handler of it. */
const RECHECK_MILLISECONDS = 1000;

const BEHIND_AN_OLDER_KEY =
  "Waiting for a task that was enqueued under another exclusive key, and has the same one now.";

/** Whether a claimed task is to run now, and what it inherits if so. Otherwise, how its claim ends. */
export async function admit(
  { store, registry }: Runtime,
  processor: Processor,
  live: LiveClaim,
): Promise<Inheritance | ClaimEnd> {
  const { claimed } = live;
  const { task } = claimed;
  const wholeId = task.partitionOf ?? task.id;
  const parents = task.hasParents ? await store.run(readParents, wholeId) : [];
  const failures = await failuresAmong(store, parents);
  if (registry.onFailure?.processor.recordType === processor.recordType)
    for (const failure of await store.run(readFailures, wholeId)) failures.push(failure);
  if (!hasBegun(task)) {
    if (task.runsWhen && parents.some(({ hasWorkLeft }) => hasWorkLeft)) {
      await live.advance((options) => claimed.blockAgain(options));
      return { kind: "waiting" };
    }
    if (task.runsWhen && parents.some(({ locked }) => locked)) {
      const until = new Date(Date.now() + RECHECK_MILLISECONDS);
      return { kind: "postponed", until, reason: "A task that it depends on has not stopped yet." };
    }
    if (!isNeeded(task, parents, failures.length > 0)) return { kind: "completed", notNeeded: true };
  }

  const turn = turnToTake(processor, task);
  const taken = turn && (await takeOwnTurn(store, processor, turn, live));
  if (taken && taken.kind !== "taken") return taken;
  return {
    exclusiveKey: turn?.key,
    state: taken?.state ? JSON.parse(taken.state) : undefined,
    results: await resultsOf(store, wholeId, parents),
    failures,
  };
}

async function takeOwnTurn(store: TaskStore, processor: Processor, turn: Turn, live: LiveClaim) {
  const { claimed } = live;
  const { task } = claimed;
  const writes = writesOf(task, bearsRepeats(processor) ? "repeatable" : "once");
  const mayStartOver = isWithin(writes, "restartable") || task.bookkeeping.consent?.repeatWrites === true;
  // The next in line must not wait for the drain's next round.
  live.tally.affectsOthers = true;
  // Two tasks may both be the first of a key.
  const policy = afterDeadlock(store.database.driver.errors.isDuplicateKey);
  const { taken } = await live.advance((options) =>
    retrying(policy, live.watch.signal, () => claimed.takeTurn(turn, mayStartOver, options)),
  );
  if (taken.kind === "parked") return { kind: "waiting" } as const;
  if (taken.kind === "outdated") {
    if (!mayStartOver) throw cannotStartOver(NEWER_STATE);
    live.unsaved.forgetAll();
    return { kind: "yielded" } as const;
  }
  const isUnderWay = taken.hadIt && hasBegun(task) && task.heldBecause !== BEHIND_AN_OLDER_KEY;
  if (isUnderWay || !(await hasRival(store, processor, claimed.task))) return taken;
  // Two that began at once have each seen the other, and must not come back together.
  const until = new Date(Date.now() + RECHECK_MILLISECONDS * (1 + Math.random()));
  return { kind: "postponed", until, reason: BEHIND_AN_OLDER_KEY } as const;
}

/** A deployment may have changed how keys are made, so that tasks with two stored keys now have one. */
async function hasRival(store: TaskStore, processor: Processor, task: StoredTask): Promise<boolean> {
  const keyNow = ({ parameters }: Pick<StoredTask, "parameters">) => {
    try {
      return turnOf(processor, parameters)?.key;
    } catch {
      return undefined;
    }
  };
  const own = keyNow(task);
  return (
    own !== undefined &&
    (await store.run(readOtherHolders, task, BEHIND_AN_OLDER_KEY)).some((other) => keyNow(other) === own)
  );
}

function isNeeded({ runsWhen }: StoredTask, parents: Parent[], hasFailures: boolean): boolean {
  if (runsWhen) return runsWhen === "always" || hasFailures;
  return parents.length === 0 || parents.some(({ notNeeded }) => !notNeeded);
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
