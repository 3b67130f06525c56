import { unrecoverable } from "../basics/errors.js";
import { counted } from "../basics/text.js";
import type { Context } from "../processor/context.js";
import type { MaxChanged } from "../processor/max-changed.js";
import { rowsAllowedBy } from "../processor/max-changed.js";
import type { Forecast } from "../processor/steps.js";
import type { Plan } from "./plan.js";

/** Holds a task's steps to `maxChanged`, for one claim or one preview. */
export class ChangeLimit {
  #allowed: number | undefined;

  private constructor(
    private readonly plan: Plan,
    private readonly maxChanged: MaxChanged,
  ) {}

  /** Undefined if there is no limit. */
  static of(plan: Plan, tuned?: MaxChanged): ChangeLimit | undefined {
    const maxChanged = tuned ?? plan.opened.source.maxChanged;
    return maxChanged === undefined ? undefined : new ChangeLimit(plan, maxChanged);
  }

  /** The refusal of a task that is known to be over the limit, and has changed nothing yet. */
  async refusalOf(forecast: Forecast | undefined, context: Context): Promise<Error | undefined> {
    const own = forecast?.tables[0];
    if (!own?.exact || own.rows <= (await this.prepare(context, 0))) return undefined;
    return this.#error(`The task would change ${counted(own.rows, "row")}`, "Nothing was changed.");
  }

  /** Call it before the first step. A share is of the table as it was before any row was deleted. */
  async prepare(context: Context, changedSoFar: number): Promise<number> {
    const { steps, opened } = this.plan;
    this.#allowed ??= await rowsAllowedBy(this.maxChanged, async () => {
      if (!steps?.countTable)
        throw unrecoverable("`maxChanged` must be a count, since these steps have no table.", OPTION);
      return (await steps.countTable(context)) + (opened.source.counts?.action === "delete" ? changedSoFar : 0);
    });
    return this.#allowed;
  }

  /** Throws unless the step, which has yet to commit, stays within the limit. */
  check(changedSoFar: number, changedInStep: number): void {
    if (changedInStep === 0 || changedSoFar + changedInStep <= Number(this.#allowed)) return;
    throw this.#error(
      `The task has changed ${counted(changedSoFar, "row")}, and its next step would change ${changedInStep.toLocaleString("en-US")} more`,
      "To go on, raise that and retry it.",
    );
  }

  #error(finding: string, wayOn: string): Error {
    const share = typeof this.maxChanged === "string" ? ` (${this.maxChanged})` : "";
    return unrecoverable(
      `${finding}, but \`maxChanged\` allows ${this.#allowed?.toLocaleString("en-US")}${share}. ${wayOn}`,
      OPTION,
    );
  }
}

const OPTION = { options: ["maxChanged"] };
