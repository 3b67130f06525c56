import { setMaxListeners } from "node:events";
import { messageOf, SpillwayError } from "../basics/errors.js";
import { yieldToEventLoop } from "../basics/event-loop.js";
import { ignore, onAbort, within } from "../basics/waiting.js";
import { ClaimedTask } from "../store/claimed-task.js";
import { Lane } from "../store/lane.js";
import type { Runtime } from "../store/runtime.js";
import { countFailedCycle } from "../store/statements/heartbeat.js";
import type { DrainSignals } from "./budget.js";
import { DrainBudget } from "./budget.js";
import { Claim } from "./claim.js";
import type { ClaimEnd, ClaimReport } from "./claim-end.js";
import { announceEnd } from "./claim-log.js";
import { isolation, mustRunAlone } from "./isolation.js";
import { longestTimeout } from "./overrun.js";
import { type Choice, Selection } from "./selection.js";
import type { Repeats } from "./upkeep.js";
import { Upkeep } from "./upkeep.js";

export interface DrainOptions {
  /** Stops the drain. Running tasks resume later from their checkpoints, with no attempt or crash counted. */
  signal?: AbortSignal | undefined;
  /** What will start the next drain, which tells health when to expect it. By default, the polling interval. */
  repeats?: Repeats | undefined;
  /** False leaves old outcomes for another host to prune. */
  prune?: boolean | undefined;
  /** Told how many due tasks found no free lane, at most once in ten seconds. */
  onBacklog?: ((tasks: number) => void) | undefined;
}

export interface DrainReport {
  /** `idle`: nothing more could run. */
  endedBy: "idle" | "budget" | "signal";
  claims: number;
  records: number;
  /** How many claims ended in each way. */
  ends: Record<ClaimEnd["kind"], number>;
  durationMilliseconds: number;
}

/** How often a drain with a free lane looks for work that others have added or given up. */
const POLL_MILLISECONDS = 500;
/** After trouble with the database, a drain that a long step keeps open waits this long before it tries again. */
const PAUSE_AFTER_TROUBLE_MILLISECONDS = 2000;
const BACKLOG_NOTICE_MILLISECONDS = 10_000;

/** One pass over the queue. It rejects only if it cannot do its job, and then only after its claims have ended. */
export async function drain(runtime: Runtime, options: DrainOptions): Promise<DrainReport> {
  if (runtime.store.inTransaction) {
    throw new SpillwayError(
      "ambient-transaction",
      "drain() cannot run inside a transaction: a rollback would undo its work.",
    );
  }
  try {
    return await new Drain(runtime, options).run();
  } catch (error) {
    runtime.reporter.exception(error, "drain");
    // For health on other instances. If the database itself is the trouble, they see the heartbeat go stale.
    await within(1000, countFailedCycle(runtime.store.sql).catch(ignore));
    throw error;
  } finally {
    await runtime.reporter.flush();
  }
}

class Drain {
  readonly #shutdown = new AbortController();
  readonly #runtime: Runtime;
  readonly #budget: DrainBudget;
  readonly #selection: Selection;
  readonly #upkeep: Upkeep;
  readonly #idleLanes: Lane[] = [];
  readonly #busyLanes = new Set<Promise<void>>();
  readonly #tally = { claims: 0, records: 0, ends: noEnds() };
  #failure: { error: unknown } | undefined;
  #troubleAt = -Infinity;
  /** A due task was last seen to be unable to start. */
  #keepsWorkWaiting = false;
  #backlogNoticedAt = -Infinity;
  #stirred = false;
  #stir = ignore;

  constructor(
    runtime: Runtime,
    private readonly options: DrainOptions,
  ) {
    const { settings, registry, store } = runtime;
    const shutdown = this.#shutdown.signal;
    setMaxListeners(0, shutdown);
    this.#runtime = { ...runtime, store: store.until(shutdown) };
    const processors = registry.all.map(({ processor }) => processor);
    this.#budget = new DrainBudget(settings, longestTimeout({ settings, processors }), shutdown, this.#wake);
    this.#selection = new Selection(this.#runtime);
    this.#upkeep = new Upkeep(this.#runtime, {
      repeats: options.repeats,
      prune: options.prune,
      signal: shutdown,
      heldBy: () => this.#heldBy(),
      onNewWork: () => this.#selection.forget(),
      onRest: this.#wake,
      onError: this.#fail,
    });
  }

  async run(): Promise<DrainReport> {
    const start = performance.now();
    const shutdown = this.#shutdown.signal;
    const listeners = [onAbort(this.options.signal, () => this.#shutdown.abort()), isolation.onVacant(this.#wake)];
    try {
      await this.#dispatch().catch(this.#fail);
      const endedBy = this.#budget.inBudget ? "idle" : "budget";
      isolation.withdraw(this);
      await this.#joinLanes();
      await Promise.all(this.#idleLanes.map(({ session }) => session.close()));
      await this.#upkeep.stop();
      // A host that is shutting down has seconds, and the next drain does all of this anyway.
      if (!shutdown.aborted && !this.#failure) await this.#upkeep.finish().catch(this.#fail);
      if (this.#failure) throw this.#failure.error;
      const durationMilliseconds = Math.round(performance.now() - start);
      return { endedBy: shutdown.aborted ? "signal" : endedBy, ...this.#tally, durationMilliseconds };
    } finally {
      this.#budget.end();
      for (const stopListening of listeners) stopListening();
    }
  }

  async #dispatch(): Promise<void> {
    if (!this.#budget.closed) await this.#upkeep.begin();
    while (this.#budget.inBudget || (!this.#budget.closed && this.#busyLanes.size > 0)) {
      await yieldToEventLoop();
      this.#stirred = false;
      this.#upkeep.tend();
      if (await this.#startNext().catch(this.#fail)) continue;
      if (this.#busyLanes.size > 0 || this.#stirred || this.#keepsWorkWaiting || this.#upkeep.busy) await this.#rest();
      else if (!this.#upkeep.useIdleTime()) return;
    }
  }

  /** False if there is nothing to start now, or no way to start it. */
  async #startNext(): Promise<boolean> {
    if (!this.#budget.open || performance.now() - this.#troubleAt < PAUSE_AFTER_TROUBLE_MILLISECONDS) return false;
    if (this.#busyLanes.size >= this.#runtime.settings.lanes) {
      await this.#noticeBacklog();
      return false;
    }
    const choice = await this.#selection.peek();
    this.#keepsWorkWaiting = choice !== undefined;
    if (!choice) isolation.withdraw(this);
    if (!choice || !this.#budget.open || !this.#budget.hasTimeFor(choice.registration)) return false;
    const leaveIsolation = isolation.tryEnter(this, mustRunAlone(choice.crashes, choice.registration.settings));
    if (leaveIsolation) this.#start(choice, leaveIsolation);
    else if (isolation.hasWaitedTooLong(this)) this.#passOver(choice);
    else return false;
    return true;
  }

  #start(choice: Choice, leaveIsolation: () => void): void {
    const { signals, leave } = this.#budget.enter(choice.id);
    this.#selection.started(choice);
    this.#keepsWorkWaiting = false;
    const busy = this.#useLane(choice, signals)
      .catch(this.#fail)
      .finally(() => {
        this.#busyLanes.delete(busy);
        leave();
        leaveIsolation();
        this.#wake();
      });
    this.#busyLanes.add(busy);
  }

  /** A task that must run alone cannot, because of a long step. The others need not wait with it. */
  #passOver(choice: Choice): void {
    isolation.withdraw(this);
    this.#selection.started(choice);
    this.#selection.ended(choice, "not-in-this-drain");
  }

  async #useLane(choice: Choice, signals: DrainSignals): Promise<void> {
    const reused = this.#idleLanes.pop();
    const lane = reused ?? (await this.#openLane(choice));
    try {
      await this.#claim(lane, choice, signals);
    } catch (error) {
      await lane.session.close();
      // A session can die unnoticed while it is idle. A new one that fails means the database is in trouble.
      this.#selection.ended(choice, reused ? "again" : "not-in-this-drain");
      if (!reused && !this.#runtime.store.database.driver.errors.isTransient(error)) throw error;
      this.#runtime.log.warn(`A lane lost its session before it could claim task ${choice.id}: ${messageOf(error)}`);
    }
    if (!lane.session.lost.aborted) this.#idleLanes.push(lane);
  }

  #openLane(choice: Choice): Promise<Lane> {
    return Lane.open(this.#runtime.store).catch((error) => {
      this.#selection.ended(choice, "again");
      throw error;
    });
  }

  async #claim(lane: Lane, choice: Choice, signals: DrainSignals): Promise<void> {
    const { registration } = choice;
    if (signals.budgetSpent.aborted) return this.#selection.ended(choice, "again");
    const result = await lane.claim(choice.id, registration.processor.pool);
    if (result.kind !== "claimed") {
      if (result.kind === "refused") this.#selection.forget();
      return this.#selection.ended(choice, result.kind === "refused" ? "again" : "pool-full");
    }
    const start = performance.now();
    const claimed = new ClaimedTask(lane, result.key, result.task);
    const report = await new Claim(this.#runtime, registration, claimed, signals).run();
    announceEnd(this.#runtime, result.task, report, Math.round(performance.now() - start));
    const { kind } = report.end;
    this.#tally.claims++;
    this.#tally.records += report.records;
    this.#tally.ends[kind]++;
    this.#upkeep.noteClaimEnded(report.affectsOthers);
    this.#selection.ended(choice, hasHadItsTurn(report) ? "not-in-this-drain" : "again");
  }

  /** A claim whose handler never returns stops the heartbeat, so that health tells of it. */
  async #joinLanes(): Promise<void> {
    if (this.#busyLanes.size > 0 && !this.#failure && !this.#shutdown.signal.aborted)
      await this.#upkeep.beat().catch(this.#fail);
    await Promise.all(this.#busyLanes);
  }

  async #noticeBacklog(): Promise<void> {
    const { onBacklog } = this.options;
    const mayNotice = onBacklog && performance.now() - this.#backlogNoticedAt >= BACKLOG_NOTICE_MILLISECONDS;
    if (!mayNotice && !this.#budget.stuckOn) return;
    this.#keepsWorkWaiting = (await this.#selection.peek()) !== undefined;
    if (!mayNotice || !this.#keepsWorkWaiting) return;
    this.#backlogNoticedAt = performance.now();
    onBacklog(this.#selection.backlog);
  }

  /** The running task that keeps this drain open, and so the next one from coming, while due tasks cannot start. */
  #heldBy(): string | undefined {
    const inTrouble = performance.now() - this.#troubleAt < 2 * PAUSE_AFTER_TROUBLE_MILLISECONDS;
    if (inTrouble) return this.#budget.longestRunning;
    return this.#keepsWorkWaiting || this.#budget.closed ? this.#budget.stuckOn : undefined;
  }

  /** Running claims go on to their next checkpoint: their own sessions may be perfectly well. */
  readonly #fail = (error: unknown) => {
    const gaveUpWaiting = this.#shutdown.signal.aborted && error === this.#shutdown.signal.reason;
    if (!gaveUpWaiting) this.#failure ??= { error };
    this.#troubleAt = performance.now();
    this.#budget.windDown();
    this.#wake();
  };

  readonly #wake = () => {
    this.#stirred = true;
    this.#stir();
  };

  async #rest(): Promise<void> {
    if (this.#stirred) return;
    await within(POLL_MILLISECONDS, new Promise<void>((resolve) => (this.#stir = resolve)));
  }
}

/** A task that is due again at once would otherwise spin, or spend all its attempts on one bad moment. */
function hasHadItsTurn({ end, gaveUp }: ClaimReport): boolean {
  if (end.kind === "postponed") return +end.until - Date.now() < POLL_MILLISECONDS;
  return end.kind === "lost" || ((end.kind === "failed" || end.kind === "timed-out") && !gaveUp);
}

function noEnds(): DrainReport["ends"] {
  return {
    completed: 0,
    waiting: 0,
    yielded: 0,
    postponed: 0,
    failed: 0,
    "timed-out": 0,
    "crashed-out": 0,
    shutdown: 0,
    stopped: 0,
    removed: 0,
    lost: 0,
  };
}
