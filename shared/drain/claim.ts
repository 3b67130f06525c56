import { messageOf, unrecoverable } from "../basics/errors.js";
import { contextFor, isNeeded, setUp } from "../pipeline/context.js";
import { TaskChanged } from "../pipeline/identity.js";
import { RateLimiter } from "../pipeline/rate.js";
import { doWork } from "../pipeline/work.js";
import { withNewFields } from "../processor/new-parameters.js";
import { storedParameters } from "../processor/parameters.js";
import type { Registration } from "../processor/registry.js";
import { RecordsAtFault, RetryLater } from "../processor/signals.js";
import { toOverflow } from "../store/bookkeeping.js";
import { type ClaimedTask, isOwned } from "../store/claimed-task.js";
import type { Runtime } from "../store/runtime.js";
import { hasBegun } from "../store/task.js";
import { tuned } from "../store/tuning.js";
import { isWithin } from "../store/writes.js";
import { admit } from "./admission.js";
import type { DrainSignals } from "./budget.js";
import type { ClaimReport } from "./claim-end.js";
import { type ClaimEnd, crashError, endFor } from "./claim-end.js";
import { LiveClaim } from "./live-claim.js";

const MOST_STARTS_OVER = 3;
const NOT_NEEDED = "Its processor found that it was not needed.";

/** One session's ownership of one task, from its marker to the release of its lock. */
export class Claim {
  readonly #live: LiveClaim;
  readonly #registration: Registration;

  constructor(
    private readonly runtime: Runtime,
    registration: Registration,
    private readonly claimed: ClaimedTask,
    signals: DrainSignals,
  ) {
    this.#registration = tuned(registration, claimed.task.tuning);
    const { onFailure } = runtime.registry;
    // An alert about an alert would go the same way.
    const alerts = onFailure !== undefined && onFailure.processor.recordType !== registration.processor.recordType;
    this.#live = new LiveClaim(runtime.store, this.#registration, claimed, signals, alerts);
  }

  /** Never rejects. If the end is `lost`, the lane's session has been closed. */
  async run(): Promise<ClaimReport> {
    const { maxCrashes } = this.#registration.settings;
    const { task, lane } = this.claimed;
    const crashedOut = maxCrashes > 0 && task.crashes >= maxCrashes;
    const ownEnd: ClaimEnd = crashedOut
      ? { kind: "crashed-out", error: crashError(task.crashes) }
      : await this.#live.database.supervisedBy(this.#live, () => this.#process());
    const end = await this.#live
      .end((interruption) => this.#finish(interruption ?? ownEnd))
      .catch((error): ClaimEnd => ({ kind: "lost", error }));
    if (!(await this.#isSessionReusable(end))) await lane.session.close();
    return { ...this.#live.tally, end };
  }

  /** Set-up, steps, clean-up. It never rejects, and once it resolves none of the processor's code is running. */
  async #process(): Promise<ClaimEnd> {
    let end = await this.#work().catch((error) => this.#endAfter(error));
    this.#live.beginCleanUp();
    for (const error of await this.#live.cleanUps.run()) {
      // The first failure is the one to keep: the second is often its echo.
      if (end.kind !== "failed") end = this.#endAfter(error);
      else this.runtime.log.warn(`Clean-up of task ${this.claimed.task.id} failed too: ${messageOf(error)}`);
    }
    return end;
  }

  async #work(): Promise<ClaimEnd> {
    const { claimed, runtime } = this;
    const registration = this.#registration;
    const { processor } = registration;
    const session = this.#live;
    const {
      database,
      unsaved,
      cleanUps,
      takePace,
      sliceOver,
      watch: { signal },
    } = session;
    if (claimed.task.crashes > 0) await session.aside((options) => claimed.trimHistory(options));
    await this.#completeParameters();
    const inherited = await admit(runtime, processor, session);
    if ("kind" in inherited) return inherited;
    const { task } = claimed;
    const { setState, setResult } = unsaved;
    const tools = {
      signal,
      sliceOver,
      database,
      log: runtime.log,
      setState,
      setResult,
      ...inherited,
      ...runtime.toolsFor(database, task),
    };
    const { conditions } = registration;
    const bare = contextFor(task, tools, cleanUps);
    const completeIfAllowed = async (wasNeeded: boolean): Promise<ClaimEnd> => {
      if (!conditions) return { kind: "completed" };
      session.activity.enter("finish");
      const mayStartOver = isWithin(unsaved.writes ?? "once", "restartable");
      return { kind: (await conditions.beforeCompletion(bare, { wasNeeded, mayStartOver })) ? "completed" : "yielded" };
    };
    const needed = (await conditions?.beforeWork(bare)) ?? (await isNeeded(processor, task, tools, cleanUps));
    if (!needed && !hasBegun(task)) unsaved.setCounted({ words: { nothing: NOT_NEEDED } });
    if (!needed) return completeIfAllowed(false);
    const context = await setUp(processor, task, tools, cleanUps);
    signal.throwIfAborted();
    const rates = { own: processor.maxRecordsPerSecond, tuned: task.tuning.maxTotalRecordsPerSecond };
    const rate = new RateLimiter(rates, { signal, sliceOver, takePace });
    const end = await doWork({ registration, task, context, session, rate, unsaved });
    if (end.kind === "split") {
      session.tally.affectsOthers = true;
      await session.advance((options) => claimed.split(end.ranges, unsaved.bookkeeping, options));
    }
    if (end.kind === "start-over") await this.#startOver(end.reason);
    return end.kind === "exhausted" ? completeIfAllowed(true) : { kind: "yielded" };
  }

  /** A cause that keeps coming back would have the task run for ever, so in the end it waits for an operator. */
  async #startOver(reason: string): Promise<void> {
    const { unsaved } = this.#live;
    const startsOver = (unsaved.bookkeeping.startsOver ?? 0) + 1;
    const givesUp = startsOver > MOST_STARTS_OVER;
    const bookkeeping = {
      ...unsaved.bookkeeping,
      countsBegun: undefined,
      startsOver: givesUp ? undefined : startsOver,
    };
    await this.#live.advance((options) => this.claimed.startOver(bookkeeping, reason, options));
    unsaved.forgetAll();
    if (givesUp) {
      throw unrecoverable(
        `${reason} The task has already started over ${MOST_STARTS_OVER} times. A retry starts it from the beginning.`,
      );
    }
    this.runtime.log.warn(`Task ${this.claimed.task.id} starts over. ${reason}`);
  }

  /** Stores the defaults that the task lacks, so that one such as "now" is the same in all its claims. */
  async #completeParameters(): Promise<void> {
    const { processor } = this.#registration;
    const { parameters, bookkeeping } = this.claimed.task;
    // A row from a plain INSERT has not been past the schema at all.
    const completed =
      parameters === null
        ? await storedParameters(processor, undefined)
        : await withNewFields(processor, parameters, bookkeeping.transformedAway);
    if (!completed) return;
    await this.#live.advance((options) => this.claimed.replaceParameters(completed, options));
    // A partition may have been given a sibling's value, from code that knew fewer fields.
    if (this.claimed.task.parameters !== completed && parameters !== null) await this.#completeParameters();
  }

  #endAfter(error: unknown): ClaimEnd {
    if (error instanceof RetryLater) return { kind: "postponed", until: error.at, reason: error.reason };
    const { activity, unsaved } = this.#live;
    const noted =
      (error instanceof RecordsAtFault && { overflow: toOverflow(error.rejections), overflowHeading: error.heading }) ||
      (error instanceof TaskChanged && { offered: error.offered, consent: undefined });
    return {
      kind: "failed",
      error,
      phase: activity.phase,
      bookkeeping: noted ? { ...unsaved.savedBookkeeping, ...noted } : undefined,
    };
  }

  /** Acts on how the claim ended, and gives up the task. */
  async #finish(end: ClaimEnd): Promise<ClaimEnd> {
    if (end.kind === "lost") return end;
    if (end.kind === "completed") return this.#complete(end);
    const { claimed } = this;
    const live = this.#live;
    const { lastStep, result, counted, writes } = live.unsaved.rest;
    if (lastStep) {
      const status = await live.writer.despiteDeadlocks(() =>
        claimed.checkpoint(lastStep, this.#registration.processor, undefined, {}),
      );
      if (isOwned(status)) live.tally.records += lastStep.completedCount;
    }
    // A timeout was recorded when it fired.
    if (end.kind === "failed") await live.saveFailure(end.error, end.phase, { bookkeeping: end.bookkeeping });
    if (end.kind === "crashed-out") await live.saveFailure(end.error, "crash");
    const due = end.kind === "yielded" ? "now" : end.kind === "postponed" ? end.until : "unchanged";
    const reason = end.kind === "postponed" ? end.reason : undefined;
    await live.writer.despiteDeadlocks(() => claimed.putBack({ due, reason, result, counted, writes }));
    return end;
  }

  /** An operator's stop request, or a removal, may have got there first. */
  async #complete(end: ClaimEnd & { kind: "completed" }): Promise<ClaimEnd> {
    const { tally, unsaved, writer } = this.#live;
    const { processor, keepsReceipts } = this.#registration;
    const completion = { ...unsaved.rest, notNeeded: end.notNeeded ?? false, keepsReceipt: keepsReceipts };
    const { hasDependents, ...status } = await writer.despiteDeadlocks(() =>
      this.claimed.complete(completion, processor),
    );
    if (isOwned(status)) tally.records += completion.lastStep?.completedCount ?? 0;
    tally.affectsOthers ||= hasDependents;
    return endFor(status) ?? end;
  }

  /** The task's state is safe by now, so a doubt costs only the session. */
  async #isSessionReusable(end: ClaimEnd): Promise<boolean> {
    if (end.kind === "lost") return false;
    return !this.#live.sessionUsed || this.claimed.lane.session.reset().catch(() => false);
  }
}
