import { hasCode, isFinal } from "../basics/errors.js";
import { afterDeadlock, retrying } from "../basics/retry.js";
import { Serial } from "../basics/waiting.js";
import type { ErrorClasses, Session } from "../database/driver.js";

/** Puts one claim's writes to its task in order, and closes the session after one whose fate is unknown. */
export class ClaimWriter {
  readonly #turns = new Serial();

  constructor(
    private readonly session: Session,
    private readonly errors: ErrorClasses,
  ) {}

  /** A write that fails may have landed all the same, so it is the claim's last. */
  inTurn<Result>(write: () => Promise<Result>, hasEnded?: AbortSignal): Promise<Result> {
    return this.#turns.run(() =>
      write().catch(async (error) => {
        // Once a claim has been interrupted, nothing that it still writes depends on whether a step landed.
        if (!this.#certainlyDidNotLand(error) && !hasEnded?.aborted) await this.session.close(error);
        throw error;
      }),
    );
  }

  /** The loser of a deadlock has certainly not landed, and still has its application locks. */
  despiteDeadlocks<Result>(write: () => Promise<Result>): Promise<Result> {
    return retrying(afterDeadlock(this.errors.isDeadlock), this.session.lost, write);
  }

  /** The database's own refusal says so, unless it is the kind that a failover gives in the middle of a commit. */
  #certainlyDidNotLand(error: unknown): boolean {
    const { isRefusal, isTransient, isContention } = this.errors;
    const refused = isContention(error) || (isRefusal(error) && !isTransient(error));
    return refused || isFinal(error) || hasCode(error, "transaction-ended");
  }
}
