import { messageOf } from "../basics/errors.js";
import { counted } from "../basics/text.js";
import { ignore, within } from "../basics/waiting.js";
import { commandOf } from "../store/command-tasks.js";
import type { Runtime } from "../store/runtime.js";
import { countTasks, readBacklog } from "../store/statements/census.js";
import { type Heartbeat, readHeartbeat } from "../store/statements/heartbeat.js";
import { noTasks, stateOf, type TaskState } from "../store/states.js";

export type HealthStatus = "healthy" | "degraded" | "unhealthy";

export interface Health {
  /** Whether the drain is doing its job. A processor's failure is its task's, and is counted in `tasks`. */
  status: HealthStatus;
  /** Why it is not healthy, in words. */
  reasons: string[];
  lastDrainAt: string | null;
  failedCycles: number;
  /** Null when the database did not answer, or only the status was asked for. */
  tasks: Record<TaskState, number> | null;
  oldestDueMilliseconds: number | null;
  /** Record types of queued tasks that no processor here has. */
  unknownRecordTypes: string[];
}

type Finding = [status: HealthStatus, why: string];

export const START_A_DRAIN = "Check the app's drain function, or run `spillway serve`.";

const WORST_FIRST = ["unhealthy", "degraded"] as const;
const DEADLINE_MILLISECONDS = 2000;
/** A process's first read also loads the identity library, gets a token and logs in. */
const FIRST_LOGIN_MILLISECONDS = 15_000;
const NO_DETAILS = { tasks: null, oldestDueMilliseconds: null, unknownRecordTypes: [] };

export function statusAfter(failures: number, threshold: number): HealthStatus {
  return failures === 0 ? "healthy" : failures < threshold ? "degraded" : "unhealthy";
}

/** Judges the drain from its stored heartbeat, because it usually runs on another instance than this one. */
export class HealthMonitor {
  #failedCycles = 0;
  #failedReads = 0;
  #lastRead: { heartbeat: Heartbeat; at: number } | undefined;
  #firstAskedAt: number | undefined;
  /** Shared, so that anonymous callers cannot pile requests on a database that is not answering. */
  #reading: Promise<Heartbeat> | undefined;

  constructor(private readonly runtime: Runtime) {}

  recordCycle(succeeded: boolean): void {
    this.#failedCycles = succeeded ? 0 : this.#failedCycles + 1;
  }

  async check(statusOnly: boolean): Promise<Health> {
    try {
      this.#reading ??= this.#read().finally(() => (this.#reading = undefined));
      const heartbeat = await inTime(this.#reading, this.#deadline());
      const details = statusOnly ? NO_DETAILS : await inTime(this.#details(), 5 * DEADLINE_MILLISECONDS);
      this.#failedReads = 0;
      this.#lastRead = { heartbeat, at: performance.now() };
      return { ...this.#judge(heartbeat, []), ...details };
    } catch (error) {
      return { ...this.#judgeUnreachable(messageOf(error)), ...NO_DETAILS };
    }
  }

  /** The time for the first login is given once, so a database that never answers does not slow every check. */
  #deadline(): number {
    if (this.#lastRead) return DEADLINE_MILLISECONDS;
    this.#firstAskedAt ??= performance.now();
    const left = Math.round(this.#firstAskedAt + FIRST_LOGIN_MILLISECONDS - performance.now());
    return Math.max(left, DEADLINE_MILLISECONDS);
  }

  async #read(): Promise<Heartbeat> {
    const { store } = this.runtime;
    const heartbeat = await store.runOnce(readHeartbeat);
    if (heartbeat.beatAt) return heartbeat;
    // No drain has promised to come back, so the first is overdue by as long as work has waited for it.
    return { ...heartbeat, overdueMilliseconds: oldest(await this.#backlog()) };
  }

  /** A command's own task waits for no drain. */
  async #backlog() {
    return (await this.runtime.store.runOnce(readBacklog)).filter(({ recordType }) => !commandOf(recordType));
  }

  async #details() {
    const { store, registry } = this.runtime;
    const tasks = noTasks();
    for (const { standing, running, count } of await store.runOnce(countTasks)) {
      tasks[stateOf(standing, false)] += running ? -count : count;
      if (running) tasks.running += count;
    }
    const backlog = await this.#backlog();
    const unknownRecordTypes = backlog.map(({ recordType }) => recordType).filter((type) => !registry.find(type));
    return { tasks, oldestDueMilliseconds: oldest(backlog), unknownRecordTypes };
  }

  #judge(
    { beatAt, overdueMilliseconds, failedCycles: stored, heldBy }: Heartbeat,
    trouble: Finding[],
  ): Omit<Health, keyof typeof NO_DETAILS> {
    const { pollingIntervalMilliseconds, unhealthyThreshold } = this.runtime.settings;
    const failedCycles = Math.max(stored, this.#failedCycles);
    const overdue = Math.max(0, overdueMilliseconds ?? 0);
    const missedCycles = Math.floor(overdue / pollingIntervalMilliseconds);
    const after = (failures: number) => statusAfter(failures, unhealthyThreshold);
    const findings = [...trouble];
    if (failedCycles > 0) findings.push([after(failedCycles), `${counted(failedCycles, "drain")} in a row failed.`]);
    if (!beatAt)
      findings.push([missedCycles > 0 ? after(missedCycles) : "degraded", `No drain has run yet. ${START_A_DRAIN}`]);
    else if (missedCycles > 0)
      findings.push([after(missedCycles), `The next drain is ${Math.round(overdue / 1000)} s late. ${START_A_DRAIN}`]);
    if (heldBy) findings.push(["degraded", `Due tasks are waiting behind task ${heldBy}, whose step is taking long.`]);
    return {
      status: WORST_FIRST.find((worst) => findings.some(([status]) => status === worst)) ?? "healthy",
      reasons: findings.map(([, why]) => why),
      lastDrainAt: beatAt?.toISOString() ?? null,
      failedCycles,
    };
  }

  /** The last heartbeat that was read goes on ageing. With none, nothing suggests that the drain has ever worked. */
  #judgeUnreachable(why: string): Omit<Health, keyof typeof NO_DETAILS> {
    this.#failedReads++;
    if (!this.#lastRead) {
      const status = statusAfter(this.#failedCycles || Infinity, this.runtime.settings.unhealthyThreshold);
      return { status, reasons: [why], lastDrainAt: null, failedCycles: this.#failedCycles };
    }
    const { heartbeat, at } = this.#lastRead;
    const overdueMilliseconds = (heartbeat.overdueMilliseconds ?? 0) + performance.now() - at;
    return this.#judge({ ...heartbeat, overdueMilliseconds }, [
      [statusAfter(this.#failedReads, this.runtime.settings.unhealthyThreshold), why],
    ]);
  }
}

function oldest(backlog: { oldestMilliseconds: number }[]): number {
  return Math.max(0, ...backlog.map(({ oldestMilliseconds }) => oldestMilliseconds));
}

async function inTime<Result>(work: Promise<Result>, milliseconds: number): Promise<Result> {
  work.catch(ignore);
  const result = await within(milliseconds, work);
  if (result === "overdue") throw new Error(`The database did not answer within ${milliseconds} ms.`);
  return result;
}
