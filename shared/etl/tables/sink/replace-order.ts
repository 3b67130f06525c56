import { SpillwayError } from "../../../basics/errors.js";
import type { Context } from "../../../processor/context.js";
import type { OpenContext } from "../../../processor/lifecycle.js";
import type { Table } from "../table.js";

/**
 * Keeps a replace that failed long ago, or is slow, from putting its rows in place of those of one that began after it.
 * The ledger has when each began: for a task until it publishes, and for a table that of its last replace.
 */
export class ReplaceOrder {
  constructor(private readonly table: Table) {}

  async open(context: OpenContext): Promise<void> {
    const { ledger, own } = this.#entriesIn(context);
    await ledger[context.mayRepeatWrites ? "set" : "add"](own, Date.now());
    await this.#requireLatest(context);
  }

  /** In the transaction that publishes, once it has the table's lock. */
  async publish(context: Context): Promise<void> {
    const { ledger, own } = this.#entriesIn(context);
    await ledger.set(this.table.identity, await this.#requireLatest(context));
    await ledger.delete(own);
  }

  #entriesIn(context: Context) {
    return { ledger: context.ledger("replaces"), own: `${context.taskId} ${this.table.identity}` };
  }

  async #requireLatest(context: Context): Promise<number> {
    const { ledger, own } = this.#entriesIn(context);
    const times = await ledger.read([own, this.table.identity]);
    const began = Number(times.get(own) ?? Date.now());
    if (began >= Number(times.get(this.table.identity) ?? 0)) return began;
    throw new SpillwayError(
      "repeats-writes",
      `A load that began after this one has replaced '${this.table.name}' since, and its rows would be lost. To replace them all the same, retry with \`cursor: null\` and \`repeatWrites\`.`,
      { options: ["cursor: null", "repeatWrites"] },
    );
  }
}
