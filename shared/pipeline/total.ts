import { messageOf, unrecoverable } from "../basics/errors.js";
import { within } from "../basics/waiting.js";
import type { Context } from "../processor/context.js";
import type { Walked } from "../processor/parts.js";
import type { Progress } from "../store/claimed-task.js";
import { beside } from "./beside.js";
import type { Place } from "./progress.js";
import type { StepEnvironment } from "./step.js";

const LONGEST_HEAD_START_MILLISECONDS = 2000;
/** A count that two claims did not outlast would only scan the table again in every slice. */
const MOST_COUNTS = 2;

/** How many records a task has. It is counted beside the steps. */
export class Total {
  #total: number | null = null;
  #counting: { stop(): void; done: Promise<void> } | undefined;

  private constructor(private readonly walked: Walked) {}

  /** A count can take longer than a claim may last, so it gets a head start and no more. */
  static async start(environment: StepEnvironment, walked: Walked): Promise<Total> {
    const { task, session, unsaved, registration } = environment;
    const { countsBegun = 0 } = task.bookkeeping;
    const total = new Total(walked);
    session.activity.enter("fetch");
    if (!walked.count || task.totalCount !== null || countsBegun >= MOST_COUNTS) return total;
    unsaved.bookkeeping = { ...unsaved.bookkeeping, countsBegun: countsBegun + 1 };
    const { context, stop } = beside(environment);
    const done = total.#count(context).catch((error) => {
      if (!context.signal.aborted) context.log.warn(`Task ${task.id} goes on with no total: ${messageOf(error)}`);
    });
    total.#counting = { stop, done };
    await within(
      Math.min(LONGEST_HEAD_START_MILLISECONDS, registration.settings.dispatcherTimeoutMilliseconds / 8),
      done,
    );
    return total;
  }

  /** A count may be an estimate, or out of date. At the end there is no need for either. */
  after(before: Place, { last, readCount }: Pick<Progress, "last" | "readCount">): number | null {
    return last && this.walked.count ? before.readCount + readCount : this.#total;
  }

  async close(): Promise<void> {
    this.#counting?.stop();
    await this.#counting?.done;
  }

  async #count(context: Context): Promise<void> {
    const total = Number(await this.walked.count?.(context));
    if (!Number.isSafeInteger(total) || total < 0) throw unrecoverable(`It gave ${total}.`);
    if (!context.signal.aborted) this.#total = total;
  }
}
