import { messageOf } from "../basics/errors.js";
import { yieldToEventLoop } from "../basics/event-loop.js";
import { within } from "../basics/waiting.js";
import { nextTick } from "../settings/ncrontab.js";
import type { Runtime } from "../store/runtime.js";
import { readBacklog } from "../store/statements/census.js";
import type { Retention } from "../store/statements/heartbeat.js";
import { beat, settleRetention } from "../store/statements/heartbeat.js";
import { passTurns } from "../store/statements/turns.js";
import { enqueueAlerts } from "./alerts.js";
import { prune } from "./prune.js";
import { runRecurringJobs } from "./recurring.js";

const ROUND_MILLISECONDS = 1000;
const PRUNE_EVERY_MILLISECONDS = 5000;
/** Inside the margin that a host leaves after the last claim. */
const LONGEST_LAST_PRUNE_MILLISECONDS = 10_000;

export type Repeats = "on-schedule" | { everyMilliseconds: number };

/** The drain, as its upkeep sees it. */
interface TendedDrain {
  repeats: Repeats | undefined;
  prune: boolean | undefined;
  signal: AbortSignal;
  heldBy(): string | undefined;
  onNewWork(): void;
  /** A job has ended. */
  onRest(): void;
  onError(error: unknown): void;
}

/** What a drain does besides running tasks. It runs beside the lanes, so that none of it keeps a task from starting. */
export class Upkeep {
  #caring: Promise<void> | undefined;
  #pruning: Promise<void> | undefined;
  #roundAt = performance.now();
  #beatAt = -Infinity;
  #prunedAt = performance.now();
  /** `dependents` cannot wait for the next round, since tasks may have become ready. */
  #unsettled: "nothing" | "changes" | "dependents" = "nothing";
  #mayHaveExpired = true;
  #pruneUntil = Infinity;
  #retention: Retention | undefined;

  constructor(
    private readonly runtime: Runtime,
    private readonly host: TendedDrain,
  ) {}

  get busy(): boolean {
    return Boolean(this.#caring ?? this.#pruning);
  }

  /** The first round may enqueue or release a task that should go before the others, so it gets a head start. */
  async begin(): Promise<void> {
    await within(
      ROUND_MILLISECONDS,
      this.#care(async () => {
        await this.#beat(this.#nextDrainIn(), false);
        await this.#round({ recheckBlocked: true });
      }),
    );
  }

  /** Call it often. It starts what is due, and does not wait for it. */
  tend(): void {
    const now = performance.now();
    if (now - this.#prunedAt >= PRUNE_EVERY_MILLISECONDS) this.#startPruning();
    if (this.#caring) return;
    if (now - this.#roundAt >= ROUND_MILLISECONDS) {
      void this.#care(async () => {
        if (now - this.#beatAt >= this.runtime.settings.pollingIntervalMilliseconds / 2) await this.beat();
        await this.#round({ recheckBlocked: false });
      });
    } else if (this.#unsettled === "dependents") void this.#care(() => this.#settle());
  }

  /** With nothing to run, starts what has been put off. False if there is nothing. */
  useIdleTime(): boolean {
    if (this.#unsettled !== "nothing") void this.#care(() => this.#settle());
    else this.#startPruning();
    return this.busy;
  }

  noteClaimEnded(affectsOthers: boolean): void {
    if (this.#unsettled !== "dependents") this.#unsettled = affectsOthers ? "dependents" : "changes";
    if (this.#retention?.outcomes === 0 || this.#retention?.undos === 0) this.#mayHaveExpired = true;
  }

  /** Shows that a drain which is under way lives. The next beat is a round or two away. */
  beat(): Promise<void> {
    return this.#beat(Math.max(this.#nextDrainIn(), 2 * ROUND_MILLISECONDS), false);
  }

  async stop(): Promise<void> {
    this.#pruneUntil = 0;
    await Promise.all([this.#caring, this.#pruning]);
  }

  /** Ends a cycle that did its job. */
  async finish(): Promise<void> {
    const { store, reporter } = this.runtime;
    if (this.#unsettled !== "nothing") await this.#settle();
    this.#pruneUntil = performance.now() + LONGEST_LAST_PRUNE_MILLISECONDS;
    this.#startPruning();
    await this.#pruning;
    await this.#beat(this.#nextDrainIn(), true);
    if (!reporter.enabled) return;
    const backlog = await store.run(readBacklog);
    reporter.metric(
      "spillway.queue.depth",
      backlog.reduce((sum, { due }) => sum + due, 0),
    );
    reporter.metric("spillway.queue.oldestDueAge", Math.max(0, ...backlog.map((entry) => entry.oldestMilliseconds)));
  }

  #care(job: () => Promise<void>): Promise<void> {
    this.#caring = job()
      .catch((error) => {
        // Or it would be tried again at once.
        this.#roundAt = performance.now();
        this.host.onError(error);
      })
      .finally(() => {
        this.#caring = undefined;
        this.host.onRest();
      });
    return this.#caring;
  }

  async #round(jobs: { recheckBlocked: boolean }): Promise<void> {
    if (await runRecurringJobs(this.runtime, jobs)) this.host.onNewWork();
    await this.#settle();
    this.#roundAt = performance.now();
  }

  async #settle(): Promise<void> {
    this.#unsettled = "nothing";
    const { store } = this.runtime;
    const [released, unparked] = [await store.settle(), await store.run(passTurns)];
    if ((await enqueueAlerts(this.runtime)) || released || unparked) this.host.onNewWork();
  }

  #beat(nextInMilliseconds: number, finished: boolean): Promise<void> {
    this.#beatAt = performance.now();
    const repeats = this.host.repeats !== undefined;
    return this.runtime.store.run(beat, { nextInMilliseconds, repeats, finished, heldBy: this.host.heldBy() });
  }

  #nextDrainIn(): number {
    const { repeats } = this.host;
    const { drainSchedule, pollingIntervalMilliseconds } = this.runtime.settings;
    if (repeats === "on-schedule") return +nextTick(drainSchedule, new Date()) - Date.now();
    return repeats?.everyMilliseconds ?? pollingIntervalMilliseconds;
  }

  #startPruning(): void {
    if (this.#pruning || !this.#mayHaveExpired || this.host.prune === false) return;
    this.#mayHaveExpired = false;
    const { log, reporter } = this.runtime;
    this.#pruning = this.#prune()
      // Old outcomes only take room, so tasks must go on running.
      .catch((error) => {
        if (this.host.signal.aborted) return;
        log.warn(`Old outcomes could not be pruned, and the next drain will try again: ${messageOf(error)}`);
        reporter.exception(error, "prune");
      })
      .finally(() => {
        this.#pruning = undefined;
        this.#prunedAt = performance.now();
        this.host.onRest();
      });
  }

  async #prune(): Promise<void> {
    const { store, settings } = this.runtime;
    const mayGoOn = async () => {
      await yieldToEventLoop();
      this.#mayHaveExpired ||= performance.now() > this.#pruneUntil;
      return !this.host.signal.aborted && performance.now() <= this.#pruneUntil;
    };
    if (!(await mayGoOn())) return;
    this.#retention ??= await store.run(settleRetention, settings);
    await prune(store, this.#retention, mayGoOn);
  }
}
