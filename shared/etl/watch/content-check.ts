import { unrecoverable } from "../../basics/errors.js";
import { printable } from "../../basics/text.js";
import type { Context } from "../../processor/context.js";
import { RetryLater } from "../../processor/signals.js";
import type { Watch } from "./arrivals.js";
import { hashFile } from "./hashing.js";
import { History, type Order } from "./history.js";

/** A cursor is of the last of them, unless its task has had no checkpoint through that many uploads. */
const MOST_STAMPS = 50;

export const stampsOf = ({ stamp, laterStamps = [] }: Order) => [stamp, ...laterStamps];

const replaced = (name: string) =>
  unrecoverable(`'${name}' was replaced while it was being loaded. What it holds now gets a task of its own.`);

/** Whether a loader's task still has the content that it was enqueued for, as one claim finds it. */
export class ContentCheck {
  readonly history: History;
  /** Set once the content has been found to be the task's. */
  stamp: string | undefined;

  private constructor(
    private readonly watch: Watch,
    private readonly context: Context,
    public order: Order,
  ) {
    this.history = new History(context, watch.recordType);
  }

  /** Undefined for a task that the watcher did not enqueue. */
  static async of(watch: Watch, context: Context): Promise<ContentCheck | undefined> {
    const order = await new History(context, watch.recordType).orderOf(context.taskId);
    return order && new ContentCheck(watch, context, order);
  }

  /** False if a task that has not begun should load nothing. It throws for one that cannot go on. */
  async check(hasBegun: boolean, signal: AbortSignal): Promise<boolean> {
    if (this.stamp) return true;
    const { taskId, log } = this.context;
    const { name } = this.order;
    const withdrawn = this.order.withdrawn ?? (await this.#findChange(signal));
    if (!withdrawn) return true;
    // It may be back for the next attempt, and only this task can go on from its checkpoint.
    if (withdrawn === "gone" && hasBegun)
      throw new Error(`'${name}' is gone, and has been loaded only in part. Put it back, and retry the task.`);
    if (!this.order.withdrawn) await this.history.withdraw(taskId, { ...this.order, withdrawn }, hasBegun);
    if (withdrawn === "gone")
      throw unrecoverable(`'${name}' was gone before it was loaded. If it comes back, it gets a new task.`);
    if (hasBegun) throw replaced(name);
    log.info(printable(`Task ${taskId} loads nothing: '${name}' was replaced, and gets a task of its own.`));
    return false;
  }

  /** For a task that needs its file no more, but has yet to write what it read. */
  async requireNewest(): Promise<void> {
    if (await this.history.hasNewerTask(this.context.taskId, this.order)) throw replaced(this.order.name);
  }

  /** Ends the claim if the file has been written since the check, which the next claim makes anew. */
  async requireUntouched(signal: AbortSignal): Promise<void> {
    if (this.stamp && (await this.watch.inbox.sight(this.order.name, signal))?.stamp !== this.stamp)
      throw new RetryLater({ at: Date.now() });
  }

  async #findChange(signal: AbortSignal): Promise<Order["withdrawn"]> {
    const { history, order, context } = this;
    const { inbox, quietMilliseconds } = this.watch;
    if (await history.hasNewerTask(context.taskId, order)) return true;
    const file = await inbox.sight(order.name, signal);
    if (!file) return "gone";
    if (!stampsOf(order).includes(file.stamp)) {
      const quietAt = file.changedAt + quietMilliseconds;
      if (quietMilliseconds > 0 && Date.now() < quietAt)
        throw new RetryLater({ at: quietAt, reason: `'${order.name}' may still be being written.` });
      const hashed = await hashFile(file, { inbox, history, signal }, () => {
        if (context.sliceOver.aborted) throw new RetryLater({ at: Date.now() });
      });
      if (!hashed) throw new RetryLater({ at: Date.now() });
      if (hashed.digest !== order.version) return true;
      this.order = { ...order, laterStamps: [...(order.laterStamps ?? []), file.stamp].slice(-MOST_STAMPS) };
      await history.saveOrder(context.taskId, this.order);
    }
    this.stamp = file.stamp;
    return undefined;
  }
}
