import { messageOf } from "../../basics/errors.js";
import { handleOf } from "../../database/database.js";
import type { Context } from "../../processor/context.js";
import { RejectRecord } from "../../processor/signals.js";
import type { StepTooLarge } from "../../processor/steps.js";

/** Narrows a step that fails down to the row that is at fault. That failure may doom its transaction, so the next step sets the row aside. */
export class BadRowSearch {
  #found: { name: string; error: string } | undefined;

  /**
   * Throws, unless smaller steps can find a row that is at fault.
   * @param name tells this step from every other of one row.
   */
  failed(error: unknown, rows: number, name: string, context: Context): StepTooLarge {
    const isRowsFault = error instanceof RejectRecord || handleOf(context.database).driver.errors.isBadData(error);
    if (!isRowsFault || context.signal.aborted) throw error;
    if (rows === 1) this.#found = { name, error: messageOf(error) };
    return { retryWith: Math.ceil(rows / 2) };
  }

  /** The error, if this step's one row has just failed. */
  errorOf(rows: number, name: string): string | undefined {
    return rows === 1 && this.#found?.name === name ? this.#found.error : undefined;
  }
}
