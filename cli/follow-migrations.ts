import { ignore, sleep } from "../shared/basics/waiting.js";
import { describeMigration, ifNotListed } from "../shared/queue/migrations/describe.js";
import type { Status } from "../shared/queue/migrations/status.js";
import { awaitedBy } from "../shared/queue/migrations/status.js";
import type { Queue } from "../shared/queue/queue.js";
import { migrationsOf, runtimeOf } from "../shared/queue/queue.js";
import { withRetryFlags } from "./flags.js";

const POLL_MILLISECONDS = 250;
const REPORT_MILLISECONDS = 5000;

export interface Following {
  /** Of the migrations to follow, in the order in which they will run. */
  keys: readonly string[];
  signal: AbortSignal;
  /** Is told of progress now and then. */
  report(line: string): void;
}

/** The migration that everything else waits for. Undefined once all of them are settled. */
export function nextOf(keys: readonly string[], all: readonly Status[]): Status | undefined {
  const next = keys.flatMap((key) => all.find((status) => status.key === key && !status.isSettled) ?? [])[0];
  return next && (awaitedBy(next, all)[0] ?? next);
}

export function inWords(status: Status, all: readonly Status[]): string {
  const { name, state, reason } = describeMigration(status, all);
  if (status.isBeingUndone)
    return `Migration '${name}' is being undone. To finish that here: spillway undo ${status.record?.taskId}`;
  const { lastError, id } = status.task ?? {};
  const why = withRetryFlags({ message: String(reason), options: lastError?.options ?? [] });
  const listing =
    state === "failed" && status.task?.bookkeeping.overflow ? ` To see the rows: spillway rejected ${id}` : "";
  return `Migration '${name}' ${state === "failed" ? "has" : "is"} ${state}. ${why}${listing}${ifNotListed(status)}`;
}

/** Looks until they are settled, or one has failed, or `givesUp` says that waiting is of no use. */
export async function followMigrations(
  queue: Queue,
  { keys, signal, report }: Following,
  givesUp: (next: Status) => boolean = () => false,
): Promise<void> {
  let reported = { key: "", at: 0 };
  while (!signal.aborted) {
    const { all } = await migrationsOf(queue).survey(undefined);
    const next = nextOf(keys, all);
    if (!next || next.state === "failed" || givesUp(next)) return;
    if (next.key !== reported.key || performance.now() - reported.at > REPORT_MILLISECONDS) {
      report(inWords(next, all));
      reported = { key: next.key, at: performance.now() };
    }
    await sleep(POLL_MILLISECONDS, signal).catch(ignore);
  }
}

/** Drains the tasks of these migrations, and no others, for as long as they are followed. */
export async function runMigrations(queue: Queue, wanted: readonly Status[], following: Following): Promise<void> {
  const runtime = runtimeOf(queue);
  runtime.registry.runOnly(wanted.flatMap(({ listed }) => listed?.processor.recordType ?? []));
  runtime.timetable = [];
  const over = new AbortController();
  const signal = AbortSignal.any([following.signal, over.signal]);
  const isLeftToOthers = ({ state, task, record, isBeingUndone }: Status) =>
    isBeingUndone || (state === "pending" && (!task || Boolean(record?.undone)));
  async function drain(): Promise<void> {
    // This machine's settings are not the app's, so it prunes nothing.
    while (!signal.aborted)
      if ((await queue.drain({ signal, prune: false })).claims === 0)
        await sleep(POLL_MILLISECONDS, signal).catch(ignore);
  }
  const both = [drain(), followMigrations(queue, { ...following, signal }, isLeftToOthers)];
  for (const end of await Promise.allSettled(both.map((each) => each.finally(() => over.abort()))))
    if (end.status === "rejected") throw end.reason;
}
