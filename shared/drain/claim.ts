import { messageOf, unrecoverable } from "../basics/errors.js";
import { CleanUps, isNeeded, setUp } from "../pipeline/context.js";
import { Keepsakes } from "../pipeline/keepsakes.js";
import { Pacer } from "../pipeline/pacer.js";
import { doWork } from "../pipeline/work.js";
import { withNewFields } from "../processor/new-parameters.js";
import { storedParameters } from "../processor/parameters.js";
import type { Registration } from "../processor/registry.js";
import { RetryLater, TooManyRejected } from "../processor/signals.js";
import { type Bookkeeping, toOverflow } from "../store/bookkeeping.js";
import { type ClaimedTask, isOwned } from "../store/claimed-task.js";
import type { Runtime } from "../store/runtime.js";
import type { Due } from "../store/statements/claim.js";
import { tuned } from "../store/tuning.js";
import { admit } from "./admission.js";
import { type ClaimEnd, crashError, endFor } from "./claim-end.js";
import { type DrainSignals, Hold, type Tally } from "./hold.js";

const MOST_STARTS_OVER = 3;

export interface ClaimReport extends Tally {
  end: ClaimEnd;
}

/** One session's ownership of one task, from its marker to the release of its lock. */
export class Claim {
  readonly #cleanUps = new CleanUps();
  readonly #hold: Hold;
  readonly #registration: Registration;

  constructor(
    private readonly runtime: Runtime,
    registration: Registration,
    private readonly claimed: ClaimedTask,
    signals: DrainSignals,
  ) {
    this.#registration = tuned(registration, claimed.task.tuning);
    this.#hold = new Hold(runtime.store, this.#registration, claimed, signals, this.#cleanUps);
  }

  /** Never rejects. If the end is `lost`, the lane's session has been closed. */
  async run(): Promise<ClaimReport> {
    const { maxCrashes } = this.#registration.settings;
    const { task, lane } = this.claimed;
    const crashedOut = maxCrashes > 0 && task.crashes >= maxCrashes;
    const ownEnd: ClaimEnd = crashedOut
      ? { kind: "crashed-out", error: crashError(task.crashes) }
      : await this.#hold.database.supervisedBy(this.#hold, () => this.#process());
    const end = await this.#hold
      .end((interruption) => this.#finish(interruption ?? ownEnd))
      .catch((error): ClaimEnd => ({ kind: "lost", error }));
    if (!(await this.#isSessionReusable(end))) await lane.session.close();
    return { ...this.#hold.tally, end };
  }

  /** Set-up, steps, clean-up. It never rejects, and once it resolves none of the processor's code is running. */
  async #process(): Promise<ClaimEnd> {
    let end = await this.#work().catch((error) => this.#endAfter(error));
    this.#hold.beginCleanUp();
    for (const error of await this.#cleanUps.run()) {
      // The first failure is the one to keep: the second is often its echo.
      if (end.kind !== "failed") end = this.#endAfter(error);
      else this.runtime.log.warn(`Clean-up of task ${this.claimed.task.id} failed too: ${messageOf(error)}`);
    }
    return end;
  }

  async #work(): Promise<ClaimEnd> {
    const registration = this.#registration;
    const { processor } = registration;
    const holder = this.#hold;
    const { signal, sliceOver, database } = holder;
    if (this.claimed.task.crashes > 0) await holder.trimHistory();
    await this.#completeParameters();
    const inherited = await admit(this.runtime.store, processor, this.claimed, holder);
    if ("kind" in inherited) return inherited;
    const { task } = this.claimed;
    const keepsakes = new Keepsakes(processor, task.partitionOf !== null);
    const { setState, setResult } = keepsakes;
    const { log, toolsFor } = this.runtime;
    const tools = { signal, sliceOver, database, log, setState, setResult, ...inherited, ...toolsFor(database) };
    if (!(await isNeeded(processor, task, tools, this.#cleanUps))) return { kind: "completed" };
    const context = await setUp(processor, task, tools, this.#cleanUps);
    signal.throwIfAborted();
    const pacer = new Pacer(processor.maxRecordsPerSecond, signal);
    const end = await doWork({ registration, context, holder, pacer, keepsakes, tuning: task.tuning }, task);
    if (end.kind === "outdated")
      return { kind: "failed", error: end.error, phase: "setup", bookkeeping: end.bookkeeping };
    if (end.kind === "split") await holder.split(end.ranges, end.bookkeeping);
    if (end.kind === "start-over") await this.#startOver(end.reason, end.bookkeeping);
    return { kind: end.kind === "exhausted" ? "completed" : "yielded" };
  }

  /** A cause that keeps coming back would have the task run for ever, so in the end it waits for an operator. */
  async #startOver(reason: string, bookkeeping: Bookkeeping): Promise<void> {
    const startsOver = (bookkeeping.startsOver ?? 0) + 1;
    const givesUp = startsOver > MOST_STARTS_OVER;
    await this.#hold.startOver({ ...bookkeeping, startsOver: givesUp ? undefined : startsOver }, reason);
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
    await this.#hold.replaceParameters(completed);
    // A partition may have been given a sibling's value, from code that knew fewer fields.
    if (this.claimed.task.parameters !== completed && parameters !== null) await this.#completeParameters();
  }

  #endAfter(error: unknown): ClaimEnd {
    if (error instanceof RetryLater) return { kind: "postponed", until: error.at, reason: error.reason };
    const { activity, bookkeeping } = this.#hold;
    const overflowed = error instanceof TooManyRejected && {
      bookkeeping: { ...bookkeeping, overflow: toOverflow(error.rejections) },
    };
    return { kind: "failed", error, phase: activity.phase, ...overflowed };
  }

  /** Acts on how the claim ended, and gives up the task. */
  async #finish(end: ClaimEnd): Promise<ClaimEnd> {
    const hold = this.#hold;
    const putBack = (due: Due, reason?: string) => hold.despiteDeadlocks(() => this.claimed.putBack(due, reason));
    if (end.kind !== "lost" && end.kind !== "completed") await hold.saveLastStep();
    switch (end.kind) {
      case "lost":
        return end;
      case "completed":
        return this.#complete(end);
      case "failed":
        await hold.saveFailure(end.error, end.phase, { bookkeeping: end.bookkeeping });
        await putBack("unchanged");
        return end;
      case "crashed-out":
        await hold.saveFailure(end.error, "crash");
        await putBack("unchanged");
        return end;
      case "yielded":
        await putBack("now");
        return end;
      case "postponed":
        await putBack(end.until, end.reason);
        return end;
      // A timeout was recorded when it fired, and a task that was removed has only its locks left.
      case "timed-out":
      case "waiting":
      case "shutdown":
      case "stopped":
      case "removed":
        await putBack("unchanged");
        return end;
    }
  }

  /** An operator's stop request, or a removal, may have got there first. */
  async #complete(end: ClaimEnd & { kind: "completed" }): Promise<ClaimEnd> {
    const { tally, unsavedLastStep } = this.#hold;
    const { hasDependents, ...status } = await this.#hold.despiteDeadlocks(() =>
      this.claimed.complete(unsavedLastStep, this.#registration.processor, end.notNeeded ?? false),
    );
    if (isOwned(status)) tally.records += unsavedLastStep?.completedCount ?? 0;
    tally.affectsOthers ||= hasDependents;
    return endFor(status) ?? end;
  }

  /** The task's state is safe by now, so a doubt costs only the session. */
  async #isSessionReusable(end: ClaimEnd): Promise<boolean> {
    if (end.kind === "lost") return false;
    return !this.#hold.sessionUsed || this.claimed.lane.session.reset().catch(() => false);
  }
}
