import type { z } from "zod";
import { SpillwayError } from "../../basics/errors.js";
import { Registry } from "../../processor/registry.js";
import type { Processor } from "../../processor/types.js";
import type { Runtime } from "../../store/runtime.js";
import type { Sql } from "../../store/sql.js";
import { forgetTasks } from "../../store/statements/forget.js";
import { replaceMigration, saveFollows, saveStage } from "../../store/statements/migrations.js";
import type { StoredTask } from "../../store/task.js";
import { isWithin, wouldRepeatWrites } from "../../store/writes.js";
import { control } from "../controls.js";
import { enqueue } from "../enqueue.js";
import { lookAt } from "../look.js";
import type { startOptions } from "../requests.js";
import { isRetryable } from "../retry.js";
import { isSafeToRepeat, ONLY_VERIFIES } from "./conditions.js";
import type { Listed } from "./define.js";
import type { Status } from "./status.js";
import { followedBy } from "./status.js";

export type StartOptions = z.input<typeof startOptions>;

/** Those that a start up to `last` is about, in the order in which they will run. */
export function wantedUpTo(last: Status | undefined, all: readonly Status[]): Status[] {
  const listed = all.filter(({ listed, isSettled }) => listed && !isSettled);
  const wanted = listed.filter((status) => !last || all.indexOf(status) <= all.indexOf(last));
  return wanted.length > 0 ? [...new Set([...listed.filter(({ isHalfDone }) => isHalfDone), ...wanted])] : [];
}

/**
 * Gives each of them a task that is going to run.
 * @param options are for the first that has failed.
 */
export async function start(
  runtime: Runtime,
  sql: Sql,
  wanted: Status[],
  all: Status[],
  options: StartOptions,
): Promise<void> {
  const failed = wanted.find(({ state }) => state === "failed");
  for (const status of wanted) {
    const { key, name, record, task } = status;
    if (record?.undo?.taskId && (record.undone || task))
      throw new SpillwayError(
        "conflict",
        `Migration '${name}' is being undone. Finish that first, by undoing task ${record.taskId} again.`,
      );
    // A host with an older list must not take away a migration that a newer one has put before this.
    const keepsPlace = followedBy(status, all).some(({ listed }) => !listed);
    const before = all.slice(0, all.indexOf(status)).findLast(({ isSettled }) => !isSettled);
    const follows = (keepsPlace ? record?.follows : before?.key) ?? null;
    const consent = status === failed ? options : {};
    // The code, or the consent, may now allow more than verifying.
    const onlyVerified = task && isRetryable(task) && !task.locked && task.parameters === JSON.stringify(ONLY_VERIFIES);
    if (!task || record?.undone || onlyVerified) await startAfresh(runtime, sql, status, follows, consent);
    else {
      if (follows !== record?.follows) await saveFollows(sql, key, follows);
      // It failed before it wrote anything, so it has no claim to go first.
      if (record?.stage === "working" && !status.isHalfDone) await saveStage(sql, { key, taskId: task.id }, "enqueued");
      if (isRetryable(task))
        await control(runtime, "retry", task.id, mends(status, task) ? { ...consent, cursor: null } : consent);
    }
  }
}

/** Its `verify` has found rows, and doing its work again is safe. */
function mends({ record, listed }: Status, task: StoredTask): boolean {
  const byItsParts = isWithin(task.writes ?? "once", "restartable");
  return (
    record?.stage === "unverified" && task.sourceExhausted && isSafeToRepeat((listed as Listed).processor, byItsParts)
  );
}

async function startAfresh(
  runtime: Runtime,
  sql: Sql,
  status: Status,
  follows: string | null,
  { repeatWrites }: StartOptions,
) {
  const { key, name, record, task } = status;
  const listed = status.listed as Listed;
  const { processor } = listed;
  const mayWork = status.state === "pending" || repeatWrites || (await mayRepeat(runtime, listed, record?.code));
  const isWhole = !record?.undone && (record?.stage === "verifying" || record?.stage === "unverified");
  if (!mayWork && !isWhole) {
    throw wouldRepeatWrites(
      `Migration '${name}' ${record?.undone ? "has been undone in only some rows" : "had begun when its task was removed"}, and its work is not known to be safe to repeat.`,
      "Skip it, or if its writes have been undone or may be repeated, run it",
    );
  }
  if (task) await forgetTasks(sql, [task.id]);
  const registry = new Registry([{ ...processor, wraps: undefined } as unknown as Processor], runtime.settings);
  const taskId = await enqueue({ ...runtime, registry }, processor, {
    parameters: mayWork ? undefined : ONLY_VERIFIES,
  });
  const stage = mayWork ? "enqueued" : "verifying";
  await replaceMigration(sql, {
    key,
    name,
    stage,
    taskId,
    follows,
    code: record?.code ?? null,
    workedAt: record?.workedAt ?? null,
  });
}

/** With its task gone, only the same code can say what that task wrote. */
async function mayRepeat(
  runtime: Runtime,
  { processor, code }: Listed,
  codeThatRan: string | null | undefined,
): Promise<boolean> {
  if (code !== codeThatRan) return false;
  const hasSay = !processor.run && !processor.handle && !processor.transform;
  return isSafeToRepeat(
    processor,
    hasSay && (await lookAt(runtime, processor, undefined, ({ writes }) => isWithin(writes, "restartable"))),
  );
}
